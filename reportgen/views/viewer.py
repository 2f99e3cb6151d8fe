"""The results that a report's views and template can ask for."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import msgspec
import pandas as pd

from reportgen.kinds import TABLES
from reportgen.model.copies import originals
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.frames import RUN
from reportgen.model.grids import DATE, SIDE, Grid
from reportgen.model.history import Nights
from reportgen.model.paths import Names
from reportgen.model.places import with_nodes
from reportgen.model.renaming import renamed
from reportgen.model.run import Run
from reportgen.model.schema import Table
from reportgen.model.selection import names_in, table_named
from reportgen.model.settings import Combine, Settings, View
from reportgen.model.tables import TESTS
from reportgen.views.pivoting import NoResult, Pivot

RECENT_NIGHTS = 30


@dataclass(frozen=True, eq=False)
class Viewer:
    runs: Sequence[Run]
    settings: Settings
    sides: Sequence[str] = ()
    """In a comparison, the side of each run."""
    nights: Nights | None = None
    """The archive's nights, up to the one that is reported on."""
    since: dt.date | None = None
    """The first night that `date` reaches, if it is not to reach the recent ones."""
    is_unattended: bool = False
    """Whether a view that goes wrong is told in the report, where otherwise it is an error."""
    _frames: dict[tuple[str, bool, bool], pd.DataFrame] = field(default_factory=dict)
    _grids: dict[str, Grid] = field(default_factory=dict)

    def value(self, table: str, metric: str, combine: str | None = None, **where: Any) -> float:
        """One number, which in a comparison is the last side's unless named. Raises `NoResult` if none."""
        if isinstance(where.get("where"), dict):  # as a view has it
            where |= where.pop("where")
        if self.sides and SIDE not in names_in(where):
            where[SIDE] = self.sides[-1]
        view = _described(table=table, metric=metric, combine=combine, where=where)
        [cell] = self.pivot(view).cells.values()
        if cell.value is None:
            raise NoResult(cell.note or "it has no value")
        return cell.value

    def grid(self, title: str) -> Grid:
        """That of the view with this title. Raises `NoResult` if nothing matches it."""
        views = {view.title: view for view in self.settings.views}
        if title not in views:
            hint = nearest(title, views) if views else "the config has no [[views]]"
            raise ReportgenError(f"there is no view '{title}'; {hint}")
        if title not in self._grids:
            self._grids[title] = self.pivot(self._with_side(views[title]))
        return self._grids[title]

    def grid_of(self, **keys: Any) -> Grid:
        """That of a view that the config lacks, given by the keys that it would have there."""
        return self.pivot(self._with_side(_described(**keys)))

    def by_night(self, view: View) -> dict[str, float]:
        """A key figure's value on each recent night on which it was measured, by date."""
        try:
            grid = self.pivot(msgspec.structs.replace(view, columns=(DATE,)))
        except ReportgenError:
            return {}
        return {str(date): cell.value for (_, (date,)), cell in grid.cells.items() if cell.value is not None}

    def pivot(self, view: View) -> Grid:
        table = self.runs[-1].with_layout(table_named(view.table, TABLES))
        names = {*view.rows, *view.columns, *names_in(view.where)}
        reach = DATE in names and DATE not in self._layout and self.nights is not None, "node" in names
        frame, tests = self._frame(table, *reach), self._frame(TESTS, reach[0], False)
        if (tests["status"] == "failed").any():
            tests = self._frame(TESTS, *reach)
        return Pivot(view, table, self._layout, self.settings.history.ignore).grid(frame, tests)

    @cached_property
    def _layout(self) -> tuple[str, ...]:
        return self.runs[-1].layout

    def _with_side(self, view: View) -> View:
        """Sides never share a cell. A view that does not name them gets them as its columns, or its rows."""
        if not self.sides or SIDE in (*view.rows, *view.columns):
            return view
        if view.columns:
            return msgspec.structs.replace(view, rows=(*view.rows, SIDE))
        baseline = None if SIDE in names_in(view.where) else self.sides[0]
        return msgspec.structs.replace(view, columns=(SIDE,), baseline=baseline)

    def _frame(self, table: Table, over_nights: bool, by_node: bool) -> pd.DataFrame:
        """The table's rows, with a column for their date and any side."""
        key = table.name, over_nights, by_node
        if key not in self._frames:
            if by_node:
                frame = self._frame(table, over_nights, False)
                frame = with_nodes(frame, TABLES[table.name], self._layout, self.settings.history.ignore)
            else:
                frame = self._of_nights(table) if over_nights else self._of_runs(table)
            self._frames[key] = frame
        return self._frames[key]

    def _of_runs(self, table: Table) -> pd.DataFrame:
        frames = [run.tables[table.name] for run in self.runs]
        if DATE not in self._layout:
            frames = [frame.assign(date=run.date) for frame, run in zip(frames, self.runs, strict=True)]
        if self.sides:
            frames = [frame.assign(side=side) for frame, side in zip(frames, self.sides, strict=True)]
        return pd.concat(frames, ignore_index=True)

    def _of_nights(self, table: Table) -> pd.DataFrame:
        """A file that was left lying counts only on the night that first had it."""
        assert self.nights
        count, columns = len(self.nights.nights), list(dict.fromkeys([*table.by_name, *self._layout]))
        first = sum(night.date < self.since for night in self.nights.nights) if self.since else count
        past = self.nights.read(max(first - RECENT_NIGHTS, 0), count, {table.name: columns}, self._layout)
        frame = renamed(past.tables, self.settings.names)[table.name]
        night = frame[RUN].to_numpy()
        if table.judging:
            original = originals(frame, TABLES[table.name], self._layout, Names(self.settings.history.ignore))
            frame = frame[(original < 0) | (night[original] == night)]
        texts = dict.fromkeys(frame.select_dtypes("category").columns, "str")
        dates = frame[RUN].map(dict(enumerate(one.date for one in past.nights)))
        frame = frame.astype(texts).assign(date=dates)
        return (frame[dates >= self.since] if self.since else frame).reset_index(drop=True)


def _described(title: str = "", **keys: Any) -> View:
    if unknown := [key for key in keys if key not in View.__struct_fields__]:
        raise ReportgenError(f"a view has no '{unknown[0]}'; {nearest(unknown[0], View.__struct_fields__)}")
    if (combine := keys.get("combine")) and combine not in get_args(Combine):
        raise ReportgenError(f"combine cannot be '{combine}'; {nearest(str(combine), get_args(Combine))}")
    try:
        return msgspec.convert({"title": title, **keys}, View)
    except msgspec.ValidationError as error:
        raise ReportgenError(str(error).replace("`", "").replace("- at $.", "for ")) from error
