"""Which names in one run mean the same as which names in another."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

from reportgen.model.errors import ReportgenError

Key = tuple[Any, ...]
_T = TypeVar("_T")
_K = TypeVar("_K")

_SUFFIXES = r"\.retry\b|\.(?:tar\.gz|tgz|tar|zip|gz|bz2|xz|zst)\b"
_DATE = (
    r"(?<!\d)20\d\d([-_./]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])"
    r"(?:[-_T.]?[0-2]\d[-_:.]?[0-5]\d(?:[-_:.]?[0-5]\d)?Z?)?(?!\d)"
)
_JOB = r"(?i:(?<![a-z])(?:job|jobid|slurm|pbs|lsf|pipeline)[-_.]?\d+)|(?<![^/])\d{5,}(?![^/])"
_SEPARATORS = "-_. "


class Names:
    """Folder names and labels, less the parts that change from run to run."""

    def __init__(self, ignore: Sequence[str]) -> None:
        patterns = [_compiled(pattern) for pattern in ignore]
        volatile = [re.compile(pattern) for pattern in (_SUFFIXES, _DATE, _JOB)]
        self.given: Callable[[str], str] = cache(lambda name: _without(patterns, name))
        """Less what the user said to ignore. Rows of one run that agree in this are repeats."""
        self.steady: Callable[[str], str] = cache(lambda name: _without(volatile, self.given(name)))
        """Less dates, job ids and suffixes too. These still tell apart the rows of one run."""


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ReportgenError(f"history.ignore: '{pattern}' is not a regular expression: {error}") from error


def _without(patterns: Iterable[re.Pattern[str]], name: str) -> str:
    for pattern in patterns:
        name = pattern.sub("", name)
    return "/".join(filter(None, (part.strip(_SEPARATORS) for part in name.split("/"))))


class Place(NamedTuple):
    """Where a run keeps a key's rows."""

    folder: str
    steady: str
    variant: Hashable = None
    """What else tells apart, within one run, rows whose keys are taken to be the same."""


class Track(NamedTuple):
    number: int
    era: int = 0
    """Goes up when a place could continue any of several tracks. Values of different eras do not compare."""


@dataclass
class _Trail:
    track: Track
    place: Place
    night: int


def _shape(place: Place) -> str:
    return re.sub(r"\d+", "#", place.steady)


def follow_places(
    nights: Iterable[tuple[int, Sequence[Place]]], crowded: Collection[tuple[int, str]]
) -> list[Track]:
    """A track for each place of each night of one key, in the order given. Later nights change none.

    `crowded` has the night and steady name of each folder that shares a key with another, as builds do.
    """
    trails: list[_Trail] = []
    by_place: dict[Place, _Trail] = {}
    tracks = []
    for night, places in nights:
        found = {place: by_place[place] for place in places if place in by_place}
        if len(found) < len(places):
            _match_moved(night, places, trails, found, crowded)
        for place in places:
            if place not in found:
                trails.append(found.setdefault(place, _Trail(Track(len(trails)), place, night)))
            trail = found[place]
            by_place.pop(trail.place, None)
            trail.place, trail.night, by_place[place] = place, night, trail
            tracks.append(trail.track)
    return tracks


def _match_moved(
    night: int,
    places: Sequence[Place],
    trails: Sequence[_Trail],
    found: dict[Place, _Trail],
    crowded: Collection[tuple[int, str]],
) -> None:
    def candidates(
        view: Callable[[Place], Hashable], among_all: bool
    ) -> list[tuple[list[Place], list[_Trail]]]:
        """The places and trails that look alike. A weak likeness must be unique among all, matched or not."""
        taken = {trail.track.number for trail in found.values()}
        new = _by(view, (place for place in places if among_all or place not in found))
        old = _by(lambda t: view(t.place), (t for t in trails if among_all or t.track.number not in taken))
        return [
            (alike, old[look])
            for look, alike in new.items()
            if look in old and alike[0] not in found and old[look][0].track.number not in taken
        ]

    def rivals(place: Place, trail: _Trail) -> bool:
        folders = {(night, place.steady), (night, trail.place.steady)}
        return len(folders) == 2 and all(folder in crowded for folder in folders)

    views: list[tuple[Callable[[Place], Hashable], bool]] = [
        (lambda place: (place.steady, place.variant), False),
        (lambda place: place.folder, False),
        (lambda place: place.steady, False),
        (_shape, False),
        (lambda place: place.steady.rpartition("/")[2], True),
        (lambda place: place.steady.partition("/")[0], True),
        (lambda place: None, True),
    ]
    for view, among_all in views:
        for new, old in candidates(view, among_all):
            latest = max(trail.night for trail in old)
            recent = old if among_all else [trail for trail in old if trail.night == latest]
            if len(new) == len(recent) == 1 and not rivals(new[0], recent[0]):
                found[new[0]] = recent[0]
        if len(found) == len(places):
            return
    # Two new nodes for two old ones: the tests are all there, but which is which cannot be known.
    for new, old in candidates(_shape, False):
        for place, trail in zip(new, sorted(old, key=lambda trail: -trail.night), strict=False):
            if not rivals(place, trail):
                trail.track = trail.track._replace(era=trail.track.era + 1)
                found[place] = trail


def _by(view: Callable[[_T], _K], items: Iterable[_T]) -> dict[_K, list[_T]]:
    groups = defaultdict(list)
    for item in items:
        groups[view(item)].append(item)
    return groups


def agree(one: Iterable[Any], other: Iterable[Any]) -> bool:
    """Whether two keys are equal wherever both are known."""
    return all(a is None or b is None or a == b for a, b in zip(one, other, strict=True))


def join_unknowns(keys: Sequence[Key], arrivals: Iterable[tuple[Sequence[int], Sequence[int]]]) -> list[int]:
    """For each key, the earliest key that it stands for.

    Each arrival has the keys that a night brought for the first time, and those that it lacked. A new
    key stands for a lacking one if they agree, and neither agrees with any other.
    """
    first = list(range(len(keys)))
    known = dict(enumerate(keys))
    for new, lacking in arrivals:
        pairs = _agreeing({n: keys[n] for n in new}, {first[old]: known[first[old]] for old in lacking})
        for_new, for_old = _by(lambda pair: pair[0], pairs), _by(lambda pair: pair[1], pairs)
        for n, old in pairs:
            if len(for_new[n]) == len(for_old[old]) == 1:
                first[n] = old
                known[old] = tuple(b if a is None else a for a, b in zip(known[old], keys[n], strict=True))
    return first


def unknowns(key: Key) -> tuple[bool, ...]:
    return tuple([value is None for value in key])


def _agreeing(new: dict[int, Key], old: dict[int, Key]) -> list[tuple[int, int]]:
    pairs = []
    old_by_gaps = _by(lambda n: unknowns(old[n]), old)
    for new_gaps, new_keys in _by(lambda n: unknowns(new[n]), new).items():
        for old_gaps, old_keys in old_by_gaps.items():
            shared = [i for i, gaps in enumerate(zip(new_gaps, old_gaps, strict=True)) if not any(gaps)]
            index = defaultdict(list)
            for o in old_keys:
                index[tuple([old[o][i] for i in shared])].append(o)
            pairs += [(n, o) for n in new_keys for o in index.get(tuple([new[n][i] for i in shared]), ())]
    return pairs
