"""High-Performance Linpack. netlib's, rocHPL and the vendors' builds all print the same table."""

import re

from reportgen.kinds.sweeps.table import WRONG_DATA
from reportgen.parsing.console import Dialect, Output, Wordings, outputs_in
from reportgen.parsing.contract import Format, Head, InputFile
from reportgen.parsing.failures import NO_ROWS, RunError
from reportgen.parsing.readings import Reading, add_readings, not_a_result
from reportgen.parsing.results import UNREAD_ROW, Results
from reportgen.parsing.texts import sections_of

_BANNER = r"HPLinpack \d"
"""HPL.dat starts with the same word, but has no version."""
_REFUSAL = r"HPL ERROR .* HPL_pdinfo:\n(?!>>> Illegal input)"
"""Printed in place of the banner. A second error then only says that the input was illegal."""
_SECOND_BANNER = rf"Begin of HPL section\.\n=+\n{_BANNER}"
"""HPC Challenge prints the banner when it starts, and again when it gets to HPL."""
_HEADER = r"T/V +N +NB +P +Q +Time +Gflops"
_FOOTER = r"Finished +\d+ tests with the following"
_ROW_START = r"\b(?P<variant>W[RC]\w{1,12}) +(?P<N>\d{1,12}) +(?P<NB>\d{1,9})\b"
_ROW_END = r" +(?P<P>\d{1,9}) +(?P<Q>\d{1,9}) +[\d.]+ +(?P<gflops>\d\.\d{1,12}e[-+]\d\d|-?nan|inf)"
_RESIDUAL = r"\|\|Ax-b\|\|.* \.{3,} "
_DIALECT = Dialect(
    r"xhpl\w{0,30}|(?:mpirun_|run_)?rochpl",
    rf"({_BANNER}|{_REFUSAL})|({_SECOND_BANNER})|(?P<table>{_HEADER})|(?P<footer>{_FOOTER})",
    r"W[RC]\w+ +\d|\|\|Ax-b|End of Tests",
    own_heading="--VVV",
)
_OWN_ERRORS: Wordings = {
    "setup failed": r"(?<=^>>> )[^<\n/]{1,80}(?= <<<)"
    # PTRANS, in HPC Challenge, counts its tests in the same words, but without commas.
    r"|(?<=,\n) +[1-9]\d* tests skipped because of illegal input"
}
_SIGNS = {"HPLinpack ": rf"^[ \t]*+{_BANNER}", "HPL ERROR": rf"^{_REFUSAL}", "T/V ": rf"^[ \t]*+{_HEADER}"}


def _recognises(head: Head) -> bool:
    return head.shows(_SIGNS)


def _read(file: InputFile, results: Results) -> None:
    for output in outputs_in(file, _DIALECT, results):
        key = {"suite": "hpl", **output.launch.place(), "node": output.launch.node()}
        readings = []
        for start, below in sections_of(output.text, _ROW_START):
            line = output.line_at(start.start())
            if not (end := re.match(_ROW_END, below)):
                results.damage(file, line, UNREAD_ROW)
                continue
            problem = {"N": start["N"], "NB": start["NB"], "P": end["P"], "Q": end["Q"]}
            parameters = problem | {"variant": start["variant"]}
            readings.append(Reading(line, "gflops", end["gflops"], parameters, "GFLOP/s"))
            flag = WRONG_DATA if re.search(f"{_RESIDUAL}FAILED", below) else None
            add_readings(results, file, key | {"benchmark": "linpack", "flag": flag}, readings[-1:])
        # A table that was copied out of its log has only its check to show that it ended well.
        has_ended = re.search(f"{_FOOTER}|{_RESIDUAL}PASSED", output.text)
        results.ended(
            file, output.line, key, _error_of(output, readings), "passed" if has_ended else "unknown"
        )


def _error_of(output: Output, readings: list[Reading]) -> RunError | None:
    if failed := re.search(f"{_RESIDUAL}FAILED", output.text):
        return RunError("wrong data", "the residual check failed", line=output.line_at(failed.start()))
    if error := output.error(bool(readings), _OWN_ERRORS) or not_a_result(readings):
        return error
    if not readings:
        return NO_ROWS
    if re.search(_BANNER, output.title) and not re.search(_FOOTER, output.text):
        return RunError("cut short", "the log ends before HPL's count of its tests", line=readings[-1].line)
    return None


FORMAT = Format("hpl", _recognises, _read, programs=_DIALECT.program, banner=_BANNER)
