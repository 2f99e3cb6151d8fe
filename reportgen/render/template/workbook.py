"""A workbook's sheets, tables and formulas, found in its package."""

import datetime as dt
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel

from reportgen.render.template.package import MAIN, RELATIONSHIPS, Element, Package, unescaped
from reportgen.render.template.references import (
    WHOLE_SHEET,
    Area,
    Position,
    Reference,
    names_in,
    references_in,
)
from reportgen.render.template.sheet import Stored, Worksheet

Value = Stored | dt.date

CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_SHORT_DATE = "14"
_FORMULAS_OF_RULES = ("{*}formula", "{*}formula1", "{*}formula2", "{*}f")


class ExcelTable(NamedTuple):
    sheet: Worksheet
    root: Element

    @property
    def name(self) -> str:
        return self.root.get("displayName", "")

    @property
    def area(self) -> Area:
        return Area.of(self.root.get("ref", ""))

    @property
    def has_header(self) -> bool:
        return self.root.get("headerRowCount") != "0"

    @property
    def header(self) -> list[Position]:
        return list(self.area._replace(bottom=self.area.top).positions()) if self.has_header else []

    @property
    def columns(self) -> list[Element]:
        return self.root.findall(f"{MAIN}tableColumns/*")

    @property
    def formulas(self) -> Iterator[Element]:
        return self.root.iter(f"{MAIN}calculatedColumnFormula", f"{MAIN}totalsRowFormula")

    @property
    def column_names(self) -> list[str]:
        return [unescaped(column.get("name", "")) for column in self.columns]


class PivotTable(NamedTuple):
    sheet: Worksheet
    area: Area
    source: list[Reference]


class Formula(NamedTuple):
    """Anything whose text refers to cells."""

    element: Element
    sheet: str = ""
    """The sheet of the references that name none."""
    at: Position | None = None
    """The cell that it is calculated for. A chart's series, a name and a rule have none."""


class Workbook:
    def __init__(self, content: bytes) -> None:
        self.package = package = Package(content)
        (self.part,) = package.related("", "officeDocument").values()
        self.root = package.xml(self.part)
        strings = [string for root in self.related(self.part, "sharedStrings") for string in root]
        parts = package.related(self.part, "worksheet")
        self.sheets: dict[str, Worksheet] = {}
        for listed in self.root.iterfind(f"{MAIN}sheets/*"):
            if part := parts.get(listed.get(f"{{{RELATIONSHIPS}}}id", "")):
                name = listed.get("name", "")
                self.sheets[name] = Worksheet(name, part, package.xml(part), strings)
        if not self.sheets:
            raise ValueError("no worksheet")
        self.tables = [
            ExcelTable(s, root) for s in self.sheets.values() for root in self.related(s.part, "table")
        ]
        self.charts = [package.xml(part) for part in package.of_type("drawingml.chart+xml")]
        self.names = self.root.findall(f"{MAIN}definedNames/*")
        self.drawings = [(s, root) for s in self.sheets.values() for root in self.related(s.part, "drawing")]
        self.pivot_caches = self.related(self.part, "pivotCacheDefinition")
        self._styles = self.related(self.part, "styles")
        self._date_styles: dict[str | None, str | None] = {}

    def related(self, part: str, kind: str) -> list[Element]:
        return [self.package.xml(other) for other in self.package.related(part, kind).values()]

    def write(self, sheet: Worksheet, at: Position, value: Value, style: str | None) -> None:
        if isinstance(value, dt.date):
            if style not in self._date_styles:
                self._date_styles[style] = self._showing_dates(style)
            sheet.write(at, to_excel(value, self._epoch), self._date_styles[style])  # type: ignore[no-untyped-call]
        else:
            sheet.write(at, value, style)

    def formulas(self) -> Iterator[Formula]:
        for sheet in self.sheets.values():
            for at, element in sheet.formulas():
                yield Formula(element, sheet.name, at)
            for child in sheet.root:
                if child.tag != f"{MAIN}sheetData":
                    yield from (Formula(element, sheet.name) for element in child.iter(*_FORMULAS_OF_RULES))
        for table in self.tables:
            for element in table.formulas:
                yield Formula(element, table.sheet.name, (table.area.top + 1, table.area.left))
        yield from map(Formula, self.names)
        for chart in self.charts:
            yield from map(Formula, chart.iter("{*}f"))

    def read_by(self, formula: str, home: str = "") -> list[Reference]:
        """The cells that a formula may read. A name may be calculated, so it counts as whole sheets."""
        read, names = references_in(formula, home), names_in(formula)
        read += [Reference(table.sheet.name, table.area) for table in self.tables if table.name in names]
        for definition in (name.text or "" for name in self.names if name.get("name") in names):
            read += [Reference(reference.sheet, WHOLE_SHEET) for reference in references_in(definition)]
            read += [Reference(t.sheet.name, t.area) for t in self.tables if t.name in names_in(definition)]
        return read

    def pivot_source(self, cache: Element) -> list[Reference]:
        """The cells of this workbook that a pivot table's cache is made from."""
        source = cache.find(f"{MAIN}cacheSource/{MAIN}worksheetSource")
        if source is None or f"{{{RELATIONSHIPS}}}id" in source.attrib:
            return []
        return self.read_by(source.get("ref") or source.get("name", ""), source.get("sheet", ""))

    def pivots(self) -> Iterator[PivotTable]:
        for sheet in self.sheets.values():
            for part in self.package.related(sheet.part, "pivotTable").values():
                (location,) = self.package.xml(part).iterfind(f"{MAIN}location")
                (cache,) = self.related(part, "pivotCacheDefinition")
                yield PivotTable(sheet, Area.of(location.get("ref", "")), self.pivot_source(cache))

    def put_hidden_sheet(self, name: str, columns: Sequence[Sequence[str]]) -> None:
        """It takes the place of one of that name, which a report that is used as a template has."""
        if name not in self.sheets:
            empty = f'<worksheet xmlns="{MAIN[1:-1]}"><dimension ref="A1"/><sheetData/></worksheet>'
            id = self.package.add(self.part, "worksheet", "worksheets/reportgen.xml", empty.encode())
            (listing,) = self.root.iterfind(f"{MAIN}sheets")
            number = max(int(listed.get("sheetId", 0)) for listed in listing) + 1
            entry = {"name": name, "sheetId": str(number), "state": "hidden", f"{{{RELATIONSHIPS}}}id": id}
            etree.SubElement(listing, f"{MAIN}sheet", entry)
            part = self.package.related(self.part, "worksheet")[id]
            self.sheets[name] = Worksheet(name, part, self.package.xml(part), [])
        sheet = self.sheets[name]
        for at in sheet.cells:
            sheet.write(at, None, None)
        for row, texts in enumerate(zip_longest(*columns), start=1):
            for column, text in enumerate(texts, start=1):
                sheet.write((row, column), text, None)

    def saved(self) -> bytes:
        for sheet in self.sheets.values():
            sheet.tidy()
        return self.package.saved()

    @cached_property
    def _epoch(self) -> dt.datetime:
        from_1904 = any(
            one.get("date1904") in ("1", "true") for one in self.root.iterfind(f"{MAIN}workbookPr")
        )
        return MAC_EPOCH if from_1904 else WINDOWS_EPOCH

    def _showing_dates(self, style: str | None) -> str | None:
        """The same format, or a copy that shows a date where it would show a day's number."""
        for styles in self._styles:
            (formats,) = styles.iterfind(f"{MAIN}cellXfs")
            own = formats[int(style or 0)]
            number = own.get("numFmtId", "0")
            custom = styles.find(f"{MAIN}numFmts/*[@numFmtId='{number}']")
            code = BUILTIN_FORMATS.get(int(number)) if custom is None else custom.get("formatCode")
            # A number with no code is one of a locale's date formats.
            if code and not is_date_format(code):
                formats.append(deepcopy(own))
                formats[-1].attrib.update({"numFmtId": _SHORT_DATE, "applyNumberFormat": "1"})
                formats.set("count", str(len(formats)))
                return str(len(formats) - 1)
        return style
