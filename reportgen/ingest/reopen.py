"""Finds a run's files again by their `source`, inside packs too."""

from collections.abc import Collection, Iterator, Sequence
from tempfile import TemporaryFile

from reportgen.ingest.classify import NotRead, sniff
from reportgen.ingest.storage import StoredBytes
from reportgen.ingest.unpack import Unpacker
from reportgen.ingest.walk import Entry
from reportgen.model.errors import ReportgenError
from reportgen.model.run import Original


def holders(names: Collection[str], sources: Collection[str]) -> list[str]:
    """Of a run's files on disk, those that are these sources or hold them."""
    # A pack that is the whole input gives its members no prefix.
    if len(names) == 1:
        return list(names)
    wanted = {
        "/".join(parts[: depth + 1])
        for parts in (s.split("/") for s in sources)
        for depth in range(len(parts))
    }
    return [name for name in names if name in wanted]


def reopened(originals: Sequence[Original], sources: Collection[str]) -> Iterator[Entry]:
    """Each can be read until the next is asked for. Its `stored` knows how it is compressed."""
    paths = {original.source: original.path for original in originals}
    entries = [
        Entry(name, str(paths[name]), StoredBytes(str(paths[name]), 0, paths[name].stat().st_size))
        for name in holders(paths, sources)
    ]
    with TemporaryFile() as scratch:
        unpacker = Unpacker(scratch)
        while entries:
            entry = entries.pop()
            try:
                start = sniff(entry.stored)
            except NotRead as error:
                raise ReportgenError(f"{entry.source} {error.reason}") from error
            entry = entry._replace(stored=start.stored)
            if entry.source in sources:
                yield entry
            elif start.is_pack:
                is_prefix = any(source.startswith(f"{entry.source}/") for source in sources)
                members = unpacker.unpack(
                    entry, start.is_zip, entry.source if is_prefix or entry.depth else ""
                )
                readable = {member.source: member for member in members if not member.not_read}
                entries += [readable[name] for name in holders(readable, sources)]
