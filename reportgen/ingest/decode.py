"""From bytes to clean lines: encodings, line ends, colour codes and launcher prefixes."""

import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Generator
from functools import cache, partial
from pathlib import Path

import webencodings

from reportgen.ingest.limits import MAX_LINE_CHARS, MAX_UNPACKED_BYTES

_BLOCK_BYTES = 2**20
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_DAY = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|(?:[A-Z][a-z]{2} ){1,2}[ \d]\d )"
_TIMESTAMP = rf"{_DAY}?{_CLOCK}(?: 20\d\d(?=[\]\[<]))?"
_PREFIXES = (
    r" *(?:\[[\w.@,-]{1,80}\])?<std(?:out|err)>: ?",  # mpirun --tag-output
    r"\[(?:rank|default)?\d+\]:? ?",  # torchrun, mpiexec -l
    r" {0,4}\d{1,5}: ",  # srun --label
    r"\([\w-]+ pid=\d+(?:, [^)\n]*)?\) ",  # Ray, vLLM
    rf"\[{_TIMESTAMP}\]:? ?",
    rf"{_TIMESTAMP}(?:: | \| | (?! *[,;|])|(?=[\n\[<]))"
    r"(?:std(?:out|err) [FP] |INFO:? |\S+ [\w.-]+\[\d+\]: )?",
)
# Starting at a literal newline lets the search skip from line to line, and the look-ahead spares table rows.
_PREFIX = re.compile(rf"\n(?!\d+[ ,]|#)(?:{'|'.join(_PREFIXES)})+")
# On some lines only, these are labels or cells: pdsh's host, a pod, a container, an uptime, a Unix time.
_PREFIX_IF_ON_EVERY_LINE = re.compile(
    rf"[\w.-]+(?:: | +\| )|\[[^\]\n]{{1,80}}\]:? |\d{{10}}(?:\.\d+)? |{_TIMESTAMP}\t"
)


def open_bytes(path: Path, gzipped: bool) -> io.BufferedIOBase:
    return gzip.open(path) if gzipped else path.open("rb")


def raw_blocks(path: Path, gzipped: bool, report: Callable[[str], object]) -> Generator[str, None, None]:
    """A file's text in blocks of whole lines. If it cannot be read to its end, `report` is told why."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    pending, total = "", 0
    try:
        with open_bytes(path, gzipped) as stream:
            texts, _ = webencodings.iter_decode(iter(partial(stream.read1, _BLOCK_BYTES), b""), "utf-8")
            for text in texts:
                total += len(text)
                pending += newlines.decode(text) if "\r" in text or newlines.getstate()[1] else text
                if len(pending) >= _BLOCK_BYTES and (end := pending.rfind("\n") + 1):
                    yield pending[:end]
                    _keep_freed_memory()
                    pending = pending[end:]
                if len(pending) > MAX_LINE_CHARS:
                    report(f"has a line over the limit of {MAX_LINE_CHARS >> 20} MiB")
                    return
                if total > MAX_UNPACKED_BYTES:
                    report(f"is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
                    return
    except (OSError, EOFError, zlib.error) as error:
        report(f"cannot be read to its end: {getattr(error, 'strerror', None) or error}")
    if pending := pending + newlines.decode("", final=True):
        yield pending


@cache
def _keep_freed_memory() -> None:
    """Otherwise glibc hands each block's pages back to the system, and most of the time goes on page faults.

    It keeps up to twice the largest allocation that it has seen freed: M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(30 * 2**20)


def clean(block: str) -> str:
    """Whole lines without colour codes or what a launcher or logger put in front of them."""
    if "\x1b" in block:
        block = _COLOUR.sub("", block)
    # Pasted or retyped text has no-break spaces, full-width digits and accents in two parts.
    block = _PREFIX.sub("\n", "\n" + unicodedata.normalize("NFKC", block))
    if first := _PREFIX_IF_ON_EVERY_LINE.match(block, 1):
        alike = re.sub(r"(?:\\ )*\d+", r" *\\d+", re.escape(first[0][:-1]))
        bare, count = re.subn(rf"\n{alike}[ \t]?", "\n", block)
        is_a_table = first[0][0].isdigit() and not re.search("[A-Za-z]", block)
        block = bare if 3 <= count >= block.rstrip().count("\n") and not is_a_table else block
    return block[1:]
