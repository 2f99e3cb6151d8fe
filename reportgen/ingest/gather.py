"""From files to plain values.

The steps are: parse each file (on every core), unpack any packs and parse their members, let the formats
join their files, and account for every file.
"""

import logging
import pickle
import re
from collections.abc import Sequence
from math import ceil
from tempfile import TemporaryFile
from typing import NamedTuple

from reportgen.formats import formats_for
from reportgen.ingest.accounts import file_rows, left_out
from reportgen.ingest.classify import NotRead
from reportgen.ingest.content import digest_of
from reportgen.ingest.limits import check_file_count
from reportgen.ingest.parse import FileParser, Parsed
from reportgen.ingest.storage import COMPRESSION_SUFFIX
from reportgen.ingest.unpack import Unpacker
from reportgen.ingest.walk import Entry
from reportgen.ingest.workers import allowed_cores, run_jobs
from reportgen.model.paths import Names
from reportgen.model.schema import Row
from reportgen.model.settings import Settings
from reportgen.parsing.contract import Format, InputFile, Join
from reportgen.parsing.hiding import hide_secrets
from reportgen.parsing.results import Block, Results

log = logging.getLogger(__name__)

_WORTH_A_WORKER_BYTES = 2**20
_PACK_IN_PATH = re.compile(
    rf"([^/]+?)\.(?:zip|t[gx]z|tbz2?|tzst|tar(?:{COMPRESSION_SUFFIX})?)(?:/\1)?(?=/|$)"
)


class Gathered(NamedTuple):
    blocks: dict[str, list[Block]]
    """Each table's rows."""
    files: list[Row]
    benchmarks: list[Entry]
    """The files that a benchmark wrote."""
    left_out: dict[str, str | None]
    """For each path on disk, why the archive is to keep no copy of it."""


def gather(
    entries: list[Entry], settings: Settings, digests: bool, alone: bool, extra: Sequence[Format] = ()
) -> Gathered:
    """`alone` says that the one entry is the whole input, so a pack is its top folder."""
    formats, broken_plug_ins = formats_for(settings)
    formats += extra
    results = Results(settings, formats)
    with TemporaryFile() as scratch:
        parser, workers = FileParser(formats, settings, digests), allowed_cores(settings.workers)
        files = _without_copies(_parse_all(entries, parser, Unpacker(scratch), workers, alone))
        for file in files:
            if file.results:
                results.take_over(file.results)
                file.results = None
        _join(formats, files, results)
    rows, benchmarks = file_rows(files, formats, results, list(broken_plug_ins))
    hide_secrets(results.blocks, Names(settings.history.ignore))
    for warning in (*broken_plug_ins.values(), *dict.fromkeys(results.tracebacks)):
        log.warning("%s", warning)
    return Gathered(results.blocks, rows, benchmarks, left_out(files))


def _parse_all(
    entries: list[Entry], parser: FileParser, unpacker: Unpacker, workers: int, alone: bool
) -> list[Parsed]:
    """In order of source."""
    files: list[Parsed] = []
    while entries:
        parsed, entries = _parse(entries, parser, workers), []
        for file in parsed:
            if file.pack:
                log.info("Unpacking %s", file.entry.source)
                folder = "" if alone and not file.entry.depth else file.entry.source
                entries += unpacker.unpack(file.entry, file.pack.is_zip, folder)
            else:
                files.append(file)
            check_file_count(len(files) + len(entries))
    return sorted(files, key=lambda file: file.entry.source)


def _parse(entries: list[Entry], parser: FileParser, workers: int) -> list[Parsed]:
    jobs = sorted((entry for entry in entries if not entry.not_read), key=lambda entry: -entry.stored.size)
    total = sum(entry.work for entry in jobs)

    def parse(entry: Entry) -> Parsed:
        return parser.parse(entry, cores=max(1, ceil(workers * entry.stored.size / total)))

    def lost(entry: Entry, how: str) -> Parsed:
        return Parsed(entry, NotRead(f"the process that was reading it died ({how})", "failed"))

    parsed = run_jobs(parse, jobs, min(workers, 1 + total // _WORTH_A_WORKER_BYTES), lost)
    return parsed + [Parsed(entry, entry.not_read) for entry in entries if entry.not_read]


def _without_copies(files: list[Parsed]) -> list[Parsed]:
    """A log beside its own .gz is one log, and a folder beside its own .zip one folder."""
    firsts: dict[tuple[str, str], Entry] = {}
    copies: dict[str, Parsed] = {}
    for entry in sorted((file.entry for file in files if file.claims), key=lambda entry: entry.depth):
        folder = _PACK_IN_PATH.sub(r"\1", entry.folder) if entry.depth else entry.folder
        first = firsts.setdefault((folder, entry.name), entry)
        if first is not entry and digest_of(first.stored) == digest_of(entry.stored):
            copies[entry.source] = Parsed(entry, NotRead(f"a copy of {first.source}"))
    return [copies.get(file.entry.source, file) for file in files]


def _join(formats: Sequence[Format], files: list[Parsed], results: Results) -> None:
    """Formats that have the same join share one call of it."""
    values: dict[Join | None, list[tuple[InputFile, bytes]]] = {
        format.join: [] for format in sorted(formats, key=lambda format: format.is_fallback)
    }
    for parsed in files:
        for position, file, value in parsed.claims:
            if file and value:
                values[formats[position].join].append((file, value))
    for join in list(values):
        if join and (own := values.pop(join)):
            with results.guard_all([file for file, _ in own]):
                join([(file, pickle.loads(value)) for file, value in own], results)
