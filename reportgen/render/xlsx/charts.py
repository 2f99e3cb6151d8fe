"""Draws a chart description as a native Excel chart."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Any, NamedTuple

from reportgen.model.charts import Axis, Chart, Series
from reportgen.render.look import GRID, INK, MUTED, RULE, WHITE, text_on
from reportgen.render.xlsx.book import Book, Cells
from reportgen.render.xlsx.quick_worksheet import legal
from reportgen.render.xlsx.theme import FONT

_TYPES = {
    "line": {"type": "line"},
    "scatter": {"type": "scatter", "subtype": "straight_with_markers"},
    "bar": {"type": "bar"},
    "column": {"type": "column"},
    "stacked": {"type": "column", "subtype": "stacked"},
}
_MARKERS = ("circle", "square", "triangle", "diamond", "x", "plus", "star", "long_dash")
_STROKES = ("x", "plus", "star")
_CATEGORY_LABELS = 16
_NO_BREAK_SPACE = "\u00a0"


class SeriesCells(NamedTuple):
    name: Cells | None
    x: Cells
    """Or the categories."""
    y: Cells
    ranges: Sequence[Cells] = ()
    """Those of `range_columns`."""


def range_columns(chart: Chart, series: Series) -> list[tuple[str, Sequence[float | None]]]:
    """The headers and numbers from which Excel draws the range around a series, if it has one."""
    if not series.low:
        return []
    if series is _banded(chart):
        return [("Low end", series.low), ("Range above the low end", _distances(series.low, series.high))]
    return [
        (f"{series.name}: range {side}", [length or 0.0 for length in _distances(series.y, ends)])
        for side, ends in (("below", series.low), ("above", series.high))
    ]


def native_chart(
    book: Book,
    chart: Chart,
    cells: Sequence[SeriesCells],
    width: int,
    height: int,
    y_title: Cells | None = None,
) -> Any:
    drawn = lines = book.new_chart(_TYPES[chart.kind])
    banded, listed = _banded(chart), [series.in_legend for series in chart.series]
    for index, (series, own) in enumerate(zip(chart.series, cells, strict=True)):
        colour = chart.colour_of(index)
        options = _series(chart, series, colour) | _source("categories", own.x) | _source("values", own.y)
        options |= _source("name", own.name) if own.name else {"name": _literal(series.name)}
        if series is banded:
            drawn, listed = _band(book, own, colour), [False, False, *listed]
            drawn.combine(lines)
        elif series.low:
            options |= _whiskers(chart, own, colour)
        lines.add_series(options)
    x, y = _axis(chart.x, grid=chart.kind == "scatter"), _axis(chart.y, grid=True)
    if y_title:
        y |= {"name": y_title.address, "data": list(y_title.values)}
    tops = [top for series in chart.series for top in series.high if top]
    if tops and banded is None and chart.y.maximum is None and not chart.y.log:
        # LibreOffice leaves no room for whiskers.
        highest = max(tops + [value for series in chart.series for value in series.y if value])
        unit = 10 ** floor(log10(abs(highest))) / 2
        y["max"] = (highest // unit + 1) * unit
    if chart.kind == "line":
        step = ceil(len(chart.categories) / _CATEGORY_LABELS)
        x |= {"interval_unit": step, "interval_tick": step}
    if chart.kind == "bar":
        # XlsxWriter names a bar chart's axes by where they are, not by what they hold.
        listed_downwards = {"reverse": True, "interval_unit": 1, "crossing": "max"}
        x, y = y | {"label_position": "next_to"}, x | listed_downwards
    drawn.set_x_axis(x)
    drawn.set_y_axis(y)
    drawn.set_title({"name": _literal(chart.title), "name_font": _font(11, INK, bold=True)})
    unlisted = [index for index, is_listed in enumerate(listed) if not is_listed]
    legend = {"position": "bottom", "font": _font(9, INK), "delete_series": unlisted}
    drawn.set_legend(legend if chart.has_legend else {"none": True})
    drawn.show_blanks_as("gap")
    drawn.set_chartarea({"border": {"color": RULE}})
    drawn.set_size({"width": width, "height": height})
    return drawn


def _source(role: str, cells: Cells) -> dict[str, Any]:
    """Previews draw the points that are saved with a chart. Those that are None are left out."""
    saved = [legal(value) if isinstance(value, str) else value for value in cells.values]
    return {role: cells.address, f"{role}_data": saved}


def _banded(chart: Chart) -> Series | None:
    """The series whose range is shaded. Excel can shade only one, with no gaps; the rest get whiskers."""
    ranged = [series for series in chart.series if series.low]
    if chart.kind != "line" or len(ranged) != 1:
        return None
    [series] = ranged
    is_whole = None not in (*series.low, *series.high)
    return series if is_whole and not series.is_points else None


def _band(book: Book, cells: SeriesCells, colour: str) -> Any:
    """An area from low to high, stacked on an invisible one."""
    area = book.new_chart({"type": "area", "subtype": "stacked"})
    fills = {"Low end": {"none": True}, "Range": {"color": colour, "transparency": 78}}
    for (name, fill), values in zip(fills.items(), cells.ranges, strict=True):
        data = _source("categories", cells.x) | _source("values", values)
        area.add_series({**data, "name": name, "fill": fill, "border": {"none": True}})
    return area


def _whiskers(chart: Chart, cells: SeriesCells, colour: str) -> dict[str, Any]:
    bars: dict[str, Any] = {"type": "custom", "line": {"color": INK if chart.has_bars else colour}}
    for side, lengths in zip(("minus", "plus"), cells.ranges, strict=True):
        bars |= {f"{side}_values": lengths.address, f"{side}_data": list(lengths.values)}
    return {"x_error_bars" if chart.kind == "bar" else "y_error_bars": bars}


def _distances(starts: Sequence[float | None], ends: Sequence[float | None]) -> list[float | None]:
    return [None if a is None or b is None else abs(b - a) for a, b in zip(starts, ends, strict=True)]


def _literal(text: str) -> str:
    """XlsxWriter takes chart text for a cell reference if it starts with '=' or looks like Sheet!A1."""
    text = legal(text, 255).replace("!", "!\u200b")
    return f"\u200b{text}" if text.startswith("=") else text


def _label(text: str, position: str) -> str:
    """Keeps a number with its unit, and the label clear of a slope that it stands to the left of."""
    text = _NO_BREAK_SPACE.join(text.rsplit(" ", 1))
    if position == "left":
        text += _NO_BREAK_SPACE * 5
    return _literal(text)


def _font(size: int, colour: str, bold: bool = False) -> dict[str, Any]:
    return {"name": FONT, "size": size, "color": colour, "bold": bold}


def _axis(axis: Axis, grid: bool) -> dict[str, Any]:
    options = {
        "name": _literal(axis.title),
        "name_font": _font(9, MUTED),
        "num_font": _font(9, MUTED),
        "line": {"color": RULE},
        "major_gridlines": {"visible": grid, "line": {"color": GRID, "width": 0.75}},
        "min": axis.minimum,
        "max": axis.maximum,
        "num_format": axis.number_format or ("[>=1000]#,##0;General" if grid else None),
        "label_position": "low",
    }
    if axis.log:
        # Left alone, Excel crosses a log axis at 1, in the middle of the chart.
        options |= {"log_base": 10, "crossing": axis.minimum or "min"}
    return options


def _has_lone_point(series: Series) -> bool:
    """One with a gap on both sides, which a line cannot show."""
    known = [False, *(value is not None for value in series.y), False]
    return any(known[at] and not (known[at - 1] or known[at + 1]) for at in range(1, len(known) - 1))


def _series(chart: Chart, series: Series, colour: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if chart.has_bars:
        options |= {"fill": {"color": colour}, "border": {"none": True}, "gap": 60}
        options["points"] = [{"fill": {"color": own}} if own else None for own in series.colours]
    elif series.is_points:
        shape = _MARKERS[series.marker % len(_MARKERS)]
        marker = {"type": shape, "size": 7, "fill": {"color": colour}, "border": {"color": WHITE}}
        if shape in _STROKES:
            marker |= {"fill": {"none": True}, "border": {"color": colour, "width": 1.5}}
        options |= {"line": {"none": True}, "marker": marker}
    else:
        dashes = "dash" if series.style == "dashed" else "solid"
        options |= {"line": {"color": colour, "width": 1.75, "dash_type": dashes}, "marker": {"type": "none"}}
        if not series.y or _has_lone_point(series):
            options["marker"] = {
                "type": "circle",
                "size": 5,
                "fill": {"color": colour},
                "border": {"none": True},
            }
    if any(series.labels):
        custom = [
            {"value": _label(label, series.label_position)} if label else {"delete": True}
            for label in series.labels
        ]
        labels = {"value": True, "custom": custom, "font": _font(8, INK)}
        if not chart.has_bars:
            labels["position"] = series.label_position
        elif series.low:
            # At the bar's end, the whiskers would strike through them.
            labels |= {"position": "inside_base", "font": _font(8, text_on(colour))}
        options["data_labels"] = labels
    return options
