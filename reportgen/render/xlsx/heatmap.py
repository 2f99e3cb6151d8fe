"""A heatmap as coloured cells."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from reportgen.model.blocks import ANCHOR, NOTE, TONE, Heatmap, HeatmapPart
from reportgen.model.charts import fitted
from reportgen.model.schema import Column, Row
from reportgen.render.look import SHADES, SHORT_HEADER_CHARS, shades_of, stand_upright
from reportgen.render.numbers import HEATMAP_FORMATS
from reportgen.render.xlsx import theme
from reportgen.render.xlsx.fitting import lines_needed, text_pixels, two_lines
from reportgen.render.xlsx.sheet import Sheet

_COLUMNS_PER_BAND = 1_000
_NOTE_COLUMNS = 8
_NOTE_CHARS = 200
_UPRIGHT_PIXELS = 42
_NUMBER_PIXELS = 58
_WIDEST_PIXELS = 460
_HEADER = theme.HEADER._replace(align="right", valign="bottom", wrap=False)
_NUMBER = theme.CELL._replace(align="right", size=9)


def write_heatmap(sheet: Sheet, heatmap: Heatmap, alone: bool) -> None:
    """`alone` says that the sheet holds nothing else, so a header that all parts share can be frozen."""
    for index, column in enumerate(heatmap.labels):
        texts = {row.get(column.name) for part in heatmap.parts for row in part.rows}
        widest = max((text_pixels(text) for text in texts if isinstance(text, str)), default=0)
        sheet.widen(index, min(widest + 18, _WIDEST_PIXELS))
    sheet.printing.label_columns = len(heatmap.labels)
    headers = {tuple(part.headers) for part in heatmap.parts}
    shared = len(headers) == 1 and len(heatmap.parts[0].headers) <= _COLUMNS_PER_BAND
    if shared:
        _write_header(sheet, heatmap.labels, heatmap.parts[0].headers)
        if alone:
            sheet.freeze(len(heatmap.labels))
    for part in heatmap.parts:
        for start in range(0, max(len(part.headers), 1), _COLUMNS_PER_BAND):
            _write_band(sheet, heatmap, part, slice(start, start + _COLUMNS_PER_BAND), not shared)


def _write_header(sheet: Sheet, labels: Sequence[Column], headers: Sequence[str]) -> None:
    for index, column in enumerate(labels):
        is_text = column.kind == "text"
        style = _HEADER._replace(align="left", indent=min(index, 1)) if is_text else _HEADER
        sheet.grid.write(sheet.row, index, column.header, style)
        sheet.widen(index, text_pixels(column.header, style) + (20 if is_text else 12))
    sheet.offer(len(labels), [headers], down=False)
    upright = stand_upright(headers)
    style = _HEADER._replace(align="center", rotation=90) if upright else _HEADER._replace(wrap=True)
    for index, header in enumerate(headers, start=len(labels)):
        lines = two_lines(header) if len(header) > SHORT_HEADER_CHARS and not upright else ("", header)
        pixels = max(text_pixels(line, style) for line in lines) + 12
        sheet.grid.write(sheet.row, index, "\n".join(lines).strip(), style)
        if upright:
            sheet.widen(index, _UPRIGHT_PIXELS)
            sheet.set_height(round(pixels))
        else:
            sheet.widen(index, max(pixels, _NUMBER_PIXELS))
            sheet.set_height(38 if lines[0] else theme.ROW_PIXELS)
    sheet.row += 1


def _write_band(sheet: Sheet, heatmap: Heatmap, part: HeatmapPart, band: slice, own_header: bool) -> None:
    first, headers, values = len(heatmap.labels), part.headers[band], part.values[:, band]
    if part.title:
        for column in range(first + len(headers)):
            sheet.grid.write(sheet.row, column, None if column else part.title, theme.BAND)
        sheet.row += 1
    if own_header:
        _write_header(sheet, heatmap.labels, headers)
    for column, value in enumerate(np.fmax.reduce(values, initial=0).tolist(), start=first):
        sheet.widen(column, len(f"{value:,.0f}") * 6.5 + 8)

    @cache
    def format_of(shade: int, is_large: bool) -> Any:
        colour, fill = SHADES[shade]
        number_format = heatmap.number_format or HEATMAP_FORMATS[is_large]
        return sheet.book.format(_NUMBER._replace(colour=colour, fill=fill, number_format=number_format))

    label_formats = {
        tone: [
            sheet.book.format(theme.toned(_label_style(c, at), tone)) for at, c in enumerate(heatmap.labels)
        ]
        for tone in dict.fromkeys(row.get(TONE) for row in part.rows)
    }
    sheet.offer(0, [[row.get(label.name) for row in part.rows] for label in heatmap.labels])
    sheet.offer(first, values.T.tolist())
    shades = shades_of(heatmap, part.speeds[:, band]).tolist()
    for row, numbers, row_shades in zip(part.rows, values.tolist(), shades, strict=True):
        sheet.anchor(row.get(ANCHOR))
        labels = [row.get(column.name) for column in heatmap.labels]
        sheet.grid.write_cells(sheet.row, 0, labels, label_formats[row.get(TONE)])
        lines = (lines_needed(label, _WIDEST_PIXELS) for label in labels if isinstance(label, str))
        if (most := max(lines, default=1)) > 1:
            sheet.set_height(most * theme.LINE_PIXELS + 2)
        if row.get(NOTE):
            _write_note(sheet, row, first)
        else:
            formats = [format_of(shade, n >= 1000) for shade, n in zip(row_shades, numbers, strict=True)]
            sheet.offer(first, [numbers], down=False)
            sheet.grid.write_cells(sheet.row, first, numbers, formats, blanks=False)
        sheet.row += 1


def _label_style(column: Column, index: int) -> theme.Style:
    if column.kind == "text":
        return theme.CELL._replace(align="left", indent=min(index, 1), wrap=True)
    return theme.CELL._replace(number_format=column.number_format)


def _write_note(sheet: Sheet, row: Row, first: int) -> None:
    """Narrow enough to print in the first band."""
    style = theme.toned(theme.CELL, row.get(TONE))._replace(size=9, align="left", indent=1, wrap=True)
    note = fitted(row[NOTE], _NOTE_CHARS)
    sheet.grid.span(sheet.row, first, first + _NOTE_COLUMNS - 1, note, style)
    sheet.set_height(16 * lines_needed(note, _NOTE_COLUMNS * _NUMBER_PIXELS, style) + 4)
