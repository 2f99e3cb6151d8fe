"""Rectangles of cells, and the references to them that formulas, charts and names hold."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from openpyxl.utils import get_column_letter, range_boundaries

LAST_ROW, LAST_COLUMN = 2**20, 2**14

Position = tuple[int, int]
"""A row and a column, counted from 1."""

_LETTERS = r"\$?[A-Z]{1,3}"
_COLUMN_NAME = r"(?:[^\[\]']|'.)*"
_TOKEN = re.compile(
    rf"""
    "(?:[^"]|"")*"
    | (?P<table>[\w.]*) (?P<columns>\[ (?:[^\[\]']|'.|\[{_COLUMN_NAME}\])* \])
    | (?: (?P<sheet>'(?:[^']|'')+' | [\w.]+) ! )?
      (?P<cells>{_LETTERS}\$?\d+ (?::{_LETTERS}\$?\d+)? | {_LETTERS}:{_LETTERS}) (?![\w.(])
    | '(?:[^']|'')+'
    | (?P<function>[\w.]+) \( | (?P<name>[\w.]+)
    """,
    re.VERBOSE,
)


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, cells: str) -> "Area":
        """From 'B2', '$B$2:$C$9' or 'B:C'."""
        left, top, right, bottom = range_boundaries(cells)
        return cls(top or 1, left or 1, bottom or LAST_ROW, right or LAST_COLUMN)

    def __str__(self) -> str:
        return ":".join(dict.fromkeys([cell_name(self.top, self.left), cell_name(self.bottom, self.right)]))

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    def overlaps(self, other: "Area") -> bool:
        in_rows = self.top <= other.bottom and other.top <= self.bottom
        return in_rows and self.left <= other.right and other.left <= self.right

    def positions(self) -> Iterator[Position]:
        for row in range(self.top, self.bottom + 1):
            for column in range(self.left, self.right + 1):
                yield row, column


WHOLE_SHEET = Area(1, 1, LAST_ROW, LAST_COLUMN)


class Reference(NamedTuple):
    sheet: str
    area: Area
    written: str = ""
    """As in the formula, less the sheet: '$B$2:$B$9'."""


def cell_name(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def references_in(formula: str, home: str = "") -> list[Reference]:
    """`home` is the sheet of the references that name none."""
    return [_reference(token, home) for token in _TOKEN.finditer(formula) if token["cells"]]


def names_in(formula: str) -> list[str]:
    """The words that may be defined names or tables."""
    return [name for token in _TOKEN.finditer(formula) if (name := token["name"] or token["table"])]


def functions_in(formula: str) -> list[str]:
    return [token["function"] for token in _TOKEN.finditer(formula) if token["function"]]


def with_table_name(formula: str, table: str) -> str:
    """A formula inside a table may write [Bandwidth] for Triad[Bandwidth]. [1] is another workbook."""

    def rewritten(token: re.Match[str]) -> str:
        is_bare = token["table"] == "" and not token["columns"][1:-1].isdigit()
        return table + token[0] if is_bare else token[0]

    return _TOKEN.sub(rewritten, formula)


def with_areas(formula: str, home: str, moved: Callable[[Reference], Area]) -> str:
    """The formula with each reference moved, and its dollar signs kept."""

    def rewritten(token: re.Match[str]) -> str:
        if not token["cells"]:
            return token[0]
        reference = _reference(token, home)
        area = moved(reference)
        if area == reference.area:
            return token[0]
        ends = reference.written.split(":")
        first = _written_like(ends[0], area.top, area.left)
        last = _written_like(ends[-1], area.bottom, area.right)
        cells = first if len(ends) == 1 and first == last else f"{first}:{last}"
        return token[0].removesuffix(reference.written) + cells

    return _TOKEN.sub(rewritten, formula)


def with_columns(formula: str, table: str, renamed: Mapping[str, str]) -> str:
    """The formula with a table's columns renamed."""

    def column(match: re.Match[str]) -> str:
        new = renamed.get(re.sub("'(.)", r"\1", match[1]))
        if new is None:
            return match[0]
        return "[" + re.sub(r"([\[\]#'@])", r"'\1", new) + "]"

    def rewritten(token: re.Match[str]) -> str:
        if token["table"] == table:
            return re.sub(rf"\[({_COLUMN_NAME})\]", column, token[0])
        return token[0]

    return _TOKEN.sub(rewritten, formula)


def _reference(token: re.Match[str], home: str) -> Reference:
    sheet = token["sheet"] or home
    if token["sheet"] and sheet.startswith("'"):
        sheet = sheet[1:-1].replace("''", "'")
    if token.string[: token.start()].endswith("]"):
        sheet = ""  # It is in another workbook: [1]Sheet1!A1.
    return Reference(sheet, Area.of(token["cells"]), token["cells"])


def _written_like(example: str, row: int, column: int) -> str:
    column_anchor = "$" if example.startswith("$") else ""
    row_anchor = "$" if "$" in example[1:] else ""
    return f"{column_anchor}{get_column_letter(column)}{row_anchor}{row}"
