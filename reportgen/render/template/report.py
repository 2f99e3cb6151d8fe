"""What a report gives a template's expressions, and what it says of the results that they did not find."""

import datetime as dt
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from reportgen.document.verdict import with_late_doubt
from reportgen.model.document import Document
from reportgen.model.environment import FACT_TITLES
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.grids import Viewing
from reportgen.model.summary import Item
from reportgen.model.units import count_of
from reportgen.render.look import look_of
from reportgen.render.template.expressions import Absent, Spill
from reportgen.render.template.filling import Template
from reportgen.render.xlsx.embedded_summary import carried_by
from reportgen.views.pivoting import NoResult

log = logging.getLogger(__name__)

_MOST_NAMED = 5


def filled(document: Document, path: Path) -> tuple[Document, bytes]:
    """The workbook, and the document with a verdict that counts the cells that have no result."""
    log.info("Filling %s", path)
    assert document.viewer
    template, results = Template(path), _Results(document.viewer)
    if absent := template.fill(_names(document, results)):
        items = [Item("warning", "No result", f"{cell}: {why}") for cell, why in absent.items()]
        doubt = f"no result for {count_of(len(absent), 'cell')}"
        document = replace(document, summary=with_late_doubt(document.summary, doubt, items[:_MOST_NAMED]))
        # Its cells may quote the verdict.
        template = Template(path)
        template.fill(_names(document, results))
    return document, template.finished(carried_by(document, look_of(document.look)))


def _names(document: Document, results: "_Results") -> dict[str, object]:
    summary = document.summary
    texts = ("title", "verdict", "headline", "tone", "system", "organisation", "note")
    # A digest's date is a range, such as '2026-03-01 to 2026-03-07'.
    date = dt.date.fromisoformat(summary.date[-10:]) if summary.date else Absent("the logs have no date")
    return {
        **{name: getattr(summary, name) or "" for name in texts},
        "date": date,
        "facts": _Facts(document.facts),
        "value": results.value,
        "view": results.view,
    }


class _Facts(dict[str, str]):
    def __missing__(self, key: str) -> Absent:
        if key in FACT_TITLES:
            return Absent(f"the logs do not give {key}")
        raise ReportgenError(f"there is no fact '{key}'; {nearest(str(key), {*FACT_TITLES, *self})}")


class _Results:
    def __init__(self, viewer: Viewing) -> None:
        self._viewer = viewer
        self._values: dict[str, float | Absent] = {}

    def value(self, table: str, metric: str, combine: str | None = None, **where: Any) -> float | Absent:
        asked = repr((table, metric, combine, where))
        if asked not in self._values:
            try:
                self._values[asked] = self._viewer.value(table, metric, combine, **where)
            except NoResult as error:
                self._values[asked] = Absent(str(error))
        return self._values[asked]

    def view(self, title: str = "", **keys: Any) -> Spill | float | Absent:
        """One of the config's by its title, or one that `keys` describe as the config would."""
        try:
            grid = self._viewer.grid_of(**keys) if keys else self._viewer.grid(title)
        except NoResult as error:
            return Spill([], [], keys=0, why_empty=str(error))
        if not (grid.rows or grid.columns):
            [cell] = grid.cells.values()
            return Absent(cell.note or "") if cell.value is None else cell.value
        header, *rows = grid.as_rows()
        return Spill(header, rows, len(grid.rows))
