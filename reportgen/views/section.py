"""What `[[views]]` add to a report: a page each, or a key figure."""

from collections.abc import Iterator

from reportgen.model.blocks import Charts
from reportgen.model.document import Page, Section
from reportgen.model.errors import ReportgenError
from reportgen.model.grid_charts import grid_blocks
from reportgen.model.grids import Grid, name_of
from reportgen.model.selection import in_words
from reportgen.model.settings import View
from reportgen.model.summary import Figure, Item, ViewCells, with_change
from reportgen.model.units import GB_PER_S, as_logged, count_of, percent
from reportgen.model.words import in_a_row, in_lower_case
from reportgen.views.viewer import Viewer

NAME = "views"
NOT_SHOWN = "View not shown"


def views_section(viewer: Viewer) -> Section:
    pages, figures, attention, views = [], [], [], []
    for view in viewer.settings.views:
        try:
            grid = viewer.grid(view.title)
        except ReportgenError as error:
            if not viewer.is_unattended:
                raise ReportgenError(f"view '{view.title}': {error}") from error
            attention.append(Item("warning", NOT_SHOWN, f"{view.title}: {error}"))
            if view.is_figure:
                figures.append(Figure(view.title, "no result"))
            continue
        views.append(ViewCells(view.title, grid.metric.unit, tuple(_cells(grid))))
        if view.is_figure:
            figures.append(_figure(view, grid, viewer.settings.history.floor))
        else:
            remark = f"Where {in_words(view.where)}." if view.where else ""
            pages.append(Page(view.title, _answers(grid), grid_blocks(grid), remark=remark, is_view=True))
    return Section(
        NAME,
        pages,
        figures=figures,
        attention=attention,
        charts=[block.charts[0] for page in pages for block in page.blocks if isinstance(block, Charts)],
        views=views,
        doubt=f"{count_of(len(attention), 'view')} not shown" if attention else "",
    )


def _answers(grid: Grid) -> str:
    keys = [in_lower_case(column.title) for column in (*grid.rows, *grid.columns)]
    return f"{grid.metric.header} by {in_a_row(keys)}"


def _cells(grid: Grid) -> Iterator[dict[str, str | float | None]]:
    names = [column.name for column in (*grid.rows, *grid.columns)]
    for (row, column), cell in grid.cells.items():
        keys = [key if key is None or isinstance(key, int | float) else str(key) for key in (*row, *column)]
        note = {"note": cell.note} if cell.note else {}
        yield {**dict(zip(names, keys, strict=True)), "value": cell.value, "count": cell.results, **note}


def _figure(view: View, grid: Grid, floor: float) -> Figure:
    """In a comparison it is the last side's, against the first's."""
    first, last = (grid.cells[(), grid.column_keys[at]] for at in (0, -1))
    side = name_of(grid.columns, grid.column_keys[-1])
    what = grid.metric.title + (f" of {side}" if side else "")
    detail = " ".join([f"{what}.", *grid.remarks]).removesuffix(".")
    if last.value is None:
        return Figure(view.title, last.note or "no result", detail)
    number, unit = last.value * GB_PER_S.get(grid.metric.unit, 1.0), grid.metric.unit
    figure = Figure(view.title, _in_words(grid, last.value), detail, "", number, unit, grid.metric.better)
    if first is last or not first.value:
        return figure
    base = f"{_in_words(grid, first.value)} in {name_of(grid.columns, grid.column_keys[0])}"
    return with_change(figure, last.value / first.value, base, floor)


def _in_words(grid: Grid, value: float) -> str:
    if "%" in grid.metric.number_format:
        return percent(value)
    number = f"{value:,.0f}" if grid.metric.kind == "int" else as_logged(value)
    return f"{number} {grid.metric.unit}".strip()
