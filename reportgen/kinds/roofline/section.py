"""The kernels' part of a report: bandwidth, where the time goes, and what limits each kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from reportgen.kinds.disagreement import with_disagreement
from reportgen.kinds.roofline.bandwidth import bandwidth_section
from reportgen.kinds.roofline.charts import panel_chart, peak_of
from reportgen.kinds.roofline.kernel_time import kernel_time_section
from reportgen.kinds.roofline.names import UNKNOWN_DEVICE, distinct_kernels, short_device
from reportgen.kinds.roofline.page import PAGE, roofline_page
from reportgen.kinds.roofline.panels import Panel, panels_of
from reportgen.kinds.roofline.points import kernel_points
from reportgen.kinds.roofline.roofs import PRINT_SLACK, Ceilings
from reportgen.kinds.roofline.table import (
    ABOVE_MEASURED,
    ABOVE_SPEC,
    BABELSTREAM,
    CEILINGS,
    KERNELS,
    MIXBENCH,
    kernel_name,
    short_kernel,
)
from reportgen.model.cutting import TOP
from reportgen.model.data_pages import data_page
from reportgen.model.document import Section
from reportgen.model.frames import rows_of
from reportgen.model.repeats import repeats_disagree
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.settings import Settings
from reportgen.model.summary import Figure, Item
from reportgen.model.units import MAIN_MEMORY, count_of, flop_rate, flop_unit, percent
from reportgen.model.words import and_others

_FOR_PROGRAMS = ("device_id", "device_type", "flops", "bytes", "roof_origin", "no_roof")
_MOST_FIGURES = 2
_BEATS_THE_DATA_SHEET = 1.02


def sections(run: Run, settings: Settings) -> Iterator[Section]:
    every_point = kernel_points(run, settings) if len(run.kernels) else run.kernels
    is_stream, is_profiled = every_point["suite"] == BABELSTREAM, every_point["time_fraction"].notna()
    is_timed = is_profiled & (every_point["level"].isin(MAIN_MEMORY) | every_point["level"].isna())
    # A profiled kernel that cannot be plotted is among the times.
    is_plotted = (every_point["gflops"] > 0) & (every_point["intensity"] > 0)
    found = list(_roofline_section(every_point[~is_stream & (is_plotted | ~is_profiled)], run))
    if is_stream.any():
        found.append(bandwidth_section(every_point[is_stream]))
    if is_timed.any():
        found.append(kernel_time_section(every_point[is_timed]))
    if found:
        data = data_page("Data - kernels", "Every kernel's figures", run, KERNELS, run.kernels, _FOR_PROGRAMS)
        data += data_page(
            "Data - roofs", "Every roof, and its source", run, CEILINGS, run.ceilings, _FOR_PROGRAMS
        )
        first = replace(found[0], data=data)
        yield with_disagreement(first, every_point, kernel_name) if len(every_point) else first
        yield from found[1:]


def _roofline_section(points: pd.DataFrame, run: Run) -> Iterator[Section]:
    panels = panels_of(points, run.gemms, Ceilings(rows_of(run.ceilings)))
    measured = run.ceilings[run.ceilings["origin"] == "measured"]
    if not panels.shown and measured.empty:
        return
    too_high = list(_above_data_sheet(measured))
    charts = {panel: panel_chart(panel) for panel in panels.shown}
    counted = ((points, "roofline point"), (measured, "measured roof"))
    yield Section(
        "roofline",
        [roofline_page(panels, charts, measured, [item.text for item in too_high])],
        figures=list(islice(_figures(panels.shown), _MOST_FIGURES)),
        attention=[*_doubtful(points), *too_high[:1], *_roofless(panels.shown)],
        charts=[chart for panel, chart in charts.items() if chart and _is_worth_leading(panel)][:1],
        holds=next((count_of(len(rows), noun) for rows, noun in counted if len(rows)), ""),
    )


def _is_worth_leading(panel: Panel) -> bool:
    """A GEMM or two under a roof say nothing that their own page does not."""
    return not panel.is_gemms or len(panel.plotted) > 2


def _figures(panels: Sequence[Panel]) -> Iterator[Figure]:
    """One for each device: the share of its roof that its longest kernel reaches, or else its best rate."""
    by_device: dict[str, list[Row]] = {}
    for panel in panels:
        # A sweep that never left the memory slope has not shown its best rate.
        points = [point for point in panel.measured if not panel.is_sweep or point["bound"] == "compute"]
        if points and not panel.is_gemms:
            by_device.setdefault(short_device(panel.device), []).extend(points)
    for device, points in by_device.items():
        if figure := _figure("" if device == UNKNOWN_DEVICE else f" on {device}", points):
            yield figure


def _figure(where: str, points: list[Row]) -> Figure | None:
    # mixbench makes its own roofs, so its share of them says nothing.
    placed = [point for point in points if point["roof_fraction"] and point["suite"] != MIXBENCH]
    if placed:
        point = max(placed, key=lambda point: (point["total_us"] or 0, point["gflops"]))
    else:
        point = max(points, key=lambda point: point["gflops"])
    if repeats_disagree(point["spread"]):
        return None
    name = distinct_kernels((other["kernel"] for other in points), 40)[point["kernel"]]
    if point["precision"]:
        name += f" {point['precision'].upper()}"
    spec = ""
    if point["spec_fraction"] and point["roof_origin"] == "measured":
        spec = f"; {percent(point['spec_fraction'])} of the data sheet's roof"
    if not placed:
        rate = point["gflops"]
        return Figure(
            f"Fastest kernel{where}", flop_rate(rate), name + spec, PAGE, rate, flop_unit(rate), "higher"
        )
    if len(points) > 1:
        name += f", the {'longest' if point['total_us'] else 'fastest'} of {len(points):,} plotted"
    label = f"Share of the {'measured roof' if point['roof_origin'] == 'measured' else 'roof'}{where}"
    detail, fraction = f"{name}: {point['bound']}-bound{spec}", point["roof_fraction"]
    return Figure(label, percent(fraction), detail, PAGE, fraction, better="higher")


def _doubtful(points: pd.DataFrame) -> Iterator[Item]:
    """A point may fairly pass a measured ceiling, or one that a tool works out from a nominal clock."""
    is_above = (points["spec_fraction"] > PRINT_SLACK) & points["device_id"].notna()
    has_own_flag = points["flag"].notna() & ~points["flag"].isin((ABOVE_SPEC, ABOVE_MEASURED))
    for flagged, saying in (
        (is_above, "above the data sheet's roof; check the counts, and the device's clock"),
        (has_own_flag, "at odds with the FLOPs, bytes and time in the same row"),
    ):
        if count := int(flagged.sum()):
            [first] = rows_of(points[flagged][:1])
            which = f"{short_kernel(first['kernel'])} on {first['device'] or 'an unknown device'}"
            verb = "are" if count > 1 else "is"
            yield Item(
                "warning", "Doubtful", f"{and_others(which, count - 1, 'more point')} {verb} {saying}", PAGE
            )


def _above_data_sheet(measured: pd.DataFrame) -> Iterator[Item]:
    above = measured[measured["spec_fraction"] > _BEATS_THE_DATA_SHEET]
    above = above.sort_values("spec_fraction", ascending=False).drop_duplicates(["device", "name"])
    for roof in rows_of(above[:TOP]):
        spec = peak_of(roof | {"value": roof["value"] / roof["spec_fraction"]})
        text = (
            f"The measured {roof['name']} roof of {roof['device'] or 'the device'} ({peak_of(roof)}) is "
            f"{percent(roof['spec_fraction'] - 1)} above the data sheet's {spec}"
        )
        yield Item("neutral", "Doubtful roof", text, PAGE)


def _roofless(panels: Sequence[Panel]) -> Iterator[Item]:
    reasons = [(panel, why) for panel in panels for point in panel.measured if (why := point["no_roof"])]
    if reasons:
        panel, reason = reasons[0]
        devices = len({panel.device for panel, _ in reasons})
        others = f". Points of {count_of(devices - 1, 'other device')} lack a roof too" if devices > 1 else ""
        yield Item("neutral", "No roof", f"{panel.device}: {reason}{others}", panel.anchor)
