"""What rocprof-compute's own collector saves: three tables for each pass and process, joined by ids."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from reportgen.formats.rocprof_compute.counters import WANTED, Dispatch, Kernel, Profile, add_duration, summed
from reportgen.kinds.roofline.table import without_descriptor_suffix
from reportgen.parsing.contract import Damage, Head, InputFile
from reportgen.parsing.delimited import CsvTable, has_columns
from reportgen.parsing.records import Record
from reportgen.parsing.results import Results

_NAME = r"(?P<table>counters|dispatch|kernel_symbols)_(?P<pass>.+)_(?P<pid>\d+)\.csv"
_HEADERS = {
    "counters": ("dispatch_id", "counter_name", "counter_value"),
    "dispatch": ("dispatch_id", "kernel_id", "start_timestamp", "end_timestamp"),
    "kernel_symbols": ("kernel_id", "kernel_name"),
}
_CLOCKS = {"start": "start_timestamp", "end": "end_timestamp"}

_Process = Mapping[str, InputFile]
"""Its files of one pass, under their tables' names."""


def recognises(head: Head) -> bool:
    name = re.fullmatch(_NAME, head.name)
    return name is not None and has_columns(head, _HEADERS[name["table"]])


def read_profile(files: Sequence[InputFile], results: Results) -> Profile:
    """Ids hold only within a process, so a kernel's nth launch in one pass is its nth in the others."""
    passes: dict[str, dict[int, dict[str, InputFile]]] = defaultdict(lambda: defaultdict(dict))
    for file in files:
        if name := re.fullmatch(_NAME, file.name):
            passes[name["pass"]][int(name["pid"])][name["table"]] = file
    gathered: dict[tuple[Kernel, int], Dispatch] = {}
    for processes in passes.values():
        launches: Counter[Kernel] = Counter()
        for _, process in sorted(processes.items()):
            with results.guard_all(list(process.values())):
                for dispatch in _dispatches(process, results):
                    launches[dispatch.kernel] += 1
                    first = gathered.setdefault((dispatch.kernel, launches[dispatch.kernel]), dispatch)
                    if first is not dispatch:
                        first.counters |= dispatch.counters
                        first.durations_ns += dispatch.durations_ns
    return summed(gathered.values(), results)


def _dispatches(process: _Process, results: Results) -> Iterator[Dispatch]:
    if missing := sorted(_HEADERS.keys() - process.keys()):
        raise Damage(f"is part of a pass whose {missing[0]} file is missing")
    tables = {name: CsvTable(file, _HEADERS[name], results) for name, file in process.items()}
    symbols = {record.text("kernel_id"): record for record in tables["kernel_symbols"]}
    counters: dict[str | None, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for record in tables["counters"]:
        # Each instance of a counter has a row.
        if counter := WANTED.get((record.text("counter_name") or "").lower()):
            counters[record.text("dispatch_id")][counter] += record.number("counter_value") or 0

    def dispatch_of(record: Record) -> Dispatch:
        kernel = _kernel(record, symbols.get(record.text("kernel_id")))
        counted = dict(counters[record.text("dispatch_id")])
        dispatch = Dispatch(process["dispatch"], record.line, kernel, counted)
        add_duration(dispatch, record, _CLOCKS)
        return dispatch

    yield from tables["dispatch"].parsed(dispatch_of)
    for file in process.values():
        results.used(file, "a part of a profile")


def _kernel(dispatch: Record, symbol: Record | None) -> Kernel:
    if symbol is None or not (name := symbol.text("kernel_name")):
        raise Damage("its kernel has no name among the symbols")
    return Kernel(
        without_descriptor_suffix(name),
        threads=dispatch.integer("grid_size"),
        block_size=dispatch.integer("workgroup_size"),
        registers=symbol.integer("arch_vgpr"),
        accumulators=symbol.integer("accum_vgpr"),
        scalar_registers=symbol.integer("sgpr"),
        shared_mem_bytes=dispatch.integer("lds_per_workgroup"),
    )
