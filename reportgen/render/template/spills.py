"""A view in the cells to the right of its own and below."""

from collections.abc import Sequence

from reportgen.model.errors import ReportgenError
from reportgen.render.template.expressions import Spill
from reportgen.render.template.references import LAST_COLUMN, LAST_ROW, Area, Position
from reportgen.render.template.sheet import Worksheet
from reportgen.render.template.workbook import Workbook


def spill(book: Workbook, sheet: Worksheet, at: Position, view: Spill, taken: Sequence[Area]) -> Area:
    """A cell with no format of its own takes the nearest above it in the view, or else to its left."""
    top, left = at
    area = Area(top, left, top + len(view.rows), left + len(view.header) - 1)
    check_room(sheet, area, Area(*at, *at), taken)
    given = {column: sheet.default_style((top, column)) for column in range(left, area.right + 1)}
    for row, values in enumerate([view.header, *view.rows], start=top):
        style = None
        for column, value in enumerate(values, start=left):
            given[column] = sheet.style((row, column)) or given[column]
            style = given[column] or style
            book.write(sheet, (row, column), value, style)
    return area


def check_room(sheet: Worksheet, area: Area, own: Area, taken: Sequence[Area]) -> None:
    """Only the cells of `own` may be replaced. `taken` are the sheet's other tables and views."""
    if area.bottom > LAST_ROW or area.right > LAST_COLUMN:
        raise ReportgenError("the view runs off the sheet")
    for other in [*sheet.merged(), *taken]:
        if other.overlaps(area):
            raise ReportgenError(
                f"the view needs {area}, and would overwrite {other}: merged cells, a table or a view"
            )
    for at in area.positions():
        if sheet.has_content(at) and not own.holds(*at):
            raise ReportgenError(
                f"the view needs {area}, and would overwrite {sheet.place(at)}; move one of the two"
            )
