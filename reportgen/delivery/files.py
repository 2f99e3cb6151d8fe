"""Writing a file so that a failed write never costs the previous one."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from reportgen.model.errors import ReportgenError
from reportgen.model.markers import ARCHIVE_MARKER


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, with its permissions, once it is whole and on disk."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ReportgenError(f"cannot write {path}: it is not a regular file; choose another name")
    refuse_inside_archive(path)
    draft = target.with_name(f".reportgen-{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise ReportgenError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def private_folder(folder: Path, may_replace: bool) -> Iterator[Path]:
    """A draft, whose contents move into `folder` once they are whole. Only their owner can read them."""
    refuse_inside_archive(folder / "file")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".reportgen-", dir=folder) as name:
            draft, replaced = Path(name, "new"), Path(name)
            draft.mkdir()
            yield draft
            for path in draft.rglob("*"):
                path.chmod(0o700 if path.is_dir() else 0o600)
            names = sorted(os.listdir(draft))
            for taken in (folder / name for name in names if os.path.lexists(folder / name)):
                if not may_replace:
                    raise ReportgenError(f"{taken} is in the way; choose an empty folder")
                taken.rename(replaced / taken.name)
            for name in names:
                (draft / name).rename(folder / name)
    except OSError as error:
        raise ReportgenError(f"cannot write to {folder}: {error.strerror or error}") from error


def refuse_inside_archive(path: Path) -> None:
    """An archived run never changes."""
    for folder in Path(os.path.realpath(path)).parents:
        if folder.name in ("runs", "events") and os.path.exists(folder.with_name(ARCHIVE_MARKER)):
            raise ReportgenError(f"cannot write {path}: it is inside an archive; choose another place")


def write_file(path: Path, content: bytes) -> None:
    write_files([(path, [content])])


def write_files(contents: Iterable[tuple[Path, Iterable[bytes]]]) -> None:
    """Each file is given in pieces. None takes its place until all are written."""
    with ExitStack() as drafts:
        for path, pieces in contents:
            file = drafts.enter_context(_replacing(path))
            file.writelines(pieces)
            file.flush()
