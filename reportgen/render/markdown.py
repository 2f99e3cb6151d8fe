"""The summary as Markdown, short enough for a pull request's comment."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from reportgen.model.blocks import Listing, Prose, filled
from reportgen.model.charts import fitted
from reportgen.model.cutting import cut
from reportgen.model.document import Page
from reportgen.model.summary import Summary
from reportgen.model.units import printable
from reportgen.render.numbers import fitting_format, formatter, numbers_in
from reportgen.render.templating import templates

_MOST_CHARS = 300
_MOST_CELLS = 1_000
_MARKUP = re.compile(
    r"""
      [\\`*\[\]|~$\#{}]
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore inside a word, as in all_reduce, is no emphasis.
    | :(?=//) | (?<=www)\.          # A bare address would become a link.
    | ^[-+=/]                       # These can start a list, or a GitLab quick action.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^\d+(?=[.)]( |$))")
_MENTION = re.compile(r"@(?=\w)|[#!](?=\d)")


def markdown_of(summary: Summary, views: Sequence[Page] = ()) -> bytes:
    return from_template("report.md", summary=summary, views=list(map(_table, views)))


def from_template(name: str, **values: object) -> bytes:
    environment = templates()
    environment.filters["text"] = _as_text
    return (environment.get_template(name).render(values).rstrip() + "\n").encode()


def _table(view: Page) -> dict[str, Any]:
    """A view's numbers and the remarks on them, without its chart."""
    listing = next(block for block in view.blocks if isinstance(block, Listing))
    columns = filled(listing.columns, listing.rows, listing.kept)
    rows = cut(listing.rows, max(_MOST_CELLS // len(columns), 1), "rows")
    cells = []
    for column in columns:
        values = [row[column.name] for row in rows.shown]
        as_text = formatter(column.number_format or fitting_format(numbers_in(values)))
        cells.append(
            [value or "" if value is None or isinstance(value, str) else as_text(value) for value in values]
        )
    remarks = [block.text for block in view.blocks if isinstance(block, Prose) and block.style == "remark"]
    remark = rows.after(" ".join(filter(None, [f"{view.answers}.", view.remark, *remarks])))
    return {"title": view.name, "remark": remark, "columns": columns, "rows": list(zip(*cells, strict=True))}


def _as_text(text: str, most: int = _MOST_CHARS) -> str:
    """One line that shows as it reads: no markup, no link, and no mention that would notify someone."""
    line = fitted(printable(" ".join(text.split())), most)
    line = _NUMBERED.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", escape(line, quote=False)))
    return _MENTION.sub(r"\g<0>&#x200B;", line)
