"""What a run holds of earlier ones: logs that were not written again, and jobs that pile up in one folder.

A copy of an earlier run's table is *superseded* if a later result has taken its place. It is then no part of
its run. Any other copy is *stale*: it stands in for its test, but confirms nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.results import IS_COPY, RESULT, ResultTable, results_of
from reportgen.kinds import RESULT_TABLES
from reportgen.model.copies import originals
from reportgen.model.frames import RUN, group_by, group_numbers
from reportgen.model.paths import Names
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.tables import FILES, TESTS

Tables = Mapping[str, pd.DataFrame]


class Leftovers(NamedTuple):
    """Of the last run. For each table, whether each row is one."""

    copies: Mapping[str, np.ndarray]
    superseded: Mapping[str, np.ndarray]

    def without_superseded(self, run: Run) -> Run:
        """The run as a report shows it. Its `files` say which of them hold copies."""
        sources = {
            source for name, rows in self.copies.items() for source in run.tables[name]["source"][rows]
        }
        if not sources:
            return run
        run, files = _without(run, self.superseded), run.files.copy()
        has_copies = files["source"].isin(sources)
        earlier = (files["message"] + "; ").fillna("")
        files.loc[has_copies, "message"] = earlier + "has a copy of a table of an earlier night"
        is_gone = has_copies & ~files["source"].isin(pd.concat([frame["source"] for frame in run.results]))
        files.loc[is_gone, ["status", "message"]] = "skipped", "left over from an earlier night"
        return replace(run, tables={**run.tables, FILES.name: files})

    def without_copies(self, run: Run) -> Run:
        """Only what was measured that night. A failure in a stale log is still a failure."""
        has_not_failed = (run.tests["status"] != "failed").to_numpy()
        tests = (self.copies[TESTS.name] & has_not_failed) | self.superseded.get(TESTS.name, False)
        return _without(run, {**self.copies, TESTS.name: tests})


def without_leftovers(
    tables: Tables, runs: int, settings: Settings, layout: Sequence[str]
) -> tuple[ResultTable, Leftovers]:
    """The results of some stacked runs, less the superseded ones."""
    names = Names(settings.history.ignore)
    marked = _with_copies_marked(tables, layout, names)
    results = results_of({**tables, **marked}, settings, layout)
    superseded = {}
    if (is_superseded := _is_superseded(results.frame, names)).any():
        superseded = {
            name: is_superseded[results.rows[name, ""][RESULT]] for name in marked if len(marked[name])
        }
        kept = {name: marked[name][~rows] for name, rows in superseded.items()}
        results = results_of({**tables, **marked, **kept}, settings, layout)

    def of_last_run(flags: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: rows[tables[name][RUN] == runs - 1] for name, rows in flags.items()}

    copies = {name: frame[IS_COPY].to_numpy() for name, frame in marked.items()}
    return results, Leftovers(of_last_run(copies), of_last_run(superseded))


def _without(run: Run, rows: Mapping[str, np.ndarray]) -> Run:
    kept = {name: run.tables[name][~gone].reset_index(drop=True) for name, gone in rows.items() if gone.any()}
    return replace(run, tables={**run.tables, **kept})


def _with_copies_marked(tables: Tables, layout: Sequence[str], names: Names) -> dict[str, pd.DataFrame]:
    marked, files = {}, []
    for table in (table for table in RESULT_TABLES if table.name in tables):
        frame = tables[table.name]
        original, run = originals(frame, table, layout, names), frame[RUN].to_numpy()
        marked[table.name] = frame.assign(**{IS_COPY: (original >= 0) & (run[original] < run)})
        if len(frame):
            files.append(marked[table.name][[RUN, "source", IS_COPY]].drop_duplicates())
    tests = tables[TESTS.name]
    return marked | {TESTS.name: tests.assign(**{IS_COPY: _is_an_old_outcome(tests, files)})}


def _is_an_old_outcome(tests: pd.DataFrame, files: list[pd.DataFrame]) -> np.ndarray:
    """An outcome has no digits to go by. It is a copy if its file holds nothing but copies; or if an earlier
    run had it on the same line, and its file holds some copy or it is a failure that left no table."""
    fresh: set[tuple[int, str]] = set()
    copied: set[tuple[int, str]] = set()
    for own in files:
        for run, source, is_copy in own.itertuples(index=False):
            (copied if is_copy else fresh).add((run, source))
    if not copied:
        return np.zeros(len(tests), bool)
    own_files = list(zip(tests[RUN], tests["source"], strict=True))
    has_fresh, has_copy = (np.array([file in known for file in own_files], bool) for known in (fresh, copied))
    same = group_by(tests, ["source", "line", *TESTS.key, "status", "message"])
    recurs = (same[RUN].transform("min") < tests[RUN]).to_numpy()
    left_no_table = (tests["status"] == "failed").to_numpy() & ~has_fresh
    return np.asarray((has_copy & ~has_fresh) | (recurs & (has_copy | left_no_table)))


def _is_superseded(results: pd.DataFrame, names: Names) -> np.ndarray:
    """By a fresh result in the same place, or by a log of the same test that first turned up later.

    That log must be of the same node, unless the copy's path has a date or a job id.
    """
    if not results["is_copy"].any():
        return np.zeros(len(results), bool)
    logs = results.assign(
        arrived=group_by(results, ["test", "source"])["run"].transform("min"),
        is_fresh=~results["is_copy"],
    )
    family = ["run", "test", "outline"]
    if (is_failure := (logs["status"] == "failed")).any():
        # A log that died early says only part of its key, so the path alone finds its successor.
        logs["test"] = logs["test"].mask(logs["table"] == TESTS.name, -1)
    newest = group_by(logs, family)["arrived"].transform("max")
    newest_of_node = group_by(logs, [*family, "node"])["arrived"].transform("max")
    is_stamped = logs["source"].map(names.is_stamped).astype(bool)
    has_successor = logs["arrived"] < newest.where(is_stamped, newest_of_node)
    has_fresh_repeat = logs.groupby("place")["is_fresh"].transform("any")
    superseded = logs["is_copy"] & (has_successor | has_fresh_repeat)
    return np.asarray(superseded | (_is_in_first_pile(logs, superseded) & ~is_failure))


def _is_in_first_pile(logs: pd.DataFrame, superseded: "pd.Series[bool]") -> "pd.Series[bool]":
    """Nothing shows which of the first run's logs are leftovers, if it already has more than a run brings."""
    first = logs["run"] == 0
    family = group_numbers(logs, ["test", "outline"])
    at_first = logs.loc[first, "source"].groupby(family).nunique()
    in_second = logs.loc[(logs["run"] == 1) & ~superseded, "source"].groupby(family).nunique()
    is_piled = family.isin(family[superseded & (logs["run"] == 1)])
    return pd.Series(first & is_piled & (family.map(at_first) > family.map(in_second)))
