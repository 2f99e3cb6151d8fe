"""Logs of rocSHMEM's functional tester, and the console of the driver that runs it."""

import re
from collections import defaultdict
from collections.abc import Sequence

from reportgen.model.environment import folder_and_parents
from reportgen.model.tables import SWEEPS
from reportgen.parsers.contract import Format, Head, InputFile
from reportgen.parsers.results import Results
from reportgen.parsers.rocshmem.identity import identify
from reportgen.parsers.rocshmem.scan import COMMAND, Attempt, scan

_SIGNS = re.compile(
    r"(?:###|\*\*\*) Creating Test:|##### Message Size \d|# (?:Volume|Size) \(B\),?\s.*Latency"
    r"|(?:Test|Retry|Skip): +\w+_n\d+"
)


def _recognises(head: Head) -> bool:
    if any(clue in head.text for clue in ("Test: ", "Test:\t", " (B)", "# Message Size")) and _SIGNS.search(
        head.text
    ):
        return True
    return "rocshmem_" in head.lower and any(map(COMMAND.match, head.text.split("\n", 5)[:5]))


def _read(files: Sequence[InputFile], results: Results) -> None:
    attempts: list[Attempt] = []
    rows = 0
    for file in files:
        with results.guard(file):
            found = scan(file, results, rows)
            rows += sum(len(table.lines) for attempt in found for table in attempt.tables)
            identify(found)
            attempts += found
    attempts = _without_replays(attempts, results)
    retried = {(a.file.folder, a.name) for a in attempts if a.is_retry and a.outcome()[0] != "unknown"}
    for attempt in attempts:
        with results.guard(attempt.file, attempt.line):
            _record(attempt, (attempt.file.folder, attempt.name) in retried, results)


def _without_replays(attempts: list[Attempt], results: Results) -> list[Attempt]:
    """A console repeats the logs beside or below it. They count, and it adds only its verdicts."""
    logs: dict[tuple[str, str | None, bool], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if not attempt.on_console and attempt.name:
            for folder in folder_and_parents(attempt.file.folder):
                logs[folder, attempt.name, attempt.is_retry].append(attempt)
    folders_with_logs = {folder for folder, _, _ in logs}
    kept = []
    for attempt in attempts:
        folders = list(folder_and_parents(attempt.file.folder))
        scope = folders[0] if folders[0] in folders_with_logs else folders[:2][-1]
        twins = logs.get((scope, attempt.name, attempt.is_retry), []) if attempt.on_console else []
        twins = [twin for twin in twins if twin.file.folder == scope] or twins
        if not twins:
            kept.append(attempt)
            continue
        results.used(attempt.file, "the driver's console; tests that have their own log are counted there")
        if len(twins) == 1 and scope == folders[0]:
            twins[0].verdict = attempt.verdict
    return kept


def _record(attempt: Attempt, was_retried: bool, results: Results) -> None:
    file, tables = attempt.file, attempt.tables
    status, failure, message = attempt.outcome()
    key = {**attempt.key, "dtype": tables[0].dtype if len(tables) == 1 else None}
    if status == "failed" and was_retried and not attempt.is_retry:
        results.test(file, attempt.failure_line or attempt.line, key, "superseded", failure, message)
        results.remark(file, f"{failure}, and was replaced by its retry")
        return
    for line, problem in attempt.damage:
        results.damage(file, line, problem)
    for position, table in enumerate(tables, start=1):
        # Before the tester named its data types, only their order told a test's tables apart.
        dtype = table.dtype or (f"type {position}" if len(tables) > 1 else None)
        if table.lines:
            shared, varying = table.measurements(attempt.key)
            results.add_rows(SWEEPS, file, table.lines, {**attempt.key, **shared, "dtype": dtype}, varying)
    results.test(file, attempt.failure_line or attempt.line, key, status, failure, message)
    if status in ("skipped", "unknown"):
        results.used(file)


FORMAT = Format("rocshmem", _recognises, _read)
