"""Draws a chart description as a native Excel chart."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Any

from reportgen.model.charts import Axis, Chart, Series
from reportgen.render.look import GRID, INK, MUTED, RULE, WHITE, text_on
from reportgen.render.xlsx.book import Book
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


def native_chart(book: Book, chart: Chart, width: int, height: int) -> Any:
    drawn, banded = book.new_chart(_TYPES[chart.kind]), _banded(chart)
    for index, series in enumerate(chart.series):
        options = _series(book, chart, series, chart.colour_of(index))
        if series.low and index != banded:
            options |= _whiskers(book, chart, index)
        drawn.add_series(options)
    listed = [series.in_legend for series in chart.series]
    if banded is not None:
        lines, drawn, listed = drawn, _band(book, chart, banded), [False, False, *listed]
        drawn.combine(lines)
    x, y = _axis(chart.x, grid=chart.kind == "scatter"), _axis(chart.y, grid=True)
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
    drawn.show_blanks_as("span")
    drawn.set_chartarea({"border": {"color": RULE}})
    drawn.set_size({"width": width, "height": height})
    return drawn


def _banded(chart: Chart) -> int | None:
    """The series whose range is shaded. Excel can shade only one, with no gaps; the rest get whiskers."""
    ranged = [index for index, series in enumerate(chart.series) if series.low]
    if chart.kind != "line" or len(ranged) != 1:
        return None
    series = chart.series[ranged[0]]
    is_whole = None not in (*series.low, *series.high)
    return ranged[0] if is_whole and not series.is_points else None


def _band(book: Book, chart: Chart, index: int) -> Any:
    """An area from low to high, stacked on an invisible one."""
    series, area = chart.series[index], book.new_chart({"type": "area", "subtype": "stacked"})
    shade = {"color": chart.colour_of(index), "transparency": 78}
    for name, values, fill in (
        ("Low end", series.low, {"none": True}),
        ("Range", _distances(series.low, series.high), shade),
    ):
        data = {"categories": book.chart_range(chart.categories), "values": book.chart_range(values)}
        area.add_series({**data, "name": name, "fill": fill, "border": {"none": True}})
    return area


def _whiskers(book: Book, chart: Chart, index: int) -> dict[str, Any]:
    series = chart.series[index]
    bars: dict[str, Any] = {
        "type": "custom",
        "line": {"color": INK if chart.has_bars else chart.colour_of(index)},
    }
    for side, ends in (("minus", series.low), ("plus", series.high)):
        lengths = [length or 0.0 for length in _distances(series.y, ends)]
        bars |= {f"{side}_values": book.chart_range(lengths), f"{side}_data": lengths}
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


def _series(book: Book, chart: Chart, series: Series, colour: str) -> dict[str, Any]:
    options: dict[str, Any] = {
        "name": _literal(series.name),
        "categories": book.chart_range(series.x if chart.kind == "scatter" else chart.categories),
        "values": book.chart_range(series.y),
    }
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
