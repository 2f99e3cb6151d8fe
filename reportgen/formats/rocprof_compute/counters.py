"""rocprof's counter files: a column per counter (wide) or a row per counter (long), merged or per pass."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from reportgen.formats.rocprof_compute import formulas
from reportgen.kinds.roofline.table import without_descriptor_suffix
from reportgen.model.units import count_of
from reportgen.parsing.contract import Damage, InputFile
from reportgen.parsing.delimited import CsvTable
from reportgen.parsing.launches import KernelLaunch
from reportgen.parsing.records import Record
from reportgen.parsing.results import Results

HEADERS = (("Dispatch_ID", "Kernel_Name"), ("Index", "KernelName"))

# Each column's name today, then in Omniperf 1.
_COLUMNS = {
    "dispatch": ("Dispatch_ID", "Index"),
    "kernel": ("Kernel_Name",),
    "gpu": ("GPU_ID",),
    "grid": ("Grid_Size", "grd"),
    "workgroup": ("Workgroup_Size", "wgr"),
    "lds": ("LDS_Per_Workgroup", "lds"),
    "vgpr": ("Arch_VGPR", "vgpr"),
    "start": ("Start_Timestamp", "BeginNs"),
    "end": ("End_Timestamp", "EndNs"),
}
_IDENTITY = ("dispatch", "kernel", "gpu", "grid", "workgroup", "lds")
WANTED = {name.lower(): name for name in formulas.COUNTERS}
# rocprof 1, rocprof 2 and the database, known by these columns, count a node's CPUs before its GPUs.
_COUNTS_CPUS_TOO = ("obj", "XCC_Index", "Counter_Name")
_ROUNDED = re.compile(r"\d(?:[.,]\d{0,10})?[eE]\+?\d+")


class System(NamedTuple):
    """What a workload's sysinfo.csv says."""

    device: str | None = None
    arch: str | None = None
    node: str | None = None


class Kernel(NamedTuple):
    """Launches that are alike in all of this can be added up."""

    name: str
    threads: int | None
    block_size: int | None
    registers: int | None
    accumulators: int | None
    scalar_registers: int | None
    shared_mem_bytes: int | None
    gpu_index: int | None = None


@dataclass(slots=True)
class Dispatch:
    """One launch, as all the passes saw it."""

    file: InputFile
    line: int
    kernel: Kernel
    counters: dict[str, float] = field(default_factory=dict)
    durations_ns: Counter[float] = field(default_factory=Counter)
    fault: str = ""


@dataclass
class _Sum:
    """Launches of one kernel that have the same counters."""

    file: InputFile
    line: int
    calls: int = 0
    duration_ns: float = 0
    counters: Counter[str] = field(default_factory=Counter)


Profile = dict[Kernel, dict[frozenset[str], _Sum]]


def read_profile(headers: Mapping[InputFile, tuple[str, ...]], results: Results) -> Profile:
    """One profile, which is one file or a file per pass."""
    profile = summed(_dispatches(headers, results), results)
    if profile and len(headers) > 1:
        for file in headers:
            results.used(file, f"one of {len(headers)} passes of a profile")
    return profile


def summed(dispatches: Iterable[Dispatch], results: Results) -> Profile:
    profile: Profile = {}
    ruined: Counter[tuple[InputFile, str]] = Counter()
    for dispatch in dispatches:
        if not dispatch.durations_ns:
            ruined[dispatch.file, dispatch.fault] += 1
            continue
        results.check_room(dispatch.file, len(profile))
        sums = profile.setdefault(dispatch.kernel, {})
        total = sums.setdefault(frozenset(dispatch.counters), _Sum(dispatch.file, dispatch.line))
        total.calls += 1
        total.duration_ns += median(dispatch.durations_ns.elements())
        total.counters.update(dispatch.counters)
    for (file, fault), count in ruined.items():
        calls = count_of(count, "kernel call")
        results.damage(file, None, f"ruined timestamps: no time or rate for {calls}, as {fault}")
    return profile


def launches_of(profile: Profile, system: System, results: Results) -> Iterator[KernelLaunch]:
    counted: dict[str, set[str]] = defaultdict(set)
    for kernel, sums in profile.items():
        counted[kernel.name].update(*sums)
    has_a_whole_launch = {k.name for k, sums in profile.items() if frozenset(counted[k.name]) in sums}
    has_a_whole_shape = {k.name for k, sums in profile.items() if set().union(*sums) == counted[k.name]}
    for kernel, sums in profile.items():
        first = next(iter(sums.values()))
        if kernel.name in has_a_whole_launch:
            yield from (_launch(kernel, [total], system) for total in sums.values())
        elif kernel.name not in has_a_whole_shape or set().union(*sums) == counted[kernel.name]:
            yield _launch(kernel, list(sums.values()), system)
        else:
            results.remark(first.file, "left out launch shapes that ran too seldom to get every counter")


def _launch(kernel: Kernel, sums: Sequence[_Sum], system: System) -> KernelLaunch:
    """The mean launch. With --iteration-multiplexing, each launch has only one set of the counters."""
    counters = {}
    for name in {name for total in sums for name in total.counters}:
        having = [total for total in sums if name in total.counters]
        counters[name] = sum(total.counters[name] for total in having) / sum(total.calls for total in having)
    arch, calls = system.arch or formulas.arch_of(counters), sum(total.calls for total in sums)
    flops, traffic = formulas.flops_of(counters), formulas.traffic_of(counters, arch)
    notes = formulas.caveats(kernel.name, counters, arch, flops, "HBM" in traffic)
    if len(sums) > 1:
        notes += ("its counters come from different launches",)
    return KernelLaunch(
        sums[0].file,
        sums[0].line,
        system.device,
        kernel.name,
        sum(total.duration_ns for total in sums) / calls / 1e3,
        flops,
        traffic,
        _shape(kernel, system.arch),
        notes,
        calls,
        system.node,
    )


def _dispatches(headers: Mapping[InputFile, tuple[str, ...]], results: Results) -> Iterator[Dispatch]:
    gathered: dict[tuple[str | None, ...], Dispatch] = {}
    for file, header in headers.items():
        with results.guard(file):
            table = CsvTable(file, header, results)
            columns = {
                role: next((name for name in names if name in table), names[0])
                for role, names in _COLUMNS.items()
            }
            if columns["start"] not in table or columns["end"] not in table:
                if next(iter(table), None) is None:
                    raise Damage("has a header but no kernels: nothing was profiled")
                results.remark(file, "lists kernels without their times")
                continue
            wide = {name: name for name in formulas.COUNTERS if name in table}
            # A merged wide file has a launch to a row, so nothing needs to be kept.
            has_whole_rows = len(headers) == 1 and "Counter_Name" not in table
            identity = [columns[role] for role in _IDENTITY]
            for record in table:
                try:
                    counter = WANTED.get((record.text("Counter_Name") or "").lower())
                    counts = _counts(record, {counter: "Counter_Value"} if counter else wide)
                    key = tuple(map(record.text, identity))
                    dispatch = gathered.get(key) or Dispatch(file, record.line, _kernel(record, columns))
                except Damage as damage:
                    results.damage(file, record.line, str(damage))
                    continue
                dispatch.counters |= counts
                add_duration(dispatch, record, columns)
                if has_whole_rows:
                    yield dispatch
                elif key not in gathered:
                    results.check_room(file, len(gathered))
                    gathered[key] = dispatch
    yield from gathered.values()


def _counts(record: Record, column_of: Mapping[str, str]) -> dict[str, float]:
    counts = {name: record.number(column) for name, column in column_of.items()}
    return {name: count for name, count in counts.items() if count is not None and count >= 0}


def add_duration(dispatch: Dispatch, record: Record, columns: Mapping[str, str]) -> None:
    try:
        start, end = _clock(record, columns["start"]), _clock(record, columns["end"])
        if end <= start:
            raise Damage("they do not end after they begin")
        # While it counts, rocprof 1 starts a kernel's clock where the last one's stopped.
        if record.text("DispatchNs") and start < _clock(record, "DispatchNs") <= end:
            raise Damage("they begin before they were dispatched; profile again without --roof-only")
    except Damage as damage:
        dispatch.fault = str(damage)
    else:
        dispatch.durations_ns[end - start] += 1


def _clock(record: Record, column: str) -> float:
    """Whole nanoseconds stay whole: a float cannot hold them after 104 days of uptime."""
    cell = record.text(column) or ""
    if len(cell) < 21 and cell.isascii() and cell.isdigit():
        value: float | None = int(cell)
    elif _ROUNDED.fullmatch(cell):
        raise Damage("a spreadsheet has rounded them; use the file as the profiler wrote it")
    else:
        try:
            value = record.number(column)
        except Damage:
            value = None
    if not value:
        raise Damage(f"{column} holds no time")
    return value


def _kernel(record: Record, columns: Mapping[str, str]) -> Kernel:
    if not (name := record.text(columns["kernel"])):
        raise Damage("has no kernel name")
    sizes = (columns["grid"], columns["workgroup"], columns["vgpr"], "Accum_VGPR", "SGPR", columns["lds"])
    gpu = record.text(columns["gpu"]) or ""
    names_its_gpu = gpu.isdecimal() and not any(column in record.table for column in _COUNTS_CPUS_TOO)
    kernel = Kernel(without_descriptor_suffix(name), *map(record.integer, sizes))
    return kernel._replace(gpu_index=int(gpu)) if names_its_gpu else kernel


def _shape(kernel: Kernel, arch: str | None) -> dict[str, int | None]:
    registers, accumulators = kernel.registers, kernel.accumulators
    if registers is not None and accumulators:
        # gfx908 keeps accumulators in a register file of their own; later GPUs share one.
        registers = max(registers, accumulators) if arch == "gfx908" else registers + accumulators
    threads, block_size = kernel.threads, kernel.block_size
    return {
        "num_blocks": -(-threads // block_size) if threads and block_size else None,
        "block_size": block_size or None,
        "registers_per_thread": registers or None,
        "scalar_registers": kernel.scalar_registers or None,
        "shared_mem_bytes": kernel.shared_mem_bytes,
        "gpu_index": kernel.gpu_index,
    }
