"""Listings and heatmaps as rows of HTML. There can be a million cells, too many for a template's loops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from reportgen.model.blocks import ANCHOR, LINK, NOTE, TONE, Heatmap, HeatmapPart, Listing, Sparkline, filled
from reportgen.model.schema import Column, Row
from reportgen.render.html.links import Links
from reportgen.render.look import SHADES, SHORT_HEADER_CHARS, STATUS_COLUMNS, shades_of, stand_upright
from reportgen.render.numbers import HEATMAP_FORMATS, fitting_format, formatter, numbers_in

_FIRST_ROWS = 25
_ROWS_SHOWN_WHOLE = 40
_BAND_COLUMNS = 12
_MOST_BANDED_ROWS = 24
_NEAR_COLUMNS, _NEAR_CHARS, _FAR_CHARS = 8, 28, 80
"""The first columns wrap early, to share the screen. Those beyond it wrap late, to keep the rows low."""
_SHORT_NAME_CHARS = 18
"""A longer name is wrapped on a phone, to leave room beside it."""
_BEFORE_THE_NAME = (*STATUS_COLUMNS, "suite")
_SHADED_CELLS = ["<td>", *(f"<td class=s{shade}>" for shade in range(1, len(SHADES)))]


class HtmlTable(NamedTuple):
    title: str
    headers: Sequence[tuple[str, str]]
    """Each with its CSS class."""
    length: int
    first: int
    """How many rows it shows until the reader asks for more."""
    shown: Markup
    waiting: Markup
    """The rows that the browser need not parse in order to open the page."""
    total: Markup
    labels: list[int]
    """The columns that name a row. They stay in view as it scrolls sideways, and each band repeats them."""
    band: int = 0
    """If it is cut into bands, the most values side by side."""


class HtmlTables:
    def __init__(self, links: Links) -> None:
        self._links = links

    def of_listing(self, listing: Listing) -> Iterator[HtmlTable]:
        rows = listing.rows
        if columns := filled(listing.columns, rows):
            labels = _labels(columns, rows)
            lines = self._lines(columns, [*rows, listing.total] if listing.total else rows, labels[0])
            total = Markup("".join(lines[len(rows) :]))
            yield _table("", _headers(columns), lines[: len(rows)], labels)._replace(total=total)

    def of_heatmap(self, heatmap: Heatmap) -> Iterator[HtmlTable]:
        """A short, wide part is cut into bands of columns, so that the large sizes are not out of sight."""
        for part in heatmap.parts:
            labels, band = filled(heatmap.labels, part.rows), 0
            is_short_and_wide = len(part.rows) <= _MOST_BANDED_ROWS and len(part.headers) > _BAND_COLUMNS
            if is_short_and_wide and not stand_upright(part.headers):
                part, band = _without_empty_columns(part), _BAND_COLUMNS
            lines = list(map(str.__add__, self._lines(labels, part.rows, 0), _shaded(heatmap, part)))
            headers = _headers(labels) + _value_headers(part.headers)
            yield _table(part.title, headers, lines, list(range(len(labels))))._replace(band=band)

    def _lines(self, columns: Sequence[Column], rows: Sequence[Row], name_at: int) -> list[str]:
        """HTML lets rows and cells go without end tags, which would be a third of the file."""
        cells = [
            _cells(column, [row.get(column.name) for row in rows], at, at == name_at)
            for at, column in enumerate(columns)
        ]
        starts = []
        for position, row in enumerate(rows):
            tone = f" class={row[TONE]}" if row.get(TONE) else ""
            place = self._links.claim(row.get(ANCHOR))
            starts.append(f'<tr{tone} id="{place}">' if place else f"<tr{tone}>")
            if cells and row.get(LINK) in self._links:
                start, _, text = cells[0][position].partition(">")
                cells[0][position] = f"{start}>{self._links.to(row[LINK], Markup(text))}"
        return list(map("".join, zip(starts, *cells, strict=True)))


def _table(title: str, headers: list[tuple[str, str]], lines: list[str], labels: list[int]) -> HtmlTable:
    first = len(lines) if len(lines) <= _ROWS_SHOWN_WHOLE else _FIRST_ROWS
    shown, waiting = (Markup("\n".join(some)) for some in (lines[:first], lines[first:]))
    return HtmlTable(title, headers, len(lines), first, shown, waiting, Markup(), labels)


def _labels(columns: Sequence[Column], rows: Sequence[Row]) -> list[int]:
    """The row's name, and what else tells rows apart before the first measurement or status."""
    name_at = next((at for at, column in enumerate(columns) if column.name not in _BEFORE_THE_NAME), 0)
    labels = [name_at]
    for at, column in enumerate(columns[name_at + 1 :], start=name_at + 1):
        if column.kind == "float" or column.name in STATUS_COLUMNS:
            break
        if any(row.get(column.name) != rows[0].get(column.name) for row in rows):
            labels.append(at)
    return labels


def _without_empty_columns(part: HeatmapPart) -> HeatmapPart:
    """A part with no numbers keeps one column, for its notes."""
    kept = np.flatnonzero(~np.isnan(part.values).all(0)).tolist() or [0]
    headers = [part.headers[at] for at in kept]
    return replace(part, headers=headers, values=part.values[:, kept], speeds=part.speeds[:, kept])


def _headers(columns: Sequence[Column]) -> list[tuple[str, str]]:
    return [(column.header, "t" if column.kind == "text" else "") for column in columns]


def _value_headers(headers: Sequence[str]) -> list[tuple[str, str]]:
    if stand_upright(headers):
        return [(header, "upright") for header in headers]
    return [(header, "wrapped" if len(header) > SHORT_HEADER_CHARS else "short") for header in headers]


def _cells(column: Column, values: list[Any], position: int, is_name: bool) -> list[str]:
    if column.kind == "text":
        classes = "t status" if column.name in STATUS_COLUMNS else "t"
        if is_name and any(len(str(value)) > _SHORT_NAME_CHARS for value in values):
            classes += " name"
        most, wrapped = (_NEAR_CHARS, "long") if position < _NEAR_COLUMNS else (_FAR_CHARS, "long far")
        return [_text_cell(v, f"{classes} {wrapped}" if len(str(v)) > most else classes) for v in values]
    numbers = numbers_in(values)
    written = formatter(column.number_format or fitting_format(numbers))
    shown = {number: written(number) for number in set(numbers)}
    return [f"<td>{escape(value) if isinstance(value, str) else shown.get(value, '')}" for value in values]


def _text_cell(value: object, classes: str) -> str:
    if isinstance(value, Sparkline):
        return f"<td class=t>{_sparkline(value)}"
    return f'<td class="{classes}">{"" if value is None else escape(str(value))}'


def _sparkline(line: Sparkline) -> str:
    heights = (min(max(value / line.reach, -1), 1) if value else 0 for value in line.values)
    bars = "".join(f"M{at}.5 0v{-height:.2f}" for at, height in enumerate(heights) if abs(height) > 0.005)
    box = f'viewBox="0 -1 {len(line.values)} 2" preserveAspectRatio=none'
    return f'<svg class="spark {line.tone}" {box}><path d="{bars}"/></svg>'


def _shaded(heatmap: Heatmap, part: HeatmapPart) -> Iterator[str]:
    small, large = (formatter(heatmap.number_format or default) for default in HEATMAP_FORMATS)
    for row, values, shades in zip(part.rows, part.values, shades_of(heatmap, part.speeds), strict=True):
        if row.get(NOTE):
            yield f'<td class="t note" colspan={max(len(values), 1)}>{escape(row[NOTE])}'
        else:
            yield "".join(
                _SHADED_CELLS[shade] + (small if value < 1000 else large)(value)
                if not isnan(value)
                else "<td>"
                for value, shade in zip(values.tolist(), shades.tolist(), strict=True)
            )
