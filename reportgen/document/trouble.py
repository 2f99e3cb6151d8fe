"""What went wrong in one run: tests that did not pass, and files that could not be read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from reportgen.document.files import FILES_PAGE, anchor_of_file
from reportgen.model.cutting import FEW, first_and_rest
from reportgen.model.frames import rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.markers import UNKNOWN_FORMAT
from reportgen.model.names import anchor_of_test, sweep_name
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.summary import Item, Tone
from reportgen.model.units import count_of
from reportgen.model.words import in_a_row, listed

_NODES_NAMED = 6
_MANY_UNKNOWN = 5
_NOT_FAILURES: dict[str, tuple[Tone, str, str]] = {
    "unknown": ("warning", "No verdict", "may not have finished"),
    "skipped": ("neutral", "Skipped", "did not run"),
    "superseded": ("neutral", "Retried", "failed, then passed on a retry"),
}


class Trouble:
    def __init__(self, run: Run) -> None:
        self._run = run
        tests, files = run.tests, run.files
        self.statuses: Counter[str] = Counter(tests["status"].value_counts().to_dict())  # type: ignore[arg-type]
        self._not_passed = grouped_by(
            rows_of(tests[tests["status"] != "passed"]), lambda test: test["status"]
        )
        self.failed = self._not_passed.get("failed", [])
        explained = {(test["source"], test["line"]) for test in self.failed}
        troubled = rows_of(files[files["status"].isin(("partial", "failed", "unread"))])
        self.unread = [file for file in troubled if (file["source"], file["line"]) not in explained]
        """Files in trouble, less those whose trouble is a failed test."""
        self.unknown: list[str] = files.loc[files["message"] == UNKNOWN_FORMAT, "source"].tolist()
        """Text files that no format knows."""
        self.files_read = int(files["status"].isin(("ok", "partial", "failed")).sum())

    @property
    def has_many_unknown(self) -> bool:
        return len(self.unknown) >= _MANY_UNKNOWN

    def failure_items(self) -> Iterator[Item]:
        """Tests that failed in the same way share a line."""
        alike = grouped_by(self.failed, _way_of_failing)
        several_folders = len(self._run.folders) > 1
        for tests in sorted(alike.values(), key=len, reverse=True):
            first = tests[0]
            text = f"{_names(tests)}{_where(tests, several_folders)}: {first['message'] or 'failed'}"
            yield Item("bad", first["failure"].capitalize(), text, anchor_of_test(first))

    def other_items(self, name_files: bool) -> Iterator[Item]:
        if name_files:
            yield from self._unread_items()
        if self.has_many_unknown:
            text = f"{len(self.unknown):,} text files are in no format that reportgen knows"
            if name_files:
                text += f": {listed(self.unknown, 2)}"
            yield Item("neutral", "Not read", text, FILES_PAGE)
        yield from self.layout_items()
        for status, (tone, label, what) in _NOT_FAILURES.items():
            if tests := self._not_passed.get(status):
                yield Item(tone, label, f"{_names(tests)} {what}", anchor_of_test(tests[0]))

    def _unread_items(self) -> Iterator[Item]:
        named, rest = first_and_rest(self.unread, FEW)
        for file in named:
            label = "Not read" if file["status"] == "unread" else "Damaged"
            yield Item("warning", label, f"{file['source']}: {file['message']}", anchor_of_file(file))
        if rest:
            text = f"{len(rest):,} more files could not be read in full"
            yield Item("warning", "Damaged", text, anchor_of_file(rest[0]))

    def test_anchors(self) -> set[str]:
        return {anchor_of_test(test) for tests in self._not_passed.values() for test in tests}

    def layout_items(self) -> Iterator[Item]:
        run = self._run
        if run.layout:
            unfit = run.files.loc[run.files[run.layout[0]].isna(), "source"]
            sources = [s for frame in run.results for s in unfit[unfit.isin(frame["source"])].tolist()]
            if sources := list(dict.fromkeys(sources)):
                text = f"{count_of(len(sources), 'file')} with results did not fit it: {listed(sources, 2)}"
                yield Item("warning", "Layout", text, FILES_PAGE)


def _way_of_failing(test: Row) -> tuple[str, str]:
    """Messages that differ only in their numbers say the same."""
    return test["failure"], re.sub(r"\d[\d.e+]*", "", test["message"] or "")


def _names(tests: Sequence[Row]) -> str:
    if len(tests) == 1:
        return sweep_name(tests[0])
    ops = dict.fromkeys(test["op"] or test["suite"] or "unnamed op" for test in tests)
    return f"{len(tests):,} tests of {listed(list(ops))}"


def _where(tests: Sequence[Row], several_folders: bool) -> str:
    """All the nodes, or none: to name only the first would blame it for the rest."""
    nodes = Counter(test["node"] for test in tests)
    if None not in nodes:
        if len(nodes) > _NODES_NAMED or any(node.count(",") >= _NODES_NAMED for node in nodes):
            return f" on {len({host for node in nodes for host in node.split(',')}):,} nodes"
        counted = len(tests) > len(nodes) > 1
        return f" on {in_a_row([f'{node} ({n})' if counted else node for node, n in nodes.most_common()])}"
    folders = list(dict.fromkeys(test["folder"] for test in tests))
    return f" in {listed(folders, 2)}" if several_folders and folders != ["."] else ""
