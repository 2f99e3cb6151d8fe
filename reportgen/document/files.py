"""The pages that account for every test and every input file."""

import pandas as pd

from reportgen.model.blocks import ANCHOR, TONE
from reportgen.model.cutting import cut
from reportgen.model.data_pages import EXPORT_HINT, data_page
from reportgen.model.document import Section
from reportgen.model.frames import rows_of
from reportgen.model.names import anchor_of_test, sweep_name
from reportgen.model.run import Run
from reportgen.model.schema import Row, text
from reportgen.model.selection import in_words
from reportgen.model.tables import FILES, TESTS

FILES_PAGE = "Files"
_TONES = {"failed": "bad", "partial": "warning", "unread": "warning", "superseded": "neutral"}
_WORST_FIRST = {"failed": 0, "unread": 1, "partial": 2, "ok": 3, "skipped": 4}
_NAME = text("_name", "Test")
_MOST_SKIPPED = 2_000


def anchor_of_file(file: Row) -> str:
    return f"file:{file['source']}"


def tests_section(run: Run) -> Section:
    tests = run.tests[run.tests["status"] != "passed"]
    tests = tests.sort_values("status", key=lambda status: status != "failed", kind="stable")
    rows = rows_of(tests)
    added: Row = {
        _NAME.name: list(map(sweep_name, rows)),
        TONE: tests["status"].map(_TONES),
        ANCHOR: list(map(anchor_of_test, rows)),
    }
    first = [_NAME, *(TESTS[name] for name in ("status", "failure", "message", "source", "line", "node"))]
    answers = "Tests that failed, were retried or did not run"
    pages = data_page("Failed tests", answers, run, TESTS, tests.assign(**added), first=first)
    return Section("tests", data=pages)


def files_section(run: Run) -> Section:
    files = run.files.assign(
        rank=run.files["status"].map(_WORST_FIRST), is_unknown=run.files["format"].isna()
    )
    files = files.sort_values(["rank", "is_unknown"])
    is_skipped = files["status"] == "skipped"
    skipped = cut(files[is_skipped], _MOST_SKIPPED, "skipped files")
    files, remark = pd.concat([files[~is_skipped], skipped.shown]), skipped.after("", EXPORT_HINT)
    if run.filtered:
        remark = f"Results were filtered: {in_words(run.filtered)}. {remark}"
    marks: Row = {
        TONE: files["status"].map(_TONES),
        ANCHOR: list(map(anchor_of_file, rows_of(files, ["source"]))),
    }
    answers = "What each input file was taken for"
    page = data_page(FILES_PAGE, answers, run, FILES, files.assign(**marks), ("line", "digest"), remark)
    return Section("files", data=page)
