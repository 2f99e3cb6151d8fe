"""Checks a run against the pass marks in the settings. A mark is met only if every result that should
exist does, and meets it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from reportgen.judging.failures import file_of, op_of
from reportgen.judging.fleets.slow import Flagged
from reportgen.judging.ids import finding_id
from reportgen.judging.results import RESULT, ResultTable, judging_of
from reportgen.kinds import TABLES
from reportgen.model.errors import nearest
from reportgen.model.findings import Finding
from reportgen.model.frames import RUN, group_numbers, rows_of
from reportgen.model.nodes import node_in_full
from reportgen.model.paths import hosts_of
from reportgen.model.schema import Row, Table
from reportgen.model.selection import (
    NAME_OF_NUMBER,
    NOT,
    in_words,
    is_flagged,
    matching,
    names_in,
    not_contradicting,
    spelt_out,
    why_none,
)
from reportgen.model.settings import Settings, Target, Wanted
from reportgen.model.tables import TESTS
from reportgen.model.units import as_logged, size_label
from reportgen.model.words import in_a_row

_NOT_VALID = -np.inf
"""The margin of a result that failed its validation."""


@dataclass(frozen=True, eq=False)
class TargetOutcome:
    name: str
    mark: str
    """'at least 304 GB/s'."""
    missed: list[Flagged]
    """One for each node or pair that missed it, or for each file where no node is known. Worst first."""
    checked: Collection[str] = ()
    """The nodes, pairs or files that it applies to."""
    worst: float | None = None
    """The value that has the least margin."""
    margin: float | None = None
    """By what share of the mark that value clears it; negative if it does not."""
    hint: str = ""
    """Why nothing matches it, if nothing does."""
    met_by: Collection[str] = ()
    """The nodes or pairs that met it."""


def outcomes(
    results: ResultTable, run: int, settings: Settings, side: str | None = None, idle: Iterable[str] = ()
) -> list[TargetOutcome]:
    """`idle` are nodes that the run is known to have, though they may have no results."""
    if not settings.targets:
        return []
    of_run = results.frame[results.frame["run"] == run]
    hosts = _hosts([*idle, *of_run["node"]])
    return [_Check(_spelt_out(target), results, run, side).outcome(hosts) for target in settings.targets]


def columns_named(settings: Settings, table: Table) -> list[str]:
    """The columns of a table that the marks read."""
    names = (
        name for t in settings.targets if t.table == table.name for name in (t.metric, *names_in(t.where))
    )
    return [name for name in names if name in table.by_name]


def _spelt_out(target: Target) -> Target:
    if target.table not in TABLES:
        return target
    metric, where = spelt_out(TABLES[target.table], target.metric, target.where)
    return structs.replace(target, metric=metric, where=where)


class _Check:
    """Checks one pass mark."""

    def __init__(self, target: Target, results: ResultTable, run: int, side: str | None) -> None:
        self._target, self._results, self._run, self._side = target, results, run, side
        self._name = target.name or _default_name(target)

    def outcome(self, hosts: set[str]) -> TargetOutcome:
        target = self._target
        every = self._rows_of(target.table)
        rows = every[matching(every, target.where)]
        if hint := self._why_unmatched(every, rows):
            return TargetOutcome(
                self._name, self._mark(""), [self._flagged(f"nothing matches it; {hint}")], hint=hint
            )
        table = TABLES[target.table]
        cells = self._margins(table, rows)
        matched = self._results.frame.loc[rows[RESULT].unique()]
        failed, short = self._failed(table, every, matched), self._stopped_short(table, every, matched)
        who = _who(pd.concat([matched, failed, short]))
        worst = (
            cells.assign(who=cells[RESULT].map(who))
            .sort_values("margin", kind="stable")
            .drop_duplicates("who")
        )
        missed = {row["who"]: self._miss(table, row) for row in _records(worst[worst["margin"] < 0])}
        for number in failed.index:
            failure = self._results[number]
            words = f"its test failed ({failure.failure})"
            where = {"source": failure.source, "folder": failure.folder, "failure": failure.failure}
            missed.setdefault(
                who[number], self._flagged(words, who[number], number, remark=failure.message, **where)
            )
        absent = {who[number]: number for number in short.index} | dict.fromkeys(
            self._idle(every, who, hosts)
        )
        for name in sorted(absent.keys() - missed.keys() - set(worst["who"])):
            missed[name] = self._flagged("no result", name, absent[name], failure="absent")
        valid = worst.loc[worst["margin"] > _NOT_VALID, ["measured", "margin"]].itertuples(index=False)
        mark = self._mark(self._unit(table, rows_of(rows[:1])[0]))
        value, margin = next(valid, (None, None))
        checked = {*worst["who"], *missed}
        met_by = (checked - missed.keys()) & set(matched["node"]) - {""}
        return TargetOutcome(self._name, mark, list(missed.values()), checked, value, margin, met_by=met_by)

    def _rows_of(self, table: str) -> pd.DataFrame:
        rows = self._results.rows.get((table, ""), pd.DataFrame())
        if "node" in names_in(self._target.where) and "node" in rows:
            rows = rows.assign(node=rows[RESULT].map(self._results.frame["node"]).replace("", None))
        return rows[rows[RUN] == self._run] if RUN in rows else rows

    def _why_unmatched(self, every: pd.DataFrame, rows: pd.DataFrame) -> str:
        """Why nothing can meet it, with the nearest names; or '' if something can."""
        target = self._target
        if (table := TABLES.get(target.table)) is None:
            return f"there is no table '{target.table}'; {nearest(target.table, TABLES)}"
        if target.metric not in table.by_name and target.metric not in every:
            return f"{table.name} has no column '{target.metric}'; {nearest(target.metric, table.by_name)}"
        if target.min is None and target.max is None:
            return "it needs a min or a max"
        if rows.empty:
            return why_none(table, every, target.where)
        if _numbers(rows[target.metric]).isna().all():
            return f"its results have no {target.metric}"
        judging = judging_of(table)
        if judging.unit_column and target.metric in judging.metrics:
            units = sorted(rows[judging.unit_column].dropna().unique())
            if len(units) > 1:
                return f"one mark cannot apply to {in_a_row(units)}; name the metric or the unit in `where`"
        return ""

    def _margins(self, table: Table, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows that count, with their `measured` values and the `margin` of each over the mark."""
        target, flagged = self._target, is_flagged(table, rows)
        places = rows[_axes(table)].assign(place=rows[RESULT].map(self._results.frame["place"]))
        repeats = group_numbers(places, places.columns)
        measured = _numbers(rows[target.metric])
        if target.repeats == "median":
            measured = measured.groupby(repeats).transform("median")
        limits = [(sign, mark) for sign, mark in ((1, target.min), (-1, target.max)) if mark is not None]
        margin = pd.Series(
            np.min([sign * (measured - mark) / (abs(mark) or 1) for sign, mark in limits], 0), rows.index
        )
        counts = (
            margin == margin.groupby(repeats).transform("max") if target.repeats == "best" else margin.notna()
        )
        return rows.assign(measured=measured, margin=margin.mask(flagged, _NOT_VALID))[counts | flagged]

    def _failed(self, table: Table, every: pd.DataFrame, matched: pd.DataFrame) -> pd.DataFrame:
        """The failed tests that it applies to. One that died early may not have said all of its key."""
        tests, results = self._rows_of(TESTS.name), self._results
        tests = tests[tests["status"] == "failed"]
        for name, wanted in self._target.where.items():
            if name != "suite" and (name in tests or name not in table.by_name):
                tests = tests[not_contradicting(tests, {name: wanted})]
        if tests.empty or table is TESTS:
            return matched[:0]
        kinds = [results[number] for number in matched.drop_duplicates(["test", "outline"]).index]
        files, suites = {file_of(result) for result in kinds}, {_suite(result.key) for result in kinds} - {""}
        has_result, elsewhere = (
            set(zip(matched["node"], matched["path"], strict=True)),
            self._on_other_devices(every),
        )
        wanted_suite = self._target.where.get("suite")

        def applies(number: int) -> bool:
            failure = results[number]
            if "op" in table.key and op_of(failure):
                return not wanted_suite or _suite(failure.key) in suites or file_of(failure) in files
            is_like = file_of(failure) in files or _suite(failure.key) in suites
            has_one = (
                failure.node in set(matched["node"]) if failure.node else ("", failure.path) in has_result
            )
            return is_like and not has_one

        failed = results.frame.loc[list(filter(applies, tests[RESULT].unique()))]
        return pd.DataFrame(failed[~failed["node"].isin(elsewhere)])

    def _stopped_short(self, table: Table, every: pd.DataFrame, matched: pd.DataFrame) -> pd.DataFrame:
        """The results of the test at any size: of any node, or in a path like that of one that matches."""
        where = {name: value for name, value in self._target.where.items() if name not in _axes(table)}
        ran = self._results.frame.loc[every.loc[matching(every, where), RESULT].unique()]
        return pd.DataFrame(ran[(ran["node"] != "") | ran["outline"].isin(matched["outline"])])

    def _on_other_devices(self, every: pd.DataFrame) -> set[str]:
        if "device" not in self._target.where or "device" not in every:
            return set()
        others = every[every["device"].notna() & ~matching(every, {"device": self._target.where["device"]})]
        return set(self._results.frame.loc[others[RESULT].unique(), "node"]) - {""}

    def _idle(self, every: pd.DataFrame, who: "pd.Series[str]", hosts: set[str]) -> set[str]:
        """If it picks a test that most nodes ran, the nodes that did not."""
        table, ran = TABLES[self._target.table], _hosts(self._results.frame.loc[who.index, "node"])
        picks_a_test = not (set(every.columns) & self._target.where.keys()) - {
            *table.key,
            *_axes(table),
            "device",
        }
        if picks_a_test and 2 * len(ran) > len(hosts):
            return hosts - ran - _hosts(self._on_other_devices(every))
        return set()

    def _mark(self, unit: str) -> str:
        limits = (("at least", self._target.min), ("at most", self._target.max))
        words = " and ".join(f"{words} {limit:,.10g}" for words, limit in limits if limit is not None)
        return f"{words} {unit}".strip()

    def _unit(self, table: Table, row: Row) -> str:
        judging, metric = judging_of(table), self._target.metric
        own = row.get(judging.unit_column or "") if metric in judging.metrics else None
        return str(own or (table[metric].unit if metric in table.by_name else ""))

    def _miss(self, table: Table, row: Row) -> Flagged:
        target, unit, value = self._target, self._unit(table, row), row["measured"]
        fields = {"source": row["source"], "folder": row["folder"] or "."}
        fields["remark"] = table.judging.describe(row) if table.judging else ""
        if row["margin"] == _NOT_VALID:
            return self._flagged("its result is not valid", row["who"], row[RESULT], **fields)
        is_low = target.min is not None and value < target.min
        mark = (target.min if is_low else target.max) or 0
        size = next((size_label(row[axis]) for axis in _axes(table) if row[axis] is not None), "")
        measured = f"{as_logged(value)} {unit}".strip()
        if size and target.where.keys().isdisjoint(_axes(table)):
            measured += f" at {size}"
        side = "below" if is_low else "above"
        words = f"{measured}, {-row['margin']:.1%} {side}" if mark else f"{measured}, {side}"
        fields |= {"new": value, "old": mark, "unit": unit, "at": size}
        fields["change"] = round(value / mark - 1, 9) if mark else None
        return self._flagged(f"{words} the mark of {mark:,.10g}", row["who"], row[RESULT], **fields)

    def _flagged(self, words: str, who: str = "", result: int | None = None, **fields: Any) -> Flagged:
        """Without a result, `who` is a node."""
        target, node, shown = self._target, who, who
        if result is not None:
            node = self._results[result].ran_on
            shown = node_in_full(node, self._results[result].node_folder) or who
        name = f"{self._name} {'on' if node else 'in'} {shown}" if who else self._name
        identity = (target.table, target.metric, sorted(target.where.items()), target.min, target.max, who)
        finding = Finding(
            id=finding_id(repr(identity), "target", self._side),
            kind="target",
            metric=target.metric,
            text=f"{name}: {words}",
            node=node or None,
            name=name,
            table=target.table,
            side=self._side,
            **fields,
        )
        return Flagged(finding, self._name, shown, words=words)


def _numbers(column: "pd.Series[Any]") -> "pd.Series[float]":
    return pd.to_numeric(
        column if pd.api.types.is_numeric_dtype(column) else column.astype("str"), errors="coerce"
    ).astype(float)


def _records(frame: pd.DataFrame) -> list[Row]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")  # type: ignore[return-value]


def _suite(key: Iterable[tuple[str, Any]]) -> str:
    return str(dict(key).get("suite") or "").lower()


def _axes(table: Table) -> list[str]:
    judging = judging_of(table)
    return list(filter(None, (judging.axis, judging.axis_shown)))


def _hosts(nodes: Iterable[str]) -> set[str]:
    return {host for node in set(nodes) if node for host in hosts_of(node)}


def _who(results: pd.DataFrame) -> "pd.Series[str]":
    """By result: its node; else its file, if there are several."""
    results = results[~results.index.duplicated()]
    files = (
        results["date"].where(results["age"] > 0, "") + " " + results["path"].str.lstrip("/")
    ).str.strip()
    return results["ran_on"].mask(results["ran_on"] == "", files if files.nunique() > 1 else "")


def _default_name(target: Target) -> str:
    """'Bus bandwidth of all_reduce, ranks 8, 8 GiB'."""
    column = TABLES[target.table].by_name.get(target.metric) if target.table in TABLES else None
    where = dict(target.where)
    measured = where.pop(NAME_OF_NUMBER, column.title if column else target.metric)
    conditions = ", ".join(_condition(name, value) for name, value in where.items())
    return f"{measured} of {conditions or target.table}"


def _condition(name: str, value: Wanted) -> str:
    if isinstance(value, list) or name.endswith(NOT):
        return in_words({name: value})
    if isinstance(value, str):
        return value
    return size_label(value) if name.endswith("_bytes") and isinstance(value, int) else f"{name} {value}"
