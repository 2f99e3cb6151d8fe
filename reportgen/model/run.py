"""A run: everything loaded together, such as one night."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from reportgen.model.tables import RESULT_TABLES


class Original(NamedTuple):
    """A file or passed-over folder as it lies on disk. A .zip is one, however much it holds."""

    source: str
    path: Path
    left_out: str | None = None
    """Why the archive keeps no copy of it, if it keeps none."""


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

    @property
    def has_results(self) -> bool:
        """Whether any benchmark ran, even if only to fail."""
        return not self.tests.empty or any(not self.tables[table.name].empty for table in RESULT_TABLES)

    @property
    def folders(self) -> list[str]:
        """Those that hold results or failed tests."""
        frames = (self.tests, *(self.tables[table.name] for table in RESULT_TABLES))
        return sorted(
            {folder for frame in frames if len(frame) for folder in frame["folder"].dropna().unique()}
        )

    @property
    def sweeps(self) -> pd.DataFrame:
        return self.tables["sweeps"]

    @property
    def gemms(self) -> pd.DataFrame:
        return self.tables["gemms"]

    @property
    def kernels(self) -> pd.DataFrame:
        return self.tables["kernels"]

    @property
    def ceilings(self) -> pd.DataFrame:
        return self.tables["ceilings"]

    @property
    def projections(self) -> pd.DataFrame:
        return self.tables["projections"]

    @property
    def cpu_models(self) -> pd.DataFrame:
        return self.tables["cpu_models"]

    @property
    def tests(self) -> pd.DataFrame:
        return self.tables["tests"]

    @property
    def environment(self) -> pd.DataFrame:
        return self.tables["environment"]

    @property
    def files(self) -> pd.DataFrame:
        return self.tables["files"]
