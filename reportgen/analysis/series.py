"""A series is a key and a folder, followed from run to run. Here `night` is any run's position."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reportgen.analysis.arrays import Flags, Ints, coded, last_true, numbered
from reportgen.analysis.matching import Key, Names, Place, follow_places, join_unknowns, unknowns
from reportgen.model.names import sweep_name
from reportgen.model.schema import Row, Table


class Series(NamedTuple):
    """As it was last seen."""

    table: Table
    key: Row
    folder: str
    name: str
    identity: str
    """The same on every night: made from how the series was first seen."""

    def finding_id(self, kind: str, side: str | None = None) -> str:
        return hashlib.sha256(repr((self.identity, kind, side)).encode(errors="replace")).hexdigest()[:10]


class Coded(NamedTuple):
    codes: Ints
    values: list[Any]

    def at(self, position: int) -> Any:
        return self.values[self.codes[position]]


@dataclass(frozen=True, eq=False)
class Followed:
    """One table's series. A sighting is a stretch of rows that differ only in their measurements."""

    table: Table
    series: list[Series]
    lengths: Ints
    """For each sighting, as are the next four."""
    night: Ints
    series_of: Ints
    era: Ints
    columns: Mapping[str, Coded]
    sighting: Ints
    """Series by nights: the last sighting, or -1."""

    def latest(self, series: int, nights: slice = slice(None)) -> int:
        """The series' last sighting on those nights, or -1."""
        seen = self.sighting[series, nights]
        return int(seen[last_true(seen >= 0)])

    def cell(self, column: str, sighting: int) -> Any:
        return self.columns[column].at(sighting)

    def having(self, column: str, *values: Any) -> Flags:
        """Which sightings have one of these values."""
        codes, known = self.columns[column]
        return np.array([value in values for value in known])[codes]

    def find(self, cells: Row) -> Ints:
        """The sightings that have exactly these values."""
        found = np.arange(len(self.night))
        for name, value in reversed(cells.items()):
            codes, values = self.columns[name]
            found = found[codes[found] == values.index(value)] if value in values else found[:0]
        return found

    def files_of(self, night: Ints, sources: Coded) -> Ints:
        """Numbers the files of any table by night and source. A source that this table lacks is -1."""
        own = {source: code for code, source in enumerate(self.columns["source"].values)}
        codes = np.array([own.get(source, -1) for source in sources.values])[sources.codes]
        return np.where(codes < 0, -1, night * len(own) + codes)

    def grid(self, sightings: Flags) -> Flags:
        """Series by nights: whether any of these sightings is there."""
        grid = np.zeros(self.sighting.shape, bool)
        grid[self.series_of[sightings], self.night[sightings]] = True
        return grid


def follow(
    table: Table, frame: pd.DataFrame, nights: int, names: Names, also: Sequence[str] = ()
) -> Followed:
    """`frame` has a `night` column and at least one row. `also` names more columns to keep per sighting."""
    night = frame["night"].to_numpy(np.int64)
    stretches = {name: _stretches(frame[name]) for name in (*table.key, "folder", "source", *also)}
    begins = np.diff(night, prepend=-1) != 0
    for own_starts, _ in stretches.values():
        begins[own_starts] = True
    starts = np.flatnonzero(begins)
    columns = {
        name: Coded(codes[np.searchsorted(own_starts, starts, "right") - 1], values)
        for name, (own_starts, (codes, values)) in stretches.items()
    }
    night = night[starts]

    key_of, keys, place_of, places = _keys_and_places(table, columns, night, names)
    track, era = _tracks(night, key_of, place_of, places)
    series_of, firsts = numbered([key_of, track])
    sighting = np.full((len(firsts), nights), -1)
    sighting[series_of, night] = np.arange(len(starts))

    lasts = sighting[np.arange(len(firsts)), last_true(sighting >= 0)]
    rows = [{name: columns[name].at(last) for name in (*table.key, "folder")} for last in lasts]
    series = []
    for row, name, first in zip(rows, _distinct_names(table, rows), firsts, strict=True):
        known = [cell for cell in zip(table.key, keys[key_of[first]], strict=True) if cell[1] is not None]
        place = (places[place_of[first]].steady, int(track[first])) if track[first] else None
        series.append(Series(table, row, row.pop("folder"), name, repr((table.name, known, place))))
    return Followed(
        table, series, np.diff(starts, append=len(frame)), night, series_of, era, columns, sighting
    )


def _stretches(column: "pd.Series[Any]") -> tuple[Ints, Coded]:
    """Where a column's value changes, and to what. A year of a fleet is too much to keep row by row."""
    codes, values = coded(column)
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    return starts, Coded(codes[starts], values)


def _keys_and_places(
    table: Table, columns: Mapping[str, Coded], night: Ints, names: Names
) -> tuple[Ints, list[Key], Ints, list[Place]]:
    """Each sighting's key, less what changes from run to run, and its place, which keeps that."""
    loose = table.judging.named_after_file if table.judging else "label"
    folders = columns["folder"]
    labels = columns[loose] if loose else Coded(np.zeros_like(night), [None])
    spot_of, spots = numbered([folders.codes, labels.codes])
    steady = [_steady_label(labels.at(spot), folders.at(spot), names) for spot in spots]
    steady_codes, steady_values = coded(pd.Series(steady, dtype=object))
    key_columns = [
        Coded(steady_codes[spot_of], steady_values) if name == loose else columns[name] for name in table.key
    ]
    key_of, firsts = numbered([column.codes for column in key_columns])
    keys = [tuple([column.at(first) for column in key_columns]) for first in firsts]

    gaps = [unknowns(key) for key in keys]
    if len(set(gaps)) > 1:
        stands_for = np.array(join_unknowns(keys, _arrivals(night, key_of)))
    else:
        stands_for = np.arange(len(keys))
    # Keys that were joined are still told apart, by their gaps, should one run hold both.
    gap_codes = coded(pd.Series(gaps, dtype=object))[0] * (stands_for != np.arange(len(keys)))
    variant_of, variants = numbered([spot_of, gap_codes[key_of]])
    numbers: dict[Place, int] = {}
    place_numbers = []
    for first in variants:
        folder, label = folders.at(first) or ".", labels.at(first) or ""
        dated = names.given(label) if names.given(label) != (steady[spot_of[first]] or "") else ""
        place = Place(names.given(folder), names.steady(folder), (dated, int(gap_codes[key_of[first]])))
        place_numbers.append(numbers.setdefault(place, len(numbers)))
    return stands_for[key_of], keys, np.array(place_numbers)[variant_of], list(numbers)


def _steady_label(label: str | None, folder: str | None, names: Names) -> str | None:
    """A workload that is named after its folder is followed as the folder is."""
    if not label or f"/{label}/" in f"/{folder}/":
        return None
    return names.steady(label) or None


def _arrivals(night: Ints, key_of: Ints) -> list[tuple[list[int], list[int]]]:
    present = np.zeros((int(night.max()) + 1, int(key_of.max()) + 1), bool)
    present[night, key_of] = True
    first = present.argmax(0)
    return [
        (
            np.flatnonzero(first == n).tolist(),
            np.flatnonzero(present[max(n - 30, 0) : n].any(0) & ~present[n]).tolist(),
        )
        for n in np.unique(first)[1:]
    ]


def _tracks(night: Ints, key_of: Ints, place_of: Ints, places: Sequence[Place]) -> tuple[Ints, Ints]:
    """Keys that were in the same places on the same nights are followed once, together."""
    visit_of, visits = numbered([key_of, night, place_of])
    key, when, where = key_of[visits], night[visits], place_of[visits]
    together = numbered([key, when])[0]
    shared = np.bincount(together)[together] > 1
    pairs = np.flatnonzero(shared)[numbered([when[shared], where[shared]])[1]]
    crowded = {(int(when[visit]), places[where[visit]].steady) for visit in pairs}
    tracks = np.zeros((len(visits), 2), np.int64)
    order = np.lexsort((where, when, key))
    followed: dict[bytes, Ints] = {}
    bounds = np.flatnonzero(np.diff(key[order], prepend=-1, append=-1))
    for start, stop in pairwise(bounds if crowded else ()):
        own = order[start:stop]
        route = np.column_stack([when[own], where[own]])
        if (signature := route.tobytes()) not in followed:
            by_night = groupby(route.tolist(), lambda visit: visit[0])
            nights = ((n, [places[place] for _, place in group]) for n, group in by_night)
            followed[signature] = np.array(follow_places(nights, crowded))
        tracks[own] = followed[signature]
    return tracks[visit_of, 0], tracks[visit_of, 1]


def _distinct_names(table: Table, rows: Sequence[Row]) -> list[str]:
    """Series that a description cannot tell apart also get the key columns, or folders, that can."""
    describe = table.judging.describe if table.judging else sweep_name
    found = [describe(row) for row in rows]
    for columns in (table.key, ("folder",)):
        twins = defaultdict(list)
        for position, name in enumerate(found):
            twins[name].append(position)
        for positions in (positions for positions in twins.values() if len(positions) > 1):
            differing = [name for name in columns if len({rows[p][name] for p in positions}) > 1]
            for position in positions:
                cells = {name: rows[position][name] for name in differing if rows[position][name] is not None}
                found[position] += "".join(
                    f" in {cell}" if name == "folder" else f", {table[name].title.lower()} {cell}"
                    for name, cell in cells.items()
                )
    return found
