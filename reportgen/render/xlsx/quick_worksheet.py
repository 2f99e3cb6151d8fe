"""XlsxWriter for long tables: their rows are kept as finished XML, and are compressed less hard.

Nothing else uses XlsxWriter's internals. They are why pyproject.toml caps its version.
"""

import io
import re
from collections.abc import Sequence
from functools import cache
from math import isfinite
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook
from xlsxwriter.packager import Packager
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

MAX_CELL_CHARS = 32_767
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_COMPRESSION = 3
"""zlib's usual 6 takes twice as long, for a file that is a seventh smaller."""

Value = str | float | None


def legal(text: str, most: int = MAX_CELL_CHARS) -> str:
    """Text that Excel can hold. If it must be cut, it says so."""
    text = text if text.isprintable() else _NOT_IN_XML.sub("\ufffd", text)
    # Excel counts UTF-16 units, of which a character may take two.
    if 2 * len(text) <= most or len(units := text.encode("utf-16-le")) <= 2 * most:
        return text
    return units[: 2 * (most - 8)].decode("utf-16-le", errors="ignore") + "… [cut]"


class QuickWorkbook(Workbook):  # type: ignore[misc]
    """Once it is closed, `content` holds the file."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(io.BytesIO(), options | {"in_memory": True})
        self.content = io.BytesIO()

    def _get_packager(self) -> Any:
        return _ZippingPackager(self.content)


class _ZippingPackager(Packager):  # type: ignore[misc]
    def __init__(self, content: io.BytesIO) -> None:
        super().__init__()
        self._content = content

    def _create_package(self) -> list[Any]:
        """Leaves no part for XlsxWriter to zip."""
        with ZipFile(self._content, "w") as pack:
            for part, name, _ in super()._create_package():
                pack.writestr(ZipInfo(name), part.getvalue(), ZIP_DEFLATED, _COMPRESSION)
                part.close()
        return []


class QuickWorksheet(Worksheet):  # type: ignore[misc]
    def write_cells(
        self, row: int, first: int, values: Sequence[Value], formats: Sequence[Any], blanks: bool
    ) -> int:
        cells, last = [], first + len(values) - 1
        for letters, value, format in zip(_letters(first, last), values, formats, strict=True):
            start = f'<c r="{letters}{row + 1}" s="{format._get_xf_index()}"'
            if not isinstance(value, str) and value is not None and isfinite(value):
                cells.append(f"{start}><v>{value:.16G}</v></c>")
            elif isinstance(value, str) and value:
                cells.append(f'{start} t="s"><v>{self._string_number(value)}</v></c>')
            elif blanks:
                cells.append(f"{start}/>")
        if not cells:
            return 0
        self.table[row][first] = "".join(cells)
        return int(self._check_dimensions(row, first) or self._check_dimensions(row, last))

    def write_columns(self, first_row: int, columns: Sequence[Any], formats: Sequence[Any]) -> int:
        """Arrow arrays of one length, from the sheet's first column."""
        rows, last = range(first_row, first_row + len(columns[0])), len(columns) - 1
        if code := self._check_dimensions(first_row, 0) or self._check_dimensions(rows[-1], last):
            return int(code)
        numbers, cells = pa.array(range(rows.start + 1, rows.stop + 1)).cast(pa.string()), []
        for letters, column, format in zip(_letters(0, last), columns, formats, strict=True):
            style = f'" s="{format._get_xf_index()}"'
            if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
                texts = column.unique().drop_null()
                places = pa.array([str(self._string_number(text)) for text in texts.to_pylist()], pa.string())
                style, values = f'{style} t="s"', places.take(pc.index_in(column, texts))
            else:
                values = pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
            pieces = (f'<c r="{letters}', numbers, f"{style}><v>", values, "</v></c>")
            cells.append(pc.binary_join_element_wise(*pieces, ""))
        lines = pc.binary_join_element_wise(*cells, "", null_handling="replace")
        for row, line in zip(rows, lines.to_pylist(), strict=True):
            self.table[row][0] = line
        return 0

    def _string_number(self, text: str) -> int:
        return int(self.str_table._get_shared_string_index(legal(text)))

    def _write_row(self, row: int, spans: Any, row_info: Any = None, empty_row: bool = False) -> None:
        if row_info or empty_row:
            super()._write_row(row, spans, row_info, empty_row)
        else:
            self.fh.write(f'<row r="{row + 1}">')

    def _write_cell(self, row: int, column: int, cell: Any) -> None:
        if isinstance(cell, str):
            self.fh.write(cell)
        else:
            super()._write_cell(row, column, cell)

    def _calculate_spans(self) -> None:
        """A row's span is an optional hint, which would take a row of finished XML for one cell."""


@cache
def _letters(first: int, last: int) -> list[str]:
    return list(map(xl_col_to_name, range(first, last + 1)))
