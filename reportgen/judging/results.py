"""Every table cut into results. A result is one test in one log: a sweep, a GEMM, or a test's outcome."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.totals import COVERS, TOTAL, judging_of_total, totals_of
from reportgen.kinds import RESULT_TABLES, TABLES
from reportgen.model.frames import RUN, group_numbers
from reportgen.model.grouping import grouped_by
from reportgen.model.names import as_typed, metric_title, sweep_name
from reportgen.model.paths import Names
from reportgen.model.places import Pairs, cut_into_results, placed
from reportgen.model.schema import Column, Judging, Row, Table
from reportgen.model.selection import NAME_OF_NUMBER
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, FILES, TESTS
from reportgen.model.units import GB_PER_S
from reportgen.model.words import capital

RESULT = "_result"
"""In a table's rows: the number of the result that each belongs to."""
IS_COPY = "_is_copy"
"""In the rows of several runs: whether an earlier run had the same digits."""

_LEAST_SHARE_OF_TIME = 0.005
_OF_OUTCOMES = Judging((), sweep_name)
_OUTCOME = ("status", "failure", "message", "ran_on")


class Metric(NamedTuple):
    column: Column
    unit: str
    scale: float
    """The table's value of one `unit`."""
    basis: str | None
    """How it was defined. Values on different bases do not compare."""

    @property
    def as_logged(self) -> Column:
        return self.column._replace(unit=self.unit)


class Result(NamedTuple):
    """A row of `ResultTable.frame`. `model.places.placed` explains the columns up to `group_name`."""

    table: str
    also: str
    run: int
    key: Pairs
    test_key: Pairs
    label_column: str
    own_label: str
    file_label: str
    source: str
    folder: str
    path: str
    shared_path: str
    outline: str
    date: str
    node: str
    node_folder: str
    device: str
    logged_settings: str
    test: int
    place: int
    group: int
    place_name: str
    group_name: str
    metrics: tuple[Metric, ...]
    """The ways in which its log gives one measurement, such as bandwidth and latency; the one to quote first.
    A result that is not judged has none."""
    like: str
    """What it is one of within its node, such as 'xGMI link'."""
    share: float
    """The share of time that a GEMM or a kernel stands for, or 0."""
    least_floor: float
    """A kernel's change counts only if it moves its profile's total."""
    is_copy: bool
    status: str
    """With `failure` and `message`: a test's outcome."""
    failure: str
    message: str
    ran_on: str
    """All its hosts. A failed test's `node` may be only the one that printed the error."""

    @property
    def judging(self) -> Judging:
        table = TABLES[self.table]
        return judging_of_total(table, judging_of(table)) if self.also == TOTAL else judging_of(table)

    def floor(self, name: str, settings: Settings) -> float:
        """The least change that counts, if its series has this name. The last pattern wins."""
        floor = settings.history.floor
        for pattern, own in settings.history.floors.items():
            if fnmatchcase(as_typed(name), as_typed(pattern)) or fnmatchcase(self.folder, pattern):
                floor = own
        return max(floor, self.least_floor)


@dataclass(frozen=True, eq=False)
class ResultTable:
    frame: pd.DataFrame
    """A row for each result, numbered from 0."""
    rows: Mapping[tuple[str, str], pd.DataFrame]
    """By `table` and `also`: the rows that they were cut from, with the column `RESULT`."""

    def __getitem__(self, number: int) -> Result:
        return Result(*(column.item(number) for column in self._columns))

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        return [self.frame[name].to_numpy() for name in Result._fields]

    @cached_property
    def is_measured(self) -> "pd.Series[bool]":
        """Whether each result's numbers are judged."""
        return self.frame["metrics"].astype(bool)

    @cached_property
    def measured(self) -> pd.DataFrame:
        return self.frame[self.is_measured]

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        return self.frame[self.frame["table"] == TESTS.name]


def results_of(
    tables: Mapping[str, pd.DataFrame], settings: Settings, layout: Sequence[str] = ()
) -> ResultTable:
    """The tables are one run's or, with the column `RUN`, those of several runs in order."""
    parts, rows, count = [], {}, 0
    for table, also, frame in _parts(tables, settings, layout):
        results, result_of_row = cut_into_results(frame, table, layout, _described_by(table, frame))
        rows[table.name, also] = frame.assign(**{RESULT: count + result_of_row})
        number, distinct = pd.factorize(results["more"].to_numpy())
        descriptions = [_described(table, also, dict(more)) for more in distinct]
        described = (
            pd.DataFrame(descriptions, columns=_DESCRIBED, dtype=object).take(number).reset_index(drop=True)
        )
        time = np.bincount(result_of_row, _time_spent(frame, table), len(results))
        parts.append(results.assign(also=also, time=time, rows=np.bincount(result_of_row)).join(described))
        count += len(results)
    names = Names(settings.history.ignore)
    frame = placed(pd.concat(parts, ignore_index=True), names)
    frame["ran_on"] = frame["ran_on"].map(cache(names.given)).where(frame["ran_on"] != "", frame["node"])
    frame = frame.astype({"is_copy": bool, "least_floor": float})
    return ResultTable(frame.assign(share=_shares(frame)), rows)


def judging_of(table: Table) -> Judging:
    return table.judging or _OF_OUTCOMES


def columns_needed(table: Table) -> list[str]:
    """All that the judges read of a table."""
    judging = judging_of(table)
    metrics = (*judging.metrics, *judging.also)
    steps = (table[metric].step for metric in metrics)
    sizes = (judging.axis, judging.axis_shown, judging.adds_up_by, *judging.weight)
    place = ("folder", "source", "node", "logged_settings", "device", *(["line"] if table is TESTS else []))
    names = (*table.key, *place, *metrics, *steps, *sizes, *judging.unless, *judging.measured)
    return [name for name in dict.fromkeys((*names, *_constant_columns(table))) if name in table.by_name]


def _parts(
    tables: Mapping[str, pd.DataFrame], settings: Settings, layout: Sequence[str]
) -> Iterator[tuple[Table, str, pd.DataFrame]]:
    """A metric of `Judging.also`, such as a GEMM's untuned time, gives results of its own.

    So do totals, where there are several runs to compare them between.
    """
    marked = [table for table in (ENVIRONMENT, FILES) if any(t.table == table.name for t in settings.targets)]
    for table in (table for table in (*RESULT_TABLES, *marked) if len(tables.get(table.name, ()))):
        frame, judging = tables[table.name], judging_of(table)
        yield table, "", frame
        for also in judging.also:
            own = frame[frame[also] > 0]
            if (own[also] != own[judging.metrics[0]]).any():
                yield table, also, own
        if RUN in frame and len(totals := totals_of(frame, table, layout, IS_COPY)):
            yield table, TOTAL, totals
    yield TESTS, "", tables[TESTS.name]


def _constant_columns(table: Table) -> list[str]:
    """Those, besides its place's, that hold for a whole result."""
    judging = judging_of(table)
    bases = (table[metric].basis for metric in (*judging.metrics, *judging.also))
    leading = (column for where in judging.quoted_first.values() for column in where)
    own = judging.unit_column, judging.better_column, judging.peers_column, judging.share_column
    number = [NAME_OF_NUMBER] if NAME_OF_NUMBER in table.key else []
    outcome = _OUTCOME if table is TESTS else ()
    names = (*bases, *leading, *own, *judging.logged_units.values(), *judging.only, *judging.weight_within)
    return [name for name in dict.fromkeys((*names, *number, *outcome)) if name]


def _described_by(table: Table, frame: pd.DataFrame) -> list[str]:
    return [name for name in (*_constant_columns(table), IS_COPY, COVERS) if name in frame]


_DESCRIBED = ["metrics", "like", "least_floor", "total", "is_copy", *_OUTCOME]


def _described(table: Table, also: str, cells: Row) -> tuple[Any, ...]:
    """The columns `_DESCRIBED`. `total` tells apart the totals that shares of time are taken of."""
    judging = judging_of(table)
    share = cells.get(judging.share_column or "")
    return (
        _metrics(table, also, cells) if _has(cells, judging.only) else (),
        cells.get(judging.peers_column or "") or "",
        _LEAST_SHARE_OF_TIME / share if share else 0.0,
        tuple(cells.get(name) for name in judging.weight_within),
        bool(cells.get(IS_COPY)),
        *(cells.get(name) or "" for name in _OUTCOME),
    )


def _metrics(table: Table, also: str, cells: Row) -> tuple[Metric, ...]:
    judging = judging_of(table)
    columns = [table[name] for name in judging.metrics]
    if also == TOTAL:
        time, calls = (table[name]._replace(better="lower", basis=COVERS) for name in judging.weight)
        columns = [time._replace(title="Total time"), calls]
    elif also:
        columns = [table[also]._replace(title=f"{table[also].title} {columns[0].title.lower()}")]
    if name := cells.get(NAME_OF_NUMBER):
        columns = [
            columns[0]._replace(title=capital(metric_title(name, cells.get(judging.unit_column or ""))))
        ]
    leading = [name for name, where in judging.quoted_first.items() if _has(cells, where)]
    found = []
    for column in sorted(columns, key=lambda column: column.name not in leading):
        logged_unit = cells.get(judging.logged_units.get(column.name, ""))
        unit = logged_unit or cells.get(judging.unit_column or "") or column.unit
        better = cells.get(judging.better_column or "") or column.better
        scale = GB_PER_S.get(logged_unit or "", 1.0)
        found.append(Metric(column._replace(better=better), unit, scale, cells.get(column.basis or "")))
    return tuple(found)


def _has(cells: Row, where: Mapping[str, Sequence[Any]]) -> bool:
    return all(cells.get(name) in values for name, values in where.items())


def _time_spent(frame: pd.DataFrame, table: Table) -> Any:
    if not (weight := judging_of(table).weight):
        return None
    time, *counts = weight
    return frame[time].fillna(0) * frame[counts].astype(float).fillna(1).prod(axis=1)


def _shares(frame: pd.DataFrame) -> "pd.Series[float]":
    within = ["table", "also", "run", "age", "node", "total"]
    is_timed = frame["total"].astype(bool) & frame["metrics"].astype(bool) & (frame["also"] != TOTAL)
    timed = frame.loc[is_timed, [*within, "path", "place", "time"]]
    if timed.empty:
        return pd.Series(0.0, frame.index)
    timed = timed.assign(where=[path.rpartition("/")[0] for path in timed["path"].tolist()])
    own = timed.groupby("place")["time"].transform("sum")
    whole = timed["time"].groupby(group_numbers(timed, [*within, "where"])).transform("sum")
    return pd.Series((own / whole).reindex(frame.index).fillna(0))


def names_of(results: Sequence[Result], labels_vary: Sequence[bool], scopes: Sequence[int] = ()) -> list[str]:
    """What to call the tests of these results. Those that sound alike also get what tells them apart.

    Where a group's labels vary, it is named without what they take from the files' names. With `scopes`,
    such as each result's run, only the names within one scope have to differ.
    """
    keys = [
        dict(result.test_key if label_varies else result.key)
        for result, label_varies in zip(results, labels_vary, strict=True)
    ]
    names = [result.judging.describe(key) for result, key in zip(results, keys, strict=True)]

    scope = scopes or [0] * len(results)

    def twins() -> list[list[int]]:
        alike = grouped_by(
            range(len(names)), lambda at: (scope[at], results[at].table, results[at].also, names[at])
        )
        return [same for same in alike.values() if len(same) > 1]

    for same in twins():
        table = TABLES[results[same[0]].table]
        for column in (name for name in table.key if len({keys[at][name] for at in same}) > 1):
            for at in (at for at in same if keys[at][column] is not None):
                names[at] += f", {table[column].title.lower()} {keys[at][column]}"
    for same in twins():
        for at in same:
            names[at] += f" in {results[at].group_name or results[at].folder}"
    return names


def stacked(runs: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """The tables of several runs as one set of tables, with the column `RUN`."""
    tables = {}
    for name in runs[0]:
        frames = [run[name] for run in runs]
        whole = pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
        tables[name] = whole.assign(**{RUN: np.repeat(np.arange(len(runs)), list(map(len, frames)))})
    return tables
