"""Scores both of the projection's estimates against times measured on pairs of GPUs.

Usage: python benchmarks/projection.py [CORPUS]

CORPUS/crossgpu holds NeuSight's operator timings and mixbench logs; docs/method.md says where they come from.
"""

import csv
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import NamedTuple

from reportgen.kinds.gemms.table import GEMMS
from reportgen.kinds.projection.analysis import project
from reportgen.kinds.projection.wave_scaling import gamma_of
from reportgen.kinds.roofline.table import KERNELS
from reportgen.model.devices import Catalogue, Device
from reportgen.model.frames import frame_of, rows_of
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.settings import Settings

DEFAULT_CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"

SETS = (
    "Large elementwise, NVIDIA",
    "Add below one wave, NVIDIA",
    "Add below one wave, AMD",
    "mixbench below the ridge",
    "mixbench above the ridge",
    "Linear layer, A100 to H100",
    "Linear layer, NVIDIA",
    "Linear layer, across vendors",
)
ELEMENTWISE, NVIDIA_ADD, AMD_ADD, BELOW_RIDGE, ABOVE_RIDGE, A100_TO_H100, NVIDIA_LINEAR, CROSS_VENDOR = SETS

_ARCHS = {
    "A100": "sm_80",
    "H100": "sm_90",
    "L4": "sm_89",
    "P100": "sm_60",
    "P4": "sm_61",
    "T4": "sm_75",
    "V100": "sm_70",
    "MI100": "gfx908",
    "MI210": "gfx90a",
}
_THREADS = {"sm_75": 1024, "sm_89": 1536, "gfx908": 2560}


class Pair(NamedTuple):
    set: str
    kernel: Row
    origin: Device
    target: Device
    measured_us: float


class Score(NamedTuple):
    """Median absolute errors, as fractions."""

    pairs: int
    wave_scaling: float
    predicted: float
    inside_range: float
    """The share of true times that lie inside the range shown."""


def scores(corpus: Path) -> dict[str, Score]:
    """Every pair goes through `project`, as a user's kernels do."""
    by_target: dict[str, list[Pair]] = defaultdict(list)
    for pair in (*_neusight(corpus / "crossgpu"), *_mixbench(corpus / "crossgpu")):
        by_target[pair.target.id].append(pair)
    errors: dict[str, list[list[float]]] = {name: [] for name in SETS}
    for target, pairs in by_target.items():
        common = {"level": "DRAM", "origin": "measured", "precision": "fp32"}
        rows = [
            {**p.kernel, **common, "kernel": str(n), "device_id": p.origin.id} for n, p in enumerate(pairs)
        ]
        catalogue = Catalogue({device.id: device for pair in pairs for device in (pair.origin, pair.target)})
        tables = {"kernels": frame_of(KERNELS, rows), "gemms": frame_of(GEMMS, [])}
        found = project(Run("pairs", None, "", None, tables), Settings(project_to=[target]), catalogue)
        for pair, row in zip(pairs, rows_of(found), strict=True):
            scaled, ours = (
                abs(row[name] / pair.measured_us - 1) for name in ("wave_scaling_us", "predicted_us")
            )
            errors[pair.set].append([scaled, ours, ours <= row["typical_error"]])
    columns = {name: list(zip(*rows, strict=True)) for name, rows in errors.items()}
    return {name: Score(len(a), median(a), median(b), fmean(c)) for name, (a, b, c) in columns.items()}


def table(found: dict[str, Score]) -> str:
    lines = ["| Set | Pairs | Wave scaling | reportgen | Inside the range |", "|---|--:|--:|--:|--:|"]
    lines += [
        f"| {name} | {s.pairs:,} | {s.wave_scaling:.1%} | {s.predicted:.1%} | {s.inside_range:.0%} |"
        for name, s in found.items()
    ]
    habitat = geometric_mean(score.wave_scaling for score in found.values())
    ours = geometric_mean(score.predicted for score in found.values())
    return "\n".join([*lines, f"| Geometric mean | | {habitat:.1%} | {ours:.1%} | |"])


def _device(name: str, units: str, clock: str, bandwidth: str, vector: str, matrix: str = "") -> Device:
    return Device(
        id=name,
        name=name,
        aliases=(),
        pci_ids=(),
        arch=next((_ARCHS[word] for word in re.split(r"[ -]", name) if word in _ARCHS), None),
        compute_units=int(units),
        clock_mhz=float(clock),
        bandwidth_gbs=float(bandwidth),
        vector_tflops={"fp32": float(vector) / 1e3},
        matrix_tflops={"fp32": float(matrix) / 1e3} if matrix else {},
        packed_fp32_tflops=None,
        source=None,
        configured={},
    )


def _records(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def _neusight(folder: Path) -> Iterator[Pair]:
    columns = ("device", "num_sms", "clock_mhz", "mem_bw_gb_s", "fp32_gflops", "fp32_matrix_gflops")
    devices = {
        record["device"]: _device(*(record[name] for name in columns))
        for record in _records(folder / "neusight_devices.csv")
    }
    operations = defaultdict(list)
    for record in _records(folder / "neusight_subset.csv"):
        operations[record["set"], record["op"], record["shape"]].append(record)
    for records in operations.values():
        for before, after in permutations(records, 2):
            origin, target = devices[before["device"]], devices[after["device"]]
            kernel = {
                "time_us": 1e3 * float(before["latency_ms"]),
                "flops": float(before["derived_flops"]),
                "bytes": float(before["derived_bytes"]),
                "num_blocks": int(before["num_blocks"]),
                "block_size": int(before["block_size"]),
                "unit": "matrix" if before["op"] == "linear" else "vector",
            }
            for name in _sets_of(before["set"], kernel, origin, target) if origin is not target else ():
                yield Pair(name, kernel, origin, target, 1e3 * float(after["latency_ms"]))


def _sets_of(group: str, kernel: Row, origin: Device, target: Device) -> list[str]:
    """Sets are chosen by the thread limit alone, so that they do not depend on the code being scored."""

    def wave(device: Device) -> int:
        per_unit = _THREADS.get(device.arch or "", 2048) // int(kernel["block_size"])
        return (device.compute_units or 0) * max(1, min(32, per_unit))

    small = kernel["num_blocks"] < min(wave(origin), wave(target))
    linear = group == "nvidia linear" and not small
    vendors_differ = ("AMD" in origin.name) != ("AMD" in target.name)
    belongs = {
        ELEMENTWISE: group == "nvidia elementwise",
        NVIDIA_ADD: group == "nvidia add" and small,
        AMD_ADD: group == "amd add" and small,
        A100_TO_H100: linear and "A100" in origin.name and "H100" in target.name,
        NVIDIA_LINEAR: linear,
        CROSS_VENDOR: group == "cross-vendor linear" and not small and vendors_differ,
    }
    return [name for name, member in belongs.items() if member]


def _mixbench(folder: Path) -> Iterator[Pair]:
    """Times are those of 1 GFLOP at the printed rate; the printed times are too coarse."""
    header = (
        r"Device: +(.+)",
        r"\((\d+) MPs",
        r"GPU clock rate: +(\d+)",
        r"bandwidth: +(\S+)",
        r"put: +(\S+)",
    )
    logs = []
    for path in sorted(folder.glob("mixbench_*.log")):
        text = path.read_text()
        rows = re.findall(r"^ +(\d+), +([\d.]+), +[\d.]+, *([\d.]+),", text, re.MULTILINE)
        points = {iters: (float(intensity), 1e6 / float(gflops)) for iters, intensity, gflops in rows}
        logs.append((_device(*(re.findall(pattern, text)[0] for pattern in header)), points))
    for (origin, before), (target, after) in permutations(logs, 2):
        ridge = 1e3 * target.vector_tflops["fp32"] / (target.bandwidth_gbs or 0)
        for iters in before.keys() & after.keys():
            intensity, time_us = before[iters]
            kernel = {"time_us": time_us, "flops": 1e9, "bytes": 1e9 / intensity, "unit": "vector"}
            name = ABOVE_RIDGE if gamma_of(1e9, 1e9 / intensity, ridge) < 0.5 else BELOW_RIDGE
            yield Pair(name, kernel, origin, target, after[iters][1])


if __name__ == "__main__":
    corpus = Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_CORPUS
    if not (corpus / "crossgpu").is_dir():
        sys.exit(f"{corpus} has no crossgpu folder; give the corpus's path")
    print(table(scores(corpus)))
