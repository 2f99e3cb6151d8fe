"""What limits each kernel: a chart and a table for each device and precision."""

from reportgen.analysis.roofline import ABOVE_MEASURED, NO_ROOF
from reportgen.model.frames import rows_of
from reportgen.model.names import short_kernel
from reportgen.model.schema import Row, text, whole
from reportgen.model.summary import Tone
from reportgen.model.tables import CEILINGS, KERNELS
from reportgen.model.units import MAIN_MEMORY
from reportgen.report.contents import Contents
from reportgen.report.roofline import SHEET, Panel, no_roof_reason
from reportgen.report.roofline_charts import overlay_charts, panel_chart, peak_of
from reportgen.workbook.book import Book
from reportgen.workbook.data import KERNEL_DATA
from reportgen.workbook.sheet import Sheet

_TOP = 40
_TOP_GEMMS = 10
_CHARTED_PANELS = 60
_OVERLAYS = 2
_CHART_PIXELS = 440
_NUMBERS = ("problem_size", "intensity", "gflops", "bandwidth_gbs", "time_us", "roof_gflops", "roof_fraction")


def write(book: Book, contents: Contents) -> None:
    panels = contents.panels
    measured = [row for row in rows_of(contents.run.ceilings) if row["origin"] == "measured"]
    if not panels and not measured:
        return
    with Sheet(book, SHEET, "Whether memory or compute limits each kernel, and how near it gets") as sheet:
        sheet.title(SHEET, "Under a slope a kernel is limited by memory; under a flat roof, by compute.")
        sheet.charts(overlay_charts(panels)[:_OVERLAYS], across=1, height=_CHART_PIXELS)
        for position, panel in enumerate(panels):
            sheet.heading(panel.title, panel.anchor)
            for remark in _remarks(panel):
                sheet.remark(remark)
            if position < _CHARTED_PANELS and (chart := panel_chart(panel)):
                sheet.charts([chart], across=1, height=_CHART_PIXELS)
            _write_points(sheet, panel)
        if measured and not any(panel.plotted for panel in panels):
            sheet.heading("Measured roofs")
            rows = [{**row, "units": "GB/s" if row["kind"] == "bandwidth" else "GFLOP/s"} for row in measured]
            peak = CEILINGS["value"]._replace(unit="")
            sheet.table(
                [CEILINGS["device"], CEILINGS["name"], peak, text("units", "Unit"), CEILINGS["source"]], rows
            )


def _remarks(panel: Panel) -> list[str]:
    """Where the roofs in use came from, or why there are none."""
    used = {point.get("roof") for point in panel.plotted}
    by_source: dict[str, list[str]] = {}
    for ceiling in panel.ceilings:
        fits = ceiling["level"] in MAIN_MEMORY or (
            ceiling["kind"] == "compute" and ceiling["precision"] == panel.precision
        )
        if panel.plotted and (fits or f"{ceiling['name']} ({ceiling['origin']})" in used):
            origin = (
                f"{ceiling['origin'].capitalize()} roofs, from {ceiling['reference'] or ceiling['source']}"
            )
            by_source.setdefault(origin, []).append(f"{ceiling['name']} {peak_of(ceiling)}")
    reasons = dict.fromkeys(filter(None, map(no_roof_reason, panel.plotted)))
    return [f"{origin}: {', '.join(peaks)}." for origin, peaks in by_source.items()] + [
        f"No roof: {why}." for why in reasons
    ]


def _write_points(sheet: Sheet, panel: Panel) -> None:
    """Other memory levels are on the chart and in the data."""
    in_main = {point["kernel"] for point in panel.points if point["level"] in MAIN_MEMORY}
    points = [p for p in panel.points if p["level"] in MAIN_MEMORY or p["kernel"] not in in_main]
    most = _TOP_GEMMS if panel.is_gemms else _TOP
    if len(points) > most:
        points_shown = sorted(points, key=lambda p: (not _tone(p), -(p["time_us"] or 0) * (p["calls"] or 1)))[
            :most
        ]
    else:
        points_shown = points if panel.is_gemms else sorted(points, key=lambda point: point["kernel"])
    rows = [
        {**point, "name": point.get("shape") or short_kernel(point["kernel"], 400), "remark": _remark(point)}
        for point in points_shown
    ]
    shared = {row["remark"] for row in rows}
    columns = [text("name", "GEMM" if panel.is_gemms else "Kernel"), *(KERNELS[name] for name in _NUMBERS)]
    columns += [KERNELS["spec_fraction"]] * any(
        row.get("spec_fraction") != row["roof_fraction"] for row in rows if not panel.is_gemms
    )
    columns += [KERNELS["bound"], KERNELS["roof"], whole("repeats", "Runs")]
    sheet.table(columns + [text("remark", "Remark")] * (len(shared) > 1), rows, _tone)
    if len(shared) == 1 and (remark := shared.pop()):
        sheet.remark(f"All rows: {remark}.")
    if len(rows) < len(points) and not panel.is_gemms:
        sheet.remark(
            f"{len(rows)} of {len(points):,} points: flagged ones, then the longest. "
            f"The sheet '{KERNEL_DATA}' has them all."
        )


def _remark(point: Row) -> str | None:
    note = (point["note"] or "").partition(NO_ROOF)[0].rstrip("; ")
    return "; ".join(filter(None, [point["flag"], note])) or None


def _tone(point: Row) -> Tone | None:
    return "warning" if point["flag"] and point["flag"] != ABOVE_MEASURED else None
