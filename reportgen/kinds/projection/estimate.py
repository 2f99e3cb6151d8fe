"""One kernel's time on another GPU. docs/method.md gives the method and its accuracy."""

from math import ceil
from typing import NamedTuple

from reportgen.kinds.projection import occupancy
from reportgen.kinds.projection.occupancy import LaunchShape
from reportgen.kinds.projection.wave_scaling import WaveScaling, gamma_of, wave_scaling
from reportgen.model.devices import Device

NEAR_ROOF = 0.6
NEAR_ROOF_ERROR, FAR_FROM_ROOF_ERROR = 0.18, 0.48
"""Median errors on application kernels above and below that share of their roof."""
_LEAST_ERRORS = {"small kernel": 0.27, "GEMM": 0.37}
"""These kinds erred by this much in benchmarks/projection.py, whatever their share of the roof."""

_BRIEF_US = 50


class MeasuredWork(NamedTuple):
    """One launch or call, as it was measured. Rates without a time describe one second's work."""

    time_us: float
    flops: float | None
    bytes: float | None
    precision: str | None
    unit: str | None
    is_gemm: bool
    launch: LaunchShape | None


class Estimate(NamedTuple):
    ratio: float | None = None
    """Time on the target over time on the origin."""
    bound: str | None = None
    kind: str | None = None
    roof_fraction: float | None = None
    """Of the data sheet's roof, on the origin."""
    typical_error: float | None = None
    gamma: float | None = None
    wave_scaling_ratio: float | None = None
    assumed: tuple[str, ...] = ()
    note: str = ""


class _NoPeak(Exception):
    """Says which figure a device lacks."""


class _Ideal(NamedTuple):
    """The least time that the arithmetic, and the memory traffic, could each take."""

    compute_us: float
    memory_us: float


def estimate(work: MeasuredWork, origin: Device, target: Device) -> Estimate:
    try:
        return _estimate(work, origin, target)
    except _NoPeak as lack:
        return Estimate(note=f"not projected: {lack}; set it under [devices.ID] in reportgen.toml")


def speedup_range(speedup: float | None, error: float | None) -> tuple[float | None, float | None]:
    """The true speed-ups for which the estimated time is no further off than `error`."""
    return (speedup * (1 - error), speedup * (1 + error)) if speedup and error else (None, None)


def _estimate(work: MeasuredWork, origin: Device, target: Device) -> Estimate:
    small, misfit, assumed = _fit(work, origin, target)
    counted = work.bytes is not None and bool(work.bytes or work.flops)
    if not counted:
        assumed.append("memory-bound, as its traffic is unknown")
    peaks = (counted and work.flops and _peaks(work, origin, target, assumed)) or (None, None)
    before, after = (
        _ideal(work if counted else work._replace(bytes=1.0), device, peak, small)
        for device, peak in zip((origin, target), peaks, strict=True)
    )
    # A kernel that fills the GPU keeps its share of the roof. A smaller one mostly waits, and only
    # the part of its time that the roof explains moves with the roof.
    moving = 1.0
    if small:
        moving = min(1.0, max(before) / work.time_us) if counted else 0.0
    ratio = 1 - moving + moving * max(after) / max(before)

    bound = "memory" if after.memory_us >= after.compute_us else "compute"
    kind = "GEMM" if work.is_gemm else "small kernel" if small else f"{bound}-bound"
    gamma = gamma_of(work.flops, work.bytes, _ridge(work, target, peaks[1])) if peaks[1] else 1.0
    share = max(_ideal(work, origin, peaks[0], small=False)) / work.time_us
    error = max(NEAR_ROOF_ERROR if share > NEAR_ROOF else FAR_FROM_ROOF_ERROR, _LEAST_ERRORS.get(kind, 0))
    habitat = WaveScaling(None, misfit) if misfit else wave_scaling(origin, target, gamma, work.launch, small)
    return Estimate(
        ratio=ratio,
        bound="latency" if 1 - moving > ratio / 2 else bound,
        kind=kind if counted else None,
        roof_fraction=share if counted else None,
        typical_error=error if counted else None,
        gamma=gamma,
        wave_scaling_ratio=habitat.ratio,
        assumed=tuple(assumed),
        note=f"no wave-scaling figure: {habitat.doubt}" if habitat.doubt else "",
    )


def _fit(work: MeasuredWork, origin: Device, target: Device) -> tuple[bool, str, list[str]]:
    """Whether the launch is below one wave on both GPUs, why it cannot run, and what was assumed."""
    launch = work.launch
    if launch is None:
        assumed = ["fills the GPU (no launch details)"]
        if work.time_us < _BRIEF_US:
            assumed.append(f"launch overhead is small, though it takes under {_BRIEF_US} µs")
        return False, "", assumed
    unlisted = sorted({device.id for device in (origin, target) if not occupancy.is_known(device.arch)})
    assumed = [f"{occupancy.USUAL.threads} threads per unit on {name}" for name in unlisted]
    if not launch.registers_per_thread:
        assumed.append("registers do not limit occupancy")
    moved = launch
    if (origin.arch or "").startswith("gfx") != (target.arch or "").startswith("gfx"):
        moved = LaunchShape(launch.num_blocks, launch.block_size)
        assumed.append("only threads limit occupancy on another vendor's GPU")
    waves = [occupancy.wave_size(origin, launch), occupancy.wave_size(target, moved)]
    for device, wave in zip((origin, target), waves, strict=True):
        if wave is None:
            return False, "", [f"fills the GPU ({device.id} has no compute_units)"]
        if wave == 0:
            misfit = f"zero occupancy, as one block does not fit on {device.id}"
            return False, misfit, ["rebuilt to fit, and fills the GPU"]
    return all(launch.num_blocks < (wave or 0) for wave in waves), "", assumed


def _peaks(
    work: MeasuredWork, origin: Device, target: Device, assumed: list[str]
) -> tuple[float, float] | None:
    """Like-for-like GFLOP/s of both GPUs, or None if one is unknown but cannot matter."""
    precision = work.precision or "fp32"
    if not work.precision:
        assumed.append("fp32")
    vector = max(origin.vector_tflops.get(precision, 0), _packed(origin, precision) or 0)
    too_fast = precision in origin.matrix_tflops and (work.flops or 0) / work.time_us / 1e6 > vector
    matrix = work.unit == "matrix" or (not work.unit and (work.is_gemm or too_fast))
    if matrix and not work.unit:
        assumed.append("uses matrix units where there are any")
    # CDNA 3 quotes its FP32 peak for packed instructions, and CDNA 2 for plain ones.
    if not matrix and (first := _packed(origin, precision)) and (second := _packed(target, precision)):
        return 1e3 * first, 1e3 * second
    peaks = []
    for device in (origin, target):
        tflops = {**device.vector_tflops, **(device.matrix_tflops if matrix else {})}.get(precision)
        if not tflops and _below_fp64_ridge(work, origin) and _below_fp64_ridge(work, target):
            assumed.append(f"memory-bound, as the {precision} peak is no lower than fp64's")
            return None
        if not tflops:
            raise _NoPeak(f"{device.id} has no {precision} {'matrix' if matrix else 'vector'} peak")
        if work.unit == "matrix" and precision not in device.matrix_tflops:
            assumed.append(f"{precision} runs on the vector units of {device.id}")
        peaks.append(1e3 * tflops)
    return peaks[0], peaks[1]


def _below_fp64_ridge(work: MeasuredWork, device: Device) -> bool:
    peak_gflops = 1e3 * device.vector_tflops.get("fp64", 0)
    return (work.flops or 0) * (device.bandwidth_gbs or 0) < (work.bytes or 0) * peak_gflops


def _packed(device: Device, precision: str) -> float | None:
    return (
        device.packed_fp32_tflops if precision == "fp32" and "fp32 vector" not in device.configured else None
    )


def _ideal(work: MeasuredWork, device: Device, peak_gflops: float | None, small: bool) -> _Ideal:
    if not device.bandwidth_gbs:
        raise _NoPeak(f"{device.id} has no memory bandwidth")
    compute_us = (work.flops or 0) / peak_gflops / 1e3 if peak_gflops else 0.0
    if small and work.launch and device.compute_units:
        # The unit with the most blocks finishes last.
        per_unit = work.launch.num_blocks / device.compute_units
        compute_us *= ceil(per_unit) / per_unit
    return _Ideal(compute_us, (work.bytes or 0) / device.bandwidth_gbs / 1e3)


def _ridge(work: MeasuredWork, target: Device, peak_gflops: float) -> float:
    """Habitat knows only the FP32 vector peak. Other precisions take their own."""
    vector = target.vector_tflops.get("fp32") if work.precision in (None, "fp32") else None
    return (1e3 * vector if vector else peak_gflops) / (target.bandwidth_gbs or 1.0)
