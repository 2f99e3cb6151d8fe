"""The one pass over a file that may be gigabytes long: count its distinct commands, parsing none."""

import logging
import re
from collections import Counter
from collections.abc import Collection
from io import BytesIO
from itertools import islice
from typing import NamedTuple

from reportgen.parsers.contract import InputFile
from reportgen.parsers.hipblaslt.markers import TOKEN
from reportgen.parsers.results import Results

log = logging.getLogger(__name__)

_TOKEN = TOKEN.encode()
# Ten digits would be a Unix time.
_UNIQ_COUNT = re.compile(rb"[ \t]*([1-9]\d{0,8})[ \t]+")
_BLOCKS_PER_REPORT = 256


class Command(NamedTuple):
    text: str
    """What follows the program's name, with the line's ending if it has one."""
    line: int
    times: int


class Scan(NamedTuple):
    commands: list[Command]
    """In first-seen order."""
    tallied: bool
    """Whether the lines start with counts, as `uniq -c` writes them."""
    markers: set[str]


def scan(file: InputFile, markers: Collection[str], results: Results) -> Scan:
    """Also says which of the `markers` occur among the other lines. Keeps what precedes any damage."""
    counts: Counter[bytes] = Counter({b"": 0})
    first_lines: list[int] = []
    found: set[str] = set()
    tallied: bool | None = None
    lines_before = 0
    with results.guard(file):
        for number, block in enumerate(file.raw_blocks(), start=1):
            if number == 2:
                _keep_freed_memory()
            # Bytes split into lines faster than text does.
            data = block.encode()
            tails = [line.partition(_TOKEN)[2] for line in BytesIO(data)]
            known, other_lines = len(counts), counts[b""]
            counts.update(tails)
            position = 0
            for tail in reversed(list(islice(reversed(counts), len(counts) - known))):
                position = tails.index(tail, position)
                first_lines.append(lines_before + position + 1)
            if tallied is not False and len(counts) > 1:
                tallied = _add_uniq_counts(data, counts)
            if counts[b""] > other_lines:
                found.update(marker for marker in markers if marker not in found and marker in block)
            lines_before += len(tails)
            results.check_room(file, len(counts))
            if number % _BLOCKS_PER_REPORT == 0:
                log.info("Counting calls in %s: %s lines", file.name, f"{lines_before:,}")
    del counts[b""]
    commands = zip(counts.items(), first_lines, strict=True)
    return Scan([Command(tail.decode(), line, n) for (tail, n), line in commands], bool(tallied), found)


def _keep_freed_memory() -> None:
    """Otherwise glibc hands each block's pages back to the system, and a third of the time is page faults.

    It keeps up to twice the largest allocation that it has seen freed: M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(16 * 2**20)


def _add_uniq_counts(data: bytes, counts: Counter[bytes]) -> bool:
    """If every command has a bare count in front, each line stands for that many."""
    further: Counter[bytes] = Counter()
    for prefix, _, tail in (line.partition(_TOKEN) for line in BytesIO(data)):
        if tail:
            if not (count := _UNIQ_COUNT.fullmatch(prefix)):
                return False
            further[tail] += int(count[1]) - 1
    counts.update(further)
    return True
