"""The private copy of a run's input files: one tar, compressed with Zstandard."""

import filecmp
import logging
import os
import shutil
import stat
import tarfile
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from msgspec import Struct

from reportgen.archive import disk
from reportgen.archive.disk import UnusableFile
from reportgen.archive.manifest import stays_inside
from reportgen.model.errors import ReportgenError
from reportgen.model.markers import ARCHIVE_MARKER
from reportgen.model.run import Original
from reportgen.model.units import printable

log = logging.getLogger(__name__)

_BLOCK_BYTES = 1 << 20
_NS = Decimal(10**9)


class Inputs(Struct, frozen=True):
    copied: list[str]
    left_out: dict[str, str]
    """Each with its reason."""


def every_file(paths: Sequence[Path]) -> list[Original]:
    """The files under `paths`, for logs that could not be read. Hidden folders and archives are left out."""
    absolute = [Path(os.path.abspath(path)) for path in paths]
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in absolute])
    files = list(absolute)
    for folder, below, names in chain.from_iterable(map(os.walk, absolute)):
        if ARCHIVE_MARKER in names:
            below.clear()
        else:
            below[:] = [name for name in below if not name.startswith(".")]
            files += [Path(folder, name) for name in names]
    return [Original(printable(os.path.relpath(f, root)), f) for f in sorted(files) if os.path.isfile(f)]


def pack(originals: Sequence[Original], path: Path) -> Inputs:
    """Only the owner can read the copy, since the originals' own folders may be what kept others out."""
    inputs = Inputs(copied=[], left_out={})
    with (
        disk.creating(path, private=True) as file,
        # Arrow closes the file that it is given, and ours has yet to be synced.
        open(file.fileno(), "wb", closefd=False) as borrowed,
        pa.CompressedOutputStream(borrowed, "zstd") as stream,
        tarfile.TarFile(mode="w", fileobj=stream, copybufsize=_BLOCK_BYTES) as tar,
    ):
        for original in originals:
            if reason := original.left_out or _add(tar, original):
                inputs.left_out[original.source] = reason
            else:
                inputs.copied.append(original.source)
    return inputs


def _add(tar: tarfile.TarFile, original: Original) -> str | None:
    """Returns why the file could not be copied, if so."""
    try:
        file = original.path.open("rb")
    except OSError as error:
        log.warning("The archive has no copy of %s: %s", original.source, error.strerror)
        return f"cannot be opened: {error.strerror}"
    with file:
        status = os.fstat(file.fileno())
        member = tarfile.TarInfo(original.source)
        member.size, member.mode = status.st_size, _for_the_owner(status.st_mode)
        member.mtime = int(status.st_mtime)
        member.pax_headers = {"mtime": f"{status.st_mtime_ns / _NS:.9f}"}
        tar.addfile(member, file)
    return None


def unpack(path: Path, folder: Path, only: Collection[str] | None = None) -> list[Path]:
    """Nothing is put in place until every file is known to have room there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".reportgen-", dir=folder) as scratch:
            copies = _extract(path, Path(scratch), only)
            wanted = [name for name, copy in copies.items() if not _is_there(folder, name, copy)]
            for name in wanted:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(copies[name], folder / name)
    except tarfile.TarError as error:
        raise UnusableFile(path, f"is damaged: {error}") from error
    except OSError as error:
        raise ReportgenError(f"cannot restore to {folder}: {error.strerror or error}") from error
    return [folder / name for name in copies]


def _extract(path: Path, scratch: Path, only: Collection[str] | None) -> dict[str, Path]:
    """Members go to numbered files, so that no name in the tar decides where anything is written."""
    copies = {}
    with (
        path.open("rb") as file,
        pa.CompressedInputStream(file, "zstd") as stream,
        tarfile.open(mode="r|", fileobj=stream, bufsize=1 << 16) as tar,
    ):
        for number, member in enumerate(tar):
            content = tar.extractfile(member) if member.isreg() and stays_inside(member.name) else None
            if content is None:
                raise UnusableFile(path, f"is damaged: {member.name!r} is not a file of the run")
            if only is not None and member.name not in only:
                continue
            copy = copies[member.name] = scratch / str(number)
            with copy.open("xb") as target:
                shutil.copyfileobj(content, target, 1 << 16)
            copy.chmod(_for_the_owner(member.mode))
            modified_ns = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * _NS)
            os.utime(copy, ns=(modified_ns, modified_ns))
    return copies


def _is_there(folder: Path, name: str, copy: Path) -> bool:
    """Whether an earlier restore left this very file. Anything else in its place, or a link, is an error."""
    target = place = folder / name
    for part in reversed((Path(name), *Path(name).parents[:-1])):
        place = folder / part
        if not os.path.lexists(place):
            return False
        if place.is_symlink() or not place.is_dir():
            break
    if place == target and stat.S_ISREG(place.lstat().st_mode) and filecmp.cmp(place, copy, shallow=False):
        return True
    raise ReportgenError(f"{place} is in the way, so nothing was restored; choose an empty folder")


def _for_the_owner(mode: int) -> int:
    return mode & 0o700 | 0o400
