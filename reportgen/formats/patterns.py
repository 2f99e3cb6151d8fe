"""A lab's own text log, read into `metrics` by a `[[patterns]]` section of the config."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from io import StringIO
from itertools import starmap, takewhile, zip_longest
from typing import NamedTuple

import regex  # Unlike `re`, it can stop a search that takes too long.

from reportgen.kinds.metrics.table import METRICS
from reportgen.model.errors import LimitError, ReportgenError, nearest
from reportgen.model.parameters import joined
from reportgen.model.settings import Pattern
from reportgen.parsing.contract import Damage, Format, Head, InputFile
from reportgen.parsing.failures import RunError, error_in
from reportgen.parsing.numbers import lost_decimals, step_of
from reportgen.parsing.results import Results

_LONGEST_LINE = 10_000
_SECONDS_PER_LINE = 0.5
_MOST_TIMEOUTS = 6
_BACKTRACKS = "backtracks without end; avoid a repeat within a repeat, such as (\\d+)+"
_NUMBER = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)(?:[eE][-+]?\d+)?"


def format_of(pattern: Pattern) -> Format:
    line = _Expression(pattern, "line", pattern.line)
    heading = _Expression(pattern, "heading", pattern.heading) if pattern.heading else None
    if not pattern.metrics:
        raise ReportgenError(f"{line.name}: `metrics` must name at least one group of `line`")
    for metric in pattern.metrics:
        if metric not in line.groups:
            hint = nearest(metric, line.groups) if line.groups else f"write it as (?P<{metric}>...)"
            raise ReportgenError(f"{line.name}: `line` has no group '{metric}'; {hint}")
    return Format(pattern.name, partial(_recognises, line), partial(_read, pattern, line, heading))


class _Series(NamedTuple):
    benchmark: str
    parameters: str | None
    metric: str
    node: str | None


def _number(metric: str, text: str, earlier: dict[int, str], may_be_cut: bool) -> str:
    """Without its separators, or the full stop of its sentence."""
    number = text.strip().rstrip(".,")
    if not re.fullmatch(_NUMBER, number, re.ASCII):
        is_quotable = re.fullmatch(r"(?i)[-+]?(?:nan|inf)|[\d.,]{1,20}", number)
        raise Damage(f"{metric} is {number if is_quotable else 'text'}, not a number")
    if may_be_cut and lost_decimals(number.replace(",", ""), list(earlier.values())[-8:]):
        raise Damage("is cut off in the middle of a number")
    return number.replace(",", "")


class _Expression:
    """One of a pattern's regular expressions."""

    def __init__(self, pattern: Pattern, key: str, text: str) -> None:
        self.name, self._timeouts = f"[[patterns]] '{pattern.name}'", 0
        try:
            self._compiled = regex.compile(text)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ReportgenError(f"{self.name}: `{key}` is not a regular expression: {error}") from error
        self.groups = list(self._compiled.groupindex)

    def match_in(self, line: str, prefixed: str) -> regex.Match[str] | None:
        """An expression may include the line's prefix."""
        return self._search(line) or (self._search(prefixed) if prefixed not in ("", line) else None)

    def _search(self, line: str) -> regex.Match[str] | None:
        if len(line) > _LONGEST_LINE:
            return None
        try:
            return self._compiled.search(line.rstrip("\n"), timeout=_SECONDS_PER_LINE)
        except TimeoutError:
            self._timeouts += 1
            if self._timeouts > _MOST_TIMEOUTS:
                raise LimitError(f"{self.name} {_BACKTRACKS}") from None
            raise Damage(f"on one of its lines, {self.name} {_BACKTRACKS}") from None


def _lines(text: str, raw: str) -> Iterator[tuple[str, str]]:
    """Each line without its prefix, and with it."""
    return zip_longest(StringIO(text), StringIO(raw), fillvalue="")


def _recognises(line: _Expression, head: Head) -> bool:
    try:
        return any(starmap(line.match_in, _lines(head.text, head.raw)))
    except Damage:
        return True  # So that reading it says what went wrong.


def _read(
    pattern: Pattern, line: _Expression, heading: _Expression | None, file: InputFile, results: Results
) -> None:
    log, first = _Log(pattern, file, results), 1
    for text, raw in zip(file.blocks(), file.raw_blocks(), strict=True):
        others: list[str] = []  # The lines since the last match.
        for number, (bare, prefixed) in enumerate(_lines(text, raw), start=first):
            if heading and (match := heading.match_in(bare, prefixed)):
                log.see_others(others, number - len(others))
                log.see_heading(match.groupdict())
                others = []
            if match := line.match_in(bare, prefixed):
                log.see_result(number, match, lacks_ending=not bare.endswith("\n"))
                others = []
            else:
                others.append(bare)
        first += text.count("\n")
        log.see_others(others, first + (not text.endswith("\n")) - len(others))
        results.check_room(file, sum(map(len, log.numbers.values())))
    log.finish()


class _Log:
    """One file, as far as it has been read."""

    def __init__(self, pattern: Pattern, file: InputFile, results: Results) -> None:
        self._pattern, self._file, self._results = pattern, file, results
        self.numbers: dict[_Series, dict[int, str]] = defaultdict(dict)
        self._heading: dict[str, str | None] = {}
        self._counts: Counter[_Series] = Counter()
        """Of the results under this heading, warm-ups included."""
        self._latest: dict[str, str | None] | None = None
        """The groups of the last result or heading."""
        self._error: RunError | None = None

    def see_others(self, lines: list[str], first: int) -> None:
        self._error = self._error or error_in("".join(lines), first)

    def see_heading(self, groups: dict[str, str | None]) -> None:
        """In 'model (...)|batch (...)', a batch's heading stays under its model's."""
        self._end_section()
        outer = takewhile(lambda name: groups[name] is None, groups)
        self._latest = self._heading = groups | {name: self._heading.get(name) for name in outer}

    def see_result(self, line: int, match: regex.Match[str], lacks_ending: bool) -> None:
        pattern = self._pattern
        own = {name: value or self._heading.get(name) for name, value in match.groupdict().items()}
        # An error that is followed by more results did not end the run.
        self._latest, self._error = (groups := self._heading | own), None
        benchmark, parameters = groups.get("benchmark") or pattern.name, self._parameters(groups)
        for metric in filter(own.get, pattern.metrics):
            series = _Series(benchmark, parameters, metric, groups.get("node"))
            self._counts[series] += 1
            if self._counts[series] > pattern.warmup:
                may_be_cut = lacks_ending and match.end(metric) == match.endpos
                with self._results.guard(self._file, line):
                    self.numbers[series][line] = _number(
                        metric, match[metric], self.numbers[series], may_be_cut
                    )

    def finish(self) -> None:
        self._end_section()
        for series, printed in self.numbers.items():
            metric = self._pattern.metrics[series.metric]
            shared = {"suite": self._pattern.name, "unit": metric.unit, "better": metric.better}
            values, steps = list(map(float, printed.values())), list(map(step_of, printed.values()))
            with self._results.guard(self._file):
                self._results.add_rows(
                    METRICS,
                    self._file,
                    list(printed),
                    shared | series._asdict(),
                    {"value": values, "step": steps},
                )

    def _parameters(self, groups: dict[str, str | None]) -> str | None:
        others = (*self._pattern.metrics, "benchmark", "node")
        return joined({name: value for name, value in groups.items() if name not in others})

    def _end_section(self) -> None:
        if self._error and self._latest is not None:
            op, node = self._latest.get("benchmark") or self._pattern.name, self._latest.get("node")
            key = {
                "suite": self._pattern.name,
                "op": op,
                "node": node,
                "label": self._parameters(self._heading),
            }
            self._results.ended(self._file, None, key, self._error)
        for series, count in self._counts.items():
            if count <= self._pattern.warmup:
                self._results.damage(self._file, None, f"{series.benchmark} ends within its warm-up")
        self._counts, self._error = Counter(), None
