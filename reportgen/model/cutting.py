"""How much of a long list a report shows, and how it says so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, cast

import pandas as pd

from reportgen.model.blocks import Prose

FEW = 3
"""Key figures or lines of one sort on the Summary, and reasons under a table."""
MOST_CHARTS = 4
"""On the Summary, and where a page draws its worst findings."""
MOST_LINES = 8
"""On the Summary, from one judge."""
TOP = 12
"""The head of a ranked list, where the rest hardly matter."""
SCREENFUL = 24
"""What is seen at a glance: the bars of a chart, or the rows or columns of a short table."""
MOST_ROWS = 60
"""In a table that shares its page with others. Also the parts that a page may have."""
PAGEFUL = 300
"""The rows of a page's main table, and the points along a line."""
MOST_NODES = 1_024
"""Where readers look up their own node."""
MOST_DATA_ROWS = 100_000
"""On a Data sheet. So many still fit in a mail."""

IN_THE_DATA = "The data has them all."
IN_THE_JSON = "--json has them all."

_Items = TypeVar("_Items", bound=Sequence[Any] | pd.DataFrame)
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Cut(Generic[_Items]):
    """The part of a list that is shown. Where that is all of it, there is nothing to say."""

    shown: _Items
    total: int
    what: str = ""
    """What the items are, and which were kept: 'kernels, longest first'."""

    @property
    def words(self) -> str:
        """'20 of 1,234 kernels, longest first'."""
        if len(self.shown) == self.total:
            return ""
        return f"{len(self.shown):,} of {self.total:,} {self.what}".strip()

    def titled(self, title: str) -> str:
        return f"{title} ({self.words})" if self.words else title

    def after(self, remark: str, rest: str = "") -> str:
        """The remark, and then a sentence on the cut. `rest` says where the others are."""
        return f"{remark} This shows {self.words}. {rest}".strip() if self.words else remark

    def remarks(self, rest: str = "") -> list[Prose]:
        return [Prose(self.after("", rest), "remark")] if self.words else []


def cut(
    items: _Items, most: int, what: str = "", keep: Literal["first", "ends", "evenly"] = "first"
) -> Cut[_Items]:
    """Of a list or a table: the first, those at both ends, or some evenly spaced from end to end."""
    total = len(items)
    if total <= most:
        return Cut(items, total, what)
    if keep == "first":
        positions = list(range(most))
    elif keep == "ends":
        positions = [*range(most // 2), *range(total - most // 2, total)]
    else:
        positions = [round(step * (total - 1) / (most - 1)) for step in range(most)]
    shown = items.iloc[positions] if isinstance(items, pd.DataFrame) else [items[at] for at in positions]
    return Cut(cast(_Items, shown), total, what)


def first_and_rest(items: Sequence[_Item], lines: int) -> tuple[Sequence[_Item], Sequence[_Item]]:
    """Those that get a line each; and those that share the last line, if there are too many."""
    return (items, []) if len(items) <= lines else (items[: lines - 1], items[lines - 1 :])
