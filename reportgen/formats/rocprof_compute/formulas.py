"""FLOPs and bytes from AMD's hardware counters."""

import re
from collections.abc import Mapping
from contextlib import suppress

from reportgen.model.units import precision_name
from reportgen.parsing.launches import Work

Counters = Mapping[str, float]

_LANES = 64
_FLOPS_PER_MATRIX_OP = 512
_LDS_BYTES_PER_CYCLE = 32 * 4
_MATRIX = "SQ_INSTS_VALU_MFMA_MOPS_"
_VECTOR_WEIGHTS = {
    Work(precision_name(kind), "vector"): {
        f"SQ_INSTS_VALU_{op}_{kind}": _LANES * flops
        for op, flops in (("ADD", 1), ("MUL", 1), ("FMA", 2), ("TRANS", 1))
    }
    for kind in ("F16", "F32", "F64")
}
_MATRIX_COUNTERS = {
    Work(precision_name(kind), "matrix"): _MATRIX + kind
    for kind in ("F16", "BF16", "F32", "F64", "F8", "F6F4")
}
_NEEDED_FOR_FLOPS = frozenset(
    [name for weights in _VECTOR_WEIGHTS.values() for name in weights] + [*_MATRIX_COUNTERS.values()][:4]
)
_L2_WRITES = tuple(f"TCP_TCC_{kind}_REQ_sum" for kind in ("WRITE", "ATOMIC_WITH_RET", "ATOMIC_WITHOUT_RET"))
_REQUESTS = ("RDREQ", "RDREQ_32B", "RDREQ_64B", "RDREQ_128B", "WRREQ", "WRREQ_64B")
_WIDE_LINE_ARCHS = ("gfx940", "gfx941", "gfx942", "gfx950")

COUNTERS = (
    *sorted({*_NEEDED_FOR_FLOPS, *_MATRIX_COUNTERS.values()}),
    _MATRIX + "I8",
    *(f"TCC_{port}_{request}_sum" for port in ("EA", "EA0") for request in _REQUESTS),
    "TCC_BUBBLE_sum",
    "TCP_TCC_READ_REQ_sum",
    *_L2_WRITES,
    "TCP_TOTAL_CACHE_ACCESSES_sum",
    "SQ_LDS_IDX_ACTIVE",
    "SQ_LDS_BANK_CONFLICT",
)
"""The few that the formulas read, out of thousands."""


def arch_of(counters: Counters) -> str | None:
    """For a profile without its sysinfo.csv: each generation has counters that the earlier ones lack."""
    if _MATRIX + "F6F4" in counters or "TCC_EA0_RDREQ_128B_sum" in counters:
        return "gfx950"
    if "TCC_EA0_RDREQ_sum" in counters:
        return "gfx942"
    return "gfx90a" if "TCC_EA_RDREQ_sum" in counters else None


def flops_of(counters: Counters) -> dict[Work, float]:
    """Nothing unless every kind was counted: a profile with a pass missing would give too few."""
    if not counters.keys() >= _NEEDED_FOR_FLOPS:
        return {}
    vector = {
        work: sum(counters[name] * weight for name, weight in weights.items())
        for work, weights in _VECTOR_WEIGHTS.items()
    }
    return vector | {
        work: counters[name] * _FLOPS_PER_MATRIX_OP
        for work, name in _MATRIX_COUNTERS.items()
        if name in counters
    }


def traffic_of(counters: Counters, arch: str | None) -> dict[str, float]:
    """Bytes at each level whose counters are all there."""
    traffic = {}
    if arch:
        # From MI300 on a cache line is 128 B, but writes to L2 still go in 64 B requests.
        line = 128 if arch in _WIDE_LINE_ARCHS else 64
        with suppress(KeyError):
            traffic["HBM"] = _hbm_bytes(counters, arch)
        with suppress(KeyError):
            traffic["L2"] = line * counters["TCP_TCC_READ_REQ_sum"] + 64 * sum(
                counters[n] for n in _L2_WRITES
            )
        with suppress(KeyError):
            traffic["L1"] = line * counters["TCP_TOTAL_CACHE_ACCESSES_sum"]
        with suppress(KeyError):
            cycles = counters["SQ_LDS_IDX_ACTIVE"] - counters["SQ_LDS_BANK_CONFLICT"]
            traffic["LDS"] = cycles * _LDS_BYTES_PER_CYCLE
    # Counters come from different passes, so a difference of two can dip below zero.
    return {level: max(size, 0.0) for level, size in traffic.items()}


def _hbm_bytes(counters: Counters, arch: str) -> float:
    port = "EA0" if arch in _WIDE_LINE_ARCHS else "EA"

    def requests(kind: str) -> float:
        return counters[f"TCC_{port}_{kind}_sum"]

    if arch == "gfx950":
        # Only newer releases of rocprof-compute collect the 128-byte counter.
        of_128, of_64 = requests("RDREQ_128B"), requests("RDREQ_64B")
    else:
        of_128 = counters["TCC_BUBBLE_sum"] if arch in _WIDE_LINE_ARCHS else 0
        of_64 = requests("RDREQ") - requests("RDREQ_32B") - of_128
    read = 128 * of_128 + 64 * of_64 + 32 * requests("RDREQ_32B")
    return read + 32 * (requests("WRREQ") + requests("WRREQ_64B"))


def caveats(
    kernel: str, counters: Counters, arch: str | None, flops: Mapping[Work, float], has_hbm: bool
) -> tuple[str, ...]:
    notes = []
    if not flops:
        notes.append(
            f"not on the chart: {'gfx908 has no' if arch == 'gfx908' else 'the profile lacks'} FLOP counters"
        )
    elif arch in _WIDE_LINE_ARCHS and _MATRIX + "F8" not in counters:
        notes.append("FP8 matrix work was not counted")
    if not has_hbm and arch == "gfx950" and "TCC_EA0_RDREQ_sum" in counters:
        notes.append("HBM bytes are unknown: gfx950 needs the 128 B read counter of newer releases")
    elif not has_hbm:
        notes.append("HBM bytes were not counted")
    if counters.get(_MATRIX + "I8"):
        notes.append("leaves out INT8 matrix work")
    if any(flops.values()) and re.search(r"half2|float2|vector_type<float, 2", kernel):
        notes.append("packed instructions count once, so the FLOPs may be half the true number")
    return tuple(notes)
