"""The workloads of a run, with their totals. One stands for those that many like nodes ran."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reportgen.kinds.gemms.analysis import with_tuning, workload_numbers
from reportgen.kinds.gemms.table import GEMMS
from reportgen.model.cutting import FEW
from reportgen.model.frames import group_by, group_numbers, rows_of
from reportgen.model.grouping import distinct_names, grouped_by
from reportgen.model.places import with_places
from reportgen.model.repeats import median_of_repeats, prefer_sound
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.settings import Settings

PROBLEM = tuple(name for name in GEMMS.key if name != "workload")

_MEASURED = ("time_us", "baseline_us", "tuned_us", "calls", "tuner_calls", "roof_fraction")
_OUTCOMES = ("faster", "slower", "same kernel", "failed", "untuned", "timed", "counted")


@dataclass(frozen=True, eq=False)
class Workload:
    """One workload, with its repeats merged. It may stand for those of many like nodes or GPUs."""

    title: str
    totals: Row
    """See `_totals`."""
    members: list[Row]
    """The totals of each run that it stands for, with its `place_name`."""
    all_rows: pd.DataFrame
    """The rows of every workload, shown or not."""
    number: int
    """Its `shown_as` among those."""

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A row for each problem, with the median of its repeats."""
        return self.all_rows[self.all_rows["shown_as"] == self.number]

    @property
    def anchor(self) -> str:
        return f"workload:{self.title}"

    @property
    def longest_us(self) -> float:
        """Its lists and its chart give times in the unit that suits this one."""
        return float(self.totals["baseline_total_us"] or self.totals["total_us"] or 0)

    @property
    def outcomes(self) -> dict[str, int]:
        return {outcome: self.totals[outcome] for outcome in _OUTCOMES if self.totals[outcome]}


def workloads_of(run: Run, settings: Settings) -> list[Workload]:
    """Those whose tuning saves the most come first, and then the largest."""
    gemms = run.gemms.assign(run=workload_numbers(run.gemms), problem=group_numbers(run.gemms, PROBLEM))
    runs = _placed(gemms.drop_duplicates("run").set_index("run"), run, settings)
    runs = runs.assign(shown_as=_alike(gemms, runs["place"]), group=_alike(gemms, runs["group"]))
    rows = _merged(gemms.assign(shown_as=gemms["run"].map(runs["shown_as"])))
    totals = _totals(rows, "shown_as")
    own_totals = totals if len(totals) == len(runs) else _totals(gemms, "run")
    members = [own_totals[number] | placed for number, placed in enumerate(rows_of(runs))]
    shown: dict[int, list[Row]] = {}
    for like in grouped_by(members, lambda member: member["group"]).values():
        shown |= _to_show(like, totals)
    workloads = [
        Workload(title, totals[number], like, rows, number)
        for title, (number, like) in zip(_titles(list(shown.values())), shown.items(), strict=True)
    ]
    return sorted(workloads, key=lambda one: _importance(one.totals), reverse=True)


def _to_show(like: list[Row], totals: dict[int, Row]) -> dict[int, list[Row]]:
    """The runs of a group by the workload that shows them: their own or, of many, the median one."""
    by_number = grouped_by(like, lambda run: int(run["shown_as"]))
    if len(by_number) <= FEW:
        return by_number
    ranked = sorted(
        by_number, key=lambda number: totals[number]["total_us"] or totals[number]["best_tflops"] or 0
    )
    return {ranked[len(ranked) // 2]: like}


def _importance(totals: Row) -> tuple[bool, float, int]:
    return totals["speedup"] is not None, totals["saved_us"] or 0, totals["problems"]


def _placed(firsts: pd.DataFrame, run: Run, settings: Settings) -> pd.DataFrame:
    """From the first row of each workload's run: its name, and the columns of `with_places`."""
    if len(firsts) == 1:
        return firsts[["workload", "folder"]].assign(
            place=0, group=0, place_name="", group_name="", test_label=""
        )
    names = firsts["workload"].str.replace(r"^(TunableOp.*) GPU \d+$", r"\1", regex=True)
    where = ["folder", "source", "node", "device", *(name for name in run.layout if name != "node")]
    frame = firsts[where].assign(workload=names, **dict.fromkeys(PROBLEM))
    placed = with_places(frame, GEMMS, run.layout, settings.history.ignore)
    return firsts[["workload", "folder"]].join(
        placed[["place", "group", "place_name", "group_name", "test_label"]]
    )


def _alike(gemms: pd.DataFrame, sets: "pd.Series[int]") -> "pd.Series[int]":
    """For each run: the first run of its set, if the two share most of their problems; or else itself."""
    itself = sets.index.to_series()
    if sets.is_unique:
        return itself
    first = itself.groupby(sets).transform("first")
    run, its_first = gemms["run"], gemms["run"].map(first)
    is_shared = (run == its_first).groupby([its_first, gemms["problem"]]).transform("any")
    shared, problems = is_shared.groupby(run).sum(), is_shared.groupby(run).size()
    return first.where(shared > np.maximum(problems, first.map(problems)) / 2, itself)


def _merged(gemms: pd.DataFrame) -> pd.DataFrame:
    """A row for each problem of each workload that is shown."""
    # A tuner's rows for one problem each stand for some of its calls. A bench program's are repeats.
    part = group_by(gemms, ["run", "problem", "logged_settings"]).cumcount().where(gemms["calls"].notna(), 0)
    rows, same = gemms.assign(part=part), ["shown_as", "problem", "logged_settings", "part"]
    if not rows.duplicated(same).any():
        return rows.assign(repeats=1, spread=np.nan)
    rows = median_of_repeats(prefer_sound(rows, rows["outcome"] == "failed", same), same, _MEASURED)
    counts = {name: rows[name].round().astype("Int64") for name in ("calls", "tuner_calls")}
    return with_tuning(rows.assign(**counts), rows["shown_as"])


def _totals(rows: pd.DataFrame, by: str) -> dict[int, Row]:
    """For each number in a column: its sums, its speed-up, and its count of problems with each outcome."""
    calls, tuner_calls = rows["calls"].astype(float), rows["tuner_calls"].astype(float)
    outcome = {name: rows["outcome"] == name for name in _OUTCOMES}
    compared = rows["speedup"].notna()
    is_recounted = tuner_calls.notna().groupby(rows[by]).transform("any")
    by_tuner = tuner_calls.fillna(calls).where(is_recounted & ~outcome["untuned"])
    unused = is_not_in_use(rows)
    parts = rows[["baseline_total_us", "tuned_total_us", "saved_us"]].where(compared, axis=0)
    parts = parts.assign(
        calls=calls,
        covered_calls=calls.where(compared),
        untuned_calls=calls.where(outcome["untuned"]),
        untuned_flop_share=rows["flop_share"].where(outcome["untuned"]),
        total_us=rows["time_us"] * calls,
        lost_us=-rows["saved_us"].where(outcome["slower"]),
        # What the tuner's own counts give, where a call log's replaced them.
        tuner_calls=by_tuner,
        tuner_baseline_us=by_tuner.where(compared) * rows["baseline_us"],
        tuner_tuned_us=by_tuner.where(compared) * rows["time_us"],
        checked=_is_checked(rows),
        unused=unused,
        unused_saving_us=rows["saved_us"].where(unused),
        problems=1,
        **outcome,
    )
    sums = parts.groupby(rows[by]).sum(min_count=1)
    counts = ("calls", "covered_calls", "untuned_calls", "tuner_calls")
    sums = sums.assign(
        best_tflops=rows["tflops"].mask(outcome["failed"]).groupby(rows[by]).max(),
        speedup=sums["baseline_total_us"] / sums["tuned_total_us"].replace(0, np.nan),
        tuner_speedup=sums["tuner_baseline_us"] / sums["tuner_tuned_us"].replace(0, np.nan),
        **{name: sums[name].round().astype("Int64") for name in counts},
    )
    return dict(zip(sums.index, rows_of(sums), strict=True))


def _is_checked(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The tuned solutions that a later call log could have run."""
    return rows["running_solution"].notna() & (rows["advice"] != "leave out")


def is_not_in_use(rows: pd.DataFrame) -> "pd.Series[bool]":
    return _is_checked(rows) & (rows["running_solution"] != rows["tuned_solution"])


def _shared_name(like: list[Row]) -> str:
    """'llama' for llama_48211 and llama_48977."""
    names = {one["workload"] or "GEMMs" for one in like}
    if len(names) == 1:
        return str(names.pop())
    unnumbered = {re.sub(r"[-_. ][A-Za-z]*\d+$", "", name) for name in names}
    return str(like[0]["test_label"] or (unnumbered.pop() if len(unnumbered) == 1 else "GEMMs"))


def _titles(members: list[list[Row]]) -> list[str]:
    """A workload's name, and where it ran if another has that name too."""
    choices = []
    for like in members:
        name, first = _shared_name(like), like[0]
        is_one_place = len({one["place_name"] for one in like}) == 1
        where = first["place_name" if is_one_place else "group_name"] or first["folder"]
        choices.append([name, f"{name} ({where})"])
    return distinct_names(choices)
