"""An archive's nights as the judges read them: a few at a time, with a cache for what they work out."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from reportgen.archive import disk
from reportgen.archive.disk import UnusableFile
from reportgen.archive.manifest import StoredRun
from reportgen.archive.tables import NO_ROWS, Wanted, read_tables
from reportgen.kinds import TABLES
from reportgen.model.arrow import from_arrow, to_arrow
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import RUN
from reportgen.model.history import Acceptance, Night, Past
from reportgen.model.markers import ARCHIVE_MARKER
from reportgen.model.run import Run
from reportgen.model.schema import Column, text
from reportgen.model.summary import Summary

log = logging.getLogger(__name__)

CACHE = ".cache"
_CACHED_FILES = 40
_SMALL_NIGHT_ROWS = 10_000
"""Opening such a night's files takes longer than judging it, and its rows take little memory."""
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())

_NightTables = tuple[Night, dict[str, pa.Table]]


class ArchivedNights:
    def __init__(
        self,
        root: Path,
        runs: Sequence[StoredRun],
        acceptances: Sequence[Acceptance],
        tonight: tuple[Night, Run] | None,
    ) -> None:
        """`runs` are oldest first. `tonight`, which need not be stored, comes after them."""
        self._root, self._tonight = root, tonight
        self._runs_by_date = [list(same) for _, same in groupby(runs, lambda stored: stored.date)]
        self.nights = [_night(same[-1]) for same in self._runs_by_date]
        if tonight:
            self.nights.append(tonight[0])
        self.acceptances = acceptances
        self._last_read: tuple[Wanted, dict[int, _NightTables]] = {}, {}

    def read(
        self, start: int, stop: int, columns: Mapping[str, Sequence[str]], layout: Sequence[str] = ()
    ) -> Past:
        """The rows of `nights[start:stop]`. A night whose runs are all damaged is left out."""
        log.info("Reading the archive")
        # A name that no table declares is a layout's.
        wanted = {
            table: [TABLES[table].by_name.get(name) or text(name, name) for name in names]
            for table, names in columns.items()
        }
        found = self._stored(wanted, range(len(self._runs_by_date))[start:stop])
        if self._tonight and start < len(self.nights) <= stop:
            night, run = self._tonight
            found.append((night, {name: _as_if_stored(run.tables[name], wanted[name]) for name in wanted}))
        # Each table's parts are dropped as soon as they are stacked, to keep the peak of memory down.
        frames = {
            name: _stacked([tables.pop(name, NO_ROWS) for _, tables in found], wanted[name])
            for name in wanted
        }
        pa.default_memory_pool().release_unused()  # What the parts took is too scattered to be used again.
        return Past([night for night, _ in found], frames, layout)

    def _stored(self, wanted: Wanted, indices: range) -> list[_NightTables]:
        """The batches of a replay overlap, so small nights are kept from one call to the next."""
        known = self._last_read[1] if self._last_read[0] == wanted else {}
        every = ((at, known.get(at) or _latest_sound(wanted, self._runs_by_date[at])) for at in indices)
        found = {at: one for at, one in every if one}
        self._last_read = wanted, {at: one for at, one in found.items() if one[0].rows <= _SMALL_NIGHT_ROWS}
        return [(night, dict(tables)) for night, tables in found.values()]

    def summary(self, index: int) -> Summary | None:
        """What was stored as the summary of `nights[index]`; None if that is damaged, or is tonight."""
        with suppress(UnusableFile, IndexError):
            return self._runs_by_date[index % len(self.nights)][-1].summary()
        return None

    def cached(self, key: str) -> bytes | None:
        path = self._root / CACHE / key
        with suppress(OSError):
            os.utime(path)
        with suppress(OSError):
            return path.read_bytes()
        return None

    def cache(self, key: str, content: bytes) -> None:
        """Keeps it if the archive can be written to, and drops what has gone unused for longest."""
        with suppress(OSError, ReportgenError):
            if (self._root / ARCHIVE_MARKER).exists():
                disk.publish_file(self._root, self._root / CACHE / key, content)
                for path in sorted(disk.entries(self._root / CACHE), key=os.path.getmtime)[:-_CACHED_FILES]:
                    path.unlink()


def _night(stored: StoredRun) -> Night:
    return Night(stored.id, stored.date, stored.result_rows)


def _latest_sound(wanted: Wanted, runs: Sequence[StoredRun]) -> _NightTables | None:
    for stored in reversed(runs):
        try:
            return _night(stored), read_tables(stored, wanted)
        except UnusableFile as problem:
            log.warning("Passing over run %s of %s: %s", stored.id, stored.date, problem)
    return None


def _as_if_stored(frame: pd.DataFrame, columns: Sequence[Column]) -> pa.Table:
    present = [column for column in columns if column.name in frame]
    table = to_arrow(frame, present)
    return pa.table(
        {
            c.name: table[c.name].dictionary_encode().cast(_CODED_TEXT) if c.kind == "text" else table[c.name]
            for c in present
        }
    )


def _stacked(parts: Sequence[pa.Table], columns: Sequence[Column]) -> pd.DataFrame:
    """One frame with a column `RUN`. Text is categorical, which is several times faster."""
    whole = pa.concat_tables(parts or [NO_ROWS], promote_options="permissive")
    frame = from_arrow(whole, columns, categorical=True)
    frame[RUN] = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return frame
