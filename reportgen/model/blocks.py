"""The blocks that a page of a report is made of. Every renderer draws all of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from reportgen.model.charts import Chart
from reportgen.model.schema import Column, Row, Table
from reportgen.model.summary import Tone

TONE = "_tone"
"""In a row of a listing or a heatmap: the `Tone` that marks it."""
ANCHOR = "_anchor"
"""In a row: the name by which links lead to it. Of several places with one name, the first has it."""
LINK = "_link"
"""In a row of a listing: the anchor, or page title, that its first cell leads to."""
NOTE = "_note"
"""In a row of a heatmap that has no numbers: what to say in their place."""


@dataclass(frozen=True)
class Heading:
    text: str
    anchor: str = ""


@dataclass(frozen=True)
class Prose:
    text: str
    style: Literal["plain", "remark", "caption"] = "plain"
    """A remark is small print. A caption names the listing below it."""


class Sparkline(NamedTuple):
    """A cell of a listing's text column, drawn as bars around zero on a scale from -reach to reach."""

    values: Sequence[float | None]
    reach: float
    tone: Tone = "neutral"


@dataclass(frozen=True, eq=False)
class Listing:
    """A table. Columns that are empty throughout are left out, and so is a listing with no rows."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    total: Row | None = None
    filters: bool = False
    """It is all that its page holds, so it has a frozen header and filters."""
    kept: Collection[str] = ()
    """Columns that stay even if empty, to keep the listings of one page in step."""


@dataclass(frozen=True, eq=False)
class DataTable:
    """The rows of one of the run's tables, as all that a page holds. `data_pages` makes and shortens it."""

    columns: Sequence[Column]
    frame: pd.DataFrame
    table: Table
    layout: Sequence[str]
    most: int
    """With more rows than this, it keeps only those that matter most."""

    @property
    def filled(self) -> list[Column]:
        """Leaves out the columns that are empty throughout."""
        return [column for column in self.columns if not self.frame[column.name].array.isna().all()]


@dataclass(frozen=True, eq=False)
class HeatmapPart:
    """Rows under one title and one set of headers."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Row]
    """The values of the heatmap's label columns."""
    values: np.ndarray
    """Shape: (rows, headers). NaN leaves a cell empty."""
    speeds: np.ndarray
    """The same shape. Each value's speed against what the reader compares it with, so 0.5 is half as
    fast whichever way its metric runs. 1 is not coloured; NaN also greys the number, as within the noise."""


@dataclass(frozen=True, eq=False)
class Heatmap:
    labels: Sequence[Column]
    parts: Sequence[HeatmapPart]
    scale: Literal["best", "change"] = "best"
    """`best` runs from white to amber as speed falls. `change` is red for slower and blue for faster."""
    deepest: float = 16.0
    """The factor of speed at which the colour is deepest."""
    number_format: str = ""
    """An Excel number format. Empty gives two decimals below 1,000, and none above."""


@dataclass(frozen=True, eq=False)
class Charts:
    charts: Sequence[Chart]
    across: int = 2
    height: int = 340
    """In pixels."""


Block = Heading | Prose | Listing | DataTable | Heatmap | Charts


def index_of(columns: Sequence[Column], rows: Sequence[Row]) -> Listing:
    """A listing whose rows lead further down their page. A page of one or two parts needs none."""
    return Listing(columns, rows if len(rows) > 2 else ())


def filled(columns: Sequence[Column], rows: Sequence[Row], kept: Collection[str] = ()) -> list[Column]:
    """Leaves out the columns that are empty throughout."""
    return [c for c in columns if c.name in kept or any(row.get(c.name) not in (None, "") for row in rows)]
