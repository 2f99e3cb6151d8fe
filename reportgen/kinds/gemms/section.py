"""For each workload: what tuning saved, what to leave out, and what to tune next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.kinds.disagreement import with_disagreement
from reportgen.kinds.gemms.advice import (
    below_their_like,
    families_of,
    one_row_for_each_family,
    reachable_share,
    with_families,
)
from reportgen.kinds.gemms.analysis import noise_of, with_tuning, workload_numbers
from reportgen.kinds.gemms.charts import family_chart, workload_chart
from reportgen.kinds.gemms.listings import in_one_unit, listing_of
from reportgen.kinds.gemms.table import DATA_PAGE, GEMMS, PAGE, gemm_name
from reportgen.kinds.gemms.wording import account_of, figures_of, items_of, result_of, use_of
from reportgen.kinds.gemms.workloads import Workload, is_not_in_use, workloads_of
from reportgen.model.bar_charts import across_the_page
from reportgen.model.blocks import LINK, Block, Charts, Heading, Prose, index_of
from reportgen.model.cutting import FEW, IN_THE_DATA, PAGEFUL, SCREENFUL, TOP, cut
from reportgen.model.data_pages import data_page
from reportgen.model.document import Page, Section
from reportgen.model.frames import group_by
from reportgen.model.run import Run
from reportgen.model.schema import text
from reportgen.model.settings import Settings
from reportgen.model.summary import Item
from reportgen.model.units import count_of, percent

_MOST_OF_THE_SAVING = 0.8


def sections(run: Run, settings: Settings) -> Iterator[Section]:
    gemms = run.gemms
    # A run that release 1.0 archived has no savings and no advice.
    if (gemms["speedup"].notna() & gemms["advice"].isna()).any():
        gemms = with_tuning(gemms, workload_numbers(gemms))
    advised = gemms.assign(reachable=reachable_share(gemms), tuned_elsewhere=_tuned_anywhere(gemms))
    workloads = workloads_of(replace(run, tables={**run.tables, "gemms": advised}), settings)
    in_full = cut(workloads, SCREENFUL, "workloads in full")
    blocks: list[Block] = [_overview(workloads, in_full.shown), *in_full.remarks(IN_THE_DATA)]
    for workload in in_full.shown:
        blocks += _blocks(workload)
    if (gemms["tflops"].notna() & gemms["device_id"].isna()).any():
        hint = "Timed problems are ranked for tuning only on a GPU whose roof is known; --device names one."
        blocks.append(Prose(hint, "remark"))
    remark = "Times and speed-ups are of GEMMs alone, weighted by calls; a whole model gains less."
    section = Section(
        "gemms",
        [Page(PAGE, "What tuning saved, what to leave out and what to tune next", blocks, remark=remark)],
        _data(run),
        figures=list(figures_of(workloads, gemms)),
        attention=[*items_of(workloads), *_unmatched_names(gemms, settings)],
        charts=[block.charts[0] for block in blocks if isinstance(block, Charts)][:1],
        result=result_of(workloads),
        holds=count_of(len(gemms), "GEMM"),
    )
    yield with_disagreement(section, workloads[0].all_rows, gemm_name)


def _tuned_anywhere(gemms: pd.DataFrame) -> "pd.Series[bool]":
    """One rank's log is often tuned for all of them, and their problems then need no more tuning."""
    return pd.Series(group_by(gemms, ("m", "n", "k", "a_type"))["tuned_us"].transform("count") > 0)


def _data(run: Run) -> list[Page]:
    gemms = run.gemms
    left_out = {"precision", "roof_gflops", "device_id", "flops", "bytes"}
    if gemms["time_us"].equals(gemms["tuned_us"]):
        left_out.add("time_us")
    weights = -gemms[["baseline_total_us", "tuned_total_us", "flop_share"]].fillna(0)
    order = weights.assign(workload=workload_numbers(gemms)).sort_values(["workload", *weights.columns])
    by_weight = gemms.loc[order.index]
    return data_page(DATA_PAGE, "Every GEMM problem", run, GEMMS, by_weight, left_out)


def _unmatched_names(gemms: pd.DataFrame, settings: Settings) -> Iterator[Item]:
    for name in settings.gemms.workloads:
        if not gemms["workload"].str.startswith(name).any():
            yield Item("neutral", "Setting", f"gemms.workloads: no GEMM file matches '{name}'")


def _overview(workloads: Sequence[Workload], in_full: Sequence[Workload]) -> Block:
    rows = []
    for one in workloads[:PAGEFUL]:
        repeats = len(one.members) if len(one.members) > 1 else None
        rows.append(
            one.totals
            | {"title": one.title, "repeats": repeats, LINK: one.anchor if one in in_full else None}
        )
    names = ("problems", "calls", "saved_us", "speedup", "best_tflops", "repeats")
    longest_us = max(one.totals["baseline_total_us"] or 0 for one in workloads)
    listing = in_one_unit(text("title", "Workload"), names, rows, longest_us)
    return index_of(listing.columns, listing.rows)


def _blocks(workload: Workload) -> Iterator[Block]:
    rows, totals = workload.rows, workload.totals
    yield Heading(workload.title, workload.anchor)
    yield Prose(account_of(workload))
    use, is_checked = use_of(workload), any(one["checked"] for one in workload.members)
    if is_checked:
        yield Prose(use)
        unused = rows[is_not_in_use(rows)].sort_values("saved_us", ascending=False)
        yield from listing_of(
            workload, "Not in use", unused, "calls saved_us tuned_solution running_solution"
        )
    yield from _problems(workload)
    notes = rows["note"].unique()
    if len(notes) == 1 and isinstance(notes[0], str) and not totals["failed"]:
        yield Prose(f"All problems: {notes[0]}.", "remark")
    if use and not is_checked:
        yield Prose(use, "remark")


def _problems(workload: Workload) -> Iterator[Block]:
    """Where most problems are in families, those lead, unless tuning gave a speed-up."""
    rows, is_tuned, members = workload.rows, bool(workload.totals["speedup"]), with_families(workload.rows)
    are_families = len(members) >= len(rows) / 2
    if are_families and not is_tuned:
        yield from _families(workload, members)
        yield from _timed(workload, rows.drop(members.index), "Other problems")
    else:
        if chart := workload_chart(workload):
            yield across_the_page(chart)
        if is_tuned:
            yield from _to_keep(workload)
            yield from _to_leave_out(workload)
        yield from _timed(workload, rows, "Problems")
    yield from _failed(workload)
    yield from _tune_next(workload)
    if are_families and is_tuned:
        yield from _families(workload, members)


def _to_keep(workload: Workload) -> Iterator[Block]:
    rows, totals = workload.rows, workload.totals
    kept = rows[rows["advice"] == "keep"].sort_values("saved_us", ascending=False, kind="stable")
    if (gained := kept["saved_us"].sum()) <= 0:
        return
    kept = kept.assign(saved_share=kept["saved_us"] / gained)
    reached = kept["saved_share"].cumsum().to_numpy()
    few = int(np.searchsorted(reached, _MOST_OF_THE_SAVING)) + 1
    caption = f"Keep {count_of(len(kept), 'tuned solution')}"
    if few < len(kept):
        first = "first gives" if few == 1 else f"first {few:,} give"
        caption += f"; the {first} {percent(reached[few - 1])} of their saving"
    total = {"shape": "All tuned problems", "calls": totals["covered_calls"]}
    total |= {name: totals[name] for name in ("saved_us", "speedup")}
    names = "calls saved_us saved_share speedup baseline_us tuned_us tflops solution"
    yield from listing_of(workload, caption, kept, names, total=total)


def _to_leave_out(workload: Workload) -> Iterator[Block]:
    rows = workload.rows
    dropped = rows[rows["advice"] == "leave out"].sort_values("saved_us", kind="stable")
    dropped = dropped.assign(reason=dropped["outcome"].replace("faster", "within noise"))
    noise = noise_of(rows["speedup"].where(rows["outcome"] == "same kernel"), rows["shown_as"]).iloc[0]
    caption = f"Leave out {count_of(len(dropped), 'solution')} with no gain beyond the noise of {noise:.0%}"
    names = "calls saved_us reason speedup baseline_us tuned_us tflops solution"
    yield from listing_of(workload, caption, dropped, names)


def _families(workload: Workload, members: pd.DataFrame) -> Iterator[Block]:
    families = families_of(members)
    if chart := family_chart(workload, members, families):
        yield across_the_page(chart)
    count = f"{len(families):,} {'family' if len(families) == 1 else 'families'}"
    caption = f"{count_of(len(members), 'problem')} in {count} whose shapes differ only in n"
    names = "shapes least_n most_n calls flop_share tuned_share saved_us speedup best_tflops best_fraction"
    yield from listing_of(workload, caption, families, names, SCREENFUL)


def _timed(workload: Workload, rows: pd.DataFrame, what: str) -> Iterator[Block]:
    totals = workload.totals
    if not totals["timed"]:
        return
    by, order = "tflops", "highest rate first"
    if totals["total_us"]:
        by, order = "tuned_total_us", "by their time"
    rows = rows[rows["outcome"] == "timed"].sort_values(by, ascending=False, kind="stable")
    caption = f"{what}, {order}" if totals["problems"] > 1 else ""
    repeats = "repeats spread" if rows["repeats"].max() > 1 else ""
    names = f"calls tuned_share time_us tflops roof_fraction {repeats} solution"
    yield from listing_of(workload, caption, rows, names, SCREENFUL)


def _failed(workload: Workload) -> Iterator[Block]:
    if not workload.totals["failed"]:
        return
    failed = workload.rows[workload.rows["outcome"] == "failed"]
    by_reason = failed.groupby(failed["note"].fillna("it has no time"), sort=False)
    for reason, rows in list(by_reason)[:FEW]:
        yield from listing_of(workload, f"Failed ({reason})", rows, "calls baseline_us baseline_total_us")


def _tune_next(workload: Workload) -> Iterator[Block]:
    rows, totals = workload.rows, workload.totals
    if totals["untuned"] or totals["counted"]:
        untimed = rows[
            (rows["outcome"] == "untuned") | ((rows["outcome"] == "counted") & ~rows["tuned_elsewhere"])
        ]
        untimed = one_row_for_each_family(untimed, TOP)
        untimed = untimed.sort_values(["flop_share", "flops"], ascending=False, kind="stable")
        caption = f"Tune next: untuned problems, by their {'share of FLOPs' if totals['calls'] else 'size'}"
        yield from listing_of(workload, caption, untimed, "calls flop_share shapes least_n most_n")
    if rows["reachable"].notna().any():
        caption = "Tune next: problems that get less of the roof than others like them"
        if not totals["calls"]:
            caption += ", for one call each"
        names = "calls possible_us time_us roof_fraction reachable"
        yield from listing_of(workload, caption, below_their_like(rows), names)
