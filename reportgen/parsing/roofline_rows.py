"""The rows that every roofline format writes: kernels' points and roofs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from reportgen.kinds.roofline.table import CEILINGS, rate_unit
from reportgen.model.schema import Row
from reportgen.parsing.inputs import InputFile
from reportgen.parsing.results import Results


class Roofs(NamedTuple):
    """Adds one device's ceilings. Tools write 0 for a roof that the device does not have."""

    results: Results
    file: InputFile
    device: str | None
    reference: str
    origin: str = "measured"
    node: str | None = None
    logged_settings: str | None = None
    gpu_index: int | None = None

    def bandwidth(self, line: int | None, level: str, gbs: float | None) -> None:
        self._add(line, gbs, kind="bandwidth", name=level, level=level, value_unit="GB/s")

    def compute(
        self, line: int | None, precision: str, unit: str, gflops: float | None, packed: bool = False
    ) -> None:
        name = f"{precision.upper()} {'packed' if packed else unit}"
        columns = {"precision": precision, "unit": unit, "value_unit": rate_unit(precision)}
        self._add(line, gflops, kind="compute", name=name, **columns)

    def _add(self, line: int | None, value: float | None, **columns: str) -> None:
        if value and value > 0:
            known = {"device": self.device, "origin": self.origin, "reference": self.reference}
            place = {"node": self.node, "logged_settings": self.logged_settings, "gpu_index": self.gpu_index}
            self.results.add(CEILINGS, self.file, line, value=value, **known, **place, **columns)


def point(flops: float | None, traffic_bytes: float | None, time_us: float) -> Row:
    """A kernel's figures from what one launch did."""
    return {
        "time_us": time_us,
        "flops": flops,
        "bytes": traffic_bytes,
        "gflops": flops / time_us / 1e3 if flops else None,
        "intensity": flops / traffic_bytes if flops and traffic_bytes else None,
        "bandwidth_gbs": traffic_bytes / time_us / 1e3 if traffic_bytes else None,
    }


def node_named(host: str | None) -> str | None:
    """A host's short name. None for the names by which any machine calls itself."""
    name = host or ""
    short = name if re.fullmatch(r"[\d.]+", name) else name.partition(".")[0]
    return None if short in ("", "localhost", "127.0.0.1") else short


def note_of(remarks: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, remarks))) or None


def names_a_cpu(device: str | None) -> bool:
    """OpenCL and SYCL list CPUs among their devices."""
    return bool(re.search(r"\b(?:CPU|Xeon|EPYC|Threadripper|Core Processor)\b", device or ""))
