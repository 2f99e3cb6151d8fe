"""Everything that can be asked of an archive."""

import datetime as dt
import logging
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from reportgen.archive import disk, identity, layout, receipts
from reportgen.archive import manifest as parts
from reportgen.archive.disk import Unreadable, UnusableFile
from reportgen.archive.events import Accepted, Delivered, E, Event, Gap, Pruned, add_event, events_of
from reportgen.archive.manifest import RUNS, StoredRun, check_format, folder_name, open_run
from reportgen.archive.nights import ArchivedNights
from reportgen.archive.raw import Inputs, unpack
from reportgen.archive.tables import load_run
from reportgen.archive.verify import problems_of_archive, problems_of_run, prunings
from reportgen.kinds import RESULT_TABLES, TABLES
from reportgen.model.errors import ReportgenError
from reportgen.model.history import Acceptance, Night, address_of
from reportgen.model.markers import ARCHIVE_MARKER
from reportgen.model.run import Run
from reportgen.model.summary import Summary
from reportgen.model.tables import ENVIRONMENT, FILES
from reportgen.model.version import __version__

log = logging.getLogger(__name__)

_MISTYPED_YEAR = dt.timedelta(days=300)


class Candidate(NamedTuple):
    """A run as the archive would keep it."""

    id: str
    run: Run
    earlier: StoredRun | None = None
    """The archived run that has the same logs, if one does."""

    @property
    def is_archived(self) -> bool:
        """False for new logs, and for old ones that now come with more captures or facts."""
        return self.earlier is not None and self.earlier.id == self.id


@dataclass(frozen=True)
class Archive:
    """The first thing that is stored creates the folder."""

    path: Path
    _opened: dict[str, StoredRun | None] = field(default_factory=dict, repr=False, compare=False)
    """Runs never change, so each manifest is read once. None stands for a damaged one."""

    def exists(self) -> bool:
        """An archive that has lost its marker is still one, or a night would be judged against nothing."""
        marker = self.path / ARCHIVE_MARKER
        with suppress(UnusableFile):
            check_format(marker, disk.read(marker))
        return os.path.exists(marker) or any((self.path / RUNS).glob(f"run=*/{parts.MANIFEST}"))

    def require(self) -> None:
        if not self.exists():
            raise ReportgenError(
                f"there is no archive at {self.path}; check the path, or start one with `archive add`"
            )

    def runs(self) -> list[StoredRun]:
        """Oldest first. A run whose manifest is damaged is reported and passed over."""
        names = disk.names(self.path / RUNS) if self.exists() else []
        for name in sorted(set(names) - self._opened.keys()):
            try:
                self._opened[name] = open_run(self.path / RUNS / name)
            except UnusableFile as problem:
                self._opened[name] = None
                log.warning("Passing over %s: %s", name, problem)
        return sorted(filter(None, map(self._opened.get, names)), key=lambda stored: stored.order)

    def runs_so_far(self) -> list[StoredRun]:
        """The runs with results, except any whose year was mistyped and lies in the future."""
        found: list[StoredRun] = []
        for stored in self.runs():
            is_too_late = found and (
                stored.date >= max(found[-1].date, stored.manifest.stored_at.date()) + _MISTYPED_YEAR
            )
            if stored.manifest.has_results and not is_too_late:
                found.append(stored)
        return found

    def find(self, name: str) -> StoredRun:
        """By id, the start of an id, a date or 'latest'. The last two pass over damaged runs."""
        self.require()
        runs = self.runs()
        dated = self.runs_so_far() if name == "latest" else [s for s in runs if s.date.isoformat() == name]
        if dated := sorted(dated, key=lambda stored: stored.manifest.has_results):
            return next((stored for stored in reversed(dated) if _is_readable(stored)), dated[-1])
        start = name.removeprefix(folder_name("")).lower()
        matches = [stored for stored in runs if start and stored.id.startswith(start)]
        if len(matches) > 1:
            raise ReportgenError(f"'{name}' is the start of {len(matches)} runs' ids; give more of it")
        if not matches:
            raise ReportgenError(f"{self.path} has no run '{name}'; `reportgen archive list` shows its runs")
        return matches[0]

    def get(self, id: str) -> StoredRun | None:
        """The run with this id, if the archive has it and it is sound."""
        if not (self.exists() and self._folder(id).exists()):
            return None
        try:
            stored = open_run(self._folder(id))
            if problem := next(problems_of_run(stored, prunings(self.path)), None):
                raise problem
        except Unreadable:
            raise
        except UnusableFile:
            return None
        return stored

    def candidate(self, run: Run) -> Candidate:
        """Finds out whether these logs are archived already. If so, they keep the date that they have."""
        first = identity.run_id(run)
        amendments = [stored.id for stored in self.runs() if stored.manifest.amends == first]
        earlier = next(filter(None, map(self.get, reversed([first, *amendments]))), None)
        if earlier is None:
            return Candidate(first, run)
        then = earlier.manifest
        dated = replace(run, date=then.date, date_origin=then.date_origin, finished=then.finished)
        is_same_night = run.date == then.date or run.finished == then.finished
        adds = is_same_night and self._adds_to(earlier, run)
        return Candidate(identity.amendment_id(run) if adds else earlier.id, dated, earlier)

    def superset_of(self, run: Run) -> StoredRun | None:
        """The latest run, if it has every benchmark file that this one has."""
        if not (runs := self.runs_so_far()):
            return None
        with suppress(UnusableFile):
            theirs = identity.digests(self.load(runs[-1], [FILES.name]).files)
            if set(identity.digests(run.files)) <= set(theirs) and not identity.is_predicted(run):
                return runs[-1]
        return None

    def store(
        self, candidate: Candidate, workbook: bytes | None, summary: Summary, now: dt.datetime | None = None
    ) -> tuple[StoredRun, bool]:
        """Returns the run as the archive has it, and whether this call put it there."""
        id, run, earlier = candidate
        folder = self._folder(id)
        self._create(run)
        was_there = folder.exists()
        if stored := self.get(id):
            return stored, False
        date = layout.first_date(folder) or run.date
        if date is None:
            raise ReportgenError(f"{run.name} has no date; give one with --date")
        amends, now = None, now or _now()
        if earlier:
            # Of two runs with the same logs the one stored last counts, whatever their machines' clocks say.
            amends, now = earlier.first_id, max(now, earlier.manifest.stored_at + dt.timedelta.resolution)
        disk.remove_abandoned_drafts(self.path)
        with disk.drafting(self.path) as draft:
            new = layout.NewRun(id, run, workbook, summary, now, amends)
            manifest = layout.write_run(draft / "run", new, date)
            if was_there and not self.get(id):
                layout.set_aside(self.path, folder)
            try:
                disk.publish(draft / "run", folder)
            except OSError:
                # Another writer was first, or NFS lost the answer to a rename that it did carry out.
                if not folder.exists():
                    raise
        stored = self._opened[folder.name] = open_run(folder)
        receipts.write(self.path, self.runs())
        return stored, stored.manifest == manifest

    def load(self, stored: StoredRun, tables: Iterable[str] = TABLES) -> Run:
        return load_run(stored, tables)

    def workbook_path(self, id: str) -> Path:
        """Where the workbook of this run is, or will be."""
        return Path(os.path.abspath(self._folder(id) / parts.WORKBOOK))

    def nights(self, tonight: Candidate | None = None) -> ArchivedNights:
        """The nights so far; or those before `tonight`, and then that one, stored or not."""
        if tonight is None:
            return ArchivedNights(self.path, self.runs_so_far(), self.acceptances(), None)
        assert tonight.run.date, "a run with results has a date"
        night = Night(
            tonight.id, tonight.run.date, sum(len(tonight.run.tables[t.name]) for t in RESULT_TABLES)
        )
        runs = [
            s for s in self.runs() if s.manifest.has_results and s.date < night.date and s.id != night.run
        ]
        return ArchivedNights(self.path, runs, self.acceptances(), (night, tonight.run))

    def raw_names(self, stored: StoredRun) -> list[str]:
        """The run's input files that were copied."""
        return msgspec.json.decode(stored.read(parts.INPUTS), type=Inputs).copied

    def restore(self, stored: StoredRun, folder: Path, only: Collection[str] | None = None) -> list[Path]:
        """Writes the run's input files, or `only` some, under `folder`, and returns them."""
        if not stored.has_raw:
            raise ReportgenError(f"the logs of run {stored.id} were pruned or lost; its tables remain")
        log.info("Restoring run %s", stored.id)
        stored.check(parts.RAW)
        return unpack(stored.folder / parts.RAW, folder, only)

    def verify(self) -> list[UnusableFile]:
        """Every run and file that is missing or changed. None means that the archive is sound."""
        self.require()
        return list(problems_of_archive(self.path))

    def remove(self, run: receipts.Receipt, raw_only: bool = False) -> None:
        """Removes a run, sound or not, or only its logs."""
        # The event goes first, so that a kill in between never leaves logs missing without a reason.
        self._add(Pruned(at=_now(), run=run.run, date=run.date, stored_at=run.stored_at, raw_only=raw_only))
        folder = self._folder(run.run)
        disk.remove(self.path, (folder / parts.RAW).parent if raw_only else folder)

    def accept(self, acceptance: Acceptance) -> None:
        finding, as_of, reason, series = acceptance
        self._add(Accepted(at=_now(), finding=finding, as_of=as_of, reason=reason, series=dict(series)))

    def acceptances(self) -> list[Acceptance]:
        return [Acceptance(e.finding, e.as_of, e.reason, self._address(e)) for e in self._events(Accepted)]

    def _address(self, event: Accepted) -> dict[str, str | int | None]:
        """Release 1.1 stored only the id of a slow node. The summary of that night says what it was."""
        if event.series.get("kind") == "outlier" and "table" not in event.series:
            with suppress(UnusableFile):
                then = (
                    f
                    for stored in self.runs()
                    if stored.id == event.series.get("run")
                    for f in stored.summary().findings
                )
                return next(
                    (address_of(f) | event.series for f in then if f.id == event.finding), event.series
                )
        return event.series

    def record_gap(
        self, date: dt.date, stale: StoredRun | None = None, now: dt.datetime | None = None
    ) -> Gap:
        """Notes, once, a night with no results, or with only those of the `stale` run."""
        gap = next((gap for gap in self.gaps() if gap.date == date), None)
        if gap is None:
            gap = Gap(at=(now or _now()).astimezone(dt.UTC), date=date, stale_run=stale.id if stale else None)
            self._add(gap)
        return gap

    def gaps(self) -> list[Gap]:
        """Oldest first, one for each date. A run may have arrived on that date since."""
        firsts = {gap.date: gap for gap in reversed(list(self._events(Gap)))}
        return [firsts[date] for date in sorted(firsts)]

    def delivering(self) -> AbstractContextManager[None]:
        """Held from `undelivered` to `record_delivery`, so that commands that run at once send one mail."""
        return disk.taking_turns(self.path / ".delivering")

    def undelivered(self, occasion: str, channel: str, targets: Iterable[str]) -> list[str]:
        """The targets that have yet to get the run or gap whose id is `occasion`."""
        events = [
            e for e in self._events(Delivered, occasion) if (e.occasion, e.channel) == (occasion, channel)
        ]
        done = {target.lower() for event in events for target in event.targets}
        return [target for target in targets if target.lower() not in done]

    def record_delivery(self, occasion: str, channel: str, targets: list[str]) -> None:
        if targets:
            self._add(Delivered(at=_now(), occasion=occasion, channel=channel, targets=tuple(targets)))

    def _adds_to(self, stored: StoredRun, run: Run) -> bool:
        """Whether these logs have gained a file or a fact since they were stored."""
        facts = identity.facts(run.environment) - identity.facts(
            self.load(stored, [ENVIRONMENT.name]).environment
        )
        # Another release may well read more facts from the same captures.
        if stored.manifest.written_by != f"reportgen {__version__}":
            facts = {fact for fact in facts if fact[0] == "typed"}
        return bool(facts) or len(identity.kept_files(run)) > len(self.raw_names(stored))

    def _folder(self, id: str) -> Path:
        return self.path / RUNS / folder_name(id)

    def _create(self, run: Run | None = None) -> None:
        if not (self.exists() and (self.path / ARCHIVE_MARKER).exists()):
            layout.create(self.path, run.originals if run else ())

    def _add(self, event: Event) -> None:
        self._create()
        add_event(self.path, event)

    def _events(self, kind: type[E], mentioning: str = "") -> Iterator[E]:
        return events_of(self.path, kind, mentioning) if self.exists() else iter(())


def _is_readable(stored: StoredRun) -> bool:
    try:
        for name in stored.manifest.files.keys() - {parts.RAW}:
            stored.check(name)
    except UnusableFile as problem:
        log.warning("Passing over run %s of %s: %s", stored.id, stored.date, problem)
        return False
    return True


def _now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)
