"""Gives the places of a page addresses in their own words, which hold from night to night."""

import re
from collections import Counter
from collections.abc import Iterator

from markupsafe import Markup

from reportgen.model.blocks import ANCHOR, LINK, Block, Heading, Heatmap, Listing
from reportgen.model.document import Document
from reportgen.model.schema import Row

_MOST_CHARS = 80


class Links:
    """An anchor gets its id beforehand, since a link may come before the place that it leads to."""

    def __init__(self, document: Document) -> None:
        blocks = [block for page in document.pages for block in page.blocks]
        marked = [row for row in _rows(blocks) if ANCHOR in row or LINK in row]
        charts = [*document.charts, *(chart for _, chart in document.all_charts())]
        pages = [page.name for page in document.pages]
        places = {
            *pages,
            *(block.anchor for block in blocks if isinstance(block, Heading)),
            *(row.get(ANCHOR) for row in marked),
            *(self.chart_of(anchor) for chart in charts for anchor in chart.anchors),
        }
        wanted = [
            *pages,
            *(item.anchor for item in document.summary.attention),
            *(self.chart_of(item.anchor) for item in document.summary.attention),
            *(row.get(LINK) for row in marked),
        ]
        self._uses = Counter(["summary", "plotly"])
        self._ids: dict[str | None, str] = {
            name: self.new_id(name) for name in dict.fromkeys(wanted) if name and name in places
        }
        self._unclaimed = dict(self._ids)

    @staticmethod
    def chart_of(anchor: str) -> str:
        """An anchor can name both a row and a chart."""
        return f"chart of {anchor}"

    def new_id(self, *words: str) -> str:
        """'sweeps-all_reduce', and 'sweeps-all_reduce.2' for the next place with the same words."""
        slug = re.sub(r"\W+", "-", " ".join(words).lower())[:_MOST_CHARS].strip("-") or "place"
        self._uses[slug] += 1
        return slug if self._uses[slug] == 1 else f"{slug}.{self._uses[slug]}"

    def claim(self, name: str | None) -> str:
        """The id of the place of that name, for the first element to ask, if anything leads there."""
        return self._unclaimed.pop(name, "")

    def to(self, name: str | None, text: str) -> str:
        """`text` as a link to that place, if the document has it."""
        return Markup('<a href="#{}">{}</a>').format(self._ids[name], text) if name in self else text

    def __contains__(self, name: str | None) -> bool:
        return name in self._ids


def _rows(blocks: list[Block]) -> Iterator[Row]:
    for block in blocks:
        if isinstance(block, Listing):
            yield from block.rows
        elif isinstance(block, Heatmap):
            for part in block.parts:
                yield from part.rows
