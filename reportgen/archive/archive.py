"""Everything that can be asked of an archive."""

import datetime as dt
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from reportgen.archive import disk, layout, raw, tables
from reportgen.archive import manifest as parts
from reportgen.archive.disk import Problem, Unreadable
from reportgen.archive.events import (
    Accepted,
    Delivered,
    Event,
    Gap,
    Pruned,
    add_event,
    event_files,
    read_event,
)
from reportgen.archive.identity import digests, is_predicted, run_id
from reportgen.archive.manifest import Stored, check_format, folder_name, open_run
from reportgen.archive.verify import problems_of_archive, problems_of_run, prunings
from reportgen.model.errors import ReportgenError
from reportgen.model.history import Acceptance, Night, Past
from reportgen.model.markers import ARCHIVE_MARKER
from reportgen.model.run import Run
from reportgen.model.summary import Summary
from reportgen.model.tables import FILES

log = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Archive:
    """The first thing stored creates it. Only what a first night needs can be asked before then."""

    path: Path

    def runs(self) -> list[Stored]:
        """Oldest first. A run whose manifest is damaged is reported and passed over."""
        self._require()
        found = []
        for folder in disk.entries(self.path / layout.RUNS):
            try:
                found.append(open_run(folder))
            except Problem as problem:
                log.warning("Passing over %s: %s", folder.name, problem)
        return sorted(found, key=lambda stored: stored.order)

    def get(self, identity: str) -> Stored | None:
        """The run with this id, if the archive has it and it is sound."""
        folder = self._folder(identity)
        if not (self._exists() and folder.exists()):
            return None
        try:
            stored = open_run(folder)
            for problem in problems_of_run(stored, prunings(self.path)):
                raise problem
        except Unreadable:
            raise
        except Problem:
            return None
        return stored

    def superset_of(self, run: Run) -> Stored | None:
        """The latest run, if it has every benchmark file that this one has."""
        with suppress(Problem):
            for latest in self.runs()[-1:] if self._exists() else ():
                own, theirs = (
                    digests(run.files),
                    digests(tables.load_tables(latest, [FILES.name])[FILES.name]),
                )
                if own and set(own) <= set(theirs) and not is_predicted(run):
                    return latest
        return None

    def find(self, name: str) -> Stored:
        """By id, the start of an id, a date or 'latest'. The last two pass over damaged runs."""
        runs = self.runs()
        if dated := [stored for stored in runs if name in ("latest", stored.date.isoformat())]:
            return next((stored for stored in reversed(dated) if self._is_readable(stored)), dated[-1])
        start = name.removeprefix(folder_name("")).lower()
        matches = [stored for stored in runs if start and stored.id.startswith(start)]
        if len(matches) > 1:
            raise ReportgenError(f"'{name}' is the start of {len(matches)} runs' ids; give more of it")
        if not matches:
            raise ReportgenError(f"{self.path} has no run '{name}'; `reportgen archive list` shows its runs")
        return matches[0]

    def workbook_path(self, identity: str) -> Path:
        """Where the workbook of this run is, or will be."""
        return self._folder(identity) / parts.WORKBOOK

    def store(self, run: Run, workbook: bytes, summary: Summary) -> tuple[Stored, bool]:
        """Returns the run as the archive has it, and whether this call put it there."""
        identity = run_id(run)
        folder = self._folder(identity)
        self._create(run)
        was_there = folder.exists()
        if stored := self.get(identity):
            return stored, False
        date = layout.first_date(folder) or run.date
        if date is None:
            raise ReportgenError(f"{run.name} has no date; give one with --date")
        disk.remove_abandoned_drafts(self.path)
        with disk.drafting(self.path) as draft:
            manifest = layout.write_run(draft / "run", identity, date, run, workbook, summary)
            if was_there and not self.get(identity):
                layout.set_aside(self.path, folder)
            try:
                disk.publish(draft / "run", folder)
            except OSError:
                # Another writer was first, or NFS lost the answer to a rename that it did carry out.
                if not folder.exists():
                    raise
        stored = open_run(folder)
        return stored, stored.manifest == manifest

    def load(self, stored: Stored) -> Run:
        manifest = stored.manifest
        frames = tables.load_tables(stored)
        return Run(manifest.name, manifest.date, manifest.date_origin, manifest.finished, frames)

    def workbook(self, stored: Stored) -> bytes:
        return stored.read(parts.WORKBOOK)

    def summary(self, stored: Stored) -> Summary:
        """An archive can be moved, so it keeps no note of where it is."""
        summary = msgspec.json.decode(stored.read(parts.SUMMARY), type=Summary)
        return msgspec.structs.replace(summary, archived=os.path.abspath(self.workbook_path(stored.id)))

    def inputs(self, stored: Stored) -> raw.Inputs:
        return msgspec.json.decode(stored.read(parts.INPUTS), type=raw.Inputs)

    def past(self, up_to: dt.date, columns: Mapping[str, Sequence[str]], tonight: Run | None = None) -> Past:
        """The nights up to a date. `tonight`, stored or not, is the last of them and stands for that date."""
        log.info("Reading the archive")
        wanted = tables.history_columns(columns)
        runs = self.runs() if tonight is None or self._exists() else []
        runs = [stored for stored in runs if stored.date <= up_to and stored.manifest.has_results]
        last = []
        if tonight is not None and tonight.has_results:
            night = Night(run_id(tonight), tonight.date or up_to)
            runs = [stored for stored in runs if stored.date < night.date and stored.id != night.run]
            last = [(night, tables.tables_of(tonight, wanted))]
        nights = [*tables.read_nights(runs, wanted), *last]
        return Past([night for night, _ in nights], tables.stack(nights, wanted), self.acceptances())

    def restore(self, stored: Stored, folder: Path) -> list[Path]:
        """Writes the run's input files under `folder`, and returns them."""
        if not stored.has_raw:
            raise ReportgenError(f"the logs of run {stored.id} were pruned or lost; its tables remain")
        log.info("Restoring run %s", stored.id)
        stored.check(parts.RAW)
        return raw.unpack(stored.folder / parts.RAW, folder)

    def verify(self) -> list[Problem]:
        """Every file that is missing or changed. None means that the archive is sound."""
        self._require()
        return list(problems_of_archive(self.path))

    def prune(self, runs: Iterable[Stored], raw_only: bool, confirmed: bool) -> list[tuple[Stored, int]]:
        """Returns the runs that lose anything, each with the bytes freed. Unless confirmed, none does yet."""
        self._require()
        freed = []
        for stored in [stored for stored in runs if stored.has_raw or not raw_only]:
            sizes = {name: part.bytes for name, part in stored.manifest.files.items()}
            raw_bytes = sizes.pop(parts.RAW, 0) * stored.has_raw
            freed.append((stored, raw_bytes + (0 if raw_only else sum(sizes.values()))))
            if confirmed:
                self._remove(stored, raw_only)
        return freed

    def accept(self, acceptance: Acceptance) -> None:
        self._require()
        finding, as_of, reason, series = acceptance
        self._add(Accepted(at=_now(), finding=finding, as_of=as_of, reason=reason, series=dict(series)))

    def acceptances(self) -> list[Acceptance]:
        return [Acceptance(e.finding, e.as_of, e.reason, e.series) for e in self._events(Accepted)]

    def record_gap(self, date: dt.date, stale: Stored | None = None) -> Gap:
        """Notes, once, a night with no results, or with only those of the `stale` run."""
        gap = next((gap for gap in self.gaps() if gap.date == date), None)
        if gap is None:
            gap = Gap(at=_now(), date=date, stale_run=stale.id if stale else None)
            self._add(gap)
        return gap

    def gaps(self) -> list[Gap]:
        """Oldest first, one for each date. A run may have arrived on that date since."""
        firsts = {gap.date: gap for gap in reversed(list(self._events(Gap)))}
        return [firsts[date] for date in sorted(firsts)]

    def undelivered(self, occasion: str, channel: str, targets: Iterable[str]) -> list[str]:
        """The targets that have yet to get the run or gap whose id is `occasion`."""
        events = [e for e in self._events(Delivered) if (e.occasion, e.channel) == (occasion, channel)]
        done = {target.lower() for event in events for target in event.targets}
        return [target for target in targets if target.lower() not in done]

    def record_delivery(self, occasion: str, channel: str, targets: Iterable[str]) -> None:
        if new := self.undelivered(occasion, channel, targets):
            self._add(Delivered(at=_now(), occasion=occasion, channel=channel, targets=tuple(new)))

    def _is_readable(self, stored: Stored) -> bool:
        try:
            for name in stored.manifest.files.keys() - {parts.RAW}:
                stored.check(name)
        except Problem as problem:
            log.warning("Passing over run %s of %s: %s", stored.id, stored.date, problem)
            return False
        return True

    def _remove(self, stored: Stored, raw_only: bool) -> None:
        # The event goes first, so that a kill in between never leaves logs missing without a reason.
        since = stored.manifest.stored_at
        self._add(Pruned(at=_now(), run=stored.id, date=stored.date, stored_at=since, raw_only=raw_only))
        disk.remove(self.path, (stored.folder / parts.RAW).parent if raw_only else stored.folder)

    def _folder(self, identity: str) -> Path:
        return self.path / layout.RUNS / folder_name(identity)

    def _exists(self) -> bool:
        """An archive that has lost its marker is still one, or a night would be judged against nothing."""
        marker = self.path / ARCHIVE_MARKER
        with suppress(Problem):
            check_format(marker, disk.read(marker))
        return os.path.exists(marker) or any(self._folder("").parent.glob(f"run=*/{parts.MANIFEST}"))

    def _require(self) -> None:
        if not self._exists():
            raise ReportgenError(
                f"there is no archive at {self.path}; check the path, or start one with `archive add`"
            )

    def _create(self, run: Run | None = None) -> None:
        if not (self._exists() and (self.path / ARCHIVE_MARKER).exists()):
            layout.create(self.path, run.originals if run else ())

    def _add(self, event: Event) -> None:
        self._create()
        add_event(self.path, event)

    def _events(self, kind: type[E]) -> Iterator[E]:
        for path in event_files(self.path, kind) if self._exists() else ():
            try:
                if isinstance(event := read_event(path), kind):
                    yield event
            except Problem as problem:
                log.warning("Passing over an event: %s", problem)


def _now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)
