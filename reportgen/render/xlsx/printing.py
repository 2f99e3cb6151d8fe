"""Where a sheet's printed pages begin, downwards and across."""

from dataclasses import dataclass, field
from math import ceil

from reportgen.render.xlsx.book import SheetWriter
from reportgen.render.xlsx.theme import COLUMN_PIXELS, PAGE_PIXELS

_PAGE_ASPECT, _UPRIGHT_ASPECT = 0.66, 1.42
_NARROWEST_PAGE_PIXELS = PAGE_PIXELS + COLUMN_PIXELS
_WIDEST_PAGE_PIXELS = 1_400
"""Any wider, and small print would be under six points on paper."""
_NARROWEST_BAND_PIXELS = 700


@dataclass
class PrintPlan:
    """What the sheet's blocks have asked for."""

    header_row: int | None = None
    kept_together: dict[int, int] = field(default_factory=dict)
    """The first row of each run of rows that belongs on one page, and the row after its last."""
    label_columns: int | None = None
    """Set by a heatmap. If it is wide, it prints in bands of columns, each with these labels."""
    has_charts: bool = False
    is_upright: bool = False
    rows: int | None = None
    columns: int | None = None
    """With `rows`, how much of the sheet is printed, if not all."""
    footnote: str = ""
    """Says what is not printed."""

    def apply(self, grid: SheetWriter, widths: list[int], heights: list[int]) -> None:
        widths, heights = widths[: self.columns], heights[: self.rows]
        repeated = self.label_columns or 0
        # Repeated columns would carry a slice of each chart onto the next page.
        if self.has_charts or sum(widths[:repeated]) > PAGE_PIXELS:
            repeated = 0
        labels, numbers = sum(widths[:repeated]), sum(widths[repeated:])
        bands = ceil(numbers / max(_WIDEST_PAGE_PIXELS - labels, _NARROWEST_BAND_PIXELS))
        if self.label_columns is None or bands < 2:
            breaks = self._row_breaks(heights, max(sum(widths), _NARROWEST_PAGE_PIXELS))
            grid.set_up_page(breaks, self.header_row, self.footnote, self.is_upright)
            grid.print_one_page_wide()
            if self.rows or self.columns:
                grid.print_only([(0, 0, len(heights) - 1, len(widths) - 1)])
            return
        page = max(labels + numbers // bands + COLUMN_PIXELS, _NARROWEST_PAGE_PIXELS)
        starts, used = [], 0
        for column, width in enumerate(widths):
            if used + width > page:
                starts.append(column)
                used = labels
            used += width
        grid.set_up_page(self._row_breaks(heights, page), self.header_row, self.footnote)
        grid.print_in_bands(starts, repeated, page)
        if repeated and self.header_row and starts:
            # Later bands start at the header, or each would show the first few words of the title.
            bottom, right = len(heights) - 1, len(widths) - 1
            grid.print_only([(0, 0, bottom, starts[0] - 1), (self.header_row, starts[0], bottom, right)])

    def _row_breaks(self, heights: list[int], page_width: int) -> list[int]:
        """Before a chart or a heading that would otherwise be split or stranded."""
        if not self.kept_together:
            return []
        breaks, used = [], 0
        for row, height in enumerate(heights):
            needed = sum(heights[row : self.kept_together.get(row, row + 1)])
            if used and used + needed > page_width * (_UPRIGHT_ASPECT if self.is_upright else _PAGE_ASPECT):
                breaks.append(row)
                used = 0
            used += height
        return breaks
