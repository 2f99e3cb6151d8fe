"""Which tests ran, failed or were absent in each run."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from reportgen.judging.failures import file_of, is_failure_of, op_of
from reportgen.judging.results import Result
from reportgen.judging.series.curves import Curves
from reportgen.judging.statistics.arrays import last_true
from reportgen.model.arrays import Flags
from reportgen.model.findings import Finding
from reportgen.model.frames import group_numbers
from reportgen.model.places import agree
from reportgen.model.words import listed


class Attendance:
    """What happened to each series in each run. Its arrays have the shape (series, runs)."""

    def __init__(self, curves: Curves, by_metric: list[pd.DataFrame]) -> None:
        self.curves = curves
        self.followed = followed = curves.followed
        frame, outcomes = followed.results.frame, followed.results.outcomes

        def with_any(column: str) -> "pd.Index[int]":
            rows = np.any([points[column] > 0 for points in by_metric], axis=0)
            return frame.index.take(by_metric[0].loc[rows, "result"].unique())

        def fresh(results: "pd.Index[int]") -> "pd.Index[int]":
            return results[~frame.loc[results, "is_copy"]]

        printed, valued = with_any("is_printed"), with_any("value")
        self.places = followed.count(printed.union(outcomes.index[outcomes["status"] != "skipped"]))
        """In how many places it ran."""
        self.present: Flags = self.places > 0
        self.measured: Flags = followed.count(valued) > 0
        """Whether it has any number, comparable or not."""
        self.stale: Flags = (followed.count(printed) > 0) & (followed.count(fresh(printed)) == 0)
        """Whether all that it has is a copy of an earlier run's."""
        self.negative: Flags = (followed.count(with_any("is_negative")) > 0) & ~self.present
        """It has only numbers below zero. Changes are ratios, so these cannot be judged."""
        self.skipped: Flags = (
            followed.count(outcomes.index[outcomes["status"] == "skipped"]) > 0
        ) & ~self.present
        self.failed: Flags = np.zeros_like(self.present)
        self.expected: Flags = np.array(
            [one.role != "slowest" and not one.also for one in followed.series], bool
        )
        """For each series: whether its absence is news. A test with numbers leaves that to them."""
        self._failures: dict[tuple[int, int], list[Result]] = defaultdict(list)
        """By the series that is blamed, and the run."""
        if len(outcomes):
            self._expect_outcomes(outcomes)
        if len(failures := outcomes[outcomes["status"] == "failed"]):
            self._blame(failures.index)
            self._follow_early_deaths(outcomes)

    def _blame(self, failures: "pd.Index[int]") -> None:
        """A failure is its group's if most of the group failed, or if its place has no series."""
        is_widespread = 2 * self.followed.count(failures) > self.places
        for result, run, group, own in self.followed.of_result.loc[
            failures, ["run", "group", "own"]
        ].itertuples():
            blamed = group if own < 0 or is_widespread[group, run] else own
            self.failed[blamed, run] = True
            self._failures[blamed, run].append(self.followed.results[result])
            if own >= 0 and blamed == group:
                self.present[own, run] = False

    def _expect_outcomes(self, outcomes: pd.DataFrame) -> None:
        """Some tools record only their failures. For those, absence is the end of the failure."""
        followed = self.followed
        groups = followed.of_result.loc[outcomes.index, "group"]
        keys = pd.DataFrame(map(dict, outcomes["key"]), outcomes.index)
        ever_passes = (outcomes["status"] != "failed").groupby(keys["suite"], dropna=False).transform("any")
        only_failures = np.isin(followed.group, groups) & ~np.isin(
            followed.group, groups[ever_passes | keys["ranks"].notna()]
        )
        self.present[only_failures] = True
        files = group_numbers(followed.results.frame, ["run", "source"])
        has_numbers = files[outcomes.index].isin(files[followed.results.is_measured])
        self.expected &= ~only_failures & ~np.isin(followed.group, groups[has_numbers])

    def _follow_early_deaths(self, outcomes: pd.DataFrame) -> None:
        """A test that dies early says only part of its key. It ran whenever one that agrees with it did."""
        followed = self.followed
        groups, status = followed.of_result.loc[outcomes.index, "group"], outcomes["status"]
        passed = outcomes.assign(outline=followed.of_result["outline"])[~status.isin(("failed", "skipped"))]
        passed = passed.assign(where=[path.rpartition("/")[0] for path in passed["path"]])
        never_passed = groups[(status == "failed") & ~groups.isin(groups[passed.index])].drop_duplicates()
        tests = passed.drop_duplicates("test")
        for number, group in zip(never_passed.index, never_passed, strict=True):
            failure = followed.results[number]
            agreeing = tests.loc[[_says_no_more(failure.test_key, key) for key in tests["test_key"]], "test"]
            alike = passed[passed["test"].isin(agreeing)]
            if failure.logged_settings:
                alike = alike[alike["logged_settings"] == failure.logged_settings]
            outline, folder = followed.of_result.at[number, "outline"], failure.path.rpartition("/")[0]
            for column, own in (
                ("shared_path", failure.shared_path),
                ("outline", outline),
                ("where", folder),
            ):
                if len(runs := alike.loc[alike[column] == own, "run"].unique()):
                    self.present[np.ix_(followed.in_group[group], runs)] = True
                    self.expected[followed.in_group[group]] = False
                    break

    def passed_unmeasured(self, before: slice, now: slice) -> int:
        """How many tests with no numbers pass now, and ran before."""
        followed, outcomes = self.followed, self.followed.results.outcomes
        passed = followed.count(outcomes.index[outcomes["status"] == "passed"]) > 0
        is_whole = followed.group == np.arange(len(followed.series))
        return int((self.present[:, before].any(1) & passed[:, now].any(1) & is_whole & self.expected).sum())

    def failures(self, series: int, run: int) -> list[Result]:
        return self._failures.get((series, run), [])

    def failure(
        self,
        series: int,
        runs: slice,
        side: str | None = None,
        how_often: str = "",
        known: Collection[str] = (),
    ) -> Finding:
        """The finding for a test that failed in those runs, in a way that is not `known` if any."""
        run = runs.start + int(last_true(self.failed[series, runs]))
        failures = self.failures(series, run)
        quoted = min(reversed(failures), key=lambda failure: way_of(failure) in known)
        nodes = sorted({failure.node for failure in failures} - {""})
        among_several = nodes if self._nodes_by_run.get(run, 0) > 1 else []
        words = [way_of(quoted)]
        if among_several and self.followed.series[series].role != "place":
            words.append(f"on {listed(nodes)}")
        return replace(
            self.followed.finding(series, "failed", " ".join([*words, how_often]).strip(), runs, side),
            failure=way_of(quoted),
            failed_nodes=tuple(among_several),
            remark=quoted.message,
            source=quoted.source,
            folder=quoted.folder,
            node=nodes[0] if len(nodes) == 1 else None,
        )

    @cached_property
    def _nodes_by_run(self) -> "pd.Series[int]":
        outcomes = self.followed.results.outcomes
        return outcomes[outcomes["node"] != ""].groupby("run")["node"].nunique()

    def failures_behind(self, number: int, there: slice, gone: slice) -> int:
        """How many failed tests in the runs `gone` account for a series that was `there`."""
        if not self.failed[:, gone].any():
            return 0
        series, last = self.followed.series[number], self.followed.latest(number, there)
        result = self.followed.results[last]
        wheres = ["anywhere"] if series.is_whole else [result.node or None, (result.path, result.node)]
        candidates = {
            failure
            for run in range(*gone.indices(self.present.shape[1]))
            for what in (op_of(result), file_of(result))
            for where in wheres
            for failure in self._failures_by_clue.get((run, what, where), ())
        }
        alike = (at for at in candidates if is_failure_of(self.followed.results[at], result))
        return sum(not series.is_whole or self._is_near(failure, last, number) for failure in alike)

    def _is_near(self, failure: int, result: int, number: int) -> bool:
        """The more groups a test has, the nearer its log must lie: one build's crash excuses no other."""
        followed, series = self.followed, self.followed.series[number]
        theirs, own = followed.results[failure], followed.results[result]
        outline = followed.of_result.at[failure, "outline"]
        if outline not in self._outlines:
            # It is a launcher's own log, of which only the folder is a clue.
            return (
                theirs.path.rpartition("/")[0] == own.path.rpartition("/")[0]
                or self._groups[series.test] == 1
            )
        if len(followed.in_family[series.family]) > 1:
            return theirs.shared_path == own.shared_path
        return bool(outline == followed.of_result.at[result, "outline"])

    @cached_property
    def _failures_by_clue(self) -> dict[tuple[Any, ...], list[int]]:
        results, found = self.followed.results, defaultdict(list)
        for number in results.outcomes.index[results.outcomes["status"] == "failed"]:
            failure = results[number]
            for what in filter(None, (op_of(failure), file_of(failure))):
                for where in filter(None, ("anywhere", failure.node, (failure.path, failure.node))):
                    found[failure.run, what, where].append(number)
        return found

    @cached_property
    def _outlines(self) -> set[str]:
        followed = self.followed.of_result
        return set(followed.loc[self.followed.results.frame["status"] != "failed", "outline"])

    @cached_property
    def _groups(self) -> Counter[int]:
        """How many each test has."""
        return Counter(series.test for series in self.followed.series if series.is_whole)


def way_of(failure: Result) -> str:
    return failure.failure or "failed"


def _says_no_more(key: Any, other: Any) -> bool:
    """Whether the other key has every value that this one knows."""
    return agree(key, other) and all(
        b is not None for (_, a), (_, b) in zip(key, other, strict=True) if a is not None
    )
