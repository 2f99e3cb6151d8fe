"""The series of some runs: what each is called, and which results it has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.ids import finding_id, known
from reportgen.judging.results import Result, ResultTable, names_of
from reportgen.judging.series.matching import matched
from reportgen.kinds import TABLES
from reportgen.model.arrays import Ints
from reportgen.model.findings import Finding, FindingKind
from reportgen.model.history import Address
from reportgen.model.nodes import node_in_full
from reportgen.model.paths import Names
from reportgen.model.places import Pairs
from reportgen.model.schema import Row, Table
from reportgen.model.tables import TESTS

Role = Literal["only", "group", "slowest", "place"]
"""A test on three nodes has five series: the `group`'s median, its `slowest` place, and each `place`.
A test that has one place in each run has one, the `only`."""

_WHERE = ("source", "node", "logged_settings", "device")


class SeriesInfo(NamedTuple):
    """It is described by the last result that it had."""

    number: int
    role: Role
    table: Table
    also: str
    key: Row
    name: str
    identity: str
    """What the ids of its findings are made from. Unlike the name, it must never change."""
    folder: str
    node: str | None
    group: int
    """The number of its group's series, which may be its own."""
    family: int
    test: int

    @property
    def is_whole(self) -> bool:
        """False for one place of a group, and for its slowest."""
        return self.group == self.number


@dataclass(frozen=True, eq=False)
class Followed:
    """The series that have numbers come first, and then those of tests' outcomes."""

    results: ResultTable
    series: list[SeriesInfo]
    of_result: pd.DataFrame
    """For each result that is followed: its `run`, `place` and `outline`, and the numbers of three series:
    its `group`, its `own` place and its group's `slowest`. The last two are -1 where there is none."""
    last: Ints
    """Shape: (series, runs). Its last result in that run, or -1."""

    @cached_property
    def group(self) -> Ints:
        """`SeriesInfo.group` of each series."""
        return np.array([series.group for series in self.series], np.int64)

    def count(self, results: "pd.Index[int]") -> Ints:
        """Shape: (series, runs). How many of its places have one of these results."""
        places = self.of_result.loc[results].drop_duplicates("place")
        found = np.zeros(self.last.shape, np.int64)
        for role in ("group", "own", "slowest"):
            followed = places[places[role] >= 0]
            np.add.at(found, (followed[role], followed["run"]), 1)
        return found

    def latest(self, series: int, runs: slice = slice(None)) -> int:
        """The number of its last result in those runs, else of its last of all."""
        for row in (self.last[series, runs], self.last[series], self.last[self.group[series]]):
            if (row >= 0).any():
                return int(row[row >= 0][-1])
        raise AssertionError("every series has a result")

    def result(self, series: int, runs: slice = slice(None)) -> Result:
        return self.results[self.latest(series, runs)]

    def with_slowest(self, results: "pd.Index[int]") -> "Followed":
        """Given the result of each group's slowest place in each run."""
        last, slowest = self.last.copy(), self.of_result.loc[results]
        last[slowest["slowest"], slowest["run"]] = results
        return replace(self, last=last)

    def with_identities(self, named: Mapping[str, Address]) -> "Followed":
        """An identity depends on which runs are at hand, so a series that has had one keeps it."""
        every = self.last.shape[1]
        kept = {
            number: identity
            for identity, address in named.items()
            for number in self.find(address, every)[:1]
        }
        taken = set(kept.values())

        def identity_of(series: SeriesInfo) -> str:
            return kept.get(series.number) or (
                f"{series.identity}+" if series.identity in taken else series.identity
            )

        return (
            replace(self, series=[one._replace(identity=identity_of(one)) for one in self.series])
            if kept
            else self
        )

    def finding(
        self, number: int, kind: FindingKind, words: str, runs: slice, side: str | None = None
    ) -> Finding:
        series, result = self.series[number], self.result(number, runs)
        if series.role == "slowest":
            series = _in_place(series, result)
        return Finding(
            id=finding_id(series.identity, kind, side),
            kind=kind,
            source=result.source,
            text=f"{series.name}: {words}",
            node=(result.node or None) if series.role == "only" else series.node,
            key=known(tuple(series.key.items())),
            name=series.name,
            table=series.table.name,
            folder=result.folder,
            side=side,
        )

    def address(self, number: int) -> Address:
        """What finds a series again among other runs. Key columns have a prefix, since one may be `kind`."""
        result = self.result(number)
        key = {f"key.{name}": value for name, value in result.key}
        where = {name: getattr(result, name) or None for name in ("table", "also", "folder", *_WHERE)}
        return known(tuple({**where, **key, "role": self.series[number].role}.items()))

    def find(self, address: Address, up_to: int) -> list[int]:
        """The series that an address stands for in the runs up to one. The one that it names is first.

        A group stands for its places too, and for the rest of its family if that is no longer one group.
        """
        if (table := TABLES.get(str(address.get("table")))) is None:
            return []
        key = tuple((name, address.get(f"key.{name}")) for name in table.key)
        there = self._by_folder.get((table.name, address.get("also") or "", key, address.get("folder")), [])
        there = [number for number in there if self.results[number].run <= up_to]
        for name in _WHERE:
            there = [n for n in there if getattr(self.results[n], name) == address.get(name)] or there
        if not there:
            return []
        group, own, slowest = (int(self.of_result[role][there[-1]]) for role in ("group", "own", "slowest"))
        role = address.get("role")
        if role == "slowest" and slowest >= 0:
            return [number for number in (slowest, own) if number >= 0]
        if role in ("group", "slowest") and slowest < 0:
            return list(dict.fromkeys([group, *self.in_family[self.series[group].family]]))
        if own >= 0 and role != "group":
            return [own]
        return self.in_group[group]

    @cached_property
    def in_group(self) -> dict[int, list[int]]:
        """By a group's series: itself, its slowest and its places."""
        found = defaultdict(list)
        for series in self.series:
            found[series.group].append(series.number)
        return found

    @cached_property
    def in_family(self) -> dict[int, list[int]]:
        """The groups of each family."""
        found = defaultdict(list)
        for series in (series for series in self.series if series.is_whole):
            found[series.family].append(series.number)
        return found

    @cached_property
    def _by_folder(self) -> dict[tuple[Any, ...], list[int]]:
        found = defaultdict(list)
        followed = self.results.frame.loc[self.of_result.index, ["table", "also", "key", "folder"]]
        for number, *where in followed.itertuples():
            found[tuple(where)].append(number)
        return found


def follow(results: ResultTable, runs: int, names: Names) -> Followed:
    # The outcomes are the last of the results.
    frame = matched(results.frame[results.is_measured | (results.frame["table"] == TESTS.name)], names)
    # With only two runs, a place that one of them lacks can still be named.
    recurs = frame.groupby("member")["run"].transform("nunique") > 1
    frame["is_followed"] = frame["is_one_of_several"] & (recurs | (runs == 2))
    frame["has_one_path"] = frame.groupby("group")["path"].transform("nunique") == 1
    series: list[SeriesInfo] = []
    parts = []
    measured = int(results.is_measured.sum())
    for own in (frame.iloc[:measured], frame.iloc[measured:]):
        parts.append(_numbered(own, len(series)))
        series += _described(results, own, parts[-1])
    of_result = pd.concat(parts)
    last = np.full((len(series), runs), -1)
    for role in ("group", "own", "slowest"):
        followed = of_result[of_result[role] >= 0]
        last[followed[role], followed["run"]] = followed.index
    return Followed(results, series, of_result, last)


def _numbered(frame: pd.DataFrame, first: int) -> pd.DataFrame:
    """The groups are numbered first, then the slowest place of each group of several, then the places."""
    found = frame[["run", "place", "outline"]].copy()
    for role, among in (
        ("group", frame["group"]),
        ("slowest", frame.loc[frame["is_one_of_several"], "group"]),
        ("own", frame.loc[frame["is_followed"], "member"]),
    ):
        numbers, distinct = pd.factorize(among)
        found[role] = pd.Series(first + numbers, among.index).reindex(frame.index, fill_value=-1)
        first += len(distinct)
    return found


def _described(results: ResultTable, frame: pd.DataFrame, numbers: pd.DataFrame) -> list[SeriesInfo]:
    identities = _Identities(frame)
    firsts = frame.drop_duplicates("group")
    lasts = [results[n] for n in frame.index.to_series().groupby(numbers["group"]).last()]
    labels = frame[frame["is_one_of_several"]].groupby("group")["label"].nunique()
    names = names_of(lasts, (firsts["group"].map(labels) > 1).tolist())
    groups: dict[int, SeriesInfo] = {}
    rows: Iterator[Any] = firsts.itertuples()
    for number, first, last, name in zip(numbers["group"].unique().tolist(), rows, lasts, names, strict=True):
        groups[number] = SeriesInfo(
            number=number,
            role="group" if first.is_one_of_several else "only",
            table=TABLES[last.table],
            also=last.also,
            key=dict(last.key),
            name=name,
            identity=identities.of_group(first),
            folder=last.folder,
            node=None if first.is_one_of_several else last.node or None,
            group=number,
            family=first.family,
            test=first.test,
        )
    return [
        *groups.values(),
        *_slowest(groups, numbers),
        *_places(groups, numbers, frame, identities, results),
    ]


def _slowest(groups: dict[int, SeriesInfo], numbers: pd.DataFrame) -> Iterator[SeriesInfo]:
    several = numbers.loc[numbers["slowest"] >= 0, ["slowest", "group"]].drop_duplicates()
    for number, group in several.itertuples(index=False):
        yield groups[group]._replace(
            number=number, role="slowest", identity=groups[group].identity + "slowest"
        )


def _places(
    groups: dict[int, SeriesInfo],
    numbers: pd.DataFrame,
    frame: pd.DataFrame,
    ids: "_Identities",
    results: ResultTable,
) -> Iterator[SeriesInfo]:
    lasts = numbers[numbers["own"] >= 0].drop_duplicates("own", keep="last").sort_values("own")
    rows: Iterator[Any] = frame.loc[lasts.index].itertuples()
    for number, group, last in zip(lasts["own"], lasts["group"], rows, strict=True):
        place = groups[group]._replace(number=number, role="place", identity=ids.of_place(last))
        yield _in_place(place, results[last.Index])


def _in_place(series: SeriesInfo, result: Result) -> SeriesInfo:
    """Adds to its name where a result ran: 'put, 2 ranks on node07'."""
    if result.node and (not result.place_name or result.node in result.place_name):
        where = f"on {node_in_full(result.node, result.node_folder)}"
    else:
        where = f"in {result.place_name or result.folder}"
    return series._replace(name=f"{series.name} {where}", folder=result.folder, node=result.node or None)


class _Identities:
    """A test's oldest group is known by the test alone, so that renaming its folder changes no id."""

    def __init__(self, frame: pd.DataFrame) -> None:
        oldest = frame.drop_duplicates("test")
        self._oldest = set(oldest.index)
        self._keys: dict[int, Pairs] = dict(zip(oldest["test"], oldest["test_key"], strict=True))
        self._taken: set[str] = set()

    def of_group(self, first: Any) -> str:
        if first.Index in self._oldest:
            return self._unique(first, None)
        if first.has_one_path:
            return self._unique(first, self._where(first))
        return self._unique(first, (first.outline, *({"path": ""} | dict(first.division)).items()))

    def of_place(self, last: Any) -> str:
        return self._unique(last, (*self._where(last), *filter(None, [last.telling_node])))

    def _where(self, result: Any) -> tuple[Any, ...]:
        settings = (pair for pair in result.division if pair[0] != "path")
        return result.path.rpartition("/")[0], result.file_label, "", 0, result.job_depth, *settings

    def _unique(self, result: Any, where: tuple[Any, ...] | None) -> str:
        identity = repr((result.table, list(known(self._keys[result.test]).items()), where)) + result.also
        while identity in self._taken:
            identity += "/" + result.path.rpartition("/")[2]
        self._taken.add(identity)
        return str(identity)
