"""perftest: ib_write_bw, ib_send_lat and their kin. A test's server and client count once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isclose

from reportgen.kinds.sweeps.table import WRONG_DATA
from reportgen.model.grouping import grouped_by
from reportgen.model.parameters import joined
from reportgen.model.schema import Row
from reportgen.model.units import GB_PER_S
from reportgen.parsing.console import Dialect, Output, Wordings, outputs_in
from reportgen.parsing.contract import Format, Head, InputFile
from reportgen.parsing.failures import HALF_A_ROW, RunError
from reportgen.parsing.numbers import NUMBER
from reportgen.parsing.readings import Reading, add_readings
from reportgen.parsing.results import Results
from reportgen.parsing.sweeps import Sweep, label_of

_PROGRAM = r"ib_(?:write|read|send|atomic)_(?:bw|lat)"
_TITLE = r"(?:RDMA_Write|RDMA_Read|Send|Atomic)[\w ]{0,40}? (?:BW|Latency) Test"
_HEADER = r"#bytes +#iterations +(?:BW peak|t_min|t_avg)"
_DIALECT = Dialect(
    _PROGRAM,
    r"(\* Waiting for client)|(?P<row>allocated .* GPU buffer|Using ROCm Device)"
    rf"|({_TITLE})|(Dual-port *:)|(?P<table>{_HEADER})",
    r"\d+\s+\d+\s+\d|#bytes|remote address|GID: ",
)
_ONE_DIRECTION = r"(?:Local|Remote) results:[\s-]*#bytes.*\n.*"
"""With --report-both, each half of a bidirectional result follows it."""
_SETTINGS = (
    r"(Dual-port|Device|Number of qps|Connection type|Using SRQ|PCIe relax order|[TR]X depth|CQ Moderation"
    r"|Post List|Mtu|Link type|Max inline data|Outstand reads|rdma_cm QPs)[ \t]*: <?([\w-]{1,40})"
)
_OWN_ERRORS: Wordings = {
    "crashed": r"Completion with error|Failed to complete run_iter|Did not get Message|Couldn't post \w{4}",
    "wrong data": r"VALIDATION(?: \[\w{1,10}\])?: FAILED(?: - \d+ error\(s\))?",
    "too slow": r"(?:BW|Msg rate +) ?result is below \w+ limit",
    "setup failed": (
        r"Failed to (?:exchange data|modify QP|create (?:QP|MR))"
        r"|Couldn't (?:connect|create IB resources|allocate MR)"
        r"|Unable to (?:Connect the HCA|init the socket connection|find the Infiniband/RoCE device)"
    ),
}
_IN_CYCLES = r"(?<!\S)(?:-[aFHURez]*C[a-zA-Z]*|--report-cycles)(?!\S)"
"""With this option a table of latencies holds CPU cycles, though its header still says usec."""
# What the header calls MB is 2^20 bytes.
_UNITS = {"MB": "MiB/s", "MiB": "MiB/s", "Gb": "Gb/s"}


@dataclass(eq=False)
class _Side:
    """What the server, or the client, printed of one test."""

    file: InputFile
    line: int
    key: Row
    settings: dict[str, str]
    sweep: Sweep
    error: RunError | None
    is_server: bool
    connection: frozenset[str]
    """The random numbers of both ends' queue pairs, which both sides print."""
    peer: str
    """The other end's address. It is never shown."""
    gpu: str
    is_in_cycles: bool


def _recognises(head: Head) -> bool:
    return head.shows({"#bytes": _HEADER, "Dual-port": _TITLE})


def _read(file: InputFile, results: Results) -> list[_Side]:
    outputs = outputs_in(file, _DIALECT, results)
    sides = []
    for output, following in zip(outputs, [*outputs[1:], None], strict=False):
        side = _side_of(output, file, results)
        has_begun = "#bytes" in output.title or (" Test" in output.title and not following)
        # Two sides that share a console print their titles one after the other, and then their tables.
        if side.error or has_begun or (side.is_server and side.connection):
            sides.append(side)
    return sides


def _side_of(output: Output, file: InputFile, results: Results) -> _Side:
    text, launch = output.text, output.launch
    title = re.search(_TITLE, output.title)
    name = title[0] if title else launch.program or file.stem
    named = re.search(r"(write_imm|write|read|send|atomic)", name.lower())
    is_latency = re.search("Latency|t_avg|t_min", output.title) or "_lat" in launch.program
    op = f"{named[1]}_" if named else ""
    op += "lat" if is_latency else "bibw" if "Bidirectional" in output.title else "bw"
    on_gpu = re.search(r"use_(?:rocm|cuda)", launch.arguments) or re.search(
        r"GPU buffer|Using ROCm Device|Use (?:ROCm|CUDA) memory *: ON", text
    )
    key = {
        "suite": "perftest",
        "op": op,
        "label": label_of(file, f"ib_{op}", launch.devices),
        "placement": "GPU memory" if on_gpu else None,
        "node": launch.node(2),
    }
    sweep = _sweep_of(output, file, results)
    error = output.error(bool(sweep.lines), _OWN_ERRORS)
    remote = re.search(r"remote address: LID (\w+).*(?:\n\s*GID: (\S+))?", text)
    return _Side(
        file,
        output.line,
        key,
        dict(re.findall(_SETTINGS, text)) | launch.settings,
        sweep,
        error or _stops_early(output, sweep),
        "Waiting for client" in output.title,
        frozenset(re.findall(r"QPN \w+ PSN \w+", text)),
        str(remote.groups()) if remote else "",
        "".join(re.findall(r"Using ROCm Device with ID: (\d+)", text)[:1]),
        "t_min" in output.title and bool(re.search(_IN_CYCLES, launch.arguments)),
    )


def _sweep_of(output: Output, file: InputFile, results: Results) -> Sweep:
    text = re.sub(_ONE_DIRECTION, lambda table: "\n" * table[0].count("\n"), output.whole_lines())
    header = re.search(rf"{_HEADER}.*", text)
    if not header:
        return Sweep()
    labels = re.findall(r"#\w+|tps average|\S[^\[]*\[[^\]]*\]", header[0])
    rows: dict[tuple[str, ...], int] = {}
    for line, content in enumerate(text[header.end() :].split("\n"), start=output.line_at(header.start())):
        if re.fullmatch(rf"\s*\d{{1,18}}(?:\s+{NUMBER}){{{len(labels) - 1},}}\s*", content, re.ASCII):
            # Both sides print the same row, and may do so under one header.
            rows.setdefault(tuple(content.split()[: len(labels)]), line)
            results.note_rows([line])
        elif re.match(r"\s*\d+\s+\d+\s+\d", content):
            results.damage(file, line, "this row does not fit the table's header")
    if not rows:
        return Sweep()
    cells = dict(zip((label.partition("[")[0] for label in labels), zip(*rows, strict=True), strict=False))
    sweep = Sweep(list(rows.values()), {}, {"generation": "perftest"})
    sweep.set_sizes(cells["#bytes"])
    if (unit := re.search(r"BW average\[(MB|MiB|Gb)/sec", header[0])) and "BW average" in cells:
        sweep.set_bandwidth(cells["BW average"], _true_unit(_UNITS[unit[1]], cells))
    if "MsgRate" in cells:
        sweep.columns["msgs_per_s"] = [float(cell) * 1e6 for cell in cells["MsgRate"]]
    if times := cells.get("t_avg") or cells.get("t_typical"):
        sweep.shared["latency_basis"] = "average" if "t_avg" in cells else "median"
        sweep.set_latency(times)
    return sweep


def _true_unit(printed: str, cells: Mapping[str, Sequence[str]]) -> str:
    """If only one side has --report_gbits, the other prints its numbers under the wrong header."""
    size, average, rate = (float(cells.get(name, ["0"])[-1]) for name in ("#bytes", "BW average", "MsgRate"))
    fitting = (
        unit for unit in _UNITS.values() if isclose(average * GB_PER_S[unit], size * rate / 1e3, rel_tol=0.1)
    )
    return next(fitting, printed) if average else printed


def _stops_early(output: Output, sweep: Sweep) -> RunError | None:
    """A line of dashes closes the table. Pasted tables often lack it, so it is asked only of a sweep."""
    sizes = sweep.columns.get("msg_bytes", ())
    if output.whole_lines() != output.text:
        return HALF_A_ROW
    if not sizes:
        return None
    if not (sweep.columns.get("bandwidth_gbs", [1])[-1] or sweep.columns.get("msgs_per_s", [0])[-1]):
        return RunError("hung", "no message arrived", line=sweep.lines[-1])
    is_sweep = sizes[0] == 2 and (len(set(sizes)) > 1 or "BW Test" in output.title)
    is_closed = "-----" in output.text.rpartition("#bytes")[2]
    if is_sweep and " Test" in output.title and sizes[-1] < 2**23 and not is_closed:
        return RunError("cut short", f"the table stops at {sizes[-1]} B", line=sweep.lines[-1])
    return None


def _join(found: Sequence[tuple[InputFile, list[_Side]]], results: Results) -> None:
    every = (side for _, sides in found for side in sides)
    tests = grouped_by(every, lambda side: side.connection or side)
    kept = [side for sides in tests.values() for side in _counted_once(sides, results)]
    for in_one_log in grouped_by(kept, lambda side: side.file.source).values():
        _tell_apart(in_one_log)
    for side in kept:
        measures_nothing = side.is_server and side.key["op"] in ("read_lat", "atomic_lat")
        if measures_nothing and not (side.sweep.lines or side.error):
            results.remark(side.file, "is the server's side, which measures nothing in this test")
            continue
        with results.guard(side.file, side.line):
            _record(side, results)


def _record(side: _Side, results: Results) -> None:
    key, sweep = side.key | {"logged_settings": joined(side.settings)}, side.sweep
    if side.error and side.error.failure == "wrong data":
        sweep.shared["flag"] = WRONG_DATA
    if not (side.is_in_cycles and sweep.lines):
        sweep.record(results, side.file, side.line, key, side.error)
        return
    rows = zip(sweep.lines, sweep.columns["msg_bytes"], sweep.columns["latency_us"], strict=True)
    readings = [
        Reading(line, "latency", str(cycles), {"bytes": size}, "cycles", better="lower")
        for line, size, cycles in rows
    ]
    benchmark = ", ".join(filter(None, (key["op"], key["placement"])))
    add_readings(results, side.file, key | {"benchmark": benchmark}, readings)
    results.ended(side.file, side.line, key, side.error or sweep.unusable_numbers())


def _counted_once(sides: list[_Side], results: Results) -> list[_Side]:
    """The server may print only the last size, or nothing. Copies of one side are not a pair."""
    best = max(
        sides,
        key=lambda side: (
            len(side.sweep.lines),
            side.is_in_cycles,
            not side.is_server,
            "TX depth" in side.settings,
        ),
    )
    kept = []
    for side in sides:
        if side is best or (len(sides) > 2 and side.is_server == best.is_server):
            kept.append(side)
        else:
            best.error = best.error or (side.error and side.error._replace(line=0))
            results.used(side.file, "the server's and the client's copies of a test count once")
    return kept


def _tell_apart(sides: list[_Side]) -> None:
    """The scheduler's choice of GPU and of peer is not the test's, unless it changes within one log."""
    if len({side.gpu for side in sides} - {""}) > 1:
        for side in sides:
            side.settings["ROCm Device"] = side.gpu
    for alike in grouped_by(sides, lambda side: str((side.key, side.settings))).values():
        by_peer = grouped_by(alike, lambda side: side.peer)
        if len(by_peer) > 1:
            for number, with_one_peer in enumerate(by_peer.values(), start=1):
                for side in with_one_peer:
                    side.settings["peer"] = f"#{number}"


def _test_named(name: str) -> Row | None:
    program = re.search(_PROGRAM, name)
    return {"suite": "perftest", "op": program[0].removeprefix("ib_")} if program else None


FORMAT = Format(
    "perftest", _recognises, _read, _join, programs=_PROGRAM, banner=_TITLE, test_named=_test_named
)
