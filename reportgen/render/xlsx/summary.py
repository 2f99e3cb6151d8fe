"""The first sheet: is anything wrong, and what are the numbers?"""

from collections.abc import Sequence
from math import ceil

from reportgen.model.charts import fitted
from reportgen.model.document import Document
from reportgen.model.summary import Figure, Item, Summary
from reportgen.model.words import change_in_words, listed
from reportgen.render.look import MUTED, TONE_INK, attention_heading, by_heading
from reportgen.render.xlsx import theme
from reportgen.render.xlsx.fitting import lines_needed
from reportgen.render.xlsx.sheet import Sheet
from reportgen.render.xlsx.theme import PAGE_PIXELS, Style

_COLUMNS = 12
_COLUMN_PIXELS = PAGE_PIXELS // _COLUMNS
_LOGO_COLUMNS = 3
_ITEMS_SHOWN = 8
_ITEM_CHARS = 300
_VERDICT = Style(size=14, bold=True, align="left", indent=1, wrap=True)
_CARD = Style(fill=theme.TINT, align="left", indent=1, gutter=True, wrap=True)


def write_summary(sheet: Sheet, document: Document, contents: Sequence[tuple[str, str]]) -> None:
    """Written last, since it links to the others."""
    summary = document.summary
    sheet.printing.is_upright = True
    for column in range(_COLUMNS):
        sheet.widen(column, _COLUMN_PIXELS)
    _write_title(sheet, summary)
    sheet.set_height(44)
    sheet.prose(summary.verdict, theme.toned(_VERDICT, summary.tone))
    if summary.note:
        sheet.gap(6)
        sheet.prose(summary.note, theme.PROSE._replace(size=11))
    if summary.leads_with_figures:
        _write_figures(sheet, summary.figures)
    for items in by_heading(summary.attention):
        _write_attention(sheet, items)
    _write_environment_changes(sheet, summary)
    if not summary.leads_with_figures:
        _write_figures(sheet, summary.figures)
    sheet.gap()
    sheet.charts(document.charts)
    _write_pairs(sheet, "Environment", list(summary.environment.items()), linked=False)
    _write_pairs(sheet, "Contents", contents, linked=True)


def _write_title(sheet: Sheet, summary: Summary) -> None:
    logo = sheet.book.look.logo
    free = _COLUMNS - (_LOGO_COLUMNS if logo else 0)
    about = "  ·  ".join(filter(None, [summary.date, summary.system, summary.organisation]))
    for text, style in ((summary.title, theme.TITLE._replace(wrap=True)), (about, theme.REMARK)):
        _write_line(sheet, 0, free - 1, text, style)
        sheet.row += 1
    if logo:
        indent = _LOGO_COLUMNS * _COLUMN_PIXELS - logo.width - 2
        sheet.grid.add_logo(logo, free, indent, summary.organisation or "Logo")


def _write_line(sheet: Sheet, first: int, last: int, text: str, style: Style, target: str = "") -> None:
    sheet.grid.span(sheet.row, first, last, text, style, sheet.book.anchors.get(target))
    lines = lines_needed(text, (last - first + 1) * _COLUMN_PIXELS - 9 * style.indent, style)
    sheet.set_height(round(lines * style.size * 1.7) + 5)


def _write_figures(sheet: Sheet, figures: Sequence[Figure]) -> None:
    across = 3 if len(figures) in (3, 5, 6) else 4
    for start in range(0, len(figures), across):
        _write_cards(sheet, figures[start : start + across], _COLUMNS // across)


def _write_cards(sheet: Sheet, figures: Sequence[Figure], width: int) -> None:
    lines = [
        [(f.label, _CARD._replace(colour=MUTED, valign="bottom"), "") for f in figures],
        [(f.value, _CARD._replace(size=20, bold=True, colour=theme.ACCENT_INK), f.sheet) for f in figures],
        [(f.change, _CARD._replace(bold=True, colour=TONE_INK[f.change_tone]), "") for f in figures],
        [(f.detail, _CARD._replace(size=9, colour=MUTED, valign="top"), "") for f in figures],
    ]
    sheet.gap(8)
    for line in lines:
        if any(text for text, _, _ in line):
            for index, (text, style, link) in enumerate(line):
                _write_line(sheet, index * width, (index + 1) * width - 1, fitted(text, 140), style, link)
            sheet.row += 1


def _write_attention(sheet: Sheet, items: Sequence[Item]) -> None:
    sheet.heading(attention_heading(items))
    shown = items if len(items) <= _ITEMS_SHOWN + 1 else items[:_ITEMS_SHOWN]
    for item in shown:
        label = theme.CELL._replace(bold=True, colour=TONE_INK[item.tone], wrap=True)
        _write_line(sheet, 0, 0, item.label, label)
        _write_line(sheet, 1, _COLUMNS - 2, fitted(item.text, _ITEM_CHARS), theme.CELL._replace(wrap=True))
        show = "Show" if item.anchor in sheet.book.anchors else ""
        _write_line(
            sheet, _COLUMNS - 1, _COLUMNS - 1, show, theme.LINK_CELL._replace(align="right"), item.anchor
        )
        sheet.row += 1
    if rest := items[len(shown) :]:
        style = theme.LINK if rest[0].anchor in sheet.book.anchors else theme.REMARK
        kinds = ", ".join(dict.fromkeys(item.label.lower() for item in rest))
        sheet.prose(f"And {len(rest):,} more: {kinds}.", style, rest[0].anchor)


def _write_environment_changes(sheet: Sheet, summary: Summary) -> None:
    """The first thing that a reader asks of a regression."""
    known = [change_in_words(change) for change in summary.environment_changes if change.old and change.new]
    if known:
        sheet.gap(8)
        sheet.prose(fitted(f"The environment changed. {listed(known)}.", _ITEM_CHARS))


def _write_pairs(sheet: Sheet, heading: str, pairs: Sequence[tuple[str, str]], linked: bool) -> None:
    """Names and values, down two columns."""
    if pairs:
        sheet.heading(heading)
    half = ceil(len(pairs) / 2)
    for row in range(half):
        for first, (name, value) in zip((0, _COLUMNS // 2), pairs[row::half], strict=False):
            style = theme.LINK if linked else Style(colour=MUTED)
            _write_line(sheet, first, first + 1, name, style._replace(wrap=True), name if linked else "")
            _write_line(sheet, first + 2, first + _COLUMNS // 2 - 1, value, Style(wrap=True))
        sheet.row += 1
