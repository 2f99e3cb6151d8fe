"""The steps that turn a template into a report."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lxml import etree

from reportgen.model.errors import ReportgenError
from reportgen.model.markers import SUMMARY_SHEET
from reportgen.model.words import listed
from reportgen.render.template.expressions import (
    NO_RESULT,
    Expressions,
    Spill,
    as_text,
    has_expression,
    is_whole,
)
from reportgen.render.template.package import MAX_BYTES, check_template
from reportgen.render.template.references import Area, Position
from reportgen.render.template.sheet import Worksheet
from reportgen.render.template.spills import spill
from reportgen.render.template.stored_values import refreshed
from reportgen.render.template.tables import fill_table, name_columns, spell_out_references
from reportgen.render.template.workbook import Value, Workbook

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    etree.LxmlError,
    EOFError,
    LookupError,
    ValueError,
    NotImplementedError,
)


class Template:
    """A workbook, read into memory to be filled once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            check_template(content)
            self._book = Workbook(content)
            self._cells = list(_expressions_in(self._book))
        except OSError as error:
            raise ReportgenError(f"cannot read the template {path}: {error.strerror}") from error
        except ReportgenError as error:
            raise ReportgenError(f"the template {path} {error}") from error
        except _DAMAGE as error:
            raise ReportgenError(
                f"the template {path} is not a workbook, or is damaged; save it as an Excel Workbook (.xlsx)"
            ) from error
        self._views: dict[str, list[Area]] = {name: [] for name in self._book.sheets}
        self._headers = {(table.sheet, at) for table in self._book.tables for at in table.header}

    def fill(self, names: Mapping[str, object]) -> dict[str, str]:
        """Returns the cells that have no result, each with the reason."""
        expressions, absent, views = Expressions(names), {}, []
        for sheet, at, text in self._cells:
            with self._blaming(sheet, at):
                value, absent[sheet.place(at)] = expressions.value(text)
                if isinstance(value, Spill):
                    views.append((sheet, at, value))
                else:
                    self._fill_cell(expressions, sheet, at, value)
        for table in self._book.tables:
            spell_out_references(table)
        # Views come last, since they move the cells of a totals row.
        for sheet, at, view in views:
            with self._blaming(sheet, at):
                absent[sheet.place(at)] = self._fill_view(sheet, at, view)
        for table in self._book.tables:
            if table.sheet.written.intersection(table.header):
                name_columns(self._book, table)
        return {cell: why for cell, why in absent.items() if why}

    def finished(self, carried: Sequence[Sequence[str]]) -> bytes:
        """`carried` are the columns of the hidden sheet."""
        book = refreshed(self._book)
        book.put_hidden_sheet(SUMMARY_SHEET, carried)
        return book.saved()

    def _fill_cell(self, expressions: Expressions, sheet: Worksheet, at: Position, value: Value) -> None:
        runs = sheet.runs(at)
        if isinstance(value, str) and len(runs) > 1 and all(map(is_whole, runs)):
            sheet.write_runs(at, [expressions.text(run) for run in runs])
        elif (sheet, at) in self._headers:
            sheet.write(at, as_text(value), sheet.style(at))
        else:
            self._book.write(sheet, at, value, sheet.style(at))

    def _fill_view(self, sheet: Worksheet, at: Position, view: Spill) -> str:
        """Returns why a result is absent, if one is."""
        tables = [table for table in self._book.tables if table.sheet is sheet]
        own = next((table for table in tables if table.area.holds(*at)), None)
        taken = [*self._views[sheet.name], *(table.area for table in tables if table is not own)]
        taken += [pivot.area for pivot in self._book.pivots() if pivot.sheet is sheet]
        if own and at != own.area[:2]:
            raise ReportgenError(f"put the view in the first header cell of the table {own.name}")
        if own:
            if lacking := fill_table(self._book, own, view, taken):
                return f"the view has no column {listed(lacking)}"
        elif view.rows:
            self._views[sheet.name].append(spill(self._book, sheet, at, view, taken))
        else:
            sheet.write(at, NO_RESULT, sheet.style(at))
        return view.why_empty

    @contextmanager
    def _blaming(self, sheet: Worksheet, at: Position) -> Iterator[None]:
        try:
            yield
        except ReportgenError as error:
            raise ReportgenError(f"{self._path}, {sheet.place(at)}: {error}") from error


def _expressions_in(book: Workbook) -> Iterator[tuple[Worksheet, Position, str]]:
    """A formula or a pivot table may show an expression, but only as an echo of another cell."""
    pivots = list(book.pivots())
    for sheet in book.sheets.values():
        if sheet.name == SUMMARY_SHEET:
            continue
        echoes = [pivot.area for pivot in pivots if pivot.sheet is sheet]
        for at in sheet.cells:
            text = "".join(sheet.runs(at))
            if has_expression(text) and sheet.formula(at) is None and not any(a.holds(*at) for a in echoes):
                yield sheet, at, text
