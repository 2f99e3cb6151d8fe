"""Listings and data tables as cells. The listings of one sheet share their columns' widths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reportgen.model.blocks import ANCHOR, LINK, TONE, DataTable, Listing, Sparkline, filled
from reportgen.model.frames import cells_of, rows_of
from reportgen.model.schema import Column, Row
from reportgen.model.summary import Tone
from reportgen.render.look import STATUS_COLUMNS
from reportgen.render.numbers import fitting_format, formatter, numbers_in
from reportgen.render.xlsx import theme
from reportgen.render.xlsx.fitting import PADDING_PIXELS, lines_needed, text_pixels, two_lines
from reportgen.render.xlsx.sheet import Sheet
from reportgen.render.xlsx.theme import LINE_PIXELS, Style

_WIDEST_TEXT_PIXELS = 380
_DIGIT_PIXELS = 7
_FILTER_BUTTON_PIXELS = 14
_SPARKLINE_PIXELS, _SPARKLINE_ROW_PIXELS = 340, 26
_ROWS_KEPT_TOGETHER = 16
_DATA_ROWS_PRINTED = 25


def write_listing(sheet: Sheet, listing: Listing) -> None:
    rows, columns = listing.rows, filled(listing.columns, listing.rows, listing.kept)
    if not (rows and columns):
        return
    cells = [[row.get(column.name) for row in rows] for column in columns]
    drawn = [index for index, values in enumerate(cells) if Sparkline in map(type, values)]
    for index in drawn:
        cells[index] = [None] * len(rows)
        sheet.widen(index, _SPARKLINE_PIXELS)
    base = theme.BODY if listing.filters else theme.CELL
    styles = [_fit(sheet, index, column, cells[index], base) for index, column in enumerate(columns)]
    _write_header(sheet, columns, len(rows), listing.filters)
    sheet.offer(0, cells)
    formats = {
        tone: [sheet.book.format(_marked(style, tone, c)) for c, style in zip(columns, styles, strict=True)]
        for tone in dict.fromkeys(row.get(TONE) for row in rows)
    }
    wrapped = [index for index, style in enumerate(styles) if style.wrap]
    for row, values in zip(rows, zip(*cells, strict=True), strict=True):
        sheet.anchor(row.get(ANCHOR))
        # An empty cell is worth writing only for its rule or its tint.
        blanks = bool(row.get(TONE)) or not listing.filters
        looks = formats[row.get(TONE)]
        if row.get(LINK):
            # The link will overwrite the first cell, so that is written apart.
            sheet.grid.write_cells(sheet.row, 0, values[:1], looks[:1], blanks)
            sheet.grid.write_cells(sheet.row, 1, values[1:], looks[1:], blanks)
            sheet.link(values[0], row[LINK])
        else:
            sheet.grid.write_cells(sheet.row, 0, values, looks, blanks)
        for index in wrapped:
            if (lines := lines_needed(str(values[index] or ""), _WIDEST_TEXT_PIXELS)) > 1:
                sheet.set_height(lines * LINE_PIXELS + 4)
        for index in drawn:
            if line := row.get(columns[index].name):
                sheet.sparklines.append((sheet.row, index, str(values[0] or ""), line))
                sheet.set_height(_SPARKLINE_ROW_PIXELS)
        sheet.row += 1
    if listing.total:
        _write_total(sheet, columns, styles, listing.total)


def write_data_table(sheet: Sheet, data: DataTable) -> None:
    """Only its first rows are printed, and any that are marked."""
    frame, columns = data.frame, data.filled
    cells = [frame[column.name] for column in columns]
    styles = [_fit(sheet, at, c, _telling(c, cells[at]), theme.BODY) for at, c in enumerate(columns)]
    _write_header(sheet, columns, len(frame), filters=True)
    sheet.grid.write_columns(sheet.row, [column.array for column in cells], styles)
    for texts in (column for column, style in zip(cells, styles, strict=True) if style.wrap):
        lines = texts.map({text: lines_needed(text, _WIDEST_TEXT_PIXELS) for text in texts.dropna().unique()})
        for position in np.flatnonzero(lines > 1).tolist():
            sheet.set_height(int(lines.iat[position]) * LINE_PIXELS + 4, position)
    for position, anchor in enumerate(cells_of(frame[ANCHOR]) if ANCHOR in frame else ()):
        sheet.anchor(anchor, position)
    marked = np.flatnonzero(frame[TONE].notna()).tolist() if TONE in frame else []
    marked_rows = rows_of(frame.iloc[marked]) if marked else []
    for position, row in zip(marked, marked_rows, strict=True):
        looks = [sheet.book.format(_marked(s, row[TONE], c)) for c, s in zip(columns, styles, strict=True)]
        sheet.grid.write_cells(sheet.row + position, 0, [row[column.name] for column in columns], looks)
    printed = max(_DATA_ROWS_PRINTED, max(marked, default=0) + 1)
    if printed < len(frame):
        sheet.printing.rows = sheet.row + printed
        sheet.printing.footnote = f": the first {printed:,} of {len(frame):,} rows"
    sheet.row += len(frame)


def _telling(column: Column, cells: "pd.Series[Any]") -> list[Any]:
    """The few values that settle a column's width and format."""
    if column.kind == "text":
        return list(cells.dropna().unique().tolist())
    numbers = cells.to_numpy(float, na_value=np.nan)
    numbers = numbers[np.isfinite(numbers) & (numbers != 0)]
    return [numbers.min(), numbers.max(), np.abs(numbers).min()] if len(numbers) else []


def _fit(sheet: Sheet, index: int, column: Column, values: Sequence[Any], style: Style) -> Style:
    """Widens the column to hold its values, and gives their style."""
    if column.kind == "text":
        texts = {str(value or "") for value in values}
        pixels = max(map(text_pixels, texts)) + PADDING_PIXELS
        sheet.widen(index, min(pixels, _WIDEST_TEXT_PIXELS))
        wrap = pixels > _WIDEST_TEXT_PIXELS or "\n" in "".join(texts)
        return style._replace(align="left", indent=min(index, 1), wrap=wrap)
    numbers = numbers_in(values)
    number_format = column.number_format or fitting_format(numbers)
    extremes = map(formatter(number_format), (min(numbers, default=0), max(numbers, default=0)))
    sheet.widen(index, max(map(len, extremes)) * _DIGIT_PIXELS + PADDING_PIXELS)
    return style._replace(align="right", number_format=number_format)


def _write_header(sheet: Sheet, columns: Sequence[Column], row_count: int, filters: bool) -> None:
    headers = []
    padding = PADDING_PIXELS + _FILTER_BUTTON_PIXELS if filters else PADDING_PIXELS
    for index, column in enumerate(columns):
        fits = text_pixels(column.header, theme.HEADER) + padding <= sheet.widths[index]
        lines = [column.header] if fits else [line for line in two_lines(column.header) if line]
        sheet.widen(index, max((text_pixels(line, theme.HEADER) for line in lines), default=0) + padding)
        sheet.set_height(len(lines) * LINE_PIXELS + 6)
        if column.kind == "text":
            style = theme.HEADER._replace(align="left", indent=min(index, 1))
        else:
            style = theme.HEADER._replace(align="right", indent=2 if filters else 0)
        headers.append((column.header if filters else "\n".join(lines), style))
    if filters:
        sheet.grid.add_table(sheet.row, sheet.row + row_count, headers)
    else:
        sheet.keep_together(min(row_count + 2, _ROWS_KEPT_TOGETHER))
        for index, (header, style) in enumerate(headers):
            sheet.grid.write(sheet.row, index, header, style)
    sheet.row += 1
    if filters:
        sheet.freeze(1)


def _write_total(sheet: Sheet, columns: Sequence[Column], styles: Sequence[Style], total: Row) -> None:
    for index, (column, style) in enumerate(zip(columns, styles, strict=True)):
        value, like_the_rest = total.get(column.name), column._replace(number_format=style.number_format)
        style = _fit(sheet, index, like_the_rest, [value], Style(bold=True, fill=theme.TINT))
        sheet.grid.write(sheet.row, index, value, style)
    sheet.row += 1


def _marked(style: Style, tone: Tone | None, column: Column) -> Style:
    """A marked row is tinted, and the word that says why is in the tone's colour."""
    marked = theme.toned(style, tone)
    is_status = column.name in STATUS_COLUMNS
    return marked._replace(bold=bool(tone)) if is_status else marked._replace(colour=style.colour)
