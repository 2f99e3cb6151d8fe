"""Reads one file: the tester's runs, and what the driver's or CTest's console says of each test."""

import re

from reportgen.formats.rocshmem.identity import banner_in, banner_op, identify
from reportgen.formats.rocshmem.table import HEADER, OLDEST_ROW, SizeTable, SizeTables
from reportgen.formats.rocshmem.verdicts import CONSOLE_LINE, Attempt, DriverConsole, Outcome
from reportgen.model.units import size_label
from reportgen.parsing.console import Dialect, Output, Wordings, outputs_in
from reportgen.parsing.contract import InputFile
from reportgen.parsing.failures import HALF_A_ROW, RunError
from reportgen.parsing.results import Results

PROGRAM = r"rocshmem_(?:functional|example|test)\w*|rocshmem_\w+(?= +-[awz] )"
BANNER = r"Test: |(?:###|\*\*\*) Creating Test"
COMMAND = r"[#+$] (?:\S*/)?(?:mpirun|mpiexec|srun|timeout|env) .*rocshmem_\w+ +-"

_SKIP_BEFORE_BANNER = r"(?:\w+: SKIPPED.*\n){0,64}+"

_DIALECT = Dialect(
    PROGRAM,
    rf"(?!\d+[ ,\t])(?:({CONSOLE_LINE})"
    rf"|(?P<command>{COMMAND})|({_SKIP_BEFORE_BANNER}[^\n#*]{{0,200}}+(?:###|\*\*\*) Creating Test:)"
    rf"|(?P<table>{HEADER}))",
    r"\d+[ ,\t]+\d|\d+\.\d|PASS|error = ",
    OLDEST_ROW,
    own_heading="#+ Message Size",
)
_OWN_ERRORS: Wordings = {
    "wrong data": r"(?i:data validation error|verification failed)|^ *\[?FAIL(?=[]:])",
    "crashed": r"^ *error = \d+|^ *error(?=: .{0,300}\(\d+\) at )(?:: (?:hip\w+|'[a-z ]+'))?",
    "setup failed": (
        r"Error allocating memory from symmetric heap|This test requires exactly|Unknown test name"
        r"|Requested communication volume is smaller|Team \d+ is invalid"
    ),
}
_SAYS_SKIPPED = r"(?m)^ *(?:\w+: )?\[?SKIP(?:PED|PING)?\b"
_SAYS_PASSED = r"\bPASS(?:ED)?\b|\b[Tt]ests? passed\b"
_PRINTS_NOTHING = (
    r"(?:hipmodule_)?init|team_?ctx\w*infra\w*|host\w*|team_?split_?2d|library_info|device_bitcode"
)
_ALWAYS_SWEEPS = r"(?:wg|wave|teamctx|defaultctx)?(?:put|get)(?:nbi)?|alltoall|fcollect|teambroadcast"


def scan(file: InputFile, results: Results) -> list[Attempt]:
    """The runs that a file shows, and then the tests that it names as a console."""
    outputs = outputs_in(file, _DIALECT, results)
    holds_one_op = len({banner_op(banner_in(output.title)) for output in outputs} - {None}) <= 1
    console, runs = DriverConsole(file), []
    for output in outputs:
        tables = SizeTables(output)
        shows_a_run = tables.found or "Creating Test" in output.title or re.search(COMMAND, output.text)
        if console.see(output) and not shows_a_run:
            console.see_error(output.error())
            continue
        identity = identify(output, file, console.name, holds_one_op)
        run = Attempt(file, output.line, identity, on_console=bool(console.name), damage=tables.damage)
        for position, table in enumerate(tables.found, start=1):
            run.sweeps.append(sweep := table.sweep(identity.key))
            # Before the tester named its data types, only their order told a test's tables apart.
            sweep.shared["dtype"] = table.dtype or (f"type {position}" if len(tables.found) > 1 else None)
        results.note_rows([*tables.understood, *(line for line, _ in tables.damage)])
        run.shown = _shown_by(output, tables, run)
        runs.append(run)
    if early_end := console.early_end():
        results.damage(file, None, early_end)
    return runs + console.announced


def _shown_by(output: Output, tables: SizeTables, run: Attempt) -> Outcome:
    sweeps, op = [sweep for sweep in run.sweeps if sweep.lines], run.identity.key["op"] or ""
    if error := output.error(bool(sweeps), _OWN_ERRORS):
        return Outcome("failed", error)
    if tables.cut_at:
        return Outcome("failed", HALF_A_ROW._replace(line=tables.cut_at))
    if tables.damage and not sweeps:
        return Outcome("unknown", doubt="its table could not be read")
    if sweeps and all(sweep.unusable_numbers() for sweep in sweeps):
        if None in sweeps[0].columns.get("latency_us", ()):
            return Outcome("unknown", doubt="its timer did not run", is_weak=True)
        return Outcome("failed", sweeps[0].unusable_numbers())
    if error := next(filter(None, (sweep.nan_row() for sweep in sweeps)), None):
        return Outcome("failed", error)
    if tables.found:
        stop = _early_stop(tables.found[-1], op, run.identity.caps)
        return Outcome("failed", RunError("cut short", stop), is_weak=True) if stop else Outcome("passed")
    return _said_by(output, op)


def _said_by(output: Output, op: str) -> Outcome:
    """For a run with no table."""
    after_banner = output.text.partition("Creating Test")[2]
    # Each PE checks by itself, so one's PASSED does not speak for the others.
    if re.search(r"(?<!\b0 )\bFAILED\b(?!: *0\b)", after_banner):
        return Outcome("failed", RunError("wrong data", "the tester printed FAILED"))
    if re.search(_SAYS_SKIPPED, output.text):
        return Outcome("skipped")
    if after_banner and (re.search(_SAYS_PASSED, after_banner) or re.fullmatch(_PRINTS_NOTHING, op)):
        return Outcome("passed")
    return Outcome("failed", RunError("hung", "no table and no error; it hung or was killed"), is_weak=True)


def _early_stop(table: SizeTable, op: str, caps: dict[str, int]) -> str | None:
    """The tester prints no footer, so only the cap shows that a sweep did not finish."""
    if not table.lines:
        return "the table has no rows"
    if len(table.lines) == 1 and not re.fullmatch(_ALWAYS_SWEEPS, op):
        return None
    reached = {name: int(cells[-1]) for name in caps if (cells := table.column(name))}
    if not caps or len(reached) < len(caps) or any(reached[name] * 2 > cap for name, cap in caps.items()):
        return None
    return next(f"stops at {size_label(reached[name])} of {size_label(cap)}" for name, cap in caps.items())
