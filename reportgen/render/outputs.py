"""The forms that a report can take, chosen by the suffix of its file."""

from pathlib import Path
from typing import Literal

from reportgen.model.document import Document
from reportgen.model.errors import ReportgenError
from reportgen.render.xlsx.layout import workbook_of

Form = Literal["xlsx", "html", "md"]

_FORMS: dict[str, Form] = {"xlsx": "xlsx", "html": "html", "htm": "html", "md": "md", "markdown": "md"}
_ADVICE = {
    "pdf": "; to get a PDF, print the .html from a browser",
    **dict.fromkeys(("csv", "json", "parquet"), "; `reportgen export` writes the tables"),
    **dict.fromkeys(("png", "svg"), "; `reportgen plot` draws the charts"),
}


def check_output(path: Path) -> Form:
    """A name with no suffix, or one such as `report.2026-03-01` or `rocm-7.1`, gets a workbook."""
    suffix = path.suffix[1:].lower()
    if suffix.isalpha() and suffix not in _FORMS:
        raise ReportgenError(
            f"cannot write {path}: a report is .xlsx, .html or .md, not .{suffix}{_ADVICE.get(suffix, '')}"
        )
    return _FORMS.get(suffix, "xlsx")


def rendered(document: Document, path: Path) -> bytes:
    """What belongs in the file at `path`. Jinja is loaded only for the forms that use it."""
    form = check_output(path)
    if form == "html":
        from reportgen.render.html.page import html_of

        return html_of(document)
    if form == "md":
        from reportgen.render.markdown import markdown_of

        return markdown_of(document.summary, document.view_pages)
    return workbook_of(document)
