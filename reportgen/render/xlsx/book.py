"""The wrapper of XlsxWriter. Its warnings and return codes become exceptions here."""

import datetime as dt
import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from math import isfinite
from typing import Any, NamedTuple

import pyarrow as pa
from xlsxwriter.exceptions import XlsxWriterException
from xlsxwriter.utility import xl_range_abs

from reportgen.model.errors import ReportgenError
from reportgen.render.look import WHITE, Logo, Look
from reportgen.render.xlsx.quick_worksheet import QuickWorkbook, QuickWorksheet, Value, legal
from reportgen.render.xlsx.theme import ACCENT, ACCENT_INK, FONT, ON_ACCENT, TINT, Style

_MAX_NAME_CHARS = 31
_MAX_PROPERTY_CHARS = 255
_MAX_ROW_PIXELS = 545
_MAX_BREAKS = 1_000
_ROWS_AT_ONCE = 2_500
"""Bounds the memory that a long table's XML takes while it is being made."""
_PRINTED_PIXELS = 980
"""The width between the margins, less what wider fonts may need."""


class Place(NamedTuple):
    sheet: str
    row: int


class Cells(NamedTuple):
    """Neighbouring cells of a column, or of a row, and what they hold."""

    sheet: str
    row: int
    column: int
    values: Sequence[Value]
    down: bool = True

    @property
    def start(self) -> tuple[bool, int]:
        """Cells that lie alongside each other have the same."""
        return self.down, self.row if self.down else self.column

    @property
    def address(self) -> str:
        last = self.part(max(len(self.values) - 1, 0), ())
        return f"='{self.sheet}'!{xl_range_abs(self.row, self.column, last.row, last.column)}"

    def widened(self, columns: int) -> str:
        """The address of these cells of a column, with those beside them."""
        last = (self.row + len(self.values) - 1, self.column + columns - 1)
        return f"='{self.sheet}'!{xl_range_abs(self.row, self.column, *last)}"

    def part(self, offset: int, values: Sequence[Value]) -> "Cells":
        if self.down:
            return self._replace(row=self.row + offset, values=values)
        return self._replace(column=self.column + offset, values=values)


@contextmanager
def strictly() -> Iterator[None]:
    """XlsxWriter only warns when it drops something."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=UserWarning)
        try:
            yield
        except (UserWarning, XlsxWriterException) as problem:
            raise ReportgenError(
                f"the workbook cannot hold this ({problem}); use `reportgen export`"
            ) from problem


def _unique(wanted: str, taken: set[str], most: int = _MAX_PROPERTY_CHARS) -> str:
    """Takes the name, with a number if it is already taken. To Excel, case makes no difference."""
    names = chain([wanted[:most].strip()], (f"{wanted[: most - 4]} {copy}" for copy in count(2)))
    name = next(name for name in names if name.lower() not in taken)
    taken.add(name.lower())
    return name


def _check(code: int | None) -> None:
    if code:
        raise ReportgenError("the results do not fit in an Excel sheet; use `reportgen export`")


class Book:
    def __init__(self, look: Look | None = None) -> None:
        self.look = look = look or Look()
        self._colours = {name: getattr(look, name) for name in (ACCENT, ACCENT_INK, ON_ACCENT, TINT)}
        options = {
            "strings_to_formulas": False,
            "strings_to_urls": False,
            "default_format_properties": {"font_name": FONT, "font_size": 11},
        }
        self._book = QuickWorkbook(options)
        self._book.set_size(2400, 1500)
        self._book.set_tab_ratio(85)
        self._formats: dict[Style, Any] = {}
        self._names: set[str] = {"history"}
        self.anchors: dict[str, Place] = {}
        """Where links can lead: every sheet by its name, and whatever cells a sheet has named."""

    def grid(self, name: str, hidden: bool = False) -> "SheetWriter":
        """A new sheet, under the nearest name that Excel allows."""
        wanted = re.sub(r"[\[\]:*?/\\'!]", " ", legal(name)).lstrip(" " if hidden else "_ ") or "Sheet"
        unique = _unique(wanted, self._names, _MAX_NAME_CHARS)
        worksheet = self._book.add_worksheet(unique, QuickWorksheet)
        if hidden:
            worksheet.hide()
        for known_as in (name, unique):
            self.anchors.setdefault(known_as, Place(unique, 0))
        return SheetWriter(self, worksheet)

    def colour(self, colour: str | None) -> str | None:
        return colour and self._colours.get(colour, colour)

    def format(self, style: Style) -> Any:
        if style not in self._formats:
            properties = {
                "font_size": style.size,
                "font_color": self.colour(style.colour),
                "bold": style.bold,
                "underline": int(style.underline),
                "bg_color": self.colour(style.fill),
                "align": style.align,
                "valign": style.valign,
                "text_wrap": style.wrap,
                "shrink": style.shrink,
                "indent": int(style.indent),
                "rotation": style.rotation,
                "num_format": style.number_format,
            }
            if style.rule:
                properties |= {"bottom": 1, "bottom_color": self.colour(style.rule)}
            if style.gutter:
                properties |= {"right": 5, "right_color": WHITE}
            self._formats[style] = self._book.add_format(
                {key: value for key, value in properties.items() if value}
            )
        return self._formats[style]

    def define_name(self, name: str, formula: str) -> None:
        _check(self._book.define_name(name, formula))

    def new_chart(self, options: Mapping[str, str]) -> Any:
        return self._book.add_chart(dict(options))

    def close(
        self, properties: Mapping[str, str | None], custom: Mapping[str, str], date: dt.date | None
    ) -> bytes:
        """The creation time is the run's date, so that the same input gives the same bytes."""
        created = dt.datetime.combine(date or dt.date(2000, 1, 1), dt.time())
        texts = {key: legal(value, _MAX_PROPERTY_CHARS) for key, value in properties.items() if value}
        self._book.set_properties({**texts, "created": created})
        # To Excel, two names that differ only in case are the same.
        for key, value in {key.lower(): (key, value) for key, value in custom.items()}.values():
            self._book.set_custom_property(
                legal(key, _MAX_PROPERTY_CHARS), legal(value, _MAX_PROPERTY_CHARS), "text"
            )
        self._book.close()
        return self._book.content.getvalue()


class SheetWriter:
    """A worksheet's cells. Text is always written as text, whatever it starts with."""

    def __init__(self, book: Book, worksheet: Any) -> None:
        self._book, self._sheet = book, worksheet
        self.name: str = worksheet.get_name()

    def write(self, row: int, column: int, value: Value, style: Style | None) -> None:
        """NaN is a blank."""
        format = style and self._book.format(style)
        if isinstance(value, str) and value:
            _check(self._sheet.write_string(row, column, legal(value), format))
        elif value is not None and not isinstance(value, str) and isfinite(value):
            _check(self._sheet.write_number(row, column, value, format))
        else:
            _check(self._sheet.write_blank(row, column, None, format))

    def write_formula(self, row: int, column: int, formula: str, value: str | float, style: Style) -> None:
        _check(self._sheet.write_formula(row, column, formula, self._book.format(style), value))

    def add_drop_down(self, row: int, column: int, source: str | Sequence[str]) -> None:
        """`source` is the choices, or a formula that gives them."""
        _check(self._sheet.data_validation(row, column, row, column, {"validate": "list", "source": source}))

    def write_cells(
        self, row: int, first: int, values: Sequence[Value], formats: Sequence[Any], blanks: bool = True
    ) -> None:
        """The quick way, for neighbouring cells. They can be overwritten only whole."""
        _check(self._sheet.write_cells(row, first, values, formats, blanks))

    def write_columns(self, first_row: int, columns: Sequence[Any], styles: Sequence[Style]) -> None:
        """The quickest way, for whole rows that are held as pandas' or NumPy's columns."""
        arrays = [pa.array(column, from_pandas=True) for column in columns]
        formats = list(map(self._book.format, styles))
        for start in range(0, len(arrays[0]), _ROWS_AT_ONCE):
            some = [array[start : start + _ROWS_AT_ONCE] for array in arrays]
            _check(self._sheet.write_columns(first_row + start, some, formats))

    def span(
        self, row: int, first: int, last: int, value: Value, style: Style, link: Place | None = None
    ) -> None:
        """One value across several columns, which may lead to another place."""
        format = self._book.format(style)
        if last > first:
            _check(self._sheet.merge_range(row, first, row, last, "", format))
        if link and value:
            target = f"internal:'{link.sheet}'!A{link.row + 1}"
            _check(self._sheet.write_url(row, first, target, format, legal(str(value))))
        self.write(row, first, value, style)

    def set_sizes(self, widths: Mapping[int, int], heights: Mapping[int, int]) -> None:
        for column, pixels in widths.items():
            _check(self._sheet.set_column_pixels(column, column, pixels))
        for row, pixels in heights.items():
            _check(self._sheet.set_row_pixels(row, min(pixels, _MAX_ROW_PIXELS)))

    def freeze(self, rows: int, columns: int) -> None:
        self._sheet.freeze_panes(rows, columns)

    def add_table(self, first_row: int, last_row: int, headers: Sequence[tuple[str, Style]]) -> None:
        """An Excel table with filters. It writes its own header cells."""
        taken: set[str] = set()
        columns = [
            {"header": _unique(legal(header), taken), "header_format": self._book.format(style)}
            for header, style in headers
        ]
        _check(
            self._sheet.add_table(
                first_row, 0, last_row, len(headers) - 1, {"columns": columns, "style": None}
            )
        )

    def add_chart(self, chart: Any, row: int, x_pixels: int, description: str) -> None:
        options = {
            "x_offset": x_pixels,
            "y_offset": 4,
            "object_position": 2,
            "description": legal(description, 255),
        }
        _check(self._sheet.insert_chart(row, 0, chart, options))

    def add_sparkline(self, row: int, column: int, cells: Cells, colour: str, reach: float) -> None:
        """Bars around zero, on a scale from -reach to reach."""
        options = {
            "range": cells.address,
            "type": "column",
            "series_color": self._book.colour(colour),
            "min": -reach,
            "max": reach,
        }
        _check(self._sheet.add_sparkline(row, column, options))

    def add_logo(self, logo: Logo, column: int, x_pixels: int, description: str) -> None:
        options = {"image_data": io.BytesIO(logo.png), "x_scale": 0.5, "y_scale": 0.5, "object_position": 3}
        options |= {"x_offset": x_pixels, "y_offset": 3, "description": legal(description, 255)}
        _check(self._sheet.insert_image(0, column, "logo.png", options))

    def set_up_page(
        self, breaks: Sequence[int], header_row: int | None, footnote: str, is_upright: bool = False
    ) -> None:
        """No gridlines, and A4."""
        sheet = self._sheet
        sheet.hide_gridlines(2)
        if not is_upright:
            sheet.set_landscape()
        sheet.set_paper(9)
        sheet.set_margins(0.4, 0.4, 0.4, 0.6)
        sheet.set_footer(f"&L&8&A{footnote}&R&8Page &P of &N")
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.set_h_pagebreaks(list(breaks[:_MAX_BREAKS]))
        if header_row is not None:
            sheet.repeat_rows(header_row)

    def print_one_page_wide(self) -> None:
        self._sheet.fit_to_pages(1, 0)

    def print_in_bands(self, starts: Sequence[int], repeated: int, pixels: int) -> None:
        """Starts a page at each of these columns, and puts the first `repeated` columns on every page."""
        self._sheet.set_print_scale(min(max(100 * _PRINTED_PIXELS // pixels, 10), 100))
        self._sheet.set_v_pagebreaks(list(starts[:_MAX_BREAKS]))
        self._sheet.print_across()
        if repeated:
            self._sheet.repeat_columns(0, repeated - 1)

    def print_only(self, areas: Sequence[tuple[int, int, int, int]]) -> None:
        """Each area is its first row and column, then its last."""
        ranges = ",".join(f"'{self.name}'!{xl_range_abs(*area)}" for area in areas)
        self._book.define_name(f"'{self.name}'!_xlnm.Print_Area", f"={ranges}")
