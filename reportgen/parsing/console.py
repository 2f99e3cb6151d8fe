"""Splits a log, or a whole job's console, into the runs of one benchmark, with those that died at launch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from reportgen.parsing.failures import Failure, RunError, cause_of, errors_in, launch_errors_in
from reportgen.parsing.gaps import Above, Gaps, only_starts
from reportgen.parsing.hosts import LAUNCHERS
from reportgen.parsing.inputs import Damage, InputFile
from reportgen.parsing.repeats import tell_apart
from reportgen.parsing.results import Results
from reportgen.parsing.surroundings import Launch
from reportgen.parsing.texts import LineNumbers

_MAX_LINE_CHARS = 4_000
"""No row or command is longer."""
_BLOCKS_ALWAYS_KEPT = 8
_MAX_CHARS = 256 * 2**20
_DEBUG_MESSAGE = r"\n[A-Za-z][\w.-]{0,80}:\d+:\d+ \[\d+\] NCCL INFO (?!\w+ set by env).*"
_ROW_OF_NUMBERS = re.compile(r"\n[0-9 .,\t]++(?=\n)")
_FLUX_REPORT = r"flux-job|job\.exception"
_LSF_REPORT = r"(?s)Sender: LSF System.*?(?:The output \(if any\)|\Z)"
_COMMAND = (
    r"\++ \S|\$ \S|\[?[\w.-]+@[^\n$#]{1,200}[$#] "
    rf"|(?:\w+=\S* |time |\S*/)*+(?:{LAUNCHERS}) (?:-|run)"
)
_NOT_IN_TITLE = ("command", "row", "footer")

Wordings = dict[Failure, str]


class Dialect(NamedTuple):
    """How one benchmark's output is told from the rest of a console. Each field is a regular expression."""

    program: str
    """Its programs' names."""
    openings: str
    """The lines that begin the parts of a run, as one group for each part, in the order of printing.

    A run starts wherever that order starts again. Four names of groups are special. A `table` may repeat
    under any earlier part, and a `row` may repeat until a command or a heading comes between. A `footer`
    never starts a run. A `command` is a launch command that the benchmark's own driver logs.
    """
    own_line: str
    """The start of any line with which its output may end."""
    bare_row: str | None = None
    """A row that is recognised without any opening above it."""
    own_heading: str = "(?!)"
    """The start of a line that it prints, and that looks like a script's heading."""
    host: str | None = None
    """Finds each host that its output names."""


def _marks_of(dialect: Dialect, banners: str) -> re.Pattern[str]:
    """Finds where a run's output has ended: at any benchmark's banner, a heading or a command."""
    return re.compile(
        rf"\n[ \t]*+(?!\d|{dialect.own_heading})"
        rf"(?:(?P<banner>{banners})|(?P<heading>(?:==+|--+|##+) ?\w)|(?P<command>{_COMMAND}))"
    )


@dataclass
class Output:
    """One run. If it died at launch, it has an error and no text."""

    line: int
    text: str
    """From its first line until another program begins."""
    launch: Launch
    title: str = ""
    """Its opening lines, which repeats of a test have in common."""
    launch_error: RunError | None = None
    programs: str = ""

    def __post_init__(self) -> None:
        self.line_at = LineNumbers(self.text, self.line).at

    def whole_lines(self) -> str:
        """The text, less a last line that was cut off, as its last number's missing decimals show."""
        above, _, last = self.text.rpartition("\n")
        ending = re.search(r"(?:\d\s+|^\s+(?=\d+\.))[\d.]+$", last[-80:])
        usual = re.search(r"\.(\d+)\s*$", above[-80:])
        decimals = len(last.rpartition(" ")[2].partition(".")[2])
        return f"{above}\n" if ending and decimals < (len(usual[1]) if usual else 2) else self.text

    def error(
        self, has_results: bool = False, own: Wordings | None = None, start: int = 0
    ) -> RunError | None:
        """What ended the run. `own` is how the benchmark words each failure; what it matches is quoted."""
        # Most of a log is rows of numbers, in which no error need be looked for.
        words = _ROW_OF_NUMBERS.sub("\n", self.text)
        errors = errors_in(self.text[start:] if start else words, self.line_at(start))
        if has_results:
            errors = [error for error in errors if error.can_follow_results_of(self.programs)]
        for failure, wording in (own or {}).items():
            if match := re.search(wording, words, re.MULTILINE):
                line = self.line + words.count("\n", 0, match.end())
                errors.append(RunError(failure, match[0].strip(), line=line))
        if self.launch_error:
            errors.append(self.launch_error)
        return cause_of(sorted(errors, key=lambda error: error.line))


def outputs_in(file: InputFile, dialect: Dialect, results: Results) -> list[Output]:
    text, marks = _text_of(file, dialect), _marks_of(dialect, results.banners)
    gaps = Gaps(dialect.program, marks)
    outputs: list[Output] = []
    lines, position = LineNumbers(text, 0), 0
    above: Above = "nothing"
    for start, end, openings in _spans(text, dialect, marks):
        outputs += starmap(_dead, gaps.died_in(text[position:start], lines.at(position), above))
        own_text = text[start + 1 : end + 1]
        gaps.surroundings.see("".join(opening[0] for opening in openings if opening.lastgroup == "command"))
        title = "".join(opening[0] for opening in openings if opening.lastgroup not in _NOT_IN_TITLE)
        launch = gaps.surroundings.take(own_text)
        outputs.append(Output(lines.at(start) + 1, own_text, launch, title or "rows", None, dialect.program))
        last_own = re.match(rf"(?s:.*)\n[ \t]*+(?:{dialect.own_line}).*", own_text)
        position = openings[-1].end() if openings else start
        if last_own:
            position = max(position, start + 1 + last_own.end())
        above = "results" if last_own else "a silent run"
    outputs += starmap(_dead, gaps.died_in(text[position:], lines.at(position), above, is_last=True))
    last_line = text[position:].rstrip().rpartition("\n")[2]
    if above == "results" and only_starts(last_line, dialect.program):
        silent = RunError("cut short", "the log ends at this command", line=lines.at(len(text.rstrip())))
        outputs.append(_dead(gaps.surroundings.take(""), silent))
    # Flux says how a job ended before it shows the job's output.
    first_error = outputs[0].launch_error if len(outputs) > 1 else None
    if first_error and re.match(_FLUX_REPORT, first_error.message):
        outputs[-1].launch_error = outputs.pop(0).launch_error
    # With no banner of theirs in the file, their own format may never see it.
    for error in launch_errors_in(text):
        if re.fullmatch(results.programs, error.program or "") and not error.is_about(dialect.program):
            results.damage(file, error.line, f"another benchmark did not start: {error.message}")
    results.check_room(file, len(outputs))
    if len(outputs) > 1:
        _tell_apart(outputs, dialect)
    return outputs


def _dead(launch: Launch, error: RunError) -> Output:
    return Output(error.line, "", launch, launch_error=error)


def _tell_apart(outputs: list[Output], dialect: Dialect) -> None:
    for output in outputs:
        if dialect.host and (hosts := re.findall(dialect.host, output.text)):
            output.launch.own = output.launch.own._replace(hosts=tuple(sorted(set(hosts))))
    tell_apart([output.launch for output in outputs], [output.title for output in outputs])


def _text_of(file: InputFile, dialect: Dialect) -> str:
    """The text after one extra line end. What cannot matter is blanked, so that any length fits in memory."""
    blocks, kept, follows_opening = ["\n"], 0, False
    for block in file.blocks():
        if len(block) > 4 * _MAX_LINE_CHARS:
            block = re.sub(rf"(\n.{{{_MAX_LINE_CHARS}}}).+", r"\1", "\n" + block)[1:]
        if " NCCL INFO " in block:
            block = re.sub(_DEBUG_MESSAGE, "\n", block)
        if len(blocks) > _BLOCKS_ALWAYS_KEPT:
            opens = bool(re.search(rf"\n[ \t]*+(?:{dialect.openings}|{dialect.own_line})", "\n" + block))
            if not (opens or follows_opening or errors_in(block)):
                block = "\n" * block.count("\n")
            follows_opening = opens
        blocks.append(block)
        if (kept := kept + len(block)) > _MAX_CHARS:
            raise Damage(f"has results over the limit of {_MAX_CHARS >> 20} MiB for one file")
    text = "".join(blocks)
    # LSF may put its report first. That repeats the job's script, and says how the last run ended.
    if "Sender: LSF System" in text and (report := re.search(_LSF_REPORT, text)):
        blank = "\n" * report[0].count("\n")
        ending = re.findall(r"\n(?:TERM_|Exited with ).*", report[0])
        text = "".join([text[: report.start()], blank, text[report.end() :], *ending])
    return text


def _spans(
    text: str, dialect: Dialect, marks: re.Pattern[str]
) -> Iterator[tuple[int, int, list[re.Match[str]]]]:
    """The line ends before each run and before the next program, and the run's openings."""
    runs: list[list[re.Match[str]]] = []
    for opening in re.finditer(rf"\n[ \t]*+(?:{dialect.openings}).*", text):
        if runs and _continues(runs[-1], opening, marks):
            runs[-1].append(opening)
        elif opening.lastgroup != "footer":
            runs.append([opening])
    limits = [*(openings[0].start() for openings in runs), len(text)]
    end = 0
    for openings, limit in zip([[], *runs], limits, strict=True):
        if openings:
            end = _next_mark(text, openings[-1].end(), limit, marks)
            yield openings[0].start(), end, openings
        while end < limit and dialect.bare_row:
            if not (row := re.compile(rf"\n[ \t]*+{dialect.bare_row}").search(text, end, limit)):
                break
            end = _next_mark(text, row.end(), limit, marks)
            yield row.start(), end, []


def _next_mark(text: str, start: int, limit: int, marks: re.Pattern[str]) -> int:
    following = marks.search(text, start, limit)
    return following.start() if following else limit


def _continues(run: list[re.Match[str]], opening: re.Match[str], marks: re.Pattern[str]) -> bool:
    latest = run[-1]
    if opening.lastindex != latest.lastindex:
        return (opening.lastindex or 0) > (latest.lastindex or 0)
    if opening.lastgroup == "row":
        between = marks.search(opening.string, latest.end(), opening.start())
        return not between or between.lastgroup == "banner"
    return opening.lastgroup == "footer" or (opening.lastgroup == "table" and len(run) > 1)
