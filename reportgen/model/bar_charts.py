"""A chart of ranked bars, one below another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from reportgen.model.blocks import Charts
from reportgen.model.charts import GREY, PALETTE, Axis, Chart, Series, fitted


class Bar(NamedTuple):
    name: str
    value: float
    label: str = ""
    """Printed at its end."""
    before: float | None = None
    """What it is compared with, in a chart that has a `legend`."""
    low: float | None = None
    high: float | None = None
    """With `low`, the ends of its whisker."""
    colour: str | None = None
    full_name: str = ""
    """The page shows it on hover."""


def bar_chart(
    title: str, names_title: str, axis: Axis, bars: Sequence[Bar], legend: tuple[str, str] | None = None
) -> Chart:
    """The bars in the order given. With a `legend`, which names the two, each follows a grey one."""
    has_whiskers = any(bar.low is not None for bar in bars)
    own = Series(
        legend[1] if legend else axis.title,
        [bar.value for bar in bars],
        colour=PALETTE[0],
        low=[bar.low for bar in bars] if has_whiskers else (),
        high=[bar.high for bar in bars] if has_whiskers else (),
        colours=[bar.colour for bar in bars] if any(bar.colour for bar in bars) else (),
        names=[bar.full_name for bar in bars] if any(bar.full_name for bar in bars) else (),
    )
    series = [Series(legend[0], [bar.before for bar in bars], colour=GREY), own] if legend else [own]
    series[0] = replace(series[0], labels=[bar.label for bar in bars])
    if not any(bar.value < 0 for bar in bars):
        axis = replace(axis, minimum=0)
    return Chart("bar", title, Axis(names_title), axis, series, [fitted(bar.name, 56) for bar in bars])


def across_the_page(chart: Chart) -> Charts:
    """A chart on a row of its own, as tall as its bars need."""
    return Charts([chart], across=1, height=130 + 24 * len(chart.categories) if chart.kind == "bar" else 380)
