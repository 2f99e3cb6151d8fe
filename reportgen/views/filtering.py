"""`[names]` and `--where`, which change a run's tables before anything is made of them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.kinds import RESULT_TABLES, TABLES
from reportgen.model.environment import folder_and_parents
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.places import with_nodes
from reportgen.model.renaming import renamed
from reportgen.model.run import Run
from reportgen.model.selection import (
    NOT,
    Where,
    column_of,
    in_words,
    matching,
    names_in,
    not_contradicting,
    selectable,
    unmet_condition,
)
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, FILES, TESTS

log = logging.getLogger(__name__)

_ABOUT_THE_RUN = (ENVIRONMENT.name, FILES.name)


def with_names(run: Run, settings: Settings) -> Run:
    return replace(run, tables=renamed(run.tables, settings.names))


def selected(runs: Sequence[Run], settings: Settings) -> list[Run]:
    """Renamed, and then filtered. A name or a value has to occur in only one of the runs."""
    if not (settings.names or settings.where):
        return list(runs)
    if "node" in (*settings.names, *names_in(settings.where)):
        runs = [_with_nodes(run, settings) for run in runs]
    frames = [frame for run in runs for frame in run.results]
    known = {name for frame in frames for name in selectable(frame)}
    for setting, names in (("names", settings.names), ("--where", names_in(settings.where))):
        if unknown := [name for name in names if name not in known]:
            raise ReportgenError(
                f"{setting}: no table has a column '{unknown[0]}'; {nearest(unknown[0], known)}"
            )
    runs = [with_names(run, settings) for run in runs]
    if not settings.where:
        return runs
    _check_values([frame for run in runs for frame in run.results], settings.where)
    return [_filtered(run, settings.where) for run in runs]


def _with_nodes(run: Run, settings: Settings) -> Run:
    placed = {
        table.name: with_nodes(run.tables[table.name], table, run.layout, settings.history.ignore)
        for table in (*RESULT_TABLES, TESTS)
    }
    return replace(run, tables={**run.tables, **placed})


def _check_values(frames: Sequence[pd.DataFrame], where: Where) -> None:
    """To leave out what is not there does no harm, so that is only a warning."""
    for key, wanted in where.items():
        name = key.removesuffix(NOT)
        columns = [column_of(frame, name).dropna().drop_duplicates() for frame in frames]
        values = pd.concat([column for column in columns if len(column)] or columns).to_frame(name)
        if not matching(values, {name: wanted}).any():
            problem = unmet_condition(values, {name: wanted}) if len(values) else f"no result has any {name}"
            if not key.endswith(NOT):
                raise ReportgenError(f"--where: {problem}")
            log.warning("--where: %s", problem)


def _filtered(run: Run, where: Where) -> Run:
    tables = dict(run.tables)
    for name, frame in run.tables.items():
        if name not in _ABOUT_THE_RUN and len(frame):
            tables[name] = frame[_kept(name, frame, where)].reset_index(drop=True)
    kept = replace(run, tables=tables)
    if not kept.has_results:
        raise ReportgenError(f"--where: no result in {run.name} has {in_words(where)}")
    # A folder that has lost all its results takes its facts along, or its node would seem to lack its tests.
    gone = set(run.folders) - {above for folder in kept.folders for above in folder_and_parents(folder)}
    tables[ENVIRONMENT.name] = run.environment[~run.environment["folder"].isin(gone)].reset_index(drop=True)
    tables[FILES.name] = _without_trouble_left_out(run, kept, where)
    return replace(run, tables=tables, filtered=where)


def _without_trouble_left_out(run: Run, kept: Run, where: Where) -> pd.DataFrame:
    """The files. One is no longer in trouble if its path is left out, or all its failed tests are."""
    files = run.files.copy()
    of_paths = ("source", "folder", *run.layout)
    by_path = {key: wanted for key, wanted in where.items() if key.removesuffix(NOT) in of_paths}
    before, after = (one.tests.loc[one.tests["status"] == "failed", "source"] for one in (run, kept))
    is_left_out = (files["source"].isin(before) & ~files["source"].isin(after)) | ~not_contradicting(
        files, by_path
    )
    is_left_out &= files["status"] != "ok"
    files.loc[is_left_out, "status"] = np.where(files["status"] == "partial", "ok", "skipped")[is_left_out]
    files.loc[is_left_out, "message"] = "its faults are left out by --where"
    return files


def _kept(table: str, frame: pd.DataFrame, where: Where) -> np.ndarray:
    """A failed test and a roof stay unless they are known not to match."""
    known, judging = selectable(frame), TABLES[table].judging
    own = {key: wanted for key, wanted in where.items() if key.removesuffix(NOT) in known}
    if judging and judging.reused:
        return not_contradicting(frame, own)
    if table == TESTS.name:
        return matching(frame, own) | (
            not_contradicting(frame, own) & (frame["status"] == "failed").to_numpy()
        )
    return matching(frame, own)
