import dataclasses
import gzip
import hashlib
import json
import os
import random
import re
import shutil
import stat

import duckdb
import pandas as pd
import pytest

import reportgen
from reportgen.archive import Archive, raw, run_id
from reportgen.kinds import TABLES
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import RUN, frame_of, rows_of
from reportgen.model.history import Acceptance
from reportgen.model.run import Original
from reportgen.model.schema import text, whole
from tests.archive.nights import (
    COLUMNS,
    SUMMARY,
    VERSION_1,
    WORKBOOK,
    day,
    night,
    past,
    read,
    remove,
    snapshot,
    store,
    sweep,
)
from tests.support import PROJECT, write_tree


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def latencies(found):
    rows = [row for row in rows_of(found.tables["sweeps"]) if row["msg_bytes"] == 8]
    return [(found.nights[row[RUN]].date.day, row["latency_us"]) for row in rows]


def left_out(stored):
    return json.loads(stored.read("inputs.json"))["left_out"]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_a_run_comes_back_as_it_went_in(archive, tmp_path):
    run = night(tmp_path, 1, 10)
    cells = {"text": "µ, 'x'", "int": 2**60 + 1, "float": 0.1}
    for name in ("gemms", "kernels"):
        run.tables[name] = frame_of(TABLES[name], [{c.name: cells[c.kind] for c in TABLES[name].columns}, {}])
    stored, is_new = archive.store(archive.candidate(run), WORKBOOK, SUMMARY)
    loaded = archive.load(archive.find("latest"))
    for name in TABLES:
        pd.testing.assert_frame_equal(loaded.tables[name], run.tables[name])
    assert is_new
    assert (loaded.name, loaded.date, loaded.finished) == (run.name, run.date, run.finished)
    assert archive.workbook_path(stored.id).read_bytes() == WORKBOOK
    assert stored.summary() == SUMMARY
    assert str(tmp_path) not in (stored.folder / "manifest.json").read_text()


def test_the_same_content_under_a_new_date_name_or_packing_is_the_same_run(archive, tmp_path):
    first = store(archive, night(tmp_path, 1, 10))
    before = snapshot(archive.path)
    files = {"job-7/other.csv.gz": gzip.compress(sweep(10).encode()), "notes.txt": "new"}
    again = read(write_tree(tmp_path / "2026-03-09", files))
    assert archive.store(archive.candidate(again), b"other", SUMMARY) == (first, False)
    assert snapshot(archive.path) == before


def test_logs_that_cannot_be_unpacked_to_their_end_still_tell_runs_apart(tmp_path):
    def cut_short(seed):
        numbers = random.Random(seed)
        rows = "".join(f"{size},{numbers.random()},{'x' * 900}\n" for size in range(1, 4000))
        packed = gzip.compress(f"octets,delay,padding\n{rows}".encode())[:-200]
        return read(write_tree(tmp_path / str(seed), {"a.csv": sweep(1), "b.csv.gz": packed}))

    assert run_id(cut_short(1)) == run_id(cut_short(1)) != run_id(cut_short(2))


def test_a_folder_without_benchmarks_is_not_a_run(archive, tmp_path):
    with pytest.raises(ReportgenError, match="no benchmark results"):
        store(archive, read(write_tree(tmp_path / "logs", {"notes.txt": "hello"})))
    assert not archive.path.exists()


def test_the_latest_run_of_each_date_counts_in_whatever_order_they_were_added(archive, tmp_path):
    for number, latency, hour in [(3, 30, 1), (2, 21, 9), (2, 20, 1), (1, 10, 1)]:
        store(archive, night(tmp_path, number, latency, hour=hour))
    assert len(archive.runs()) == 4
    assert latencies(past(archive)) == [(1, 10), (2, 21), (3, 30)]
    assert latencies(archive.nights().read(1, 2, COLUMNS)) == [(2, 21)]
    assert latencies(past(archive, night(tmp_path, 2, 22))) == [(1, 10), (2, 22)]
    assert latencies(archive.nights().read(0, 0, COLUMNS)) == []


def test_stale_logs_never_count_as_a_second_night(archive, tmp_path):
    store(archive, night(tmp_path, 1, 10))
    assert len(past(archive, night(tmp_path, 2, 10)).nights) == 1


def test_the_first_night_needs_no_archive_and_history_has_only_what_was_asked_for(archive, tmp_path):
    first = past(archive, night(tmp_path, 1, 10))
    assert {name: list(frame) for name, frame in first.tables.items()} == {
        name: [*columns, RUN] for name, columns in COLUMNS.items()
    }
    assert rows_of(first.tables["sweeps"])[0] == {"op": "put", "msg_bytes": 8, "latency_us": 10, RUN: 0}
    assert not archive.path.exists()
    for ask in (archive.verify, lambda: reportgen.archive_list(archive.path)):
        with pytest.raises(ReportgenError, match="there is no archive at"):
            ask()


def test_columns_and_tables_of_a_later_release_read_as_unknown(archive, tmp_path, monkeypatch):
    stored = store(archive, night(tmp_path, 1, 10))
    tonight = night(tmp_path, 2, 20)
    wider = dataclasses.replace(SWEEPS, columns=(*SWEEPS.columns, text("nic", ""), whole("lanes", "")))
    monkeypatch.setitem(TABLES, "sweeps", wider)
    monkeypatch.setitem(TABLES, "later", wider)
    loaded = archive.load(stored)
    assert loaded.sweeps[["nic", "lanes"]].isna().all(axis=None)
    assert loaded.tables["later"].dtypes.equals(frame_of(wider, []).dtypes)
    tonight.tables["sweeps"] = frame_of(wider, [{"nic": "mlx5", "lanes": 4}])
    both = past(archive, tonight, {"sweeps": ["nic", "lanes"]})
    assert [tuple(row.values()) for row in rows_of(both.tables["sweeps"])] == [
        (None, None, 0),
        (None, None, 0),
        ("mlx5", 4, 1),
    ]


def test_runs_are_found_by_id_prefix_date_or_latest(archive, tmp_path):
    one, two = (store(archive, night(tmp_path, number, number)) for number in (1, 2))
    assert [archive.find(name) for name in (one.id, one.id[:6], "2026-03-01", "latest")] == [
        one,
        one,
        one,
        two,
    ]
    for name in ("2026-03-05", "", "../x"):
        with pytest.raises(ReportgenError, match="has no run"):
            archive.find(name)


def test_verify_names_any_file_that_is_changed_or_missing(archive, tmp_path):
    stored = store(archive, night(tmp_path, 1, 10))
    archive.record_gap(day(2))
    assert archive.verify() == []
    for path, content in snapshot(stored.folder).items():
        for damage in (flip_a_bit, os.unlink):
            damage(path)
            (problem,) = archive.verify()
            assert path.name in str(problem)
            path.write_bytes(content)
    (event,) = (archive.path / "events").iterdir()
    flip_a_bit(event)
    stray = stored.folder / "date=2026-03-01/gemms.parquet"
    stray.touch()
    assert [problem.path for problem in archive.verify()] == [event, stray]


@pytest.mark.parametrize("name", ["manifest.json", "date=2026-03-02/sweeps.parquet"])
def test_a_damaged_run_is_passed_over_until_its_logs_are_added_again(archive, tmp_path, caplog, name):
    store(archive, night(tmp_path, 1, 10))
    store(archive, night(tmp_path, 2, 20))
    flip_a_bit(store(archive, night(tmp_path, 2, 21, hour=9)).folder / name)
    archive = Archive(archive.path)
    assert latencies(past(archive)) == [(1, 10), (2, 20)]
    assert name in caplog.text
    store(archive, night(tmp_path, 5, 21))
    assert latencies(past(archive)) == [(1, 10), (2, 21)]
    assert archive.verify() == []
    assert len(list((archive.path / "damaged").iterdir())) == 1


@pytest.mark.parametrize("name", ["reportgen-archive.json", "manifest.json"])
def test_a_newer_format_is_refused_by_name(archive, tmp_path, name):
    run = night(tmp_path, 1, 10)
    store(archive, run)
    next(archive.path.rglob(name)).write_text('{"format": 7}')
    archive = Archive(archive.path)
    for ask in (archive.runs, archive.verify, lambda: store(archive, run)):
        with pytest.raises(ReportgenError, match=f"{name} is in archive format version 7"):
            ask()


def test_an_archive_that_lost_its_marker_keeps_its_history(archive, tmp_path):
    store(archive, night(tmp_path, 1, 10))
    (archive.path / "reportgen-archive.json").unlink()
    tonight = night(tmp_path, 2, 20)
    assert len(past(archive, tonight).nights) == 2
    assert len(archive.verify()) == 1
    store(archive, tonight)
    assert archive.verify() == []


def test_a_folder_in_use_is_refused_only_where_the_archive_would_be_in_its_way(tmp_path):
    run = night(tmp_path, 1, 10)
    logs = run.originals[0].path.parent
    for folder in (logs, logs.parent, write_tree(tmp_path / "a", {"runs/mine.txt": "x"}), logs / "put.csv"):
        before = snapshot(tmp_path)
        with pytest.raises(ReportgenError, match=r"name a(nother| new or empty) folder"):
            store(Archive(folder), run)
        assert snapshot(tmp_path) == before
    shared = Archive(write_tree(tmp_path / "b", {"README": "ours"}))
    assert [store(shared, run)] == shared.runs()


def test_restore_gives_back_bytes_and_times_and_lists_what_was_left_out(archive, tmp_path):
    kept = {"é " + "n" * 200 + ".txt": "a\r\nb".encode("utf-16"), "empty.log": b""}
    run = night(tmp_path, 1, 10, {**kept, "core": b"\0\1\2", ".git/HEAD": "ref"})
    stored = store(archive, run)
    assert set(left_out(stored)) == {"core", ".git"}
    for _ in range(2):
        assert len(archive.restore(stored, tmp_path / "out")) == 3
    assert sorted(os.listdir(tmp_path / "out")) == sorted([*kept, "node"])
    for source, path, _ in [original for original in run.originals if not original.left_out]:
        copy = tmp_path / "out" / source
        assert (copy.read_bytes(), copy.stat().st_mtime_ns) == (path.read_bytes(), path.stat().st_mtime_ns)


def test_only_the_owner_can_read_the_logs_and_the_rest_is_shareable(archive, tmp_path):
    before = os.umask(0o022)
    try:
        stored = store(archive, night(tmp_path, 1, 10, {"env.txt": "TOKEN=hunter2hunter2"}))
    finally:
        os.umask(before)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in archive.path.rglob("*")}
    assert (modes.pop("raw"), modes.pop("logs.tar.zst")) == (0o700, 0o600)
    assert set(modes.values()) == {0o755, 0o644}
    assert {path.stat().st_mode & 0o077 for path in archive.restore(stored, tmp_path / "out")} == {0}


@pytest.mark.parametrize("obstacle", ["other content", "a file for a folder", "a link"])
def test_restore_goes_over_nothing_and_through_no_link(archive, tmp_path, obstacle):
    stored = store(archive, night(tmp_path, 1, 10, {"a.txt": "first"}))
    out = tmp_path / "out"
    if obstacle == "a link":
        out.mkdir()
        (out / "node").symlink_to(write_tree(tmp_path / "elsewhere", {"x": ""}))
    else:
        write_tree(out, {"node/put.csv" if obstacle == "other content" else "node": "mine"})
    before = snapshot(tmp_path)
    with pytest.raises(ReportgenError, match="is in the way"):
        archive.restore(stored, out)
    assert snapshot(tmp_path) == before


def test_a_name_that_leads_outside_is_never_restored(tmp_path):
    log = write_tree(tmp_path, {"log": "x"}) / "log"
    for number, name in enumerate(["../escaped", str(tmp_path / "escaped")]):
        raw.pack([Original(name, log)], tmp_path / f"{number}.tar.zst")
        with pytest.raises(ReportgenError, match="is not a file of the run"):
            raw.unpack(tmp_path / f"{number}.tar.zst", tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_prune_removes_nothing_until_confirmed_and_can_keep_the_tables(archive, tmp_path):
    one, two = (store(archive, night(tmp_path, number, number * 10)) for number in (1, 2))
    before = snapshot(archive.path)
    size = (one.folder / "raw/logs.tar.zst").stat().st_size
    assert reportgen.archive_prune(archive.path, keep=1, raw_only=True) == [(day(1), one.id, size)]
    assert snapshot(archive.path) == before
    assert [
        len(reportgen.archive_prune(archive.path, keep=1, raw_only=True, confirmed=True)) for _ in "12"
    ] == [1, 0]
    remove(archive, two)
    assert latencies(past(archive)) == [(1, 10)]
    assert archive.verify() == []
    with pytest.raises(ReportgenError, match="pruned"):
        archive.restore(one, tmp_path / "out")
    shutil.rmtree(store(archive, night(tmp_path, 2, 20)).folder / "raw")
    assert [problem.reason for problem in archive.verify()] == ["is missing"]


@pytest.mark.parametrize("which", [0, -1])
def test_a_run_deleted_by_hand_is_missed_until_it_is_pruned(tmp_path, which):
    archive = Archive(shutil.copytree(VERSION_1, tmp_path / "archive"))
    store(archive, night(tmp_path, 9, 90))
    gone = archive.runs()[which]
    shutil.rmtree(gone.folder)
    assert [str(problem) for problem in archive.verify()] == [
        f"{gone.folder} is missing: it held the run of {gone.date}"
    ]
    assert reportgen.archive_prune(archive.path, run=gone.id, confirmed=True) == [(gone.date, gone.id, 0)]
    assert archive.verify() == []


def test_a_layouts_columns_are_stored_and_come_back(archive, tmp_path):
    run = night(tmp_path, 1, 10)
    tables = {
        name: frame.assign(cloud=pd.Series("azure", frame.index, "str")) for name, frame in run.tables.items()
    }
    loaded = archive.load(store(archive, dataclasses.replace(run, tables=tables, layout=("cloud",))))
    assert (loaded.layout, list(loaded.sweeps["cloud"])) == (("cloud",), ["azure"] * 2)
    both = past(archive, night(tmp_path, 2, 20), {"sweeps": ["op", "cloud"]})
    assert [row["cloud"] for row in rows_of(both.tables["sweeps"])] == ["azure", "azure", None, None]


def test_deliveries_and_gaps_are_recorded_once(archive):
    people = ["a@example.org", "b@example.org"]
    gap = archive.record_gap(day(1))
    archive.record_delivery(gap.id, "mail", ["A@example.org"])
    before = snapshot(archive.path)
    assert archive.record_gap(day(1)) == gap
    archive.record_delivery(gap.id, "mail", [])
    assert snapshot(archive.path) == before
    assert archive.undelivered(gap.id, "mail", people) == people[1:]
    assert archive.undelivered(gap.id, "influx", people) == people
    assert archive.undelivered(archive.record_gap(day(2)).id, "mail", people) == people


def test_the_documented_query_reads_the_runs_that_count_and_no_draft(archive, tmp_path, monkeypatch):
    for number, latency, hour in [(1, 10, 1), (2, 21, 9), (2, 20, 1)]:
        stored = store(archive, night(tmp_path, number, latency, hour=hour))
    draft = shutil.copytree(stored.folder, archive.path / ".drafts/0123456789abcdef/run")
    next(draft.rglob("sweeps.parquet")).write_bytes(b"PAR1 half written")
    [counting] = re.findall(r"```sql\n(.*?)```", (PROJECT / "docs/formats.md").read_text(), re.DOTALL)
    every = counting.replace(" AND run IN (FROM nights)", "")
    monkeypatch.chdir(tmp_path)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as sql:
        assert sorted(row[-1] for row in sql.sql(every).fetchall()) == [10, 20, 21]
        assert [(row[0], row[-1]) for row in sql.sql(counting).fetchall()] == [(day(1), 10), (day(2), 21)]


def test_the_manifest_can_be_checked_without_reportgen(archive, tmp_path):
    folder = store(archive, night(tmp_path, 1, 10)).folder
    for name, part in json.loads((folder / "manifest.json").read_text())["files"].items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == part["sha256"]


def test_an_archive_of_format_version_1_opens_whole(tmp_path):
    archive = Archive(VERSION_1)
    one, two, _ = archive.runs()
    assert archive.verify() == []
    assert latencies(archive.nights().read(0, 2, COLUMNS)) == [(1, 10), (2, 20)]
    assert archive.acceptances() == [
        Acceptance("abc123", day(2), "a synthetic reason", {"table": "sweeps", "op": "put"})
    ]
    assert list(archive.load(one).sweeps["latency_us"]) == [10, 11]
    assert (two.read("report.xlsx"), two.summary().headline) == (WORKBOOK, "all well")
    assert (one.has_raw, list(left_out(two))) == (False, ["core.bin"])
    archive.restore(two, tmp_path)
    assert (tmp_path / "node/put.csv").read_text() == sweep(20)
    assert archive.undelivered(two.id, "mail", ["perf-team@example.org"]) == []
    assert [(gap.date, gap.stale_run) for gap in archive.gaps()] == [(day(3), two.id)]
    assert run_id(night(tmp_path, 2, 20)) == two.id


def test_a_whole_night_of_format_version_1_still_loads_reports_mails_and_restores(tmp_path):
    run = reportgen.archive_load("2026-03-04", VERSION_1)
    counts = {name: len(run.tables[name]) for name in ("ceilings", "tests", "environment", "files")}
    assert counts == {"ceilings": 14, "tests": 2, "environment": 15, "files": 8}
    columns = (
        run.sweeps.latency_us,
        run.gemms.tuned_total_us,
        run.kernels.gflops,
        run.cpu_models.gflops,
        run.projections.predicted_us,
    )
    assert [column.sum() for column in columns] == pytest.approx(
        [67321.42, 44088.712, 89112.16, 30.52909, 2142.474838]
    )
    assert (
        "1 failed test"
        in reportgen.archive_report("2026-03-04", tmp_path / "a.xlsx", VERSION_1).summary.headline
    )
    archive = Archive(VERSION_1)
    reportgen.mail(archive.workbook_path(archive.find("latest").id), dry_run=tmp_path / "a.eml")
    assert "Subject: MI300X benchmarks 2026-03-04: 1 failed test" in (tmp_path / "a.eml").read_text()
    assert len(reportgen.archive_restore("2026-03-04", tmp_path / "logs", VERSION_1)) == 8


def test_the_cache_is_bounded_and_no_part_of_what_is_verified(archive, tmp_path):
    archive.nights().cache("early", b"no archive yet")
    assert not archive.path.exists()
    store(archive, night(tmp_path, 1, 10))
    nights = archive.nights()
    for number in range(45):
        nights.cache(f"key-{number}", b"%d" % number)
    assert (nights.cached("key-44"), nights.cached("absent")) == (b"44", None)
    assert len(os.listdir(archive.path / ".cache")) == 40 and archive.verify() == []
