"""The arithmetic of one GEMM: its work, its least traffic and the precision that it runs in."""

from reportgen.model.schema import Row
from reportgen.model.units import precision_name

_ELEMENT_BYTES = {
    **dict.fromkeys(("fp64", "int64", "f32_c"), 8.0),
    **dict.fromkeys(("fp32", "tf32", "int32"), 4.0),
    **dict.fromkeys(("fp16", "bf16"), 2.0),
    **dict.fromkeys(("fp8", "int8"), 1.0),
    "f64_c": 16.0,
    "fp6": 0.75,
    "fp4": 0.5,
}


def gemm_flops(row: Row) -> float:
    """Per call. An unknown batch counts as 1, and a complex multiply-add is four real ones."""
    per_element = 8.0 if (row.get("a_type") or "").endswith("_c") else 2.0
    return float(per_element * row["m"] * row["n"] * row["k"] * (row.get("batch") or 1))


def gemm_bytes(row: Row, reads_c: bool = False) -> float | None:
    """Per call, with each matrix moved once. A type that is not given is taken to be A's."""
    m, n, k = row["m"], row["n"], row["k"]
    total = 0.0
    for matrix, elements in (("a", m * k), ("b", k * n), ("c", m * n * reads_c), ("d", m * n)):
        size = _ELEMENT_BYTES.get(precision_name(row.get(f"{matrix}_type") or row.get("a_type") or ""))
        if size is None:
            return None
        total += size * elements
    return float(total * (row.get("batch") or 1))


def gemm_precision(row: Row) -> str | None:
    """That of A, except that xf32 is a faster way to multiply 32-bit data."""
    precision = precision_name(row.get("a_type") or "") or None
    return (
        "tf32"
        if precision == "fp32" and precision_name(row.get("compute_type") or "") == "tf32"
        else precision
    )
