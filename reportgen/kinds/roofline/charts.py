"""Roofline charts: log-log, with each roof labelled and as many points as can be read."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from math import inf, log10
from operator import itemgetter
from typing import Literal

from reportgen.kinds.roofline.labels import LabelSpace, Spot
from reportgen.kinds.roofline.names import UNKNOWN_DEVICE, distinct_kernels, short_device
from reportgen.kinds.roofline.panels import Panel
from reportgen.kinds.roofline.roofs import roof_of, same_level, same_precision
from reportgen.kinds.roofline.table import MIXBENCH, short_kernel
from reportgen.model.charts import GREY, MAX_SERIES, PALETTE, Axis, Chart, Series, fitted, log_axis
from reportgen.model.cutting import cut
from reportgen.model.grouping import grouped_by
from reportgen.model.schema import Row
from reportgen.model.units import MAIN_MEMORY, figure, flop_rate

_Side = Literal["above", "below", "left", "right"]

_ROOF = "#3E4C59"
_X_TITLE, _Y_TITLE = "Arithmetic intensity (FLOP/B)", "Performance (GFLOP/s)"
_MAX_DEVICES = 5
_MAX_POINTS = 2_000
_FEW_POINTS = 30
_LABELS_TRIED = 150
_LEGEND_CHARS = 34
_NAMED_AMONG_MANY = 5
_OTHERS = "others"
# Where a roof's label is tried: how far along its line, and on which side.
_LABEL_SPOTS: dict[str, list[tuple[float, _Side]]] = {
    "compute": list(product((0.85, 0.75, 0.65, 0.55, 0.4), ("above", "below"))),
    "bandwidth": list(product((0.8, 0.6, 0.4, 0.2, 0.08), ("left",))),
}


def panel_chart(panel: Panel) -> Chart | None:
    # Many kernels at several memory levels are one smear, so those keep main memory alone.
    if _FEW_POINTS < len(panel.measured) < len(panel.plotted):
        panel = replace(panel, points=panel.measured)
    points = _distinguishable(panel.plotted)
    if not points:
        return None
    slopes, peaks = _drawn_ceilings(panel)
    x, y = _axes(points, slopes, peaks)
    space = LabelSpace(x, y, map(_spot, points))
    by_level = len({point["level"] for point in points}) > 1
    name_of = (
        series_name if panel.is_sweep and not by_level else itemgetter("level" if by_level else "kernel")
    )
    groups = _largest_groups(sorted(points, key=name_of) if panel.is_sweep else points, name_of)
    names = distinct_kernels(groups, _LEGEND_CHARS)
    colours = {name: GREY if name == _OTHERS else PALETTE[index] for index, name in enumerate(groups)}
    lines = _roof_series(slopes, peaks, x, y, space, colours if panel.is_sweep else {})
    roofs = [replace(line, is_guide=True) for line in lines]
    # The legend names the kernels if there are few; otherwise the labels do.
    named = by_level or panel.is_gemms or _OTHERS in groups
    labels = {} if panel.is_sweep else _labels(points, space, named)
    series = [
        _marks(names[name], rows, colours[name], index, labels)
        for index, (name, rows) in enumerate(groups.items())
    ]
    # What comes last is drawn on top.
    series.sort(key=lambda one: (one.name != _OTHERS, one.name in MAIN_MEMORY))
    regions = [] if panel.is_sweep else _regions([_ridge(slopes, peaks)], x)
    return Chart("scatter", panel.title, x, y, [*roofs, *series], regions=regions)


def series_name(point: Row) -> str:
    """Of a point of mixbench: 'FP32', 'FP32 packed'."""
    return f"{point['precision'].upper()}{point['kernel'].removeprefix(MIXBENCH)}"


def overlay_charts(panels: Sequence[Panel]) -> list[Chart]:
    """Devices together, for each precision that several of them ran; failing that, whatever each ran."""
    by_precision: dict[str | None, dict[str, Panel]] = {}
    by_device: dict[str, Panel] = {}
    for panel in panels:
        if panel.measured and not panel.is_gemms and panel.device != UNKNOWN_DEVICE:
            fp32 = [point for point in panel.points if panel.is_sweep and series_name(point) == "FP32"]
            shown = replace(panel, points=fp32) if fp32 else panel
            by_precision.setdefault(shown.points[0]["precision"], {}).setdefault(panel.device, shown)
            by_device.setdefault(panel.device, shown)
    shared = [group for group in by_precision.values() if len(group) > 1] or [by_device]
    return [
        _overlay(list(group.values())) for group in sorted(shared, key=len, reverse=True) if len(group) > 1
    ]


def _overlay(devices: list[Panel]) -> Chart:
    """Colour tells the devices apart, and the legend gives their roofs. Each has its own chart for names."""
    first = cut(devices, _MAX_DEVICES)
    shown = first.shown
    roofs = [roof_of(panel.ceilings, panel.measured[0]) for panel in shown]
    slopes, peaks = [[r.slope] if r.slope else [] for r in roofs], [[r.peak] if r.peak else [] for r in roofs]
    points = [point for panel in shown for point in panel.measured]
    x, y = _axes(points, [*chain(*slopes)], [*chain(*peaks)])
    labels = _labels(points, LabelSpace(x, y, map(_spot, points)), True) if len(points) <= _FEW_POINTS else {}
    series = []
    for index, (panel, slope, peak) in enumerate(zip(shown, slopes, peaks, strict=True)):
        heights = ", ".join(map(peak_of, slope + peak)) or "no roof"
        name = f"{fitted(short_device(panel.device), 30)}: {heights}"
        if corners := _corners(slope, peak, x, y):
            xs, ys = zip(*corners, strict=True)
            series.append(Series(name, ys, xs, colour=PALETTE[index], in_legend=False))
        series.append(_marks(name, _distinguishable(panel.measured), PALETTE[index], index, labels))
    precisions = "/".join(dict.fromkeys((panel.points[0]["precision"] or "").upper() for panel in shown))
    title = ", ".join(filter(None, [f"{first.words or len(shown)} devices together", precisions.strip("/")]))
    return Chart("scatter", title, x, y, series, regions=_regions([*map(_ridge, slopes, peaks)], x))


def _spot(point: Row) -> Spot:
    return point["intensity"], point["gflops"]


def _marks(name: str, points: list[Row], colour: str, marker: int, labels: Mapping[int, str]) -> Series:
    xs, ys = zip(*map(_spot, points), strict=True)
    whole_names = [p.get("shape") or f"{short_kernel(p['kernel'], 120)} {_size(p)}".strip() for p in points]
    texts = [labels.get(id(point), "") for point in points]
    shares = [
        f"{figure(100 * p['roof_fraction'])}% of its roof" if p["roof_fraction"] else "" for p in points
    ]
    return Series(name, ys, xs, "points", colour, texts, marker=marker, names=whole_names, notes=shares)


def _labels(points: list[Row], space: LabelSpace, with_names: bool) -> dict[int, str]:
    """Labels by the identity of their points. Those that take the most time get room first."""
    points = [point for point in points if point["level"] in MAIN_MEMORY][:_LABELS_TRIED]
    names = distinct_kernels((point["kernel"] for point in points), 24)
    sizes = Counter(point["kernel"] for point in points)
    labels = {}
    for point in points:
        name = f"{point['m']}x{point['n']}x{point['k']}" if "shape" in point else names[point["kernel"]]
        size = _size(point) if sizes[point["kernel"]] > 1 else ""
        labels[id(point)] = space.for_point(_spot(point), f"{name if with_names else ''} {size}".strip())
    return labels


def _corners(slopes: list[Row], peaks: list[Row], x: Axis, y: Axis) -> list[tuple[float, float]]:
    """One device's roof, from the chart's left or bottom edge to its right or top."""
    if not slopes:
        return []
    slope, peak, right = slopes[0]["value"], peaks[0]["value"] if peaks else y.maximum or 1, x.maximum or 1
    start, ridge = max(x.minimum or 1, (y.minimum or 1) / slope), min(right, peak / slope)
    rising = [(start, slope * start), (ridge, slope * ridge)]
    return [*rising, (right, peak)] if peaks else rising


def peak_of(ceiling: Row) -> str:
    if ceiling["kind"] == "bandwidth":
        return f"{figure(ceiling['value'])} GB/s"
    rate = flop_rate(ceiling["value"])
    return rate.replace("FLOP", "OP") if ceiling["value_unit"] == "GOP/s" else rate


def _distinguishable(points: list[Row]) -> list[Row]:
    """Of very many points, one for each spot on the chart."""
    if len(points) <= _MAX_POINTS:
        return points
    spots = grouped_by(points, lambda point: tuple(round(25 * log10(value)) for value in _spot(point)))
    return [first for first, *_ in spots.values()]


def _drawn_ceilings(panel: Panel) -> tuple[list[Row], list[Row]]:
    levels = {point["level"] for point in panel.plotted}
    slopes = [c for c in panel.ceilings if any(same_level(c, level) for level in levels)]
    units = {point["unit"] for point in panel.plotted}
    # With no precision there is no roof to judge by, but the common ones still give a scale.
    precisions = {point["precision"] for point in panel.plotted} - {None} or {"fp64", "fp32", None}
    peaks = [c for c in panel.ceilings if any(same_precision(c, precision) for precision in precisions)]
    peaks = [c for c in peaks if units & {None, c["unit"]}] or peaks
    if panel.is_sweep:
        peaks = [c for c in peaks if c["origin"] == "measured"] or peaks
    return slopes, list(map(_as_one, grouped_by(peaks, itemgetter("value")).values()))


def _as_one(peaks: list[Row]) -> Row:
    """'FP32 vector and matrix', for roofs at one height. `series` names mixbench's sweep under it."""
    first, *others = (peak["name"] for peak in peaks)
    precision = first.split()[0]
    name = " and ".join([first, *(other.removeprefix(precision).strip() for other in others)])
    return peaks[-1] | {"name": name, "series": first.removesuffix(" vector")}


def _axes(points: Sequence[Row], slopes: list[Row], peaks: list[Row]) -> tuple[Axis, Axis]:
    ridges = [peak["value"] / slope["value"] for peak in peaks for slope in slopes]
    intensities = [point["intensity"] for point in points]
    # Room on the right for the labels of the points and of the flat roofs.
    reach = [min(intensities) / 1.2, max(intensities) * 3, *(r * 8 for r in ridges), *(r / 8 for r in ridges)]
    x = log_axis(_X_TITLE, reach)
    rates = [point["gflops"] for point in points]
    tops = [peak["value"] for peak in peaks] or [slope["value"] * max(intensities) for slope in slopes]
    return x, log_axis(_Y_TITLE, [min(rates + tops) / 1.2, max(rates + tops) * 1.8])


def _roof_lines(slopes: list[Row], peaks: list[Row], x: Axis, y: Axis) -> Iterator[tuple[Row, Spot, Spot]]:
    """Each ceiling, with where its line starts and ends."""
    left, right, bottom, top = x.minimum or 1, x.maximum or 1, y.minimum or 1, y.maximum or 1
    highest = max((peak["value"] for peak in peaks), default=top)
    steepest = max((slope["value"] for slope in slopes), default=inf)
    for peak in peaks:
        yield peak, (max(left, peak["value"] / steepest), peak["value"]), (right, peak["value"])
    for slope in slopes:
        start, end = max(left, bottom / slope["value"]), min(right, highest / slope["value"])
        if start < end:
            yield slope, (start, start * slope["value"]), (end, end * slope["value"])


def _roof_series(
    slopes: list[Row], peaks: list[Row], x: Axis, y: Axis, space: LabelSpace, colours: Mapping[str, str]
) -> Iterator[Series]:
    """A roof is labelled where there is room, or else in the legend. One that is not in use is dashed.

    mixbench has a roof for each precision, too close to label, so those take the `colours` of their points.
    """
    lines = list(_roof_lines(slopes, peaks, x, y))
    for ceiling, start, end in lines:
        space.add_line(f"{ceiling['name']} {peak_of(ceiling)}", start, end)
    measured = {ceiling["kind"] for ceiling, _, _ in lines if ceiling["origin"] == "measured"}
    lines.sort(key=lambda line: (line[0]["kind"] != "compute", -line[0]["value"]))
    for ceiling, start, end in lines:
        label = f"{ceiling['name']} {peak_of(ceiling)}"
        if ceiling["origin"] != "measured" and ceiling["kind"] in measured:
            yield Series(
                f"{label} ({ceiling['origin']})", (start[1], end[1]), (start[0], end[0]), "dashed", GREY
            )
            continue
        for along, side in _LABEL_SPOTS[ceiling["kind"]]:
            spot = start[0] * (end[0] / start[0]) ** along, start[1] * (end[1] / start[1]) ** along
            if placed := space.for_roof(spot, label, side):
                break
        xs, ys = zip(start, spot, end, strict=True)
        if colour := colours.get(ceiling.get("series", "")):
            yield Series(label, ys, xs, "line", colour)
        else:
            yield Series(label, ys, xs, "line", _ROOF, ["", placed, ""], side, in_legend=not placed)
    if ridge := _ridge(slopes, peaks):
        label = space.for_roof(ridge, f"ridge {figure(ridge[0])}", "above")
        yield Series(
            "Ridge point", [ridge[1]], [ridge[0]], "points", _ROOF, [label], "above", 3, in_legend=False
        )


def _ridge(slopes: list[Row], peaks: list[Row]) -> tuple[float, float] | None:
    def best(ceilings: list[Row]) -> float:
        return float(max(ceilings, key=lambda c: (c["origin"] == "measured", c["value"]))["value"])

    main = [slope for slope in slopes if slope["level"] in MAIN_MEMORY]
    return (best(peaks) / best(main), best(peaks)) if main and peaks else None


def _regions(ridges: Sequence[tuple[float, float] | None], x: Axis) -> list[tuple[str, float, float]]:
    known = [ridge[0] for ridge in ridges if ridge]
    if not known:
        return []
    return [("Memory-bound", x.minimum or 1, min(known)), ("Compute-bound", max(known), x.maximum or 1)]


def _largest_groups(points: Sequence[Row], name_of: Callable[[Row], str]) -> dict[str, list[Row]]:
    """Points by name, with all but the groups that take the most time put together."""
    groups = grouped_by(points, lambda point: name_of(point) or "unnamed")
    if len(groups) <= MAX_SERIES:
        return groups
    ranked = sorted(groups.items(), key=lambda item: -sum(point["total_us"] or 0 for point in item[1]))
    others = [point for _, rows in ranked[_NAMED_AMONG_MANY:] for point in rows]
    return {**dict(ranked[:_NAMED_AMONG_MANY]), _OTHERS: others}


def _size(point: Row) -> str:
    if (size := point["problem_size"]) is None:
        return ""
    for suffix, scale in (("Gi", 2**30), ("Mi", 2**20), ("G", 10**9), ("M", 10**6)):
        if size >= scale and size % scale == 0:
            return f"{size // scale}{suffix}"
    return f"{size:,}"
