"""Where parsers put what they read. Provenance and each file's status are settled here."""

import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from reportgen.kinds import RESULT_TABLES
from reportgen.model.errors import LimitError
from reportgen.model.privacy import is_private, is_shareable, redact, shown_value
from reportgen.model.schema import Row, Table
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, TESTS
from reportgen.parsing.columns import checked, packed
from reportgen.parsing.failures import Failure, RunError
from reportgen.parsing.inputs import Damage, InputFile
from reportgen.parsing.signs import Signs
from reportgen.parsing.unread_rows import unread_rows

MAX_ROWS = 7_000_000
"""10,000 nodes that each run nine RCCL collectives bring 5.8 million."""
MAX_ROWS_OF_A_FILE = 1_000_000
MAX_ROWS_OF_A_KIND = {table.name: 100_000 for table in RESULT_TABLES if table.name != "sweeps"}
"""A GEMM or a kernel takes far more memory to analyse than a size of a sweep."""
MAX_ROWS_OF_A_KIND["metrics"] = 2_000_000
INTERNAL_ERROR = "reportgen could not read this (please report it)"
UNREAD_ROW = "has a result's numbers, but could not be read"
NO_NUMBERS = "it gave no numbers that reportgen can read"
_MAX_MESSAGE_CHARS = 300
_PROBLEMS_QUOTED = 3
_NOTHING = frozenset({"", "n/a", "na", "none", "unknown"})

TestStatus = Literal["passed", "failed", "superseded", "skipped", "unknown"]


Block = tuple[Any, ...]
"""Rows that were added together: their count, then for each column their shared value or a packed list."""


@dataclass(slots=True)
class Account:
    """What became of one file."""

    rows: int = 0
    facts: int = 0
    has_tests: bool = False
    used: bool = False
    is_unread: bool = False
    problem_count: int = 0
    problems: list[str] = field(default_factory=list)
    first_problem_line: int | None = None
    remarks: list[str] = field(default_factory=list)
    _last_problem: str = ""

    def add_problem(self, line: int | None, message: str) -> None:
        """The tests that one crash ends all report it, and it is one problem."""
        problem = f"line {line}: {message}" if line else message
        if problem != self._last_problem:
            self._last_problem = problem
            self.problem_count += 1
            self.first_problem_line = self.first_problem_line or line
            if len(self.problems) < _PROBLEMS_QUOTED:
                self.problems.append(_quotable(problem))

    @property
    def status(self) -> str:
        if self.is_unread:
            return "unread"
        if self.problem_count:
            return "partial" if self.rows or self.used else "failed"
        return "ok" if self.rows or self.used else "skipped"

    @property
    def message(self) -> str:
        unquoted = self.problem_count - len(self.problems)
        more = [f"and {unquoted:,} more"] if unquoted else []
        return "; ".join([*self.problems, *more, *self.remarks])


@dataclass
class _ConsoleLines:
    """What a format has made of the console that it is reading."""

    rows: set[int | None] = field(default_factory=set)
    others: set[int | None] = field(default_factory=set)


class Results:
    """Each file is read into one of its own. The main process takes them all over, for the joins."""

    def __init__(self, settings: Settings, formats: Sequence[Signs] = ()) -> None:
        self.settings, self.formats = settings, formats
        self.blocks: dict[str, list[Block]] = defaultdict(list)
        self.accounts: dict[str, Account] = defaultdict(Account)
        self.tracebacks: list[str] = []
        self.row_count = 0
        self._facts_seen: set[tuple[str, str, str]] = set()
        self._row_counts: Counter[str] = Counter()
        self._console: _ConsoleLines | None = None

    @property
    def programs(self) -> str:
        """A regular expression for every format's programs."""
        return "|".join(format.programs for format in self.formats if format.programs)

    @property
    def banners(self) -> str:
        return "|".join(format.banner for format in self.formats if format.banner)

    def __getstate__(self) -> dict[str, Any]:
        """Only what `take_over` needs."""
        return {
            "blocks": dict(self.blocks),
            "accounts": dict(self.accounts),
            "tracebacks": self.tracebacks,
            "_facts_seen": tuple(self._facts_seen),
        }

    def take_over(self, other: "Results") -> None:
        for name, blocks in other.blocks.items():
            self._count(name, sum(block[0] for block in blocks))
            self.blocks[name] += blocks
        self.accounts.update(other.accounts)
        self.tracebacks += other.tracebacks
        self._facts_seen.update(other._facts_seen)

    def add(self, table: Table, file: InputFile, line: int | None, /, **values: Any) -> None:
        """One row of results. What is unknown is left out or None, never 0."""
        self.add_rows(table, file, [line], values, {})

    def add_rows(
        self,
        table: Table,
        file: InputFile,
        lines: Sequence[int | None],
        shared: Mapping[str, Any],
        varying: Mapping[str, Sequence[Any]],
    ) -> None:
        """Many rows at once: the values that they share, and a list for each column that varies."""
        self._store(table, file, lines, shared, varying)
        self.accounts[file.source].rows += len(lines)
        self.note_rows(lines)

    def note_rows(self, lines: Iterable[int | None]) -> None:
        """For rows of a console's table that are understood, but are added later or not at all."""
        if self._console:
            self._console.rows.update(lines)

    @contextmanager
    def reading_console(self, file: InputFile) -> Iterator[None]:
        """Within this, a row that is passed over is damage, and a test passes only after some numbers."""
        self._console = lines = _ConsoleLines()
        try:
            yield
        finally:
            self._console = None
        for line in unread_rows(file, set(filter(None, lines.rows)), lines.rows | lines.others):
            self.damage(file, line, UNREAD_ROW)

    def test(
        self,
        file: InputFile,
        line: int | None,
        key: Mapping[str, Any],
        status: TestStatus,
        failure: Failure | None = None,
        message: str = "",
        gives_numbers: bool = True,
    ) -> None:
        """One attempt at a benchmark. `key` holds the columns of `TESTS.key` that are known."""
        if status == "passed" and gives_numbers and self._console and not self._console.rows:
            status, message = "unknown", NO_NUMBERS
        values = {**key, "status": status, "failure": failure, "message": message and _quotable(message)}
        self._store(TESTS, file, [line], values, {})
        self.accounts[file.source].has_tests = True
        if status == "failed":
            self.damage(file, line, f"{failure}: {message}" if message else str(failure))
        elif status == "passed":
            self.accounts[file.source].used = True

    def ended(
        self,
        file: InputFile,
        line: int | None,
        key: Mapping[str, Any],
        error: RunError | None,
        otherwise: TestStatus = "passed",
        gives_numbers: bool = True,
    ) -> None:
        """How a run ended. If its error names a host, that is its `node`, and `ran_on` has all of them."""
        if error is None:
            self.test(file, line, key, otherwise, gives_numbers=gives_numbers)
            return
        if error.node:
            short, hosts = error.node.partition(".")[0], (key.get("node") or "").split(",")
            named = next((host for host in hosts if host.partition(".")[0] == short), error.node)
            key = {**key, "node": named, "ran_on": key["node"] if len(hosts) > 1 else None}
        self.test(file, error.line or line, key, "failed", error.failure, error.message)

    def tests(self) -> list[Row]:
        """For a join: the rows of `tests` that have been recorded so far."""
        return self.added(TESTS)

    def added(self, table: Table) -> list[Row]:
        """For a join: the values of each `add` so far. What `add_rows` was given as lists stays packed."""
        return [dict(zip(table.by_name, block[1:], strict=True)) for block in self.blocks[table.name]]

    def fact(self, file: InputFile, line: int | None, key: str, value: str | None) -> None:
        """A fact about the machine. Blanks, 'N/A' and a file's own repeats are dropped."""
        value = " ".join((value or "").split())
        if value.lower() in _NOTHING or is_private(key) or (file.source, key, value) in self._facts_seen:
            return
        self._facts_seen.add((file.source, key, value))
        shown = _quotable(shown_value(key, value) if is_shareable(key) else value)
        self._store(ENVIRONMENT, file, [line], {"key": key, "value": shown, "origin": "captured"}, {})
        self.accounts[file.source].facts += 1

    def damage(self, file: InputFile, line: int | None, message: str) -> None:
        """Something that should have been a result is not. The file becomes `partial` or `failed`."""
        self.accounts[file.source].add_problem(_true_line(file, line), message)
        if self._console:
            self._console.others.add(line)

    def unread(self, file: InputFile, reason: str) -> None:
        """The file may hold results, or tell of their loss, but cannot be read."""
        self.accounts[file.source].is_unread = True
        self.remark(file, reason)

    def used(self, file: InputFile, remark: str = "") -> None:
        """The file is `ok` even with no rows of its own, as when it was joined to another's."""
        self.accounts[file.source].used = True
        self.remark(file, remark)

    def remark(self, file: InputFile, remark: str) -> None:
        """A word for the Files sheet. A file with nothing but remarks is `skipped`, and they say why."""
        remarks = self.accounts[file.source].remarks
        if remark and len(remarks) < _PROBLEMS_QUOTED and (quoted := _quotable(remark)) not in remarks:
            remarks.append(quoted)

    def each_line(self, file: InputFile, read: Callable[[int, str], None]) -> None:
        """For a format that is read line by line. One bad line does not stop the others."""
        for line, text in file.lines():
            try:
                read(line, text)
            except Damage as damage:
                self.damage(file, line, str(damage))

    def guard(self, file: InputFile, line: int | None = None) -> AbstractContextManager[None]:
        """Turns whatever goes wrong inside into damage to that file or line, and carries on."""
        return self.guard_all([file], line)

    @contextmanager
    def guard_all(self, files: Sequence[InputFile], line: int | None = None) -> Iterator[None]:
        try:
            yield
        except LimitError:
            raise
        except Exception as error:
            reason = self.reason_for(error)
            for file in files:
                self.damage(file, line, reason)

    def reason_for(self, error: Exception) -> str:
        """A parser's own crash may quote anything, so only its traceback, if asked for, gives its words."""
        if isinstance(error, Damage):
            return str(error)
        if self.settings.traceback:
            self.tracebacks.append("".join(traceback.format_exception(error)).rstrip())
        return f"{INTERNAL_ERROR}: {type(error).__name__}; --traceback shows where"

    def check_room(self, file: InputFile, rows: int) -> None:
        """For a parser that gathers rows before adding them: stops it at the limit, not at the memory's."""
        if rows > MAX_ROWS_OF_A_FILE:
            check_row_count(rows, MAX_ROWS_OF_A_FILE, f"results in one file ({file.source})")

    def _store(
        self,
        table: Table,
        file: InputFile,
        lines: Sequence[int | None],
        shared: Mapping[str, Any],
        varying: Mapping[str, Sequence[Any]],
    ) -> None:
        if any(len(values) != len(lines) for values in varying.values()):
            raise ValueError("each varying column needs a value for each line")
        if file.stream:
            lines, shared = [_true_line(file, line) for line in lines], _placed(file, shared)
        columns = table.by_name
        cells = dict.fromkeys(columns)
        for name, value in shared.items():
            if value is not None and name in columns:
                cells[name] = checked(columns[name], value)
        for name, values in varying.items():
            cells[name] = packed(columns[name], values)
        cells["source"], cells["folder"] = file.source, file.folder
        cells["line"] = lines[0] if len(lines) == 1 else packed(columns["line"], lines)
        self._count(table.name, len(lines))
        self.blocks[table.name].append((len(lines), *cells.values()))

    def _count(self, table: str, rows: int) -> None:
        self.row_count += rows
        self._row_counts[table] += rows
        check_row_count(self.row_count)
        check_row_count(self._row_counts[table], MAX_ROWS_OF_A_KIND.get(table), table)


def check_row_count(count: int, limit: int | None = None, what: str = "results") -> None:
    if count > (limit := limit or MAX_ROWS):
        raise LimitError(f"this run is past the limit of {limit:,} {what}; report on less at a time")


def _true_line(file: InputFile, line: int | None) -> int | None:
    return file.line_numbers[line - 1] if line and line <= len(file.line_numbers) else line


def _placed(file: InputFile, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Keeps the streams of one console apart. A container's log may not know its host, as the prefix does."""
    logged = values.get("node") or ""
    if file.node and "," not in logged and not logged.startswith(file.node):
        return {**values, "node": file.node}
    if not logged:
        stream = "stream=" + file.stream.strip("[]:| ").replace(", ", ",")
        return {**values, "logged_settings": ", ".join(filter(None, (values.get("logged_settings"), stream)))}
    return values


def _quotable(text: str) -> str:
    safe = redact(" ".join(text[: 10 * _MAX_MESSAGE_CHARS].split()))
    return safe if len(safe) <= _MAX_MESSAGE_CHARS else safe[: _MAX_MESSAGE_CHARS - 1] + "…"
