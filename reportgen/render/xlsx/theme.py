"""The styles of a workbook's cells."""

from typing import Literal, NamedTuple

from reportgen.model.summary import Tone
from reportgen.render.look import INK, MUTED, RULE, TONE_FILL, TONE_INK

FONT = "Calibri"

ACCENT, ACCENT_INK, ON_ACCENT, TINT = "accent", "ink", "on_accent", "tint"
"""These stand for the colours of the lab's `Look`, which `Book` puts in their place."""

ROW_PIXELS, COLUMN_PIXELS, LINE_PIXELS = 20, 64, 17
PAGE_PIXELS = 1140
"""The width of prose, and of a pair of charts."""


class Style(NamedTuple):
    size: float = 10
    bold: bool = False
    colour: str = INK
    fill: str | None = None
    align: Literal["left", "right", "center"] | None = None
    valign: Literal["top", "vcenter", "bottom"] = "vcenter"
    wrap: bool = False
    shrink: bool = False
    indent: int = 0
    number_format: str = ""
    rotation: int = 0
    underline: bool = False
    rule: str | None = None
    """The colour of a line along the bottom."""
    gutter: bool = False
    """A white gap on the right, between cards."""


BODY = Style()
CELL = Style(rule=RULE)
TITLE = Style(size=18, bold=True, colour=ACCENT_INK)
HEADING = Style(size=12, bold=True, colour=ACCENT_INK, rule=ACCENT, valign="bottom")
PROSE = Style(wrap=True)
CAPTION = Style(bold=True, wrap=True)
REMARK = Style(colour=MUTED, wrap=True)
HEADER = Style(bold=True, colour=ON_ACCENT, fill=ACCENT, wrap=True)
BAND = Style(bold=True, colour=ACCENT_INK, fill=TINT)
LINK = Style(colour=ACCENT_INK, underline=True)
LINK_CELL = LINK._replace(rule=RULE, wrap=True)


def toned(style: Style, tone: Tone | None) -> Style:
    return style._replace(colour=TONE_INK[tone], fill=TONE_FILL[tone]) if tone else style
