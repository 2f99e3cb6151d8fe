"""Reads paths into a run whose tables hold what the files say, before any analysis."""

import datetime as dt
import gc
import logging
from collections.abc import Sequence
from pathlib import Path

from reportgen.ingest.dates import run_date
from reportgen.ingest.gather import gather
from reportgen.ingest.walk import Entry, common_root, walk
from reportgen.kinds import TABLES
from reportgen.model.frames import frame_of, frame_of_blocks
from reportgen.model.run import Original, Run
from reportgen.model.settings import Settings
from reportgen.model.tables import FILES
from reportgen.model.units import count_of, printable

log = logging.getLogger(__name__)

_MANY_ROWS = 1_000_000


def read_run(
    paths: Sequence[Path], settings: Settings, digests: bool = False, without: Sequence[Path] = ()
) -> Run:
    """`digests` fills `files.digest` for benchmark files, which takes a second pass over them."""
    entries = walk(paths)
    for path in map(Path.resolve, without):
        entries = [entry for entry in entries if not Path(entry.path).resolve().is_relative_to(path)]
    log.info("Reading %s", count_of(len(entries), "file"))
    run = _run_of(entries, paths, settings, digests)
    if sum(map(len, run.tables.values())) > _MANY_ROWS:
        # This also empties Python's lists of spare objects, which hold on to much of the parsers' memory.
        gc.collect()
    return run


def _run_of(entries: list[Entry], paths: Sequence[Path], settings: Settings, digests: bool) -> Run:
    alone = len(paths) == 1 and paths[0].is_file()
    # Made later, these would lie scattered among the parsers' rows, and keep that memory from being returned.
    originals = [Original(entry.source, Path(entry.path)) for entry in entries]
    found = gather(entries, settings, digests, alone)
    tables = {name: frame_of_blocks(table, found.blocks.pop(name, [])) for name, table in TABLES.items()}
    tables[FILES.name] = frame_of(FILES, found.files)
    for at, entry in enumerate(entries):
        if reason := entry.not_read.reason if entry.not_read else found.left_out.get(entry.path):
            originals[at] = originals[at]._replace(left_out=reason)
    newest = max((entry.modified for entry in found.benchmarks), default=None)
    tops = {entry.folder.partition("/")[0] for entry in found.benchmarks}
    # A pack of one folder stands for that folder.
    is_a_folder = alone and len(tops) == 1 and tops != {"."}
    named = [*paths, Path(*tops)] if is_a_folder else paths
    date, origin = run_date(settings.date, named, newest)
    return Run(
        name=printable(paths[0].name if alone else common_root(paths).name),
        date=date,
        date_origin=origin,
        finished=None if newest is None else dt.datetime.fromtimestamp(int(newest), dt.UTC),
        tables=tables,
        originals=tuple(originals),
    )
