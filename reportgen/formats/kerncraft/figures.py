"""kerncraft's quantities and ECM terms as `cpu_models` columns, for both its text and its JSON."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from reportgen.kinds.cpu_models.table import CPU_LEVELS, ECM_TERMS
from reportgen.model.schema import Row
from reportgen.parsing.contract import Damage

ROOFLINES = ("RooflineFLOP", "RooflineASM", "RooflineIACA", "Roofline")
WRONG_CPU_PEAK = "kerncraft's CPU peak for this model is wrong, so it is left out; use RooflineASM"
"""In kerncraft 0.8.18, RooflineFLOP's is several times too high. So a result that this model calls
memory-bound may really be bound by the core."""

# kerncraft's T and P really are 1e13 and 1e16.
_PREFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e13, "P": 1e16}
_QUANTITY = r"(\d{1,30}(?:\.\d{1,30})?(?:e[-+]?\d{1,2})?) ([kMGTP]?)(\w{1,8}/\w{1,2})"
_COLUMNS = {
    "FLOP/s": ("gflops", 1e9),
    "cy/CL": ("cycles_per_cacheline", 1.0),
    "It/s": ("iterations_per_s", 1.0),
}


class ModelResult(NamedTuple):
    """One model of one kernel at one size. `kernel` and `machine` are paths as kerncraft was given them."""

    line: int
    kernel: str
    machine: str
    model: str
    defines: str
    figures: Row
    bandwidth_kernels: Mapping[str, str]
    """The streaming benchmark that each level's bandwidth comes from."""

    @property
    def subject(self) -> tuple[str, ...]:
        return self.kernel, self.machine, self.model, self.defines


def quantity(text: object) -> tuple[float | None, str]:
    """'39.70 GB/s' is (39.7e9, 'B/s'). Infinite and absent ones have no value."""
    match = re.fullmatch(_QUANTITY, text.strip()) if isinstance(text, str) else None
    return (float(match[1]) * _PREFIXES[match[2]], match[3]) if match else (None, "")


def performance(*quantities: object) -> Row:
    """The columns that these quantities fill. cy/It fills none, as ECM computes it wrongly."""
    row = {}
    for value, unit in map(quantity, quantities):
        if value is not None and unit in _COLUMNS:
            name, scale = _COLUMNS[unit]
            row[name] = value / scale
    return row


def limit_of(level: str, limit: Row) -> Row:
    """What one level alone, or the core ('CPU'), would allow."""
    if level not in (*CPU_LEVELS, "CPU"):
        return {}
    name = level.lower()
    return {f"{name}_gflops": limit.get("gflops"), f"{name}_cycles": limit.get("cycles_per_cacheline")}


def level_of(level: str, limit: Row, bandwidth: object, intensity: float | None) -> Row:
    bytes_per_s, _ = quantity(bandwidth)
    if level not in CPU_LEVELS:
        return {}
    return {
        **limit_of(level, limit),
        f"{level.lower()}_bandwidth_gbs": bytes_per_s and bytes_per_s / 1e9,
        f"{level.lower()}_intensity": intensity,
    }


def terms_of(cycles: Mapping[str, float]) -> Row:
    row: Row = {name.lower(): value for name, value in cycles.items() if name in ECM_TERMS}
    if others := [f"{name} = {value:.1f} cy/CL" for name, value in cycles.items() if name not in ECM_TERMS]:
        row["note"] = "also " + ", ".join(others)
    return row


def ecm_of(overlapping: Mapping[str, float], stacked: Mapping[str, float]) -> Row:
    """The time on one core is the longest of the overlapping terms and the sum of the others."""
    if not overlapping:
        raise Damage("the ECM model has no terms")
    beside, stack = max(overlapping.values()), sum(stacked.values())
    deciding = overlapping if beside >= stack else stacked
    return {
        **terms_of({**overlapping, **stacked}),
        "overlapping": " ".join(overlapping),
        "single_core_cycles": max(beside, stack),
        "bottleneck": _level_of_term(_longest(deciding)),
    }


def on_cores(ecm: Row, cores: int, saturation: int | None) -> Row:
    saturated = cores > 1 and saturation is not None and cores >= saturation
    return {**ecm, "cores": cores, "saturation_cores": saturation} | (
        {"bottleneck": "MEM"} if saturated else {}
    )


def transfers_of(cycles: Mapping[str, float]) -> Row:
    """ECMData says nothing of overlap, so it has no total: its result is its slowest transfer."""
    names = (f"T_{upper}{level}" for upper, level in zip(("L1", *cycles), cycles, strict=False))
    slowest = _longest(cycles)
    return {
        **terms_of(dict(zip(names, cycles.values(), strict=True))),
        "cycles_per_cacheline": cycles[slowest] or None,
        "bottleneck": slowest if cycles[slowest] else None,
    }


def in_core_of(compute: float, loads: float) -> Row:
    return {
        "t_comp": compute,
        "t_regl1": loads,
        "cycles_per_cacheline": max(compute, loads),
        "bottleneck": "CPU",
    }


def braced_ecm_of(cycles: list[float]) -> Row:
    """`{ T_OL || T_nOL | L1-L2 | L2-L3 | L3-MEM }`, as Benchmark and the older ECM give it."""
    if len(cycles) not in (4, 5):
        raise Damage(f"the ECM model has {len(cycles)} terms, not 4 or 5")
    names = ("T_RegL1", "T_L1L2", *(("T_L2L3", "T_L3MEM") if len(cycles) == 5 else ("T_L2MEM",)))
    return ecm_of({"T_comp": cycles[0]}, dict(zip(names, cycles[1:], strict=True)))


def measured_ecm_of(cycles: list[float]) -> Row:
    """Terms from counters. Their sum is not the measured time, so it is not kept."""
    return {**braced_ecm_of(cycles), "single_core_cycles": None}


def _longest(cycles: Mapping[str, float]) -> str:
    """Of equals, the one furthest from the core."""
    return max(reversed(list(cycles)), key=cycles.__getitem__)


def _level_of_term(term: str) -> str:
    if term == "T_comp":
        return "CPU"
    return "MEM" if term == "T_penalty" or term.endswith("MEM") else term[-2:]
