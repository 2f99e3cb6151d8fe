"""What a workbook carries on a hidden sheet, so that mailing it needs nothing else.

The first column holds its summary, and the second the enclosures. Each is JSON, cut into cells.
"""

import io
import warnings

import msgspec

from reportgen.model.charts import Chart
from reportgen.model.document import Document
from reportgen.model.errors import ReportgenError
from reportgen.model.markers import SUMMARY_SHEET
from reportgen.model.summary import SUMMARY_VERSION, Summary
from reportgen.render.look import Look
from reportgen.render.numbers import as_json

_CHARS_PER_CELL = 15_000
"""Under Excel's limit even if every character takes two UTF-16 units."""


class Enclosures(msgspec.Struct, frozen=True):
    """What a mail shows besides the summary."""

    look: Look = Look()
    chart: Chart | None = None


def carried_by(document: Document, look: Look) -> list[list[str]]:
    """The hidden sheet's columns. A copy with sections left out hides nothing that its Summary leaves out."""
    summary = document.summary
    if document.look.sections:
        summary = msgspec.structs.replace(summary, findings=(), counts={}, archived=None)
    enclosures = Enclosures(look, document.charts[0] if document.charts else None)
    return [cells_of(summary), cells_of(enclosures)]


def cells_of(carried: Summary | Enclosures) -> list[str]:
    """Brackets keep an editor from trimming a piece or reading it as a number."""
    # In a workbook, _x0041_ is an escape for 'A'.
    text = as_json(carried).replace("_x", "\\u005fx")
    return [f"[{text[start : start + _CHARS_PER_CELL]}]" for start in range(0, len(text), _CHARS_PER_CELL)]


def read_summary(workbook: bytes, name: str) -> Summary:
    try:
        fields = msgspec.json.decode(_column(workbook, 1))
        if fields["version"] <= SUMMARY_VERSION:
            return msgspec.convert(fields, Summary)
    except Exception as error:
        raise ReportgenError(
            f"{name} is not a reportgen workbook, or has lost its hidden summary; build it again"
        ) from error
    raise ReportgenError(f"{name} was written by a newer reportgen; upgrade to mail it")


def read_enclosures(workbook: bytes) -> Enclosures:
    """Release 1.0's workbooks have none, and a mail can do without."""
    try:
        return msgspec.json.decode(_column(workbook, 2), type=Enclosures)
    except Exception:
        return Enclosures()


def _column(workbook: bytes, number: int) -> str:
    import openpyxl  # It is slow to import.

    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(io.BytesIO(workbook), read_only=True)[SUMMARY_SHEET]
        rows = sheet.iter_rows(min_col=number, max_col=number, values_only=True)
        return "".join(str(cell)[1:-1] for (cell,) in rows if cell)
