"""Fills templates/report.html. Its script draws each chart, and each long table, only when it is needed."""

import base64
import logging
from dataclasses import replace

from markupsafe import Markup

from reportgen.model.bundled import bundled
from reportgen.model.charts import Chart
from reportgen.model.data_pages import as_listing
from reportgen.model.document import Document
from reportgen.render.html.links import Links
from reportgen.render.html.tables import HtmlTables
from reportgen.render.look import SHADES, look_of
from reportgen.render.numbers import as_json
from reportgen.render.templating import templates

log = logging.getLogger(__name__)

_SCRIPTS = ("report-tables.js", "report-charts.js", "report-page.js")


def html_of(document: Document) -> bytes:
    log.info("Writing the page")
    document = replace(document, pages=list(map(as_listing, document.pages)))
    look, links = look_of(document.look), Links(document)
    environment = templates()
    environment.filters |= {"chart_json": _chart_json, "kind": lambda block: type(block).__name__}
    page = environment.get_template("report.html").render(
        document=document,
        summary=document.summary,
        links=links,
        tables=HtmlTables(links),
        look=look,
        logo=look.logo and base64.b64encode(look.logo.png).decode(),
        shades=SHADES,
    )
    if document.charts or any(document.all_charts()):
        from plotly.offline import get_plotlyjs  # It is slow to import.

        # As plain text, it costs the browser nothing until the first chart is needed.
        library = b'<script type="text/plain" id="plotly">%b</script>\n' % get_plotlyjs().encode()
    else:
        library = b""
    source = b"\n".join((bundled("templates") / name).read_bytes() for name in _SCRIPTS)
    # The braces keep its names apart from Plotly's.
    script = b'<script>"use strict"; {\n%b}</script>\n' % source
    return b"".join([page.encode(errors="replace"), b"\n", script, library, b"</body>\n</html>\n"])


def _chart_json(chart: Chart) -> Markup:
    """With no '<', text cannot end the script element that holds it."""
    colours = [chart.colour_of(index) for index in range(len(chart.series))]
    described = as_json({"chart": chart, "colours": colours, "legend": chart.has_legend})
    return Markup(described.replace("<", r"\u003c"))
