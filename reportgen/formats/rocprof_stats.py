"""What rocprof's --stats and `rocpd summary` save: the calls and time of each kernel, or of each API call."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import isclose
from typing import NamedTuple

from reportgen.kinds.metrics.table import METRICS
from reportgen.kinds.roofline.table import KERNELS, without_descriptor_suffix
from reportgen.model.grouping import grouped_by
from reportgen.model.parameters import joined
from reportgen.parsing.contract import Damage, Format, Head, InputFile
from reportgen.parsing.delimited import CsvTable, header_in
from reportgen.parsing.records import Record
from reportgen.parsing.results import Results

_SUITE = "rocprof"
_TRACES_SUITE = "rocprof-compute"
"""That format reads every table of launches. Modules join in the order of their names, so it has done so."""
_STATS = ("Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage")
_SUMMARY = ("Name", "Calls", "DURATION (nsec)", "AVERAGE (nsec)", "PERCENT (INC)")
_ENDING = r"_(?:stats|summary|summary_by_rank)$"
# Tables that are not of kernels have the same header. Each is known by its file's name, or by all its rows'.
_OTHER_TABLES = {
    "HIP API": (r"hip(?:_api)?", r"(?:__)?hip[A-Z]\w*"),
    "HSA API": (r"hsa(?:_api)?", r"hsa_\w+"),
    "memory copies": (r"copy|copies", r"MEMORY_COPY_\w+|Copy(?:Host|Device)To\w+|async-copy\w*"),
    "memory allocations": (
        r"memory_allocations?|scratch_memory",
        r"(?:MEMORY_ALLOCATION|SCRATCH)_\w+",
    ),
    "RCCL API": (r"rccl(?:_api)?", r"nccl(?!Dev|Kernel)[A-Z]\w*"),
    "markers": (r"markers?(?:_api)?|roctx", r"roctx\w+"),
    "domains": (r"domain", r"[A-Z_]+_API\w*|KERNEL_DISPATCH|MEMORY_[A-Z]+|SCRATCH_MEMORY"),
    "other API": (r"_api|rocdecode|rocjpeg|ompt?|kfd|graph_launches|hip_events", r"roc(?:Dec|Jpeg)\w+"),
}


class KernelTotal(NamedTuple):
    line: int | None
    name: str
    calls: int
    duration_ns: float
    percentage: float | None = None


class Totals(NamedTuple):
    """The kernels of one file."""

    kernels: list[KernelTotal]
    is_database: bool = False
    has_counters: bool = False
    device: str | None = None
    node: str | None = None


def by_name(totals: Sequence[KernelTotal]) -> list[KernelTotal]:
    """One total for each name, with its share of them all. The longest comes first."""
    whole_ns = sum(total.duration_ns for total in totals)
    merged = []
    for name, alike in grouped_by(totals, lambda total: total.name).items():
        calls, duration_ns = sum(one.calls for one in alike), sum(one.duration_ns for one in alike)
        merged.append(
            KernelTotal(alike[0].line, name, calls, duration_ns, 100 * duration_ns / (whole_ns or 1))
        )
    return sorted(merged, key=lambda total: -total.duration_ns)


def _recognises(head: Head) -> bool:
    return "duration" in head.lower and header_in(head, (_STATS, _SUMMARY)) is not None


def _read(file: InputFile, results: Results) -> Totals | None:
    """Returns the kernels. API time overlaps theirs, so it goes to `metrics`, where it is not judged."""
    header = header_in(file.head(), (_SUMMARY,)) or _STATS
    table = CsvTable(file, header, results)
    totals = list(table.parsed(lambda record: _total(record, *header[2:])))
    if "Hostname" in table:  # A summary by rank.
        totals = by_name(totals)
    if not totals:
        raise Damage("has a header but no calls: nothing was profiled")
    if not (subject := _subject(file, totals)):
        return Totals(totals)
    for total in totals:
        key = {"suite": _SUITE, "benchmark": subject, "parameters": joined({"name": total.name})}
        for metric, value, unit in (
            ("share_of_time", total.percentage, "%"),
            ("total_time", total.duration_ns, "ns"),
            ("average_time", total.duration_ns / total.calls, "ns"),
            ("calls", total.calls, None),
        ):
            if value is not None:
                results.add(METRICS, file, total.line, metric=metric, value=value, unit=unit, **key)
    return None


def _total(record: Record, total: str, average: str, share: str) -> KernelTotal:
    name, calls, duration_ns = record.text("Name"), record.integer("Calls"), record.number(total)
    if not name or not calls or calls < 0 or duration_ns is None or duration_ns < 0:
        raise Damage("needs a name, a count of calls and a total duration")
    average_ns = record.number(average)
    if average_ns and not isclose(duration_ns / calls, average_ns, rel_tol=0.01, abs_tol=1):
        raise Damage("its total is not its calls times its average; use the file as the profiler wrote it")
    # A spreadsheet rounds a long total, and leaves the shorter average whole.
    if average_ns and "e" in (record.text(total) or "").lower():
        duration_ns = average_ns * calls
    return KernelTotal(record.line, without_descriptor_suffix(name), calls, duration_ns, record.number(share))


def _subject(file: InputFile, totals: Sequence[KernelTotal]) -> str | None:
    """What the table counts; None for kernels."""
    if re.search("kernels?_(?:stats|summary)", file.name):
        return None
    by_file = (
        subject
        for subject, (stem, _) in _OTHER_TABLES.items()
        if re.search(f"(?:{stem}){_ENDING}", file.stem)
    )
    by_rows = (
        subject
        for subject, (_, name) in _OTHER_TABLES.items()
        if all(re.fullmatch(name, total.name) for total in totals)
    )
    return next(by_file, None) or next(by_rows, None)


def join(files: Sequence[tuple[InputFile, Totals]], results: Results) -> None:
    """One profile may be saved as a trace, as a database and as sums of either. Its kernels count once."""
    databases = {file: totals for file, totals in files if totals.is_database}
    traces = _traces(results)
    # One export may cover the databases of several ranks.
    by_folder = grouped_by(databases, lambda file: file.folder).values()
    exportable = {
        _signature([kernel for file in group for kernel in databases[file].kernels]): group
        for group in (list(databases), *by_folder, *([file] for file in databases))
        if group
    }
    traced = {file: trace for sums, trace in traces.items() for file in exportable.get(sums, ())}
    originals = {sums: group[0].source for sums, group in exportable.items()} | traces
    for file, totals in files:
        if totals.is_database:
            original = traced.get(file) or (totals.has_counters and _workload_above(file, traces.values()))
        else:
            original = _trace_beside(file, results) or originals.get(_signature(totals.kernels))
        if original:
            results.used(file, f"its launches are read from {original}")
        else:
            _add_kernels(file, totals, results)


def _signature(kernels: Sequence[KernelTotal]) -> tuple[int, int]:
    """A profile's launches and nanoseconds in all, which stay the same however its kernels are named."""
    return sum(kernel.calls for kernel in kernels), round(sum(kernel.duration_ns for kernel in kernels))


def _traces(results: Results) -> dict[tuple[int, int], str]:
    """The files of launches that have been read, by their signatures."""
    by_source: dict[str, dict[str, KernelTotal]] = defaultdict(dict)
    for row in results.added(KERNELS):
        if row["suite"] == _TRACES_SUITE:
            total = KernelTotal(row["line"], row["kernel"], row["calls"], row["calls"] * row["time_us"] * 1e3)
            by_source[row["source"]][total.name] = total
    return {_signature(list(kernels.values())): source for source, kernels in by_source.items()}


def _trace_beside(file: InputFile, results: Results) -> str | None:
    name = file.name.replace("kernel_stats", "kernel_trace").replace(".stats.", ".")
    account = results.accounts.get(posixpath.join(posixpath.dirname(file.source), name))
    return name if name != file.name and account and account.status == "ok" else None


def _workload_above(file: InputFile, traces: Iterable[str]) -> str | None:
    """rocprof-compute can keep each pass's database in or below the folder of its results."""
    for trace in traces:
        folder, slash, name = trace.rpartition("/")
        if "pmc_perf" in name and file.source.startswith(folder + slash):
            return trace
    return None


def _add_kernels(file: InputFile, totals: Totals, results: Results) -> None:
    if totals.has_counters:
        results.remark(file, "its counters are not read; `rocpd convert -f csv` saves them in a form that is")
    for total in totals.kernels:
        with results.guard(file, total.line):
            results.add(
                KERNELS,
                file,
                total.line,
                suite=_SUITE,
                node=totals.node,
                device=totals.device,
                kernel=total.name,
                origin="measured",
                calls=total.calls,
                time_us=total.duration_ns / total.calls / 1e3 or None,
                time_fraction=total.percentage and total.percentage / 100,
            )


FORMAT = Format("rocprof-stats", _recognises, _read, join)
