"""hipBLASLt's call logs and profiles, hipblaslt-bench's output, and everything that QuickTune writes.

Each file is read into listings; `matching` says which are one workload, and `joining` merges those.
"""

import re
from collections.abc import Sequence

from reportgen.parsers.contract import Format, Head, InputFile
from reportgen.parsers.delimited import has_columns
from reportgen.parsers.hipblaslt.calls import PROFILE_MARKER, read_commands, read_profile
from reportgen.parsers.hipblaslt.console import BANNER_MARKER, HEADER_MARKER, Console
from reportgen.parsers.hipblaslt.listing import Listing
from reportgen.parsers.hipblaslt.recording import record
from reportgen.parsers.hipblaslt.scan import TOKEN, scan
from reportgen.parsers.hipblaslt.tuner_csv import COLUMNS, DERIVED, read_csv
from reportgen.parsers.results import Results

_ANALYSIS_MARKER = "Total -m -n -k combos:"
_MARKERS = (HEADER_MARKER, BANNER_MARKER, PROFILE_MARKER, _ANALYSIS_MARKER)
_COMMAND = rf"{TOKEN}[ \t]+(?:--api_method|-m \d+ +-n \d+ +-k \d+ +--lda)"


def _recognises(head: Head) -> bool:
    text = head.text
    return (
        (TOKEN in text and re.search(_COMMAND, text) is not None)
        or f",{HEADER_MARKER}," in text
        or (BANNER_MARKER in text and "Query device success" in text)
        or f"{{ {PROFILE_MARKER}," in text
        or _ANALYSIS_MARKER in text
        or has_columns(head, COLUMNS)
    )


def _read(files: Sequence[InputFile], results: Results) -> None:
    listings: list[Listing] = []
    for file in files:
        with results.guard(file):
            listings += _listings(file, results)
    record(listings, results)


def _listings(file: InputFile, results: Results) -> list[Listing]:
    """A job's console can hold several kinds of output at once."""
    found = scan(file, _MARKERS, results)
    listings: list[Listing] = []
    bench_from = None
    if found.markers & {HEADER_MARKER, BANNER_MARKER}:
        console = Console(file, results)
        listings, bench_from = console.listings, console.first_line
    listings += read_commands(file, found, bench_from, results)
    # Mask 96 describes each call twice.
    if PROFILE_MARKER in found.markers and not any(listing.kind == "calls" for listing in listings):
        listings += read_profile(file, bench_from, results)
    if not listings:
        start = next(file.blocks(), "")
        if has_columns(Head(file.name, start, start.lower()), COLUMNS):
            return read_csv(file, results)
        if _ANALYSIS_MARKER in found.markers:
            results.remark(file, DERIVED)
    return listings


FORMAT = Format("hipblaslt", _recognises, _read)
