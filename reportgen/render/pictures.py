"""Chart descriptions as PNG and SVG, for the mail, slides and wikis."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reportgen.model.charts import PALETTE, Chart
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.render.look import INK, MUTED, RULE, text_on
from reportgen.render.picture_frame import draw_frame

_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "figure.titlesize": 13,
    "figure.titleweight": "bold",
    "figure.constrained_layout.w_pad": 0.12,
    "figure.constrained_layout.h_pad": 0.1,
    "axes.axisbelow": True,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 8,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "xtick.color": MUTED,
    "xtick.bottom": False,
    "ytick.color": MUTED,
    "ytick.left": False,
    # Log text is text, even with a $ in it.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "reportgen",
}
_MARKERS = "os^DXP*v"
_LABEL_PLACES = {
    "right": ((7, 0), "left", "center"),
    "left": ((-12, 2), "right", "center"),
    "above": ((0, 5), "center", "bottom"),
    "below": ((0, -5), "center", "top"),
}
_DPI = 160

SLIDE, MAIL = (11, 6.2), (6.5, 3.8)
"""Width and height in inches. A long legend, or a long list of bars, adds to the height."""


def png_of(chart: Chart, size: tuple[float, float]) -> bytes:
    with _drawn(chart, size) as figure:
        return _png(figure)


def png_and_svg(chart: Chart) -> tuple[bytes, bytes]:
    with _drawn(chart, SLIDE) as figure:
        png = _png(figure)
        figure.set_layout_engine(None)  # It is laid out now, which takes as long as drawing it.
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Creator": OUTPUT_MARKER, "Date": None})
        return png, svg.getvalue()


def _png(figure: Figure) -> bytes:
    figure.savefig(
        png := io.BytesIO(),
        format="png",
        metadata={"Software": OUTPUT_MARKER},
        pil_kwargs={"compress_level": 3},
    )
    return png.getvalue()


@contextmanager
def _drawn(chart: Chart, size: tuple[float, float]) -> Iterator[Figure]:
    # It warns only of characters that the font lacks, and of labels too long to make room for.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = Figure(size, _DPI, layout="constrained")
        axes = figure.add_subplot()
        draw = _draw_bars if chart.has_bars else _draw_curve
        samples = [draw(axes, chart, index) for index in range(len(chart.series))]
        draw_frame(figure, axes, chart, samples)
        for colour, (name, start, end) in zip(PALETTE, chart.regions, strict=False):
            axes.axvspan(start, end, color=colour, alpha=0.05, linewidth=0)
            middle = (start * end) ** 0.5 if chart.x.log else (start + end) / 2
            axes.text(middle, 0.02, name, transform=axes.get_xaxis_transform(), ha="center", color=MUTED)
        yield figure


def _floats(values: Any) -> np.ndarray:
    return np.array(values, dtype=float)


def _whiskers(chart: Chart, index: int) -> np.ndarray | None:
    series = chart.series[index]
    return np.abs(_floats([series.low, series.high]) - _floats(series.y)) if series.low else None


def _draw_curve(axes: Axes, chart: Chart, index: int) -> dict[str, Any]:
    """Returns the style of its sample in the legend, as `_draw_bars` does."""
    series, colour = chart.series[index], chart.colour_of(index)
    xs, ys = _floats(series.x if chart.kind == "scatter" else range(len(series.y))), _floats(series.y)
    known = ~np.isnan(ys)
    style: dict[str, Any] = {"color": colour, "linestyle": "--" if series.style == "dashed" else "-", "lw": 2}
    if series.is_points:
        marker = _MARKERS[series.marker % len(_MARKERS)]
        style |= {"linestyle": "", "marker": marker, "markersize": 7, "mec": "white", "mew": 0.4}
    axes.plot(xs[known], ys[known], **style)
    if series.low and series.is_points:
        axes.errorbar(xs, ys, _whiskers(chart, index), fmt="none", color=colour, linewidth=1, capsize=3)
    elif series.low:
        low, high = _floats([series.low, series.high])[:, known]
        axes.fill_between(xs[known], low, high, color=colour, alpha=0.2, linewidth=0)
    offset, horizontal, vertical = _LABEL_PLACES[series.label_position]
    for label, x, y in zip(series.labels, xs, series.y, strict=False):
        if label and y is not None:
            axes.annotate(
                label, (x, y), offset, textcoords="offset points", ha=horizontal, va=vertical, fontsize=9
            )
    return style


def _draw_bars(axes: Axes, chart: Chart, index: int) -> dict[str, Any]:
    series, colour = chart.series[index], chart.colour_of(index)
    places, width, below = np.arange(len(series.y), dtype=float), 0.7, np.zeros(len(series.y))
    if chart.kind == "stacked":
        below += sum(np.nan_to_num(_floats(earlier.y)) for earlier in chart.series[:index])
    else:
        width = 0.75 / len(chart.series)
        places += (index - (len(chart.series) - 1) / 2) * width
    draw, error = (axes.barh, "xerr") if chart.kind == "bar" else (axes.bar, "yerr")
    options: dict[str, Any] = {
        error: _whiskers(chart, index),
        "error_kw": {"ecolor": INK, "lw": 1, "capsize": 3},
    }
    colours = [own or colour for own in series.colours] or colour
    bars = draw(places, np.nan_to_num(_floats(series.y)), width, below, color=colours, **options)
    if any(series.labels) and chart.kind == "stacked":
        axes.bar_label(bars, list(series.labels), label_type="center", fontsize=9, color=text_on(colour))
    elif any(series.labels):
        axes.bar_label(bars, list(series.labels), padding=3, fontsize=9)
    return {"color": colour, "marker": "s", "markersize": 9, "linestyle": ""}
