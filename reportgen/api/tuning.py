"""The lab's tuning files, without the solutions that the report says to leave out."""

import logging
import os
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reportgen.delivery.files import write_file
from reportgen.formats import hipblaslt, tunableop
from reportgen.ingest.content import FileContent
from reportgen.ingest.parse import FileParser
from reportgen.ingest.reopen import reopened
from reportgen.ingest.walk import Entry
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.units import count_of
from reportgen.model.words import listed
from reportgen.parsing.gemms.listing import GemmList
from reportgen.parsing.gemms.pruning import ShippedFile, pruned, starts_like_a_tuning_file

log = logging.getLogger(__name__)

_FORMATS = (hipblaslt.FORMAT, tunableop.FORMAT)


class TuningFile(NamedTuple):
    path: Path
    source: str
    kept: int
    left_out: int


def export_tunings(run: Run, folder: Path, settings: Settings) -> list[TuningFile]:
    """Each keeps its path below the input. One that was compressed is written as its library reads it."""
    advised = rows_of(run.gemms.dropna(subset="advice"))
    judged = grouped_by(advised, lambda row: (row["m"], row["n"], row["k"]))
    files: dict[Path, tuple[str, ShippedFile]] = {}
    without_baselines = []
    for entry, listing in _tuning_files(run, settings):
        try:
            with entry.stored.open() as stream:
                result = pruned(listing, stream.read(), judged)
        except (OSError, UnicodeError) as error:
            raise ReportgenError(f"{entry.source} cannot be read to its end: {error}") from error
        path = folder / entry.folder / entry.name
        if listing.role == "table" and result.unjudged == len(listing.entries):
            without_baselines.append(entry.source)
        elif path in files:
            raise ReportgenError(f"{entry.source} and {files[path][0]} would both be {path}; rename one")
        else:
            files[path] = entry.source, result
    if without_baselines:
        said = f"there are no baseline times by which to judge {listed(sorted(without_baselines))}"
        if not files:
            raise ReportgenError(f"{said}, so there is nothing to leave out")
        log.warning("%s; not written", said)
    if not files:
        raise ReportgenError(
            f"{run.name} has no hipBLASLt tuning file or TunableOp results; "
            "put the file that HIPBLASLT_TUNING_FILE named beside the tuner's results"
        )
    _spare_inputs(run, list(files))
    written = []
    for path, (source, result) in sorted(files.items()):
        write_file(path, result.content)
        written.append(TuningFile(path, source, result.kept, result.left_out))
        if result.unjudged:
            log.warning(
                "%s: kept %s that the report does not judge", source, count_of(result.unjudged, "solution")
            )
    return written


def _tuning_files(run: Run, settings: Settings) -> Iterator[tuple[Entry, GemmList]]:
    """They are read again, since a file that joins a tuner's results leaves no rows of its own."""
    is_of_gemms = run.files["format"].str.contains("|".join(format.name for format in _FORMATS), na=False)
    parser = FileParser(_FORMATS, settings, digests=False)
    for entry in reopened(run.originals, set(run.files["source"][is_of_gemms])):
        if starts_like_a_tuning_file(next(FileContent(entry.stored).raw_blocks(), "")):
            values = (pickle.loads(value) for _, _, value in parser.parse(entry, cores=1).claims if value)
            yield from ((entry, one) for own in values for one in own if one.role in ("winners", "table"))


def _spare_inputs(run: Run, paths: list[Path]) -> None:
    inputs = {os.path.realpath(original.path) for original in run.originals}
    for path in paths:
        if os.path.realpath(path) in inputs:
            raise ReportgenError(f"{path} is one of the input files; export to a folder outside the logs")
