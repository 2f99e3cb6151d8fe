"""rocprof-compute (Omniperf) workload folders: the system, its measured roofs and the kernels' counters."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from reportgen.formats.rocprof_compute import native
from reportgen.formats.rocprof_compute.counters import HEADERS, Profile, System, launches_of, read_profile
from reportgen.model.grouping import grouped_by
from reportgen.model.parameters import joined
from reportgen.model.units import precision_name
from reportgen.parsing.contract import Damage, Format, Head, InputFile
from reportgen.parsing.delimited import CsvTable, has_columns, header_in
from reportgen.parsing.launches import Profiler, add_kernels
from reportgen.parsing.records import column_key
from reportgen.parsing.results import Results
from reportgen.parsing.roofline_rows import Roofs, node_named

_PROFILER = Profiler("rocprof-compute", "HBM", sums_precisions=True)
_SYSTEM_HEADERS = (("gpu_arch", "cu_per_gpu", "sbios"), ("gpu_soc", "numCU", "host_rocmver"))
_ROOF_HEADER = ("HBMBw", "L2Bw")
_REFERENCE = "rocprof-compute's roofline benchmark"
# Each fact's column since version 2 of sysinfo.csv, then its column in Omniperf 1.
_FACT_COLUMNS = {
    "host": ("hostname", "host_name"),
    "cpu": ("cpu_model", "host_cpu"),
    "os": ("linux_distro", "host_distro"),
    "os_kernel": ("linux_kernel_version", "host_kernel"),
    "rocm": ("rocm_version", "host_rocmver"),
    "amdgpu": ("amd_gpu_kernel_version",),
    "vbios": ("vbios",),
    "sbios": ("sbios",),
    "gpu_partition": ("compute_partition",),
    "gpu_memory_partition": ("memory_partition",),
}
_BANDWIDTH_COLUMN = r"(hbm|mall|l[012]|lds)bw"
_COMPUTE_COLUMN = r"(mfma|wmma)?((?:mx|[btx])?(?:fp?|i)\d+(?:fp?4)?)"
_OPS = r"(?:fl)?ops"
_PRINTED_ROOF = (
    r"\b(?:(?P<level>HBM|MALL|L[012]|LDS) BW|Peak (?P<unit>MFMA |WMMA |VALU )?(?:FL|I)OPs \((?P<type>\w+)\))"
    r", GPU ID: (?P<gpu>\d+)"
)
_PRINTED_MEAN = r"mean: ?(\d+(?:\.\d+)?) (?:GB/sec|GFLOPS|GOPS)"
# Their benchmarks did not measure the vector unit, and later releases dropped them.
_INVALID_VECTOR_ROOFS = ("fp8", "bf16")
_PASS_FILE = r"(?i)(?:results_)?(?:pmc_perf_\w+|SQC?_\w+|timestamps|pmc_dispatch_info)"


class _Part(NamedTuple):
    """One file of a workload. Roofs and passes mean little alone, so the join reads those."""

    kind: Literal["system", "roof table", "console", "pass", "native", "profile", "unknown"]
    header: tuple[str, ...] = ()
    systems: Sequence[System] = ()
    profile: Profile | None = None


def _is_named_like_a_pass(head: Head) -> bool:
    """Whatever its columns are."""
    return "pmc_perf" in head.name and bool(re.match(r'"?\w+"?(?:,"?\w+"?)+\n', head.text))


def _recognises(head: Head) -> bool:
    has_header = header_in(head, (*HEADERS, *_SYSTEM_HEADERS, _ROOF_HEADER)) or native.recognises(head)
    return bool(has_header) or head.shows({", GPU ID: ": _PRINTED_ROOF}) or _is_named_like_a_pass(head)


def _read(file: InputFile, results: Results) -> _Part:
    head = file.head()
    if native.recognises(head):
        return _Part("native")
    if header := header_in(head, HEADERS):
        if re.fullmatch(_PASS_FILE, file.stem):
            return _Part("pass", header)
        return _Part("profile", profile=read_profile({file: header}, results))
    if header := header_in(head, _SYSTEM_HEADERS):
        return _Part("system", systems=_read_system(file, header, results))
    if has_columns(head, _ROOF_HEADER):
        return _Part("roof table")
    return _Part("unknown" if _is_named_like_a_pass(head) else "console")


def _join(files: Sequence[tuple[InputFile, _Part]], results: Results) -> None:
    for workload in grouped_by(files, lambda pair: pair[0].folder).values():
        parts = dict(workload)
        systems = {system for part in parts.values() for system in part.systems}
        system = systems.pop() if len(systems) == 1 else System()
        _add_roofs(parts, system, results)
        for profile in _profiles(parts, results):
            add_kernels(launches_of(profile, system, results), results, _PROFILER)


def _add_roofs(parts: Mapping[InputFile, _Part], system: System, results: Results) -> None:
    """The console prints the same roofs that the table saves, so it counts only where there is no table."""
    saved = None
    for kind, read in (("roof table", _read_roof_table), ("console", _read_printed_roofs)):
        for file in (file for file, part in parts.items() if part.kind == kind):
            if saved and kind == "console":
                results.remark(file, f"its roofs are read from {saved}")
                continue
            with results.guard(file):
                read(Roofs(results, file, system.device, _REFERENCE, node=system.node))
            if kind == "roof table" and results.accounts[file.source].rows:
                saved = saved or file.name


def _profiles(parts: Mapping[InputFile, _Part], results: Results) -> list[Profile]:
    """The program is run once per set of counters. Those passes are one profile, merged or not."""
    profiles = [part.profile for part in parts.values() if part.profile]
    passes = {file: part.header for file, part in parts.items() if part.kind == "pass"}
    unknown = [file for file, part in parts.items() if part.kind == "unknown"]
    natives = [file for file, part in parts.items() if part.kind == "native"]
    if merged := next((f for f in parts if f.stem.lower() == "pmc_perf" and f not in unknown), None):
        for file in (*passes, *natives, *unknown):
            results.remark(file, f"a part of the profile that {merged.name} holds whole")
        return profiles
    for file in unknown:
        results.unread(file, "is part of a profile, in a layout that reportgen cannot read")
    if not passes:
        return [*profiles, native.read_profile(natives, results)]
    for file in natives:
        results.remark(file, "a part of the profile that the files of its passes hold")
    return [*profiles, read_profile(passes, results)]


def _read_system(file: InputFile, header: tuple[str, ...], results: Results) -> list[System]:
    systems = []
    for record in CsvTable(file, header, results):
        facts = {
            key: next(filter(None, map(record.text, names)), None) for key, names in _FACT_COLUMNS.items()
        }
        model = (record.text("gpu_model") or record.text("name") or "").upper()
        arch = (record.text(header[0]) or "").partition(":")[0].lower()
        facts |= {"gpu": model, "gpu_arch": arch}
        with results.guard(file, record.line):
            facts["gpu_cus"] = str(record.integer(header[1]) or "")
            if chip_id := record.integer("gpu_chip_id") or record.integer("chip_id"):
                facts["gpu_pci_id"] = f"{chip_id:04x}"
        for key, value in facts.items():
            results.fact(file, record.line, key, value)
        results.used(file, "describes the system")
        device = None if model in ("", "NA", "N/A") else model
        systems.append(System(device, arch or None, node_named(facts["host"])))
    return systems


def _of_gpu(roofs: Roofs, gpu: str) -> Roofs:
    index = int(gpu) if gpu.isdecimal() else None
    return roofs._replace(logged_settings=joined({"gpu": gpu}), gpu_index=index)


def _read_roof_table(roofs: Roofs) -> None:
    table = CsvTable(roofs.file, _ROOF_HEADER, roofs.results)
    for record in table:
        of_gpu = _of_gpu(roofs, record.text("device") or record.text("devID") or "")
        for column in table.header:
            key = column_key(column)
            with roofs.results.guard(roofs.file, record.line):
                if level := re.fullmatch(_BANDWIDTH_COLUMN, key):
                    of_gpu.bandwidth(record.line, level[1].upper(), record.number(column))
                elif "ops" in key and (compute := re.fullmatch(_COMPUTE_COLUMN, re.sub(_OPS, "", key))):
                    _add_compute(of_gpu, record.line, compute[2], bool(compute[1]), record.number(column))
                elif re.search("bw|ops", key) and not key.endswith(("low", "high")):
                    roofs.results.remark(
                        roofs.file, f"the column '{column}' is not a roof that reportgen knows"
                    )


def _read_printed_roofs(roofs: Roofs) -> None:
    for line, text in roofs.file.lines():
        if ", GPU ID: " in text and (label := re.search(_PRINTED_ROOF, text)):
            with roofs.results.guard(roofs.file, line):
                mean = re.search(_PRINTED_MEAN, text)
                if not mean or text.count("GPU ID") > 1:
                    raise Damage(f"'{label[0].partition(',')[0]}' has no mean that is a number")
                of_gpu = _of_gpu(roofs, label["gpu"])
                if label["level"]:
                    of_gpu.bandwidth(line, label["level"], float(mean[1]))
                else:
                    _add_compute(of_gpu, line, label["type"], "MA" in (label["unit"] or ""), float(mean[1]))


def _add_compute(roofs: Roofs, line: int, spelling: str, matrix: bool, value: float | None) -> None:
    precision = precision_name(spelling)
    if matrix or precision not in _INVALID_VECTOR_ROOFS:
        roofs.compute(line, precision, "matrix" if matrix else "vector", value)
    elif value:
        roofs.results.remark(
            roofs.file, "left out the vector FP8 and BF16 roofs, which AMD withdrew as invalid"
        )


FORMAT = Format("rocprof-compute", _recognises, _read, _join)
