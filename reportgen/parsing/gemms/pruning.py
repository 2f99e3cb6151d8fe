"""Takes the solutions that the report says to leave out from a tuning file, and changes no other byte."""

import codecs
import posixpath
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from io import StringIO
from typing import NamedTuple

from reportgen.model.schema import Row
from reportgen.parsing.gemms.listing import GemmList, ListedGemm
from reportgen.parsing.gemms.matching import best_timing
from reportgen.parsing.gemms.problem import Problem

Judged = Mapping[tuple[int, int, int], Sequence[Row]]
"""The rows of `gemms` that have advice, by m, n and k."""

_LEAVE_OUT = "leave out"
_HEADER = "hipblaslt-Gflops"
_START = re.compile(r'(?:\s*#.*\n)*[\s"]*(?:Git Version:|transA,|Validator|\w+TunableOp_)', re.IGNORECASE)
# Latin-1 gives back any bytes, so it serves for UTF-8 and the code pages alike.
_ENCODINGS = {
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "latin-1",
    b"": "latin-1",
}


class ShippedFile(NamedTuple):
    content: bytes
    kept: int
    left_out: int
    unjudged: int
    """How many of those kept have no baseline."""


def starts_like_a_tuning_file(text: str) -> bool:
    """A job's console may quote one, and is still not a file to ship."""
    return bool(_START.match(text))


def pruned(listing: GemmList, content: bytes, judged: Judged) -> ShippedFile:
    entries = sorted(listing.entries, key=lambda entry: entry.line)
    timings = set(map(best_timing, entries))
    advice = [_advice(entry, judged, timings) for entry in entries]
    latest = {entry.problem: said for entry, said in zip(entries, advice, strict=True)}
    # An earlier tuning of a problem would take the place of the one that goes.
    advice = [
        said or (_LEAVE_OUT if latest[entry.problem] == _LEAVE_OUT else None)
        for entry, said in zip(entries, advice, strict=True)
    ]
    rows = {entry.line - 1 for entry, said in zip(entries, advice, strict=True) if said == _LEAVE_OUT}
    mark = next(mark for mark in _ENCODINGS if content.startswith(mark))
    lines = StringIO(content[len(mark) :].decode(_ENCODINGS[mark]), newline="").readlines()
    gone = _with_headers(rows, lines) if listing.role == "winners" else _with_earlier_rows(rows, lines)
    text = "".join(line for position, line in enumerate(lines) if position not in gone)
    return ShippedFile(
        mark + text.encode(_ENCODINGS[mark]), len(entries) - len(rows), len(rows), advice.count(None)
    )


def _advice(entry: ListedGemm, judged: Judged, timings: Collection[Hashable]) -> str | None:
    """That of the nearest rows with its time or, within a folder or its parent, with its solution.

    `timings` are those of its whole file. A row that has another entry's is about that one.
    """
    folder, time_us = entry.file.folder, entry.tuned_us or entry.time_us
    fits: dict[tuple[bool, int], set[str]] = {}
    for row in judged.get(entry.problem[:3], ()):
        nearness = _nearness(folder, row["folder"])
        has_its_time = row["tuned_us"] == time_us
        is_taken = (entry.problem[:3], row["tuned_us"]) in timings
        if has_its_time or (nearness and not is_taken and _has_its_solution(row, entry)):
            fits.setdefault((has_its_time, nearness), set()).add(row["advice"])
    best = fits[max(fits)] if fits else set()
    return best.pop() if len(best) == 1 else None


def _nearness(one: str, other: str) -> int:
    if one == other:
        return 2
    return int(one == (posixpath.dirname(other) or ".") or other == (posixpath.dirname(one) or "."))


def _has_its_solution(row: Row, entry: ListedGemm) -> bool:
    """TunableOp writes hipBLASLt's solution 85530 as Gemm_Hipblaslt_85530."""
    theirs = Problem(**{name: row[name] for name in Problem._fields if name not in ("options", "groups")})
    own = entry.tuned_solution or ""
    is_the_same = row["tuned_solution"] in (None, own, re.sub(r"^Gemm_Hipblaslt_(?:[NT]{2}_)?", "", own))
    return is_the_same and entry.problem.before_swizzling(entry.problem.swizzled).agrees_with(theirs)


def _with_headers(rows: set[int], lines: Sequence[str]) -> set[int]:
    """hipBLASLt's file has a header above each row. One goes when all the rows under it have gone."""
    under: dict[int, set[int]] = {}
    latest: set[int] = set()
    for position, line in enumerate(lines):
        if _HEADER in line:
            latest = under[position] = set()
        elif "," in line:
            latest.add(position)
    return rows | {header for header, own in under.items() if own and own <= rows}


def _with_earlier_rows(rows: set[int], lines: Sequence[str]) -> set[int]:
    """TunableOp's rows start with their problem, and only the last for each is an entry."""
    problems = [tuple(re.split(r"[,;\t|]", line.lower())[:2]) for line in lines]
    gone = {problems[position] for position in rows}
    return {position for position, problem in enumerate(problems) if problem in gone}
