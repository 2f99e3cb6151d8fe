"""Opens what holds other files: zip and tar packs, and spreadsheets, whose sheets become CSV text."""

import csv
import datetime as dt
import io
import lzma
import os
import posixpath
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from tarfile import TarError, TarFile
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from reportgen.ingest.classify import BINARY, NotRead
from reportgen.ingest.limits import (
    MAX_PACK_DEPTH,
    MAX_SPREADSHEET_BYTES,
    MAX_UNPACKED_BYTES,
    check_file_count,
)
from reportgen.ingest.storage import StoredBytes
from reportgen.ingest.walk import TOOL_FOLDERS, Entry, without_home_folders
from reportgen.model.errors import LimitError, ReportgenError
from reportgen.model.markers import ARCHIVE_MARKER, OWN_OUTPUT, SUMMARY_SHEET
from reportgen.model.units import printable

_MOST_PADDED = 200
_TEMPLATE_CELL = re.compile(rb"\{\{ *(?:value\(|view\(|facts\.|(?:title|date|verdict|headline) *[|}])")


class Unpacker:
    """Members go end to end into one nameless scratch file.

    So no name in a pack decides where anything is written, and nothing outlives the process.
    """

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch.fileno()
        self._written = self._reserved = 0

    def unpack(self, pack: Entry, is_zip: bool, folder: str) -> list[Entry]:
        """The members, named as if they lay in `folder`; and the pack, if it needs a row of its own."""
        found: list[Entry] = []
        fault = None
        try:
            if pack.depth >= MAX_PACK_DEPTH:
                raise NotRead(
                    f"is packed past the limit of {MAX_PACK_DEPTH} levels; unpack it first", "failed"
                )
            with pack.stored.open() as stream:
                members_of = self._zip_members if is_zip else self._tar_members
                for member in members_of(pack, stream):
                    found.append(member)
        except NotRead as reason:
            fault = reason
        except (TarError, BadZipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError, OSError) as error:
            fault = NotRead(f"cannot be unpacked to its end: {error}", "partial" if found else "failed")
        # As when unpacking, the last member of a name replaces the earlier ones.
        found = without_home_folders(list({member.source: member for member in found}.values()))
        archives = tuple(
            m.source.removesuffix(ARCHIVE_MARKER) for m in found if m.source.endswith(ARCHIVE_MARKER)
        )
        members = []
        for member in found:
            if member.source.startswith(archives):
                member = member._replace(not_read=NotRead("in a reportgen archive"))
            source = posixpath.join(folder, member.source) if member.source else pack.source
            members.append(member._replace(source=source, depth=pack.depth + 1))
        if fault or not found:
            members.append(pack._replace(not_read=fault or NotRead(BINARY)))
        return members

    def _zip_members(self, pack: Entry, stream: IO[bytes]) -> Iterator[Entry]:
        with ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            size = sum(member.file_size for member in members)
            names = {member.filename for member in members}
            if "xl/workbook.xml" in names:
                yield from self._sheets(pack, stream, archive, size)
            elif "[Content_Types].xml" not in names:
                self._reserve(pack, size, len(members))
                for member in members:
                    with archive.open(member) as content:
                        yield self._copy(pack, member.filename, content, _zip_time(member, pack))

    def _tar_members(self, pack: Entry, stream: IO[bytes]) -> Iterator[Entry]:
        copied: dict[str, Entry] = {}
        for position, member in enumerate(archive := TarFile(fileobj=stream)):
            self._reserve(pack, member.size, position)
            if member.isfile() and (content := archive.extractfile(member)):
                copied[member.name] = self._copy(pack, member.name, content, member.mtime)
                yield copied[member.name]
            elif member.islnk() and member.linkname in copied:
                yield copied[member.linkname]._replace(source=_inner_name(member.name))
            elif not member.isdir():
                yield pack._replace(
                    source=_inner_name(member.name), not_read=NotRead("a link or device in a pack")
                )
        if stream.tell() <= archive.offset:
            raise EOFError("it stops between two files, with no end marker")

    def _reserve(self, pack: Entry, size: int, files: int) -> None:
        self._reserved += size
        if self._reserved > MAX_UNPACKED_BYTES:
            raise LimitError(f"{pack.source} unpacks past the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
        check_file_count(files, pack.source)

    def _copy(self, pack: Entry, name: str, stream: IO[bytes], modified: float) -> Entry:
        member = pack._replace(source=_inner_name(name), modified=modified)
        for part in member.source.split("/"):
            if part in TOOL_FOLDERS:
                return member._replace(not_read=NotRead(f"in {TOOL_FOLDERS[part]}"))
        if (start := stream.read(2**16)).startswith(b"\x7fELF"):
            return member._replace(not_read=NotRead(BINARY))
        return member._replace(stored=self._store(chain([start], iter(partial(stream.read, 2**20), b""))))

    def _store(self, chunks: Iterable[bytes]) -> StoredBytes:
        start = self._written
        for chunk in chunks:
            try:
                while chunk:
                    os.lseek(self._scratch, self._written, os.SEEK_SET)
                    count = os.write(self._scratch, chunk)
                    self._written, chunk = self._written + count, chunk[count:]
            except OSError as error:
                raise ReportgenError(
                    f"cannot unpack: {error.strerror}; set TMPDIR to a roomier disk"
                ) from error
        return StoredBytes(self._scratch, start, self._written - start)

    def _sheets(self, pack: Entry, stream: IO[bytes], archive: ZipFile, size: int) -> list[Entry]:
        with archive.open("xl/workbook.xml") as listing:
            if f'name="{SUMMARY_SHEET}"'.encode() in listing.read(2**20):
                raise NotRead(OWN_OUTPUT)
        if size > MAX_SPREADSHEET_BYTES:
            limit = f"the limit of {MAX_SPREADSHEET_BYTES >> 20} MiB"
            raise NotRead(f"is over {limit} unpacked; save it as CSV", "failed")
        import openpyxl  # It is slow to import.

        texts = {}
        with warnings.catch_warnings(action="ignore"):
            try:
                for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                    sheet.reset_dimensions()
                    texts[printable(sheet.title)] = _as_csv(sheet.iter_rows(values_only=True))
            except Exception as error:
                raise NotRead(f"is not a readable workbook: {error}", "failed") from error
        if any(map(_TEMPLATE_CELL.search, texts.values())):
            raise NotRead("a report's template")
        sheets = [
            pack._replace(source=name, stored=self._store([text])) for name, text in texts.items() if text
        ]
        return [sheets[0]._replace(source="")] if len(sheets) == 1 else sheets


def _as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Excel leaves out a row's last cells if they are empty, which would make it look cut off."""
    width, text = 0, io.StringIO()
    for row in rows:
        width = min(max(width, len(row)), _MOST_PADDED)
        csv.writer(text).writerow([*row, *[None] * (width - len(row))] if row else [])
    return text.getvalue().encode(errors="backslashreplace")


def _inner_name(name: str) -> str:
    return printable(posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")) or "unnamed"


def _zip_time(member: ZipInfo, pack: Entry) -> float:
    try:
        return dt.datetime(*member.date_time).timestamp()
    except ValueError:
        return pack.modified
