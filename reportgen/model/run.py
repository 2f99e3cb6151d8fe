"""A run: everything loaded together, such as one night."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reportgen.model.schema import Table, text
from reportgen.model.tables import ENVIRONMENT, FILES

if TYPE_CHECKING:
    import pandas as pd

    from reportgen.model.selection import Where


class Original(NamedTuple):
    """A file or passed-over folder as it lies on disk. A .zip is one, however much it holds."""

    source: str
    path: Path
    left_out: str | None = None
    """Why the archive keeps no copy of it, if it keeps none."""


class Retested(NamedTuple):
    before: Run
    """The run without its re-tests."""
    folders: tuple[str, ...]
    """The sources of each re-test begin with one of these."""
    replaced: frozenset[str]
    """The sources that were replaced, wholly or in part."""


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    """The name of the folder or file that was read."""
    date: dt.date | None
    """None only for a run that has no results and was given no date."""
    date_origin: str
    """'--date', 'folder name' or 'newest result file'."""
    finished: dt.datetime | None
    """When its newest result file was written, in UTC."""
    tables: Mapping[str, pd.DataFrame]
    originals: tuple[Original, ...] = ()
    layout: tuple[str, ...] = ()
    """The columns that a layout added to every table."""
    filtered: Where | None = None
    """What `--where` kept of it."""
    retested: Retested | None = None

    def __getattr__(self, name: str) -> pd.DataFrame:
        """Each table is an attribute too."""
        tables: Mapping[str, pd.DataFrame] = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"a run has no table or attribute '{name}'")
        return tables[name]

    @property
    def results(self) -> list[pd.DataFrame]:
        """The tables that have results or tests in them."""
        about = (ENVIRONMENT.name, FILES.name)
        return [frame for name, frame in self.tables.items() if name not in about and len(frame)]

    @property
    def has_results(self) -> bool:
        """Whether any benchmark ran, even if only to fail."""
        return bool(self.results)

    @property
    def troubled_files(self) -> pd.DataFrame:
        """The rows of `files` for those that were not read whole."""
        return self.files[self.files["status"].isin(["partial", "failed", "unread"])]

    @cached_property
    def folders(self) -> list[str]:
        """Those that hold results or failed tests."""
        return sorted(
            {folder for frame in self.results for folder in frame["folder"].dropna().unique().tolist()}
        )

    def with_layout(self, table: Table) -> Table:
        """The table's declaration as this run fills it."""
        added = [text(name, name.strip("{}").replace("_", " ").capitalize()) for name in self.layout]
        return replace(table, columns=(*table.columns, *(c for c in added if c.name not in table.by_name)))
