"""A night is never silent, whatever is wrong with its folder, its date or its mail."""

import datetime as dt
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import reportgen
from reportgen.api import nights
from reportgen.ingest.dates import run_date
from reportgen.ingest.newest_night import newest_night
from reportgen.model.errors import LimitError
from reportgen.model.paths import Names
from reportgen.model.settings import Settings
from tests.archive.nights import backfill
from tests.support import rocshmem_log, write_tree


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def morning(day):
    return dt.datetime(2026, 3, day, 6).astimezone()


def write(folder, day, slower=1):
    """A log that was written before the morning of a day in March."""
    rows = [(size, slower * (10 + day / 100), size / (slower * 10)) for size in (1024, 2048, 4096)]
    write_tree(folder, {"put.log": rocshmem_log(rows)})
    for path in (folder / "put.log", folder):
        os.utime(path, (morning(day).timestamp() - 3600,) * 2)
    return folder


def nightly(path, day, **settings):
    return reportgen.nightly(path, "archive", settings=Settings(**settings), now=morning(day))


def listed():
    return [(str(entry.date), bool(entry.run)) for entry in reportgen.archive_list("archive")]


@pytest.mark.parametrize("path", ["logs/latest", "logs"])
def test_a_link_or_a_parent_that_stops_moving_is_mailed_every_night(tmp_path, smtp_server, path):
    server = smtp_server("none")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/latest").symlink_to(write(tmp_path / "logs/2026-03-01", 1))
    done = [nightly(path, day, mail=server.settings()) for day in (1, 1, 2, 3, 3)]
    assert [night.problems for night in done] == [[]] * 2 + [["no new results since 2026-03-01"]] * 3
    assert len(server.mails) == 3
    assert listed() == [("2026-03-01", True), ("2026-03-02", False), ("2026-03-03", False)]
    assert not nightly("logs/2026-03-01", 9).problems


@pytest.mark.parametrize("folder", ["logs", "rocm-7.1.0-20260301"])
def test_a_folder_that_nobody_refreshes_is_no_new_results(tmp_path, folder):
    logs = write(tmp_path / folder, 1)
    assert [bool(nightly(logs, day).problems) for day in (1, 1, 2)] == [False, False, True]


def test_a_link_to_an_empty_night_is_a_new_gap_every_night(tmp_path):
    (tmp_path / "latest").symlink_to("2026-03-01")
    assert [nightly("latest", day).summary.date for day in (1, 2)] == ["2026-03-01", "2026-03-02"]


def test_over_a_parent_folder_only_the_newest_night_is_stored(tmp_path, caplog):
    for day in (1, 2, 4):
        write(tmp_path / f"logs/run-2026030{day}", day)
    nightly("logs", 2, date=dt.date(2026, 3, 2))
    assert "run-20260301 with `archive add`" in caplog.text
    assert len(nightly("logs", 4).runs[0].sweeps) == 3
    assert listed() == [("2026-03-02", True), ("2026-03-04", True)]


@pytest.mark.parametrize(
    ("names", "tonight"),
    [
        ("2026-03-01/a 2026-03-02/a env.json", "2026-03-02 env.json"),
        ("osu/2026-03-01/a osu/2026-03-02/a rccl/2026-02-20/a", "osu/2026-03-02"),
        ("2026/02/28/a 2026/03/01/a", "2026/03/01"),
        ("put-20260301.log put-20260302.log", "put-20260302.log"),
        ("2026-03-01_4fe21c/a 2026-03-02_b07d9a/a", "2026-03-02_b07d9a"),
        ("20260301-2350-osu/a 20260302-0010-rccl/a", "."),
        ("baseline-20250101/a tuned-20250601/a", "tuned-20250601"),
        ("node1/a node2/a", "."),
    ],
)
def test_which_part_of_a_folder_is_tonights(tmp_path, names, tonight):
    logs = write_tree(tmp_path / "logs", dict.fromkeys(names.split(), ""))
    assert newest_night([logs], dt.date(2026, 3, 9), [], Names())[0] == [
        logs / name for name in tonight.split()
    ]


@pytest.mark.parametrize(
    ("path", "day"),
    [
        ("2026-03-02/job-7/rccl", 2),
        ("build-20260301_run-2026-03-03", 3),
        ("export-2026-03-20/first", 9),
        ("2026/03/04", 4),
    ],
)
def test_a_date_is_the_nearest_in_the_path_that_the_files_allow(tmp_path, path, day):
    assert run_date(None, [tmp_path / path], morning(9).timestamp())[0] == dt.date(2026, 3, day)


@pytest.mark.parametrize("folder", ["rocm-7.1.0-20260115", "2026-02-01/logs", "2025-03-02"])
def test_a_builds_date_or_a_mistyped_past_one_does_not_bypass_judging(tmp_path, folder):
    nightly(write(tmp_path / (folder if "/" in folder else "2026-03-01"), 1), 1)
    for day in (2, 3):
        night = nightly(write(tmp_path / folder, day), day)
        assert (night.summary.date, night.summary.counts["nights"]) == (f"2026-03-0{day}", day)


def test_a_future_night_is_judged_but_not_stored_and_never_counts_as_the_latest(tmp_path):
    backfill("archive", write(tmp_path / "logs/2026-03-01", 1))
    write(tmp_path / "logs/2062-03-02", 2)
    night = nightly("logs", 2)
    assert (night.summary.counts["nights"], night.run_id) == (2, None) and "in the future" in night.problems[
        0
    ]
    assert "in the future" in reportgen.archive_add("logs/2062-03-02", "archive")[0].problem
    assert nightly("logs/2062-03-02", 2, date=dt.date(2062, 3, 2)).stored
    write(tmp_path / "logs/2026-03-03", 3)
    assert (
        nightly("logs", 3).summary.date
        == str(reportgen.archive_load("latest", "archive").date)
        == "2026-03-03"
    )


def test_what_is_added_before_a_rerun_is_kept_and_not_mailed_again(tmp_path, smtp_server):
    server, logs = smtp_server("none"), write(tmp_path / "2026-03-01", 1)
    stored = [nightly(logs, 1, mail=server.settings()).stored]
    write_tree(logs, {"notes.txt": "reseated a cable"})
    stored += [
        nightly(logs, 1, mail=server.settings(), meta=meta).stored for meta in ({}, {}, {"bkc": "9"}, {})
    ]
    assert (stored, len(server.mails)) == ([True, True, False, True, False], 1)
    assert "9" in list(reportgen.archive_load("latest", "archive").environment["value"])
    assert len(reportgen.archive_restore("latest", "back", "archive")) == 2
    assert nightly(shutil.copytree(logs, tmp_path / "2026-03-02"), 2).problems == [
        "no new results since 2026-03-01"
    ]


def test_commands_that_run_at_once_send_one_mail(tmp_path, smtp_server):
    server = smtp_server("none")
    server.data_script = ["slow"]
    with ThreadPoolExecutor(3) as pool:
        done = list(pool.map(lambda _: nightly("2026-03-01", 1, mail=server.settings()), range(3)))
    assert len(server.mails) == sum(len(night.mailed) for night in done) == 1


def test_a_mail_whose_fate_is_unknown_is_sent_by_a_rerun(tmp_path, smtp_server):
    server, logs = smtp_server("none"), write(tmp_path / "2026-03-01", 1)
    server.data_script = ["drop"]
    done = [nightly(logs, 1, mail=server.settings()) for _ in range(3)]
    assert [(len(night.problems), len(night.mailed)) for night in done] == [(1, 0), (0, 1), (0, 0)]


def test_a_night_that_could_not_be_stored_is_not_called_archived(cli, tmp_path):
    write_tree(tmp_path, {"file": ""})
    done = cli("nightly", write(tmp_path / "2026-03-01", 1), "--archive", "file/archive")
    assert done.status == 1 and "Not archived" in done.out and "as run" not in done.out


@pytest.mark.parametrize("error", [LimitError("over the limit"), MemoryError(), KeyError("x")])
def test_logs_that_cannot_be_read_are_kept_and_can_be_reported_later(tmp_path, monkeypatch, error):
    def refuse(*arguments, **options):
        raise error

    logs = write(tmp_path / "2026-03-01", 1)
    with monkeypatch.context() as patch:
        patch.setattr(nights, "inspect", refuse)
        night = nightly(logs, 1)
    assert night.problems and f"kept in the archive, as run {night.run_id}" in night.summary.verdict
    (copy,) = reportgen.archive_restore("2026-03-01", "back", "archive")
    assert copy.read_bytes() == (logs / "put.log").read_bytes()
    assert nightly(logs, 1).stored and len(reportgen.archive_load("2026-03-01", "archive").sweeps) == 3
    assert reportgen.archive_verify("archive") == []


def test_a_list_of_all_the_nights_that_stops_growing_is_no_new_results(tmp_path):
    folders = [write(tmp_path / f"logs/2026-03-0{day}", day) for day in (1, 2, 3)]
    assert [bool(nightly(folders, day).problems) for day in (3, 3, 4)] == [False, False, True]


def test_a_date_that_is_ignored_is_no_night(tmp_path):
    logs = write_tree(tmp_path / "logs", dict.fromkeys(["rocm-7.0-20251101/a", "rocm-7.1-20260201/a"], ""))
    assert newest_night([logs], dt.date(2026, 3, 9), [], Names([r"-20\d{6}"])) == ([logs], [])


def test_nodes_whose_folders_are_from_before_midnight_are_read_and_the_rest_is_counted(tmp_path):
    for node, day, hour in (("node1", 1, 2), ("node1", 2, 23), ("node2", 3, 1)):
        folder = write(tmp_path / f"logs/{node}/2026-03-0{day}", day)
        os.utime(folder, (dt.datetime(2026, 3, day, hour).timestamp(),) * 2)
    summary = nightly("logs", 3).summary
    assert (summary.counts["tests"], summary.counts["left_out"]) == (2, 1)
    assert "no report has covered: node1/2026-03-01" in summary.attention[-1].text


def test_a_night_may_cross_midnight_in_two_folders(tmp_path):
    for name in ("01_2350", "02_0010", "02_2350", "03_0010"):
        write(tmp_path / f"logs/2026-03-{name}", int(name[:2]))
    tonight, _ = newest_night([tmp_path / "logs"], dt.date(2026, 3, 3), [], Names())
    assert [path.name[8:] for path in tonight] == ["02_2350", "03_0010"]


@pytest.mark.parametrize("name", ["0{}-03-2026", "run_03.0{}.2026"])
def test_dates_with_the_year_last(tmp_path, name):
    backfill("archive", write(tmp_path / "logs" / name.format(1), 1))
    write(tmp_path / "logs" / name.format(2), 2)
    summary = nightly("logs", 2).summary
    assert (summary.date, summary.headline) == ("2026-03-02", "no regressions")
