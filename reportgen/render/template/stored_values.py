"""The numbers that a workbook stores for previews: in formulas, charts, text boxes and pivot tables.

Each is worked out again or cleared, so that none is left from the day on which the template was saved.
"""

import logging
from collections.abc import Iterable, Sequence

import formualizer
from lxml import etree

from reportgen.model.words import listed
from reportgen.render.template.package import MAIN, Element, escaped
from reportgen.render.template.references import Area, Reference, functions_in, references_in
from reportgen.render.template.sheet import Stored
from reportgen.render.template.workbook import CHART, PivotTable, Workbook

log = logging.getLogger(__name__)

_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_PLAIN_SOURCES = (f"{CHART}numRef", f"{CHART}strRef")
_UNTIL_OPENED = "empty until the workbook is opened for editing"


def refreshed(book: Workbook) -> Workbook:
    changes = _Changes(book)
    book = _recalculated(book)
    changes.update(book)
    if pivots := [pivot for pivot in book.pivots() if changes.touch(pivot.source)]:
        _clear_pivot_tables(book, pivots)
        changes.update(book)
    _refresh_charts(book, changes)
    _refresh_text_boxes(book, changes)
    _calculate_on_opening(book)
    return book


class _Changes:
    """The cells that were filled, and those whose values have changed since."""

    def __init__(self, book: Workbook) -> None:
        self._changed = {name: set(sheet.written) for name, sheet in book.sheets.items()}
        self._before = {name: {at: s.value(at) for at in s.cells} for name, s in book.sheets.items()}

    def update(self, book: Workbook) -> None:
        for name, sheet in book.sheets.items():
            self._changed[name].update(
                at for at in sheet.cells if sheet.value(at) != self._before[name].get(at)
            )

    def touch(self, references: Iterable[Reference]) -> bool:
        return any(one.area.holds(*at) for one in references for at in self._changed.get(one.sheet, ()))


def _recalculated(book: Workbook) -> Workbook:
    formulas = {formula.text or "" for sheet in book.sheets.values() for _, formula in sheet.formulas()}
    functions = {function for formula in formulas for function in functions_in(formula)}
    if unknown := sorted(filter(_is_unknown, functions)):
        _clear_formulas(book, f"only a spreadsheet knows {listed(unknown)}")
    elif formulas:
        # LibreOffice leaves this count out, and formualizer insists on it.
        for sheet in book.sheets.values():
            for tables in sheet.root.iterfind(f"{MAIN}tableParts"):
                tables.set("count", str(len(tables)))
        try:
            return Workbook(formualizer.recalculate_xlsx_bytes(book.saved())["bytes"])
        except (OSError, RuntimeError) as error:
            _clear_formulas(book, str(error).removeprefix("recalculate XLSX failed: "))
    return book


def _is_unknown(function: str) -> bool:
    """Asked beforehand, since IFERROR would turn a call that cannot be made into a wrong number."""
    trial = formualizer.Workbook()
    trial.sheet("trial").set_formula(1, 1, f"={function}()")
    return bool(trial.evaluate_cell("trial", 1, 1) == {"type": "Error", "kind": "Name"})


def _clear_formulas(book: Workbook, reason: str) -> None:
    log.warning(
        "the template's formulas cannot be calculated here (%s), so they are %s", reason, _UNTIL_OPENED
    )
    for sheet in book.sheets.values():
        for at, formula in sheet.formulas():
            is_array = formula.get("t") in ("array", "dataTable")
            for cell in Area.of(formula.get("ref", "")).positions() if is_array else [at]:
                if cell in sheet.cells:
                    sheet.clear_value(cell)


def _clear_pivot_tables(book: Workbook, pivots: Sequence[PivotTable]) -> None:
    """Only a spreadsheet can work them out."""
    for sheet, area, _ in pivots:
        log.warning("the pivot table at %s is %s", sheet.place(area[:2]), _UNTIL_OPENED)
        for at in sheet.cells.keys() & area.positions():
            sheet.clear_value(at)
    in_cells = (formula for formula in book.formulas() if formula.at)
    read = (one for element, home, _ in in_cells for one in book.read_by(element.text or "", home))
    if any(one.sheet == p.sheet.name and one.area.overlaps(p.area) for one in read for p in pivots):
        _clear_formulas(book, "one reads a pivot table")


def _refresh_charts(book: Workbook, changes: _Changes) -> None:
    cleared = []
    for chart in book.charts:
        for source in list(chart.iter(*_PLAIN_SOURCES, "{*}multiLvlStrRef", "{*}datalabelsRange")):
            formula = source.findtext("{*}f", "")
            if changes.touch(book.read_by(formula)):
                number_format = source.find(f"{CHART}numCache/{CHART}formatCode")
                source[:] = [child for child in source if not str(child.tag).endswith("Cache")]
                if source.tag in _PLAIN_SOURCES and (values := _values_in(book, formula)):
                    _store_points(source, values, number_format)
                else:
                    cleared.append(formula)
    if cleared:
        log.warning("what charts draw from %s is %s", listed(cleared), _UNTIL_OPENED)


def _values_in(book: Workbook, formula: str, home: str = "") -> list[Stored]:
    """A name gives none, since it may be calculated."""
    values: list[Stored] = []
    for sheet, area, _ in references_in(formula, home):
        if sheet in book.sheets:
            used = area._replace(bottom=min(area.bottom, max(book.sheets[sheet].rows, default=0)))
            values += [book.sheets[sheet].value(at) for at in used.positions()]
    return values


def _store_points(source: Element, values: list[Stored], number_format: Element | None) -> None:
    # Labels that were blank in the template were taken for numbers.
    are_labels = next(source.iterancestors()).tag in (f"{CHART}cat", f"{CHART}xVal")
    if are_labels and any(isinstance(value, str) for value in values):
        source.tag = f"{CHART}strRef"
    are_numbers = source.tag == f"{CHART}numRef"
    cache = etree.Element(f"{CHART}numCache" if are_numbers else f"{CHART}strCache")
    source.insert(1, cache)
    if are_numbers and number_format is not None:
        cache.append(number_format)
    etree.SubElement(cache, f"{CHART}ptCount", val=str(len(values)))
    for index, value in enumerate(values):
        if isinstance(value, float) or (value is not None and not are_numbers):
            point = etree.SubElement(cache, f"{CHART}pt", idx=str(index))
            etree.SubElement(point, f"{CHART}v").text = _as_text(value)


def _refresh_text_boxes(book: Workbook, changes: _Changes) -> None:
    """Those that show a cell. Only a spreadsheet can give a number its cell's format."""
    for sheet, drawing in book.drawings:
        for shape in drawing.iterfind(".//*[@textlink]"):
            link = shape.get("textlink", "")
            if changes.touch(book.read_by(link, sheet.name)):
                value = next(iter(_values_in(book, link, sheet.name)), None)
                if not isinstance(value, str):
                    log.warning("the text box on %s that shows %s is %s", sheet.name, link, _UNTIL_OPENED)
                for text in shape.iterfind(".//{*}fld/{*}t"):
                    text.text = escaped(value) if isinstance(value, str) else ""


def _as_text(value: Stored) -> str:
    return f"{value:.15g}" if isinstance(value, float) else escaped(str(value))


def _calculate_on_opening(book: Workbook) -> None:
    # It lists the cells that had formulas. Excel makes a new one, but takes a wrong one for damage.
    book.package.drop(book.part, "calcChain")
    settings = book.root.find(f"{MAIN}calcPr")
    if settings is None:
        settings = etree.Element(f"{MAIN}calcPr")
        list(book.root.iterchildren(*(MAIN + name for name in _BEFORE_CALCULATION)))[-1].addnext(settings)
    settings.set("fullCalcOnLoad", "1")
    for cache in book.pivot_caches:
        if book.pivot_source(cache):
            cache.set("refreshOnLoad", "1")
