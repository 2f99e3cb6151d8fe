"""A document as a workbook: the Summary, a sheet for each page, Explore, and the hidden summary."""

import datetime as dt
import logging

from reportgen.model.blocks import Charts, DataTable, Heading, Heatmap, Listing, Prose
from reportgen.model.document import Document, Page
from reportgen.model.markers import SUMMARY_SHEET
from reportgen.render.look import look_of
from reportgen.render.xlsx import explore, theme
from reportgen.render.xlsx.book import Book, strictly
from reportgen.render.xlsx.chart_cells import CHART_DATA_ANSWERS, ChartDrawer
from reportgen.render.xlsx.embedded_summary import carried_by
from reportgen.render.xlsx.heatmap import write_heatmap
from reportgen.render.xlsx.listing import write_data_table, write_listing
from reportgen.render.xlsx.sheet import Sheet
from reportgen.render.xlsx.summary import write_summary

log = logging.getLogger(__name__)


def workbook_of(document: Document) -> bytes:
    summary = document.summary
    log.info("Laying out the workbook")
    with strictly():
        book = Book(look_of(document.look))
        sheets, contents = _sheets_of(book, document)
        drawer = ChartDrawer(book)
        for sheet in sheets[1:]:
            drawer.draw(sheet)
        if document.charts or drawer.has_data_sheet:
            sheets.append(drawer.data_sheet)
            contents.append((drawer.data_sheet.grid.name, CHART_DATA_ANSWERS))
        write_summary(sheets[0], document, contents)
        drawer.draw(sheets[0])
        for sheet in sheets:
            sheet.finish()
        carrier = book.grid(SUMMARY_SHEET, hidden=True)
        for column, cells in enumerate(carried_by(document, book.look)):
            for row, cell in enumerate(cells):
                carrier.write(row, column, cell, None)
        log.info("Writing the workbook")
        properties = {
            "title": summary.title,
            "subject": summary.headline,
            "company": summary.organisation,
            "author": summary.organisation or "reportgen",
            "comments": summary.system,
        }
        # A digest's date is a range, such as '2026-03-01 to 2026-03-07'.
        date = dt.date.fromisoformat(summary.date[-10:]) if summary.date else None
        return book.close(properties, summary.environment, date)


def _sheets_of(book: Book, document: Document) -> tuple[list[Sheet], list[tuple[str, str]]]:
    """An empty Summary, the pages, and Explore before those of data; and the table of contents."""
    data = [page for page in document.pages if any(isinstance(block, DataTable) for block in page.blocks)]
    others = [page for page in document.pages if page not in data]
    sheets = [Sheet(book, "Summary"), *(_sheet_of(book, page) for page in others)]
    contents = [(page.name, page.answers) for page in others]
    if document.explorer:
        picker = Sheet(book, "Explore")
        contents.append((picker.grid.name, explore.ANSWERS))
    sheets += [_sheet_of(book, page) for page in data]
    contents += [(page.name, page.answers) for page in data]
    if document.explorer:
        curves = Sheet(book, "Explore data")
        explore.write_explore(picker, curves, document.explorer)
        sheets += [picker, curves]
        contents.append((curves.grid.name, explore.DATA_ANSWERS))
    return sheets, contents


def _sheet_of(book: Book, page: Page) -> Sheet:
    sheet = Sheet(book, page.name)
    sheet.prose(page.title or page.name, theme.TITLE)
    sheet.prose(page.remark, theme.REMARK)
    for before, block in zip([None, *page.blocks], page.blocks, strict=False):
        if isinstance(before, Listing | Heatmap) and not isinstance(block, Heading | Prose):
            sheet.gap()
        match block:
            case Heading():
                sheet.heading(block.text, block.anchor)
            case Prose(style="caption"):
                sheet.gap()
                sheet.prose(block.text, theme.CAPTION)
            case Prose():
                sheet.prose(block.text, theme.REMARK if block.style == "remark" else theme.PROSE)
            case Listing():
                write_listing(sheet, block)
            case DataTable():
                write_data_table(sheet, block)
            case Heatmap():
                write_heatmap(sheet, block, alone=len(page.blocks) == 1)
            case Charts():
                sheet.charts(block.charts, block.across, block.height)
    return sheet
