"""Says which contender each result belongs to. A contender is one value of what is ranked."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from reportgen.kinds import RESULT_TABLES
from reportgen.model import parameters
from reportgen.model.environment import Facts, fact_title
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.frames import rows_of
from reportgen.model.names import suite_title
from reportgen.model.places import with_nodes
from reportgen.model.run import Run
from reportgen.model.selection import LISTS_OF_PARAMETERS, column_of
from reportgen.model.settings import Settings
from reportgen.model.tables import TESTS

CONTENDER = "_contender"


def with_contenders(run: Run, name: str, settings: Settings) -> Run:
    """Adds the column `CONTENDER` to results and tests: from a column, else a parameter, else a fact."""
    of_fact, frames = _fact_finder(run, name), {}
    for table in (*RESULT_TABLES, TESTS):
        frame = run.tables[table.name]
        named = with_nodes(frame, table, run.layout, settings.history.ignore) if name == "node" else frame
        column = column_of(named, name)
        # Measured numbers name no contender.
        found = column.astype("str").mask(pd.Series(column.dtype == float, frame.index))
        if of_fact:
            found = _filled(found, frame["source"], of_fact)
        if name == "suite":
            found = found.map(suite_title, "ignore")
        frames[table.name] = frame.assign(**{CONTENDER: found})
    # A run whose tests all failed still gets its report. Only a name that looks like a slip is refused.
    is_unknown = not any(frame[CONTENDER].notna().any() for frame in frames.values())
    if is_unknown and any(map(len, run.results)) and not of_fact and name not in run.layout:
        raise ReportgenError(f"cannot rank by '{name}', which no result has; {nearest(name, _choices(run))}")
    return replace(run, tables={**run.tables, **frames})


def _filled(
    found: "pd.Series[str]", cells: "pd.Series[str]", value_of: Callable[[str], str | None]
) -> "pd.Series[str]":
    values = {cell: value for cell in cells[found.isna()].dropna().unique() if (value := value_of(cell))}
    return found.fillna(cells.map(values)) if values else found


def _fact_finder(run: Run, name: str) -> Callable[[str], str | None] | None:
    """For a source: the value that its own file states, or else its folder. A typed one wins."""
    every = run.environment["key"].unique()
    keys = [key for key in every if name.lower() in (key.lower(), fact_title(key).lower())]
    if not keys:
        return None
    facts = Facts(rows_of(run.environment[run.environment["key"] == keys[0]]))
    folders = dict(zip(run.files["source"], run.files["folder"], strict=True))

    def value_of(source: str) -> str | None:
        folder = folders.get(source, ".")
        stated = facts.of_folder(folder, ["typed"]) or facts.of_file(source) or facts.of_folder(folder)
        values = stated.get(keys[0], [])
        return values[0] if len(values) == 1 else None

    return value_of


def _choices(run: Run) -> set[str]:
    names = {*run.layout, *run.environment["key"].unique()}
    for table in RESULT_TABLES:
        frame = run.tables[table.name]
        columns = (*table.key, "node", "device", "folder")
        names |= {name for name in columns if name in frame and frame[name].notna().any()}
        for column in (column for column in LISTS_OF_PARAMETERS if column in frame):
            names |= {name for cell in frame[column].dropna().unique() for name in parameters.split(cell)}
    return names
