"""Creating an archive, and putting a run into it."""

import datetime as dt
import logging
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from reportgen.archive import disk, raw
from reportgen.archive import manifest as parts
from reportgen.archive.events import EVENTS
from reportgen.archive.manifest import FORMAT, Manifest, as_json
from reportgen.archive.tables import write_tables
from reportgen.model.errors import ReportgenError
from reportgen.model.markers import ARCHIVE_MARKER
from reportgen.model.privacy import without_homes
from reportgen.model.run import Original, Run
from reportgen.model.summary import Summary
from reportgen.model.version import __version__

log = logging.getLogger(__name__)

RUNS = "runs"
DAMAGED = "damaged"
_OWN_NAMES = {RUNS: r"run=[0-9a-f]{16}", EVENTS: r"\d{8}T[\d.]+Z-.*\.json", disk.DRAFTS: r"[0-9a-f]{16}"}


def create(root: Path, originals: Sequence[Original] = ()) -> None:
    """A folder with other things in it will do, unless the archive would get in their way."""
    if os.path.lexists(root) and not root.is_dir():
        raise ReportgenError(f"{root} is not a folder; name a new or empty folder for the archive")
    for folder, pattern in _OWN_NAMES.items():
        if any(not re.fullmatch(pattern, entry.name) for entry in disk.entries(root / folder)):
            raise ReportgenError(
                f"{root} is not an archive and has its own '{folder}'; name a new or empty folder"
            )
    if _would_hide(root, originals):
        raise ReportgenError(f"{root} holds the logs themselves; name another folder for the archive")
    marker = {"format": FORMAT, "note": "A reportgen archive. Change it only with `reportgen archive`."}
    disk.publish_file(root, root / ARCHIVE_MARKER, as_json(marker))


def _would_hide(root: Path, originals: Sequence[Original]) -> bool:
    """Reading passes over any folder of the input that has the marker."""
    folders = {
        folder
        for original in originals
        if not original.left_out
        for folder in original.path.parents[: original.source.count("/") + 1]
    }
    return root.resolve() in {folder.resolve() for folder in folders}


def write_run(
    folder: Path, identity: str, date: dt.date, run: Run, workbook: bytes, summary: Summary
) -> Manifest:
    folder.mkdir()
    rows = write_tables(run, date, folder)
    disk.write(folder / parts.WORKBOOK, workbook)
    disk.write(folder / parts.SUMMARY, as_json(replace(summary, archived=None)))
    log.info("Archiving the logs")
    disk.write(folder / parts.INPUTS, as_json(raw.pack(run.originals, folder / parts.RAW)))
    manifest = Manifest(
        format=FORMAT,
        written_by=f"reportgen {__version__}",
        run=identity,
        name=run.name,
        date=date,
        date_origin=run.date_origin,
        finished=run.finished,
        stored_at=dt.datetime.now(dt.UTC),
        headline=without_homes(summary.headline),
        has_results=run.has_results,
        rows=rows,
        files=parts.parts_of(folder),
    )
    parts.write_manifest(folder, manifest)
    return manifest


def first_date(folder: Path) -> dt.date | None:
    """The date under which a run was stored, even if its manifest is lost."""
    for partition in folder.glob("date=*"):
        with suppress(ValueError):
            return dt.date.fromisoformat(partition.name.removeprefix("date="))
    return None


def set_aside(root: Path, folder: Path) -> None:
    target = root / DAMAGED / f"{folder.name}.{secrets.token_hex(4)}"
    with suppress(FileNotFoundError):
        disk.publish(folder, target)
        log.warning("Stored a damaged run again; its old copy is in %s", target)
