"""Units, and numbers as people read them."""

import re
from math import floor, log10

GB_PER_S = {"GB/s": 1.0, "GiB/s": 2**30 / 1e9, "MB/s": 1e-3, "MiB/s": 2**20 / 1e9, "Gb/s": 0.125}
"""Decimal GB/s in one of each unit that a log may use."""

MAIN_MEMORY = ("HBM", "DRAM", "MEM")
"""What profilers call the memory level that a data sheet's bandwidth is for."""

_BYTES = {"B": 1} | {f"{prefix}iB": 1024**power for power, prefix in enumerate("KMGT", start=1)}
_NUMBER = re.compile(rf"(?P<number>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?) ?(?P<unit>{'|'.join(_BYTES)})?", re.ASCII)

_SPELLINGS = {
    "fp64": "f64 float64 double",
    "fp32": "f32 float32 float single",
    "tf32": "xf32 tfloat32",
    "fp16": "f16 float16 half",
    "bf16": "bfloat16",
    "fp8": "f8 bf8 f8_fnuz bf8_fnuz float8",
    "fp6": "f6 bf6",
    "fp4": "f4",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
}
PRECISIONS = tuple(_SPELLINGS)
_PRECISION_OF = {spelling: name for name, others in _SPELLINGS.items() for spelling in others.split()}


def precision_name(spelling: str) -> str:
    """'fp32' for float32, f32_r, FP32 or single. An unknown type keeps its name."""
    bare = spelling.strip().lower().removesuffix("_r")
    return _PRECISION_OF.get(bare, bare)


def size_label(size: int) -> str:
    """'16 B', '1.5 KiB', '1 GiB'. Never rounded, so that two sizes cannot share a label."""
    for unit, scale in (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale and size * 4 % scale == 0:
            return f"{size / scale:.12g} {unit}"
    return f"{size:,} B"


def number_in(value: str | float) -> float | None:
    """A number as it is, and the one that text such as '8', '0.5' or '8 GiB' spells."""
    if not isinstance(value, str):
        return value
    if not (match := _NUMBER.fullmatch(value)):
        return None
    number = float(match["number"])
    return number * _BYTES[match["unit"] or "B"]


def figure(value: float, digits: int = 3) -> str:
    """A number to at least `digits` significant figures, with no exponent."""
    decimals = max(0, digits - 1 - floor(log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def as_logged(value: float) -> str:
    """Two decimals, as benchmarks print them, unless that says too little or too much."""
    return f"{value:,.2f}" if 0.1 <= value < 1000 else figure(value)


def duration(microseconds: float) -> str:
    for unit, scale in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= scale:
            return f"{figure(microseconds / scale)} {unit}"
    return f"{figure(microseconds)} µs"


def time_unit(longest_us: float) -> tuple[str, float]:
    """The unit in which to show times up to this one, and how many of it make a microsecond."""
    if longest_us >= 1e8:
        return "s", 1e-6
    return ("ms", 1e-3) if longest_us >= 1e5 else ("µs", 1.0)


def flop_unit(gflops: float) -> str:
    return "TFLOP/s" if gflops >= 1e3 else "GFLOP/s"


def flop_rate(gflops: float) -> str:
    return f"{figure(gflops / 1e3 if gflops >= 1e3 else gflops)} {flop_unit(gflops)}"


def count_of(count: int, noun: str) -> str:
    """'1 test', '2,000 tests'."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def percent(fraction: float) -> str:
    """A whole percentage that says 0% or 100% only when it is so."""
    if 0 < fraction < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def printable(text: str) -> str:
    """Text that any output can hold, whatever bytes a file or its name had in it."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
