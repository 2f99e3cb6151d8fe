"""Charts as data. The workbook, the page and the pictures draw the same descriptions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from typing import Literal

MAX_SERIES = 8

PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#7A5195",
    "#8C6D31",
    "#333333",
    "#999933",
    "#332288",
)
"""The first eight are told apart with any common colour blindness. Red is kept for bad news."""
GREY = "#9AA5B1"
RED = "#C62828"


@dataclass(frozen=True)
class Axis:
    title: str
    log: bool = False
    minimum: float | None = None
    maximum: float | None = None
    number_format: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    y: Sequence[float | None]
    x: Sequence[float] = ()
    """Only on a scatter chart."""
    style: Literal["line", "dashed", "points"] = "line"
    colour: str | None = None
    """None takes the palette's next."""
    labels: Sequence[str] = ()
    """A label for each point, or '' for none."""
    label_position: Literal["above", "below", "left", "right"] = "right"
    marker: int = 0
    """Which of the marker shapes its points have."""
    in_legend: bool = True
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    """With `low`, the range around each value: a band along a line, and whiskers on points and bars."""
    names: Sequence[str] = ()
    """What each point is, in full. The page shows it on hover."""
    notes: Sequence[str] = ()
    """A line more for each point, on hover."""
    is_guide: bool = False
    """The others are read against it, as against a roof, so it stays when the reader isolates one."""
    colours: Sequence[str | None] = ()
    """For each bar, a colour in place of the series' own."""

    def __post_init__(self) -> None:
        """NaN and infinity become gaps here, so that no renderer meets them."""
        for name in ("y", "low", "high"):
            known = [None if value is None or not isfinite(value) else value for value in getattr(self, name)]
            object.__setattr__(self, name, known)

    @property
    def is_points(self) -> bool:
        """A line through one point would not show."""
        return self.style == "points" or sum(value is not None for value in self.y) == 1


@dataclass(frozen=True)
class Chart:
    """`line`, `column` and `stacked` put categories along the bottom; `bar` lists them down the side."""

    kind: Literal["line", "scatter", "bar", "column", "stacked"]
    title: str
    x: Axis
    """The axis of the categories, if there are any."""
    y: Axis
    series: Sequence[Series]
    categories: Sequence[str] = ()
    regions: Sequence[tuple[str, float, float]] = ()
    """Named ranges of x, which the page and the pictures shade."""
    anchors: Sequence[str] = ()
    """Those of the lines of attention that it illustrates."""

    def colour_of(self, index: int) -> str:
        return self.series[index].colour or PALETTE[index % len(PALETTE)]

    @property
    def has_bars(self) -> bool:
        return self.kind in ("bar", "column", "stacked")

    @property
    def has_legend(self) -> bool:
        """A lone series of bars is named by the title and the axes."""
        return any(series.in_legend for series in self.series) and len(self.series) > self.has_bars

    @property
    def is_labelled(self) -> bool:
        """Labels among its points need the width of a whole page."""
        return self.kind == "scatter" and any(any(series.labels) for series in self.series)

    @property
    def description(self) -> str:
        """Alternative text, for those who cannot see it."""
        names = [series.name for series in self.series if series.in_legend][:MAX_SERIES]
        axes = " by ".join(filter(None, [self.y.title, self.x.title]))
        return ". ".join(filter(None, [f"Chart: {self.title}", axes, "; ".join(names)])) + "."


def log_axis(title: str, values: Collection[float]) -> Axis:
    """Whole decades that hold all the values, which must be positive."""
    low = floor(log10(min(values)))
    return Axis(title, True, 10.0**low, 10.0 ** max(ceil(log10(max(values))), low + 1))


def fitted(name: str, width: int = 44) -> str:
    """A name short enough for a legend. Its middle goes, since names differ at their ends."""
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-(width // 2) :]}"
