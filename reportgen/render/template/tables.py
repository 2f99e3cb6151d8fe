"""A view in an Excel table. The table is resized, and what refers to it follows, as it would in Excel."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple

from lxml import etree
from openpyxl.formula.translate import Translator

from reportgen.model.errors import ReportgenError
from reportgen.render.template.expressions import NO_RESULT, Spill
from reportgen.render.template.package import MAIN, Element, escaped, remove
from reportgen.render.template.references import (
    Area,
    Position,
    Reference,
    cell_name,
    with_areas,
    with_columns,
    with_table_name,
)
from reportgen.render.template.spills import check_room
from reportgen.render.template.workbook import ExcelTable, Formula, Value, Workbook

_UNNAMED = re.compile(r"Column ?\d+")


class _Column(NamedTuple):
    header: Value
    values: Sequence[Value] = ()
    formula: Element | None = None
    """That of its first row, if the template calculates it."""
    is_absent: bool = False


class _Resizing(NamedTuple):
    sheet: str
    old: Area
    new: Area
    totals: int
    """The number of rows below the data: 0 or 1."""

    def followed(self, area: Area) -> Area:
        """Whole columns of the table stay whole, and a cell of the totals row moves with that."""
        old, new = self.old, self.new
        if area.left < old.left or area.right > old.right:
            return area
        growth = new.bottom - old.bottom
        if self.totals and area.top == area.bottom == old.bottom:
            return area._replace(top=new.bottom, bottom=new.bottom)
        if area.top in (old.top, old.top + 1) and area.bottom in (old.bottom, old.bottom - self.totals):
            right = new.right if area.left < area.right == old.right else area.right
            return Area(area.top, area.left, area.bottom + growth, max(right, area.left))
        return area

    def rewrite(self, formula: Formula) -> None:
        is_inside = formula.sheet == self.sheet and formula.at and self.body.holds(*formula.at)

        def moved(reference: Reference) -> Area:
            area, ends = reference.area, reference.written.split(":")
            # If the table has one row of data, these mean that row, and not all of its rows.
            is_one_row = area.top == area.bottom == self.old.top + 1 and (
                area.left < area.right or (len(ends) == 1 and bool(formula.sheet))
            )
            is_dragged = is_inside and not all("$" in end[1:] for end in ends)
            if reference.sheet != self.sheet or is_one_row or is_dragged:
                return area
            return self.followed(area)

        if formula.element.text:
            formula.element.text = with_areas(formula.element.text, formula.sheet, moved)

    @property
    def body(self) -> Area:
        return self.old._replace(top=self.old.top + 1, bottom=self.old.bottom - self.totals)


def fill_table(book: Workbook, table: ExcelTable, view: Spill, taken: Sequence[Area]) -> list[str]:
    """Returns the table's headers for which the view has no column."""
    sheet, old = table.sheet, table.area
    if not table.has_header:
        raise ReportgenError(f"the table {table.name} needs a header row to hold a view")
    sheet.unshare_formulas()
    columns = _columns(book, table, view)
    totals = int(table.root.get("totalsRowCount", 0))
    new = old._replace(bottom=old.top + max(len(view.rows), 1) + totals, right=old.left + len(columns) - 1)
    check_room(sheet, new, old, taken)
    resizing = _Resizing(sheet.name, old, new, totals)
    _make_references_follow(book, table, resizing)
    _write_cells(book, table, columns, resizing)
    _redefine(table, resizing)
    return [str(column.header) for column in columns if column.is_absent]


def spell_out_references(table: ExcelTable) -> None:
    """Only a reference that names its table can be renamed and calculated."""
    in_cells = [formula for at, formula in table.sheet.formulas() if table.area.holds(*at)]
    for formula in [*in_cells, *table.formulas]:
        if formula.text:
            formula.text = with_table_name(formula.text, table.name)


def name_columns(book: Workbook, table: ExcelTable) -> None:
    """Excel wants each header to be a text of its own, and the same as the table's name for that column."""
    sheet, area = table.sheet, table.area
    renamed, used = {}, set()
    for offset, (column, old) in enumerate(zip(table.columns, table.column_names, strict=True)):
        at = (area.top, area.left + offset)
        wanted = name = str(sheet.value(at) or f"Column{offset + 1}")[:250]
        number = 1
        while name.casefold() in used:
            number += 1
            name = f"{wanted} {number}"
        used.add(name.casefold())
        if name != sheet.value(at):
            sheet.write(at, name, sheet.style(at))
        if name != old:
            renamed[old] = name
            column.set("name", escaped(name).replace("\n", "_x000a_"))
    _make_names_follow(book, table, renamed)


def _make_names_follow(book: Workbook, table: ExcelTable, renamed: Mapping[str, str]) -> None:
    sheet, area = table.sheet, table.area
    for element, _, _ in book.formulas():
        if element.text and "[" in element.text:
            element.text = with_columns(element.text, table.name, renamed)
    for cache in book.pivot_caches:
        if any(read.sheet == sheet.name and read.area.overlaps(area) for read in book.pivot_source(cache)):
            for field in cache.iter(f"{MAIN}cacheField"):
                if field.get("name") in renamed:
                    field.set("name", escaped(renamed[field.get("name", "")]))


def _columns(book: Workbook, table: ExcelTable, view: Spill) -> list[_Column]:
    """The view's columns in order, around those that the table calculates.

    If the table's headers name some of them, each header keeps its meaning, since formulas rely on it.
    """
    names, area = table.column_names, table.area
    if not view.rows:
        view = Spill(["Name", *names[1:]], [[NO_RESULT] * len(names)], keys=1)
    waiting = [_Column(header, [row[n] for row in view.rows]) for n, header in enumerate(view.header)]
    headers = [str(header).casefold() for header in view.header]
    named = {name: headers.index(name.casefold()) for name in names[1:] if name.casefold() in headers[1:]}
    by_name = any(position >= view.keys for position in named.values())
    placed = {name: waiting[position] for name, position in named.items()}
    waiting = [column for position, column in enumerate(waiting) if position not in named.values()]
    columns, width = [], 0
    for offset, name in enumerate(names):
        formula = table.sheet.formula((area.top + 1, area.left + offset))
        is_free = offset < view.keys or not by_name or bool(_UNNAMED.fullmatch(name))
        if formula is not None:
            columns.append(_Column(name, formula=formula))
        elif name in placed:
            columns.append(placed[name])
        elif waiting and is_free:
            columns.append(waiting.pop(0))
        elif is_free and not _is_used(book, table, name):
            columns.append(_Column(name))
            continue
        else:
            columns.append(_Column(name, [NO_RESULT] * len(view.rows), is_absent=True))
        width = len(columns)
    return columns[:width] + waiting


def _is_used(book: Workbook, table: ExcelTable, column: str) -> bool:
    """Whether a formula names the column. Excel would take the file for damaged without it."""
    texts = (formula.element.text or "" for formula in book.formulas())
    return any(text != with_columns(text, table.name, {column: ""}) for text in texts)


def _make_references_follow(book: Workbook, table: ExcelTable, resizing: _Resizing) -> None:
    def followed(areas: str) -> str:
        return " ".join(str(resizing.followed(Area.of(area))) for area in areas.split())

    for formula in book.formulas():
        resizing.rewrite(formula)
    for rule in table.sheet.root.iter(f"{MAIN}conditionalFormatting", f"{MAIN}dataValidation"):
        rule.set("sqref", followed(rule.get("sqref", "")))
    for newer_rule in table.sheet.root.iterfind(".//{*}conditionalFormatting/{*}sqref"):
        newer_rule.text = followed(newer_rule.text or "")
    for cache in book.pivot_caches:
        for source in cache.iterfind(f"{MAIN}cacheSource/{MAIN}worksheetSource[@ref]"):
            if source.get("sheet") == resizing.sheet:
                source.set("ref", followed(source.get("ref", "")))


def _write_cells(book: Workbook, table: ExcelTable, columns: Sequence[_Column], resizing: _Resizing) -> None:
    """Each row takes the formats of the table's first. A new column takes those of the last filled one."""
    sheet, old, new = table.sheet, resizing.old, resizing.new
    model = {
        (row, column): deepcopy(sheet.cells.get((row, column)))
        for row in (old.top, old.top + 1, old.bottom)
        for column in range(old.left, old.right + 1)
    }

    own = enumerate(columns[: old.right - old.left + 1], start=old.left)
    last_filled = max((number for number, column in own if column.formula is None), default=old.left)

    def style(row: int, column: int) -> str | None:
        at = (row, column if column <= old.right else last_filled)
        return sheet.default_style(at) if (cell := model[at]) is None else cell.get("s")

    for at in old.positions():
        sheet.write(at, None, sheet.default_style(at))
        # The filter that hid it was for other rows.
        etree.strip_attributes(sheet.rows[at[0]], "hidden")
    for number, column in enumerate(columns, start=new.left):
        sheet.write((new.top, number), str(column.header), style(old.top, number))
        values, body_style = iter(column.values), style(old.top + 1, number)
        for row in range(new.top + 1, new.bottom - resizing.totals + 1):
            book.write(sheet, (row, number), next(values, None), body_style)
            if column.formula is not None:
                sheet.cells[row, number].append(_dragged(column.formula, (new.top + 1, number), row))
        if resizing.totals:
            cell = sheet.write((new.bottom, number), None, style(old.bottom, number))
            if (total := model.get((old.bottom, number))) is not None:
                cell.attrib.update({**total.attrib, "r": cell_name(new.bottom, number)})
                cell.extend(total)


def _dragged(formula: Element, origin: Position, row: int) -> Element:
    copy, cell = deepcopy(formula), cell_name(row, origin[1])
    copy.text = Translator(f"={formula.text}", cell_name(*origin)).translate_formula(cell)[1:]
    if "ref" in copy.attrib:
        copy.set("ref", cell)
    return copy


def _redefine(table: ExcelTable, resizing: _Resizing) -> None:
    root, new = table.root, resizing.new
    root.set("ref", str(new))
    etree.strip_attributes(root, "insertRow")
    remove(root.find(f"{MAIN}sortState"))
    for buttons in root.iterfind(f"{MAIN}autoFilter"):
        buttons.set("ref", str(new._replace(bottom=new.bottom - resizing.totals)))
        for child in list(buttons):
            if len(child) or int(child.get("colId", 0)) > new.right - new.left:
                buttons.remove(child)
    (listing,) = root.iterfind(f"{MAIN}tableColumns")
    width = new.right - new.left + 1
    del listing[width:]
    while len(listing) < width:
        id = max(int(column.get("id", 0)) for column in listing) + 1
        etree.SubElement(listing, f"{MAIN}tableColumn", id=str(id), name="")
    listing.set("count", str(width))
