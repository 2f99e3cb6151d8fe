"""The cells of one sheet, read and written in its XML."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils import coordinate_to_tuple

from reportgen.render.template.package import MAIN, Element, escaped, remove, unescaped
from reportgen.render.template.references import Area, Position, cell_name

Stored = str | float | bool | None
"""What a cell holds. A date is a number, and an error is None."""

_MOST_CHARS = 32_767
_KEEP_SPACES = "{http://www.w3.org/XML/1998/namespace}space"


def runs_of(string: Element) -> list[Element]:
    """The pieces of a cell's text. There are several if it changes font."""
    return [*string.iterfind(f"{MAIN}t"), *string.iterfind(f"{MAIN}r/{MAIN}t")]


class Worksheet:
    def __init__(self, name: str, part: str, root: Element, shared_strings: Sequence[Element]) -> None:
        self.name, self.part, self.root = name, part, root
        self._shared_strings = shared_strings
        (self._data,) = root.iterfind(f"{MAIN}sheetData")
        self.rows: dict[int, Element] = {}
        self.cells: dict[Position, Element] = {}
        self.written: set[Position] = set()
        self._grown_rows: set[int] = set()
        number = 0
        for row in self._data:
            # A row or cell that does not say where it is follows the one before.
            number, column = int(row.get("r", number + 1)), 0
            row.set("r", str(number))
            self.rows[number] = row
            for cell in row.iterchildren(f"{MAIN}c"):
                if "r" not in cell.attrib:
                    cell.set("r", cell_name(number, column + 1))
                column = coordinate_to_tuple(cell.get("r", ""))[1]
                self.cells[number, column] = cell

    def place(self, at: Position) -> str:
        """For a message: 'Weekly!B4'."""
        return f"{self.name}!{cell_name(*at)}"

    def value(self, at: Position) -> Stored:
        cell = self.cells.get(at)
        if cell is None:
            return None
        if (string := self._string(cell)) is not None:
            return unescaped("".join(run.text or "" for run in runs_of(string)))
        text, kind = cell.findtext(f"{MAIN}v"), cell.get("t", "n")
        if not text or kind == "e":
            return None
        if kind == "b":
            return text == "1"
        return float(text) if kind == "n" else unescaped(text)

    def formula(self, at: Position) -> Element | None:
        return self.cells[at].find(f"{MAIN}f") if at in self.cells else None

    def formulas(self) -> Iterator[tuple[Position, Element]]:
        for formula in self._data.iter(f"{MAIN}f"):
            cell = next(formula.iterancestors())
            yield coordinate_to_tuple(cell.get("r", "")), formula

    def has_content(self, at: Position) -> bool:
        return at in self.cells and (self.value(at) not in (None, "") or self.formula(at) is not None)

    def style(self, at: Position) -> str | None:
        """The cell's own format, if it has one."""
        style = self.cells[at].get("s") if at in self.cells else None
        return None if style == "0" else style

    def default_style(self, at: Position) -> str | None:
        """The format that the cell's whole row or column was given."""
        row = self.rows.get(at[0])
        if row is not None and row.get("customFormat") in ("1", "true"):
            return row.get("s")
        for columns in self.root.iterfind(f"{MAIN}cols/{MAIN}col"):
            if int(columns.get("min", 0)) <= at[1] <= int(columns.get("max", 0)):
                return None if columns.get("style") == "0" else columns.get("style")
        return None

    def merged(self) -> list[Area]:
        return [Area.of(one.get("ref", "")) for one in self.root.iterfind(f"{MAIN}mergeCells/*")]

    def runs(self, at: Position) -> list[str]:
        string = self._string(self.cells[at])
        return [] if string is None else [unescaped(run.text or "") for run in runs_of(string)]

    def write(self, at: Position, value: Stored, style: str | None) -> Element:
        """Text is written as text, whatever it looks like."""
        cell = self._cell(at)
        self.written.add(at)
        cell.clear()
        cell.set("r", cell_name(*at))
        if style:
            cell.set("s", style)
        if isinstance(value, str):
            cell.set("t", "inlineStr")
            _set_text(etree.SubElement(etree.SubElement(cell, f"{MAIN}is"), f"{MAIN}t"), value)
        elif isinstance(value, bool):
            cell.set("t", "b")
            etree.SubElement(cell, f"{MAIN}v").text = str(int(value))
        elif value is not None:
            etree.SubElement(cell, f"{MAIN}v").text = repr(value)
        return cell

    def write_runs(self, at: Position, texts: Sequence[str]) -> None:
        """Replaces each piece of the cell's text, and keeps its font."""
        string = deepcopy(self._string(self.cells[at]))
        assert string is not None
        string.tag = f"{MAIN}is"
        for run, text in zip(runs_of(string), texts, strict=True):
            _set_text(run, text)
        self.write(at, "", self.style(at))[:] = [string]

    def clear_value(self, at: Position) -> None:
        """Its formula stays."""
        cell = self.cells[at]
        remove(cell.find(f"{MAIN}v"))
        remove(cell.find(f"{MAIN}is"))
        etree.strip_attributes(cell, "t", "vm")

    def unshare_formulas(self) -> None:
        """Excel writes a dragged formula only in its first cell, which may be about to go."""
        shared = [(at, formula) for at, formula in self.formulas() if formula.get("t") == "shared"]
        firsts = {f.get("si"): Translator(f"={f.text}", cell_name(*at)) for at, f in shared if f.text}
        for at, formula in shared:
            formula.text = firsts[formula.get("si")].translate_formula(cell_name(*at))[1:]
            etree.strip_attributes(formula, "t", "si", "ref")

    def tidy(self) -> None:
        """Puts new rows and cells in order, and restates the sheet's extent."""
        if not self._grown_rows:
            return
        for number in self._grown_rows:
            row = self.rows[number]
            row[:] = sorted(row, key=lambda cell: coordinate_to_tuple(cell.get("r", "XFD1"))[1])
            etree.strip_attributes(row, "spans")
        self._data[:] = [self.rows[number] for number in sorted(self.rows)]
        rows, columns = zip(*self.cells, strict=True)
        for dimension in self.root.iterfind(f"{MAIN}dimension"):
            dimension.set("ref", str(Area(min(rows), min(columns), max(rows), max(columns))))

    def _cell(self, at: Position) -> Element:
        if at not in self.cells:
            row = at[0]
            if row not in self.rows:
                self.rows[row] = etree.SubElement(self._data, f"{MAIN}row", r=str(row))
            self.cells[at] = etree.SubElement(self.rows[row], f"{MAIN}c")
            self._grown_rows.add(row)
        return self.cells[at]

    def _string(self, cell: Element) -> Element | None:
        kind = cell.get("t")
        if kind == "s" and (index := cell.findtext(f"{MAIN}v")):
            return self._shared_strings[int(index)]
        return cell.find(f"{MAIN}is") if kind == "inlineStr" else None


def _set_text(run: Element, text: str) -> None:
    run.text = escaped(text[:_MOST_CHARS])
    run.set(_KEEP_SPACES, "preserve")
