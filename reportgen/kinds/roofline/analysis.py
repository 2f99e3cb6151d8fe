"""Names each point's device, and puts each kernel and timed GEMM under its roof."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reportgen.kinds.roofline.devices import DeviceFinder
from reportgen.kinds.roofline.roofs import PRINT_SLACK, Ceilings, Roof, listed_ceilings
from reportgen.kinds.roofline.table import ABOVE_MEASURED, ABOVE_SPEC, CEILINGS
from reportgen.model.devices import Catalogue, DeviceMatch
from reportgen.model.frames import frame_of, group_numbers, map_rows, rows_of
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.settings import Settings
from reportgen.model.units import MAIN_MEMORY

_SETUP = ["source", "folder", "device", "device_type", "gpu_index", "precision", "unit", "level"]
"""Points that agree in these have one roof, which is looked for only once."""


def analyse(run: Run, settings: Settings, catalogue: Catalogue) -> dict[str, pd.DataFrame]:
    finder = DeviceFinder(catalogue, run, catalogue.require(settings.device) if settings.device else None)
    gemms = gemm_points(run.gemms)
    kernel_setups, gemm_setups = (
        rows_of(points[_SETUP].drop_duplicates()) for points in (run.kernels, gemms)
    )
    # A ceiling takes its device's type from the points that were measured with it.
    types = {(setup["source"], setup["device"]): setup["device_type"] for setup in kernel_setups}
    measured = [
        row | {"device_type": types.get((row["source"], row["device"]))} for row in rows_of(run.ceilings)
    ]
    devices = {}
    for row in (*kernel_setups, *gemm_setups, *measured):
        row["device"], row["identity"] = finder.find(row)
        device = row["identity"].device
        row["device_id"] = device.id if device else None
        devices[row["device_id"]] = device
    listed = [row for device in devices.values() if device for row in listed_ceilings(device)]
    ceilings = Ceilings([*measured, *listed])
    measured = [row | {"spec_fraction": _share_of_spec(row, ceilings)} for row in measured]
    tables = {"ceilings": frame_of(run.with_layout(CEILINGS), [*measured, *listed])}
    if kernel_setups:
        tables["kernels"] = _placed(_with_setups(run.kernels, kernel_setups), kernel_setups, ceilings)
    if gemm_setups:
        gemms = _with_setups(gemms, gemm_setups)
        roof = _under(gemms, [ceilings.roofs(setup)[0] for setup in gemm_setups])["roof"]
        tables["gemms"] = run.gemms.assign(
            device=gemms["device"],
            device_id=gemms["device_id"],
            note=gemms["note"],
            roof_gflops=roof,
            roof_fraction=gemms["gflops"] / roof,
        )
    return tables


def gemm_points(gemms: pd.DataFrame) -> pd.DataFrame:
    """GEMMs with the columns of a kernel's point. One that failed, or has no time, has no rate."""
    return gemms.assign(
        intensity=gemms["flops"] / gemms["bytes"],
        gflops=(gemms["tflops"] * 1e3).where(gemms["outcome"] != "failed"),
        level="DRAM",
        unit=np.nan,
        device_type=np.nan,
        gpu_index=np.nan,
    )


def _share_of_spec(ceiling: Row, ceilings: Ceilings) -> float | None:
    _, on_paper = ceilings.roofs(ceiling)
    spec = on_paper.slope if ceiling["kind"] == "bandwidth" else on_paper.packed_peak
    if spec and ceiling["device_id"] and ceiling["origin"] == "measured":
        return float(ceiling["value"] / spec["value"])
    return None


def _with_setups(points: pd.DataFrame, setups: Sequence[Row]) -> pd.DataFrame:
    """The points with their devices as they were identified, and with the position of their `_setup`."""
    points = points.assign(_setup=group_numbers(points, _SETUP))
    doubts = [(s["identity"].doubt or None) if s["device_id"] else None for s in setups]
    return points.assign(
        **{name: _by_setup(points, [s[name] for s in setups]) for name in ("device", "device_id")},
        note=_joined(points["note"], _by_setup(points, doubts)),
    )


def _by_setup(points: pd.DataFrame, texts: Sequence[str | None]) -> "pd.Series[str]":
    """From a text for each setup, one for each point."""
    return pd.Series(pd.array(list(texts), "str").take(points["_setup"].to_numpy()), points.index)


def _under(points: pd.DataFrame, roofs: Sequence[Roof]) -> pd.DataFrame:
    """For each point: the heights of its setup's `Roof`, its `roof` in GFLOP/s, and which `part` that is."""
    heights = pd.DataFrame([roof.heights for roof in roofs], dtype=float)
    heights = heights.take(points["_setup"].to_numpy()).set_axis(points.index)
    memory = heights["slope"] * points["intensity"]
    is_packed = points["gflops"] > heights["peak"] * PRINT_SLACK
    peak = heights["peak"].mask(is_packed, heights["packed_peak"])
    # With no peak to go by, only a memory roof below every possible peak is sure.
    roof = memory.clip(upper=peak).where(peak.notna() | (memory <= heights["lowest_gflops"]))
    roof = roof.where((points["gflops"] > 0) & (roof > 0))
    part = pd.Series("peak", points.index).mask(is_packed, "packed_peak").where(memory >= peak, "slope")
    return heights.assign(roof=roof, part=part.where(roof.notna()))


def _placed(kernels: pd.DataFrame, setups: Sequence[Row], ceilings: Ceilings) -> pd.DataFrame:
    in_use, on_paper = zip(*map(ceilings.roofs, setups), strict=True)
    # A model's points come with the roofs that it worked from.
    is_model = kernels["origin"] == "model"
    points = kernels.assign(gflops=kernels["gflops"].mask(is_model))
    gflops, used, spec = points["gflops"], _under(points, in_use), _under(points, on_paper)

    def of_ceiling(column: str) -> "pd.Series[str]":
        which = points[["_setup"]].assign(part=used["part"])
        return map_rows(which, lambda setup, part: part and getattr(in_use[setup], part)[column]).astype(
            "str"
        )

    reasons = [_why_no_roof(s, roof, bool(ceilings.over(s))) for s, roof in zip(setups, in_use, strict=True)]
    no_roof = _by_setup(points, reasons).where(used["roof"].isna() & (gflops > 0) & (points["intensity"] > 0))
    units = [r.peak and f"unit unknown, so the higher roof ({r.peak['unit']}) is used" for r in in_use]
    unsure = _by_setup(points, units).where(np.minimum(used["roof"], used["peak"]) > used["lowest_gflops"])
    above = pd.Series(ABOVE_MEASURED, points.index).where(gflops > used["roof"] * PRINT_SLACK)
    above = above.mask(gflops > spec["roof"] * PRINT_SLACK, ABOVE_SPEC)
    origin = of_ceiling("origin")
    placed = {
        "roof_gflops": used["roof"],
        "roof_fraction": gflops / used["roof"],
        "bound": used["part"].replace({"slope": "memory", "peak": "compute", "packed_peak": "compute"}),
        "roof": of_ceiling("name") + " (" + origin + ")",
    }
    return kernels.drop(columns="_setup").assign(
        **{name: column.mask(is_model, kernels[name]) for name, column in placed.items()},
        roof_origin=origin,
        no_roof=no_roof,
        spec_fraction=gflops / spec["roof"],
        bandwidth_fraction=kernels["bandwidth_gbs"] / spec["slope"],
        flag=_joined(above, kernels["flag"]),
        note=_joined(_joined(kernels["note"], unsure), "no roof: " + no_roof),
    )


def _why_no_roof(point: Row, roof: Roof, has_ceilings: bool) -> str:
    identity: DeviceMatch = point["identity"]
    if identity.device is None and not has_ceilings:
        how = "add" if point["device_type"] == "cpu" else "pass --device ID, or add"
        return f"{identity.doubt}; {how} its name or peaks under [devices.ID] in reportgen.toml"
    if not roof.slope:
        lacking = f"{point['level']} bandwidth"
    elif point["precision"]:
        lacking = f"{point['precision'].upper()} {point['unit'] or 'compute'} peak"
    else:
        return "the precision is not given; add a precision column"
    if point["level"] not in MAIN_MEMORY:
        return f"no {lacking} was measured"
    return f"no {lacking} is known; set it under [devices.{point['device_id'] or 'ID'}] in reportgen.toml"


def _joined(first: "pd.Series[str]", second: "pd.Series[str]") -> "pd.Series[str]":
    return (first + "; " + second).fillna(first).fillna(second)
