"""Which ceilings hold for a point, and which of them make its roof."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from reportgen.kinds.roofline.table import CEILINGS, rate_unit
from reportgen.model.devices import Device
from reportgen.model.repeats import median_of_repeats
from reportgen.model.schema import Row
from reportgen.model.units import MAIN_MEMORY

PRINT_SLACK = 1.005
"""A rate may pass its roof by this factor through rounding alone."""
_FP6_AND_FP4 = ("f6f4", "fp6f4", "fp6fp4")
"""AMD's profiler counts these two precisions together, and they have one peak."""


class Roof(NamedTuple):
    """For the points of one memory level, precision and unit."""

    slope: Row | None = None
    peak: Row | None = None
    packed_peak: Row | None = None
    """A kernel that beats `peak` must be using packed instructions. Without any, this is `peak`."""
    lowest_gflops: float = 0.0
    """The least that the true peak can be, where the precision, its peak or the unit is unknown."""

    @property
    def heights(self) -> Row:
        """Its fields as numbers."""
        parts = {"slope": self.slope, "peak": self.peak, "packed_peak": self.packed_peak}
        return {name: part and part["value"] for name, part in parts.items()} | {
            "lowest_gflops": self.lowest_gflops
        }


class Ceilings:
    """The ceilings of a run, by the points that they hold for."""

    def __init__(self, rows: Iterable[Row]) -> None:
        in_scope = pd.DataFrame(
            [
                (row, scope, row["name"], row["origin"], row["value"])
                for row in rows
                for scope in _scopes(row)
                if row["value"] and _holds_in(row, scope)
            ],
            columns=["row", "scope", "name", "origin", "value"],
        )
        self._rows: dict[tuple[object, ...], list[Row]] = defaultdict(list)
        for roof in median_of_repeats(in_scope, ["scope", "name", "origin"], ["value"]).to_dict("records"):
            self._rows[roof["scope"]].append(roof["row"] | {"value": roof["value"]})
        self._roofs: dict[tuple[object, ...], tuple[Roof, Roof]] = {}

    def over(self, point: Row) -> list[Row]:
        """Those of its file, else of its GPU or folder, and the catalogue's. Of several, the median."""
        *nearest_first, listed = (self._rows.get(scope, []) for scope in _scopes(point))
        found: list[Row] = []
        for rows in nearest_first:
            names = {(row["name"], row["origin"]) for row in found}
            found += [row for row in rows if (row["name"], row["origin"]) not in names]
        return [row for row in found if row["origin"] == "measured" or not listed] + listed

    def roofs(self, point: Row) -> tuple[Roof, Roof]:
        """The roof in use, which prefers measured ceilings, and the roof on paper."""
        scopes = tuple(scope for scope in _scopes(point) if scope in self._rows)
        key = (scopes, point["level"], point["precision"], point["unit"])
        if key not in self._roofs:
            ceilings = self.over(point)
            on_paper = [ceiling for ceiling in ceilings if ceiling["origin"] != "measured"]
            self._roofs[key] = roof_of(ceilings, point), roof_of(on_paper, point)
        return self._roofs[key]


def _holds_in(ceiling: Row, scope: tuple[object, ...]) -> bool:
    """A scope that ends in None holds nothing: two files that name no device may be from two."""
    is_listed = not ceiling["source"]
    return scope[-1] is not None and is_listed == (scope[0] == "catalogue")


def _scopes(row: Row) -> list[tuple[object, ...]]:
    return [
        ("file", row["device"], row["source"]),
        ("gpu", row["folder"], row["device"], row["gpu_index"]),
        ("folder", row["folder"], row["device"]),
        ("catalogue", row["device_id"]),
    ]


def same_level(ceiling: Row, level: str | None) -> bool:
    is_main = ceiling["level"] in MAIN_MEMORY and level in MAIN_MEMORY
    return bool(ceiling["kind"] == "bandwidth" and (ceiling["level"] == level or is_main))


def same_precision(ceiling: Row, precision: str | None) -> bool:
    both = {ceiling["precision"], precision}
    is_shared = not both.isdisjoint(_FP6_AND_FP4) and both <= {*_FP6_AND_FP4, "fp6", "fp4"}
    return bool(ceiling["kind"] == "compute" and (len(both) == 1 or is_shared))


def roof_of(ceilings: Sequence[Row], point: Row) -> Roof:
    slopes = _preferred(ceiling for ceiling in ceilings if same_level(ceiling, point["level"]))
    slope = slopes[-1] if slopes else None
    fitting = [
        c for c in ceilings if same_precision(c, point["precision"]) and point["unit"] in (None, c["unit"])
    ]
    if not fitting:
        # Whatever the peak is, it is no lower than FP64's.
        peaks = [c for c in ceilings if c["kind"] == "compute"]
        lowest = (c["value"] for c in peaks if c["precision"] == "fp64" or not point["precision"])
        return Roof(slope, lowest_gflops=min(lowest, default=0.0))
    units = dict.fromkeys(ceiling["unit"] for ceiling in fitting)
    by_unit = [_preferred(ceiling for ceiling in fitting if ceiling["unit"] == unit) for unit in units]
    plain, packed = ([peaks[end] for peaks in by_unit] for end in (0, -1))
    return Roof(slope, max(plain, key=_value), max(packed, key=_value), min(map(_value, plain)))


def _preferred(ceilings: Iterable[Row]) -> list[Row]:
    """The measured ones if there are any, lowest first."""
    rows = sorted(ceilings, key=_value)
    return [row for row in rows if row["origin"] == "measured"] or rows


def _value(ceiling: Row) -> float:
    return float(ceiling["value"])


def listed_ceilings(device: Device) -> Iterator[Row]:
    """A device's peaks in the catalogue, as rows of `ceilings`."""

    def ceiling(setting: str, name: str, value: float, **columns: str) -> Row:
        return dict.fromkeys(CEILINGS.by_name) | {
            "device": device.name,
            "device_id": device.id,
            "name": name,
            "origin": "config" if setting in device.configured else "spec",
            "reference": device.configured.get(setting, device.source),
            "value": round(value, 6),
            **columns,
        }

    if gbs := device.bandwidth_gbs:
        yield ceiling("bandwidth", "Memory", gbs, kind="bandwidth", level="DRAM", value_unit="GB/s")
    peaks = [(p, "vector", "vector", value) for p, value in device.vector_tflops.items()]
    if device.packed_fp32_tflops:
        peaks.append(("fp32", "vector", "packed", device.packed_fp32_tflops))
    peaks += [(p, "matrix", "matrix", value) for p, value in device.matrix_tflops.items()]
    for precision, unit, word, tflops in peaks:
        name = f"{precision.upper()} {word}"
        columns = {"precision": precision, "unit": unit, "value_unit": rate_unit(precision)}
        yield ceiling(name.lower(), name, tflops * 1e3, kind="compute", **columns)
