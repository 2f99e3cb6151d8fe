"""What can be selected in a run, for `inspect --columns`."""

from typing import Any, NamedTuple

from reportgen.kinds import RESULT_TABLES
from reportgen.model.frames import cells_of
from reportgen.model.grids import in_order
from reportgen.model.places import with_nodes
from reportgen.model.run import Run
from reportgen.model.selection import LISTS_OF_PARAMETERS, column_of, selectable
from reportgen.model.settings import Settings
from reportgen.model.tables import TESTS

_MOST_VALUES = 100


class Choice(NamedTuple):
    """A column, a layout's name, a parameter or a printed setting."""

    column: str
    unit: str
    is_measured: bool
    distinct: int
    values: list[Any]
    """In order, and at most a hundred. Of measured numbers, only the least and the greatest."""


def choices_of(run: Run, settings: Settings) -> dict[str, list[Choice]]:
    """For each table that has rows, the columns that have values."""
    tables: dict[str, list[Choice]] = {}
    for table in (table for table in (*RESULT_TABLES, TESTS) if len(run.tables[table.name])):
        frame = with_nodes(run.tables[table.name], table, run.layout, settings.history.ignore)
        tables[table.name] = []
        for_judges = (
            name for column in table.columns for name in (column.step, column.basis) if name != "unit"
        )
        hidden = {*LISTS_OF_PARAMETERS, "line", *for_judges}
        for name in (name for name in selectable(frame) if name not in hidden):
            distinct, column = column_of(frame, name).dropna().drop_duplicates(), table.by_name.get(name)
            if distinct.empty:
                continue
            if is_measured := distinct.dtype == float:
                values = [float(distinct.min()), float(distinct.max())]
            else:
                values = sorted(cells_of(distinct), key=lambda value: in_order((value,)))[:_MOST_VALUES]
            tables[table.name].append(
                Choice(name, column.unit if column else "", is_measured, len(distinct), values)
            )
    return tables
