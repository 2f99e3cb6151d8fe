"""Which tests ran, failed or were absent on each night, and the findings that say so."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from reportgen.analysis.arrays import Flags, Ints, any_along
from reportgen.analysis.matching import Names, agree
from reportgen.analysis.panel import Panel
from reportgen.analysis.series import Followed, Series
from reportgen.model.findings import Finding, Kind


class Subject(NamedTuple):
    """What a finding can be about: a curve, or a test."""

    followed: Followed
    number: int

    @property
    def series(self) -> Series:
        return self.followed.series[self.number]

    def cell(self, column: str, nights: slice = slice(None)) -> str:
        """As at its last sighting on those nights."""
        sighting = self.followed.latest(self.number, nights)
        return (self.followed.cell(column, sighting) or "") if sighting >= 0 else ""

    def finding(self, kind: Kind, words: str, nights: slice, side: str | None = None) -> Finding:
        series = self.series
        return Finding(
            id=series.finding_id(kind, side),
            kind=kind,
            source=self.cell("source", nights) or self.cell("source"),
            text=f"{series.name}: {words}",
            name=series.name,
            table=series.table.name,
            folder=self.cell("folder", nights) or series.folder,
            side=side,
        )


class Attendance:
    """Subjects are a panel's curves, in order, and then the tests. Each array is subjects by nights."""

    def __init__(
        self, panel: Panel, judged: Sequence[Followed], tests: Followed | None, names: Names
    ) -> None:
        self._names = names
        self.subjects = [Subject(curve.followed, curve.number) for curve in panel.curves]
        none = np.zeros((0, panel.measured.shape[1]), bool)
        self.present: Flags = np.vstack([none, *(followed.sighting >= 0 for followed in judged)])
        self.failed: Flags = np.zeros_like(self.present)
        self.expected: Flags = any_along(panel.measured)
        """Whether a subject's absence or arrival is news. A test with results leaves that to its curves."""
        if tests is None:
            return
        self.subjects += [Subject(tests, number) for number in range(len(tests.series))]
        ran, is_failure = tests.grid(~tests.having("status", "skipped")), tests.having("status", "failed")
        self._failures = np.full(ran.shape, -1)
        self._failures[tests.series_of[is_failure], tests.night[is_failure]] = np.flatnonzero(is_failure)
        # Some tools record only their failures. For those, absence is the end of the failure.
        suites = tests.columns["suite"].codes
        files_with_results = np.concatenate(
            [[-1], *(tests.files_of(followed.night, followed.columns["source"]) for followed in judged)]
        )
        with_results = np.isin(tests.files_of(tests.night, tests.columns["source"]), files_with_results)
        records_passes = np.isin(suites, suites[~is_failure]) | ~tests.having("ranks", None)
        only_failures = ~any_along(tests.grid(records_passes))
        self.present = np.vstack([self.present, ran | only_failures[:, None]])
        self.failed = np.vstack([self.failed, self._failures >= 0])
        self.expected = np.append(
            self.expected, ~only_failures & ~tests.grid(with_results).any(1) & ran.any(1)
        )

    def failure(self, subject: int, nights: slice, side: str | None = None, how_often: str = "") -> Finding:
        """The finding for a test that failed on one of those nights."""
        tests, number = self.subjects[subject]
        last = self._failures[number, nights].max()
        failure = tests.cell("failure", last) or "failed"
        words = failure if failure in ("failed", "crashed", "hung") else f"failed ({failure})"
        found = self.subjects[subject].finding("failed", f"{words} {how_often}".strip(), nights, side)
        return replace(
            found,
            failure=failure,
            remark=tests.cell("message", last) or "",
            source=tests.cell("source", last),
        )

    def unexplained(self, absent: Ints, there: slice, gone: slice) -> Iterator[int]:
        """Of the subjects that were `there` and are `gone`, those that no failed test accounts for."""
        failed = defaultdict(list)
        for number in np.flatnonzero(self.failed[:, gone].any(1)):
            test = self.subjects[number]
            failed[test.series.key["op"]].append(test)
            failed[self._file_name(test, gone)].append(test)
        for number in absent.tolist():
            subject = self.subjects[number]
            key = subject.series.key
            suspects = failed.get(key["op"] if "op" in key else self._file_name(subject, there), ())
            if not any(self._accounts_for(test, subject, there, gone) for test in suspects):
                yield number

    def _accounts_for(self, test: Subject, subject: Subject, there: slice, gone: slice) -> bool:
        shared = [name for name in subject.series.key if name in test.series.key]
        mine, its = ([self._steady(one.series.key[name]) for name in shared] for one in (subject, test))
        folder = self._names.steady(subject.cell("folder", there))
        # A test that was elsewhere, or nowhere, when the subject was last there has no folder to go by.
        was_in = self._names.steady(test.cell("folder", there)) if test.cell("folder", there) else folder
        return agree(mine, its) and folder in (was_in, self._names.steady(test.cell("folder", gone)))

    def _steady(self, cell: object) -> object:
        return self._names.steady(cell) if isinstance(cell, str) else cell

    def _file_name(self, subject: Subject, nights: slice) -> str:
        return "/" + self._names.steady(posixpath.basename(subject.cell("source", nights)))
