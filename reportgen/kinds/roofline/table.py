"""The tables of kernels and roofs, and their names."""

import re
from functools import lru_cache

from reportgen.model.schema import Judging, Kind, Row, cost, declare, rate, real, share, text, whole
from reportgen.model.units import MAIN_MEMORY

BABELSTREAM = "BabelStream"
"""The suite whose kernels are shown by their bandwidth, and not on a roofline."""
MIXBENCH = "mixbench"
ABOVE_SPEC, ABOVE_MEASURED = "above the roof", "above the measured roof"
"""Values of `flag`."""


def without_descriptor_suffix(name: str) -> str:
    """AMD's profilers often name a kernel by its descriptor's symbol."""
    return name.removesuffix(" [clone .kd]").removesuffix(" (.kd)").removesuffix(".kd")


@lru_cache(maxsize=4096)
def short_kernel(name: str, width: int = 40) -> str:
    """A C++ kernel name without its return type, namespaces and arguments."""
    bare = re.sub(r"(?:\b\w+|<unnamed>|\(anonymous namespace\))::", "", name.removeprefix("void "))
    bare = re.sub(r"(?<=[\w>])\([^()]*\)$", "", bare)
    # Instances of one template differ in their last arguments.
    tail = width // 3
    return bare if len(bare) <= width else f"{bare[: width - tail - 1]}…{bare[-tail:]}"


def kernel_name(row: Row) -> str:
    size = None if row.get("problem_size") is None else f"size {row['problem_size']:,}"
    name = ", ".join(part for part in (short_kernel(row["kernel"]), row.get("precision"), size) if part)
    return f"{name} on {row['device']}" if row.get("device") else name


def rate_unit(precision: str | None) -> str:
    return "GOP/s" if (precision or "").startswith("int") else "GFLOP/s"


def ceiling_name(row: Row) -> str:
    return f"{row['name']} roof of {row['device']}" if row.get("device") else f"{row['name']} roof"


KERNEL_KEY = (
    text("device", "Device"),
    text("kernel", "Kernel"),
    text("precision", "Precision"),
    whole("problem_size", "Problem size"),
    text("level", "Memory level"),
)

KERNELS = declare(
    "kernels",
    "Kernels",
    KERNEL_KEY,
    (
        real("intensity", "Intensity", "FLOP/B"),
        rate("gflops", "Performance", "GFLOP/s"),
        rate("bandwidth_gbs", "Bandwidth", "GB/s"),
        cost("time_us", "Time", "µs"),
        whole("calls", "Launches"),
        real("roof_gflops", "Roof", "GFLOP/s"),
        share("roof_fraction", "Share of roof"),
        text("bound", "Bound"),
        text("roof", "Roof used"),
        text("roof_origin", "Origin of the roof"),
        text("no_roof", "Why there is no roof"),
        share("spec_fraction", "Share of spec roof"),
        share("bandwidth_fraction", "Share of peak bandwidth"),
        share("time_fraction", "Share of kernel time"),
        text("flag", "Flag"),
        text("note", "Note"),
        text("suite", "Suite"),
        text("programming_model", "Programming model"),
        text("unit", "Unit"),
        text("origin", "Origin"),
        real("flops", "FLOPs per launch", number_format="0.00E+00"),
        real("bytes", "Bytes per launch", number_format="0.00E+00"),
        whole("num_blocks", "Blocks"),
        whole("block_size", "Block size"),
        whole("registers_per_thread", "Registers per thread"),
        whole("scalar_registers", "Scalar registers"),
        whole("shared_mem_bytes", "Shared memory", "B"),
        text("device_type", "Device type"),
        whole("gpu_index", "GPU"),
        text("device_id", "Catalogue id"),
    ),
    Judging(
        ("gflops", "bandwidth_gbs", "time_us"),
        kernel_name,
        weight=("time_us", "calls"),
        weight_within=("device",),
        share_column="time_fraction",
        setup=("device",),
        quoted_first={"bandwidth_gbs": {"suite": (BABELSTREAM,)}},
        only={"level": (*MAIN_MEMORY, None), "origin": ("measured",)},
    ),
)

CEILINGS = declare(
    "ceilings",
    "Roofs",
    (text("device", "Device"), text("name", "Roof"), text("origin", "Origin")),
    (
        text("kind", "Kind"),
        rate("value", "Peak", ""),
        text("value_unit", "Peak's unit"),
        share("spec_fraction", "Share of the data sheet's"),
        text("level", "Memory level"),
        text("precision", "Precision"),
        text("unit", "Unit"),
        text("reference", "Reference"),
        whole("gpu_index", "GPU"),
        text("device_id", "Catalogue id"),
    ),
    Judging(
        ("value",),
        ceiling_name,
        only={"origin": ("measured",)},
        unit_column="value_unit",
        setup=("device",),
        reused=True,
    ),
)


KIND = Kind("roofline", (KERNELS, CEILINGS), position=30, draws_on=("gemms",))
