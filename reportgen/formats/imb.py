"""Intel MPI Benchmarks. One run prints a table for each benchmark and each number of processes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reportgen.kinds.sweeps.table import WRONG_DATA
from reportgen.model.grouping import grouped_by
from reportgen.model.parameters import joined
from reportgen.model.schema import Row
from reportgen.model.units import size_label
from reportgen.parsing.console import Dialect, Output, outputs_in
from reportgen.parsing.contract import Format, Head, InputFile
from reportgen.parsing.failures import HALF_A_ROW, NO_ROWS, RunError
from reportgen.parsing.numbers import NUMBER
from reportgen.parsing.results import Results
from reportgen.parsing.sweeps import Sweep, label_of
from reportgen.parsing.texts import sections_of

_PROGRAM = r"(?:mpitests-)?IMB-(?:MPI[14]|EXT|IO|NBC|RMA|MT|P2P)(?:-GPU)?"
_BANNER = r"# +Intel ?\(R\) MPI Benchmark"
_TITLE = r"# Benchmarking ([\w-]{1,60}).*\n(?=[ \t]*# (?:#processes|\( \d+ groups))"
_FOOTER = "# All processes entering MPI_Finalize"
_DIALECT = Dialect(
    _PROGRAM,
    rf"({_BANNER})|(?P<command># +\S*{_PROGRAM}\b)|(?P<table># Benchmarking \w)|(?P<footer>{_FOOTER})",
    rf"\d+ +(?:\d|out-of-mem|time-out|int-overflow)|{_FOOTER}",
)
_SIGNS = {"MPI Benchmark": rf"^[ \t]*+{_BANNER}", "#repetitions": _TITLE}
_COUNTS = ("Group", "#bytes", "#repetitions")
_TIMES = ("t_avg[usec]", "t[usec]", "t_ovrl[usec]")
_NOT_MEASURED = r"\s*(?:\d+ +)??(\d{1,18}) +(out-of-mem|int-overflow|time-out)"
_LIMITS = {
    "out-of-mem": "IMB's memory limit (out-of-mem), which -mem raises",
    "int-overflow": "the largest count that MPI takes (int-overflow)",
}


@dataclass
class _Table:
    line: int
    name: str
    comments: str
    """Between its title and its header."""
    rows: dict[int, dict[str, str]] = field(default_factory=dict)
    """The cells by their labels, under each line's number."""
    error: RunError | None = None


def _recognises(head: Head) -> bool:
    return head.shows(_SIGNS)


def _read(file: InputFile, results: Results) -> None:
    for output in outputs_in(file, _DIALECT, results):
        tables = list(_tables_in(output, file, results))
        error = output.error(has_results=any(table.rows for table in tables)) or _stops_early(output)
        if not tables:
            key = {"suite": "imb", "label": label_of(file, None), "node": output.launch.node()}
            results.ended(file, output.line, key, error or NO_ROWS)
            continue
        tables[-1].error = error or tables[-1].error
        # The releases before 2017, which are numbered up to 4.1, count a megabyte as 2^20 bytes.
        unit = "MiB/s" if re.search(rf"{_BANNER}\D+\d\.\d", output.title) else "MB/s"
        for table in tables:
            groups = grouped_by(table.rows.items(), lambda row: row[1].get("Group")) or {None: []}
            for group, rows in groups.items():
                sweep = _sweep_of(dict(rows), unit)
                key = _key_of(table, group, output, file)
                sweep.record(results, file, table.line, key, _defect(sweep) or table.error)


def _stops_early(output: Output) -> RunError | None:
    if output.text != output.whole_lines():
        return HALF_A_ROW
    if re.search(_BANNER, output.title) and _FOOTER not in output.text:
        return RunError("cut short", "the log ends before MPI_Finalize")
    return None


def _tables_in(output: Output, file: InputFile, results: Results) -> Iterator[_Table]:
    for title, body in sections_of(output.whole_lines(), _TITLE):
        header = re.search(r"(?m)^[ \t]*+(?:Group +)?(?:#bytes +)?#repetitions .*\n", body)
        table = _Table(output.line_at(title.start()), title[1], body[: header.start()] if header else body)
        if header:
            first_line = table.line + 1 + body.count("\n", 0, header.end())
            rows = body[header.end() :].partition(_FOOTER)[0]
            _read_rows(table, header[0].split(), first_line, rows, file, results)
        yield table


def _read_rows(
    table: _Table, labels: list[str], first_line: int, text: str, file: InputFile, results: Results
) -> None:
    row = re.compile(r"\s+".join(r"\d{1,18}" if label in _COUNTS else NUMBER for label in labels), re.ASCII)
    not_measured: dict[str, tuple[int, str]] = {}
    for line, content in enumerate(text.split("\n"), start=first_line):
        if row.fullmatch(content.strip()):
            table.rows[line] = dict(zip(labels, content.split(), strict=True))
        elif skipped := re.match(_NOT_MEASURED, content):
            not_measured.setdefault(skipped[2], (line, size_label(int(skipped[1]))))
        elif re.match(r"\s*\d+\s+\d", content):
            results.damage(file, line, "is not a row of the table above it")
    results.note_rows(table.rows)
    for reason, (line, size) in not_measured.items():
        # Healthy collectives on many ranks reach these limits. Time runs out only if they are slow.
        if reason in _LIMITS:
            results.remark(file, f"{table.name} has no results from {size} on, because of {_LIMITS[reason]}")
        else:
            table.error = RunError(
                "cut short", f"IMB's time limit, which -time raises, ran out at {size}", line=line
            )


def _key_of(table: _Table, group: str | None, output: Output, file: InputFile) -> Row:
    def said(pattern: str) -> str | None:
        found = re.search(pattern, table.comments)
        return found[1] if found else None

    op, groups = table.name.lower(), said(r"\( (\d{1,7}) groups of")
    processes = said(r"(?:#processes =|groups of) (\d{1,7})")
    ranks = int(groups or 1) * int(processes) if processes else None
    # The first ranks of a larger job may share a node, where those of a job of their own would not.
    settings = {"idle ranks": said(r"\( (\d+) additional"), "groups": groups, "group": group}
    # IMB-P2P has benchmarks of the same names as IMB-MPI1's.
    part = re.search(r", (?:IMB-)?([\w-]{1,12}) part( \(GPU\))?", output.title)
    backend = f"{part[1]}-gpu" if part and part[2] else part and part[1]
    threads = said(r"threads: (\d{1,7})")
    return {
        "suite": "imb",
        "op": op,
        "backend": backend.lower() if backend and backend != "MPI-1" else None,
        "ranks": ranks,
        "threads": int(threads) if threads else None,
        "label": label_of(file, op, output.launch.devices, said(r"MODE: (\S+)")),
        "node": output.launch.node(ranks),
        "logged_settings": joined(settings | output.launch.settings),
    }


def _sweep_of(rows: dict[int, dict[str, str]], unit: str) -> Sweep:
    sweep = Sweep(list(rows), {}, {"generation": "imb"})
    columns = {label: [row[label] for row in rows.values()] for label in next(iter(rows.values()), ())}
    if "#bytes" in columns:
        sweep.set_sizes(columns["#bytes"])
    if time := next((label for label in _TIMES if label in columns), None):
        sweep.set_latency(columns[time])
        sweep.shared["latency_basis"] = "overall, with computation" if time == "t_ovrl[usec]" else None
    if "Mbytes/sec" in columns:
        sweep.set_bandwidth(columns["Mbytes/sec"], unit)
    if "Msg/sec" in columns:
        sweep.columns["msgs_per_s"] = list(map(float, columns["Msg/sec"]))
    if "defects" in columns:
        sweep.columns["flag"] = [WRONG_DATA if float(cell) else None for cell in columns["defects"]]
    return sweep


def _defect(sweep: Sweep) -> RunError | None:
    for line, flag in zip(sweep.lines, sweep.columns.get("flag", ()), strict=False):
        if flag:
            return RunError("wrong data", "IMB's check found defects", line=line)
    return None


FORMAT = Format("imb", _recognises, _read, programs=_PROGRAM, banner=_BANNER)
