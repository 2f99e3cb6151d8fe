"""The one reader of CSV and its relatives, however a spreadsheet or a person saved them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import TypeVar

from reportgen.parsing.inputs import Damage, Head, InputFile
from reportgen.parsing.numbers import lost_decimals
from reportgen.parsing.records import EMPTY, WITH_COMMA, WITH_POINT, Header, Record, column_key, split_cells
from reportgen.parsing.results import Results

_Parsed = TypeVar("_Parsed")

DELIMITERS = ",;\t|"
_COMMENT = re.compile(r"#(?!\d)|```")
_ROWS_SAMPLED = 2_000
_CLEAR_MAJORITY = 20
_TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "average"})
_TOTALS_OR_NAMES = frozenset({"sum", "mean", "avg", "median", "geomean", "overall"})
"""A kernel may be called `sum`, but then its row is as full as the others."""
UNIT = re.compile(
    r"[(\[]?(?:%|[mμµun]?s(?:ec|econds)?|[kmgt]?(?:i?b(?:ytes?)?|flops?|ops?|hz)|calls|cycles|\w+/\w+|[kmgt]bps)[)\]]?",
    re.IGNORECASE,
)
_SCALES = (("ns", "us", "ms", "s"), ("flops", "mflops", "gflops", "tflops"), ("mbs", "gbs", "gibs", "tbs"))


def has_columns(head: Head, required: Collection[str]) -> bool:
    """Whether some line at the start of a file is a header with these columns."""
    clue = _clue(*required)
    start = head.lower.find(clue)
    while start >= 0:
        end = head.lower.find("\n", start)
        end = len(head.lower) if end < 0 else end
        if _delimiter_of(head.lower[head.lower.rfind("\n", 0, start) + 1 : end], required):
            return True
        start = head.lower.find(clue, end)
    return False


def header_in(head: Head, headers: Iterable[tuple[str, ...]]) -> tuple[str, ...] | None:
    return next((header for header in headers if has_columns(head, header)), None)


@cache
def _clue(*required: str) -> str:
    words: list[str] = re.findall(r"[a-z0-9]+", " ".join(required).lower())
    return max(words, key=len, default="")


def _delimiter_of(line: str, required: Collection[str]) -> str | None:
    wanted = set(map(column_key, required))
    for delimiter in DELIMITERS:
        has_enough_cells = line.count(delimiter) >= len(wanted) - 1
        if has_enough_cells and wanted.issubset(map(column_key, split_cells(line, delimiter))):
            return delimiter
    return None


class CsvTable(Header):
    """The rows of the first header that has the `required` columns, streamed.

    Titles, a row of units, empty rows, comments, repeated headers and totals are passed over.
    A row of the wrong length is reported to `results`; `ragged` allows short ones, for tools that write them.
    """

    def __init__(self, file: InputFile, required: Collection[str], results: Results, ragged: bool = False):
        self._file, self._results, self._ragged = file, results, ragged
        clue = _clue(*required)
        for number, line in file.lines():
            if clue in line.lower() and (delimiter := _delimiter_of(line, required)):
                self.header_line, self.delimiter = number, delimiter
                self.use_header(self.cells(line))
                break
        else:
            raise Damage(f"has no header with the columns {', '.join(required)}")
        keys = Counter(map(column_key, self.header))
        if twice := [name for name in required if keys[column_key(name)] > 1]:
            raise Damage(f"line {self.header_line}: the header has '{twice[0]}' twice; keep one")

    def parsed(self, parse: Callable[[Record], _Parsed]) -> Iterator[_Parsed]:
        """What `parse` makes of each row, for a caller that keeps them all. A bad row costs only itself."""
        for count, record in enumerate(self):
            self._results.check_room(self._file, count)
            try:
                yield parse(record)
            except Damage as damage:
                self._results.damage(self._file, record.line, str(damage))

    def __iter__(self) -> Iterator[Record]:
        width = len(self.header)
        last_cells: list[str] = []
        above: list[str] = []
        for line, cells, ended in self._rows():
            if not above and self._is_units(line, cells):
                continue
            if above and _is_total(cells, above):
                self._results.remark(self._file, "rows of totals and averages are left out")
                continue
            above = cells
            if column_key(cells[0] if cells else "") in self.positions and self._names_columns(cells):
                raise Damage(f"line {line}: another table starts here; save each as a file of its own")
            if len(cells) > width and not any(cell.strip() for cell in cells[width:]):
                del cells[width:]
            if len(cells) > width or (len(cells) < width and not (self._ragged and ended)):
                self._results.damage(self._file, line, f"has {len(cells)} cells, but the header has {width}")
            elif not ended and lost_decimals(cells[-1], last_cells):
                self._results.damage(self._file, line, "is cut off in the middle of a number")
            else:
                last_cells = [*last_cells[-7:], cells[-1]]
                yield Record(self, line, cells)

    def _rows(self) -> Iterator[tuple[int, list[str], bool]]:
        """Line number, cells and whether the line has its ending. An open quote costs only its own row."""
        lines = islice(self._file.lines(), self._lines_before_rows(), None)
        first_key = column_key(self.header[0])
        put_back: list[tuple[int, str]] = []
        while numbered := (put_back.pop() if put_back else next(lines, None)):
            number, line = numbered
            if line.count('"') % 2:
                ahead = [*reversed(put_back), *islice(lines, max(0, 20 - len(put_back)))]
                closing = next((i for i, (_, later) in enumerate(ahead) if later.count('"') % 2), -1)
                line += "".join(later for _, later in ahead[: closing + 1])
                put_back = ahead[closing + 1 :][::-1]
                if not line.endswith("\n") and line.count('"') % 2:
                    # Cut off inside its quotes, the last cell must not pass for a number.
                    line = line[: line.rfind('"')] + '"cut off"'
            cells = (
                split_cells(line, self.delimiter) if '"' in line else line.rstrip("\n").split(self.delimiter)
            )
            first = cells[0].strip() if cells else "?"
            if _COMMENT.match(first) or not (first or any(cell.strip() for cell in cells)):
                continue
            if not first[:1].isdigit() and column_key(first) == first_key and self._is_header(cells):
                continue
            yield number, cells, line.endswith("\n")

    def _lines_before_rows(self) -> int:
        """Processes that print at once can put the header among its rows. The lines above it that are as
        wide are rows too, if each has a fraction, and has its numbers where the row below the header does."""
        as_wide = {
            number: line
            for number, line in islice(self._file.lines(), self.header_line + 1)
            if line.count(self.delimiter) == len(self.header) - 1 and number != self.header_line
        }
        forms = {
            tuple(cell.strip()[:1].isdigit() for cell in line.split(self.delimiter))
            for line in as_wide.values()
        }
        has_fractions = all(re.search(r"\d\.\d", line) for line in as_wide.values())
        is_late = self.header_line + 1 in as_wide and len(as_wide) > 1 and len(forms) == 1 and has_fractions
        return min(as_wide) - 1 if is_late else self.header_line

    def _is_units(self, line: int, cells: list[str]) -> bool:
        """Whether a first row has units and no numbers. One that contradicts its header is damage."""
        units = [cell.strip() for cell in cells]
        known = [bool(UNIT.fullmatch(unit)) for unit in units if unit.lower() not in EMPTY]
        # Above a column of names there is no unit. Without that gap, most of the cells must be units.
        looks_like_units = any(known) and (not units[0] or 2 * sum(known) > len(known))
        if not looks_like_units or any(re.match(r"[-+.]?\d(?!/)", unit) for unit in units):
            return False
        for name, unit in zip(self.header, units, strict=False):
            *words, given = (
                column_key(word).replace("bps", "bs") for word in (*re.split(r"[\s_(]", name), unit)
            )
            if any(given in scale and given not in words and set(words) & set(scale) for scale in _SCALES):
                raise Damage(f"line {line}: the unit of {name} is given as {unit}; convert its numbers")
        return True

    def _names_columns(self, cells: list[str]) -> bool:
        names = [key for key in map(column_key, cells) if key and key in self.positions]
        return len(names) > max(1, len(cells) // 2)

    def _is_header(self, cells: list[str]) -> bool:
        return all(
            column_key(cell) == column_key(name) for cell, name in zip(cells, self.header, strict=False)
        )

    @cached_property
    def decimal_mark(self) -> str | None:
        """What the file's unambiguous numbers use, or None if nothing tells."""
        rows = islice(self._rows(), _ROWS_SAMPLED)
        votes = 0
        for cell in map(str.strip, islice(chain.from_iterable(cells for _, cells, _ in rows), 50_000)):
            votes += bool(WITH_POINT.fullmatch(cell)) - bool(WITH_COMMA.fullmatch(cell))
            if abs(votes) >= _CLEAR_MAJORITY:
                break
        if votes:
            return "." if votes > 0 else ","
        return "." if self.delimiter == "," else None


class HeaderlessTable(CsvTable):
    """For tools that write no header. Every row is given, whatever its length, with these column names."""

    def __init__(self, file: InputFile, header: Sequence[str], delimiter: str) -> None:
        self._file, self.header_line, self.delimiter = file, 0, delimiter
        self.use_header(header)
        self.line_has_ending = True
        """Of the row given last. Without one, its last cell may be cut off."""

    def __iter__(self) -> Iterator[Record]:
        for line, cells, ended in self._rows():
            self.line_has_ending = ended
            yield Record(self, line, cells)


def _is_total(cells: list[str], above: list[str]) -> bool:
    label = next(filter(None, map(str.strip, cells)), "").rstrip(":").lower()
    if label in _TOTALS:
        return True
    if label not in _TOTALS_OR_NAMES and "total" not in "".join(cells).lower():
        return False
    # A word such as 'sum', or a label such as 'llama Total', counts if the row lacks what the others have.
    pairs = [(cell.strip().lower(), before.strip()) for cell, before in zip(cells, above, strict=False)]
    if any(cell in _TOTALS and before.isdecimal() for cell, before in pairs):
        return True
    is_labelled = label in _TOTALS_OR_NAMES or re.search(r"^total[ (]| total$", label)
    return bool(is_labelled) and any(before and not cell for cell, before in pairs)
