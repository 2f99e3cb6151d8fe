"""The databases here are synthetic, with the names that rocprofv3 gives its tables and views."""

import gzip
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

import reportgen
from reportgen.formats import rocprof_database
from reportgen.model.frames import rows_of
from reportgen.parsing.results import INTERNAL_ERROR
from tests.roofline_files import sample
from tests.support import file_rows, parse, write_tree

LAUNCHES = [("relax(float*) [clone .kd]", 3_001), ("relax(float*) [clone .kd]", 2_999), ("fill", 2_000)]
KERNELS = [("relax(float*)", 2, 3, 0.75), ("fill", 1, 2, 0.25)]
SCHEMA = """
CREATE TABLE `rocpd_kernel_dispatch_0a` (name, start, end);
CREATE TABLE rocpd_info_agent (type, product_name);
CREATE TABLE rocpd_info_node (hostname);
CREATE TABLE rocpd_pmc_event (value);
CREATE VIEW kernels AS SELECT name, end - start AS duration FROM rocpd_kernel_dispatch_0a;
INSERT INTO rocpd_info_agent VALUES ('CPU', 'Example CPU'), ('GPU', 'AMD Instinct MI210');
INSERT INTO rocpd_info_node VALUES ('node07.example.org');
"""
HEADER = "Name,Calls,DURATION (nsec),AVERAGE (nsec),PERCENT (INC)\n"
SUMMARY = HEADER + "relax(float*),2,6000,3000.0,75.0\nfill,1,2000,2000.0,25.0\n"


def database(path, launches=LAUNCHES, then=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as made:
        made.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")
        made.executemany("INSERT INTO rocpd_kernel_dispatch_0a VALUES (?, 10, 10 + ?)", launches)
        made.executescript(then)
        made.commit()
    return path


def kernels(run):
    return [
        tuple(row.values()) for row in rows_of(run.kernels, ("kernel", "calls", "time_us", "time_fraction"))
    ]


@pytest.mark.parametrize("name", ["7_results.db", "a?b#c %41.out"])
def test_it_gives_each_kernels_calls_and_time_and_is_left_as_it_was(tmp_path, name):
    path = database(tmp_path / name, then="PRAGMA journal_mode = WAL")
    before = path.read_bytes(), tmp_path.stat().st_mtime_ns
    run = reportgen.load(tmp_path)
    assert kernels(run) == KERNELS
    assert (set(run.kernels["device_id"]), set(run.kernels["node"])) == ({"mi210"}, {"node07"})
    assert (path.read_bytes(), tmp_path.stat().st_mtime_ns) == before


@pytest.mark.parametrize("pack", ["zip", "gztar", "gzip"])
def test_a_packed_one_gives_the_same(tmp_path, pack):
    path = database(tmp_path / "made/7_results.db")
    if pack == "gzip":
        write_tree(tmp_path, {"logs/7_results.db.gz": gzip.compress(path.read_bytes())})
    else:
        shutil.make_archive(tmp_path / "logs/profile", pack, path.parent)
    assert kernels(parse(tmp_path / "logs")) == KERNELS


def test_a_cut_one_fails_and_a_spoilt_one_is_no_crash(tmp_path):
    whole, dice = database(tmp_path / "whole.db", LAUNCHES * 500).read_bytes(), random.Random(1)
    cut = parse(write_tree(tmp_path / "cut", {f"{n}_results.db": whole[:n] for n in (200, 4096, -4096, -9)}))
    assert cut.kernels.empty and cut.files["message"].str.startswith("is cut off or damaged").all()
    places = [dice.randrange(16, len(whole) // dice.choice((1, 20))) for _ in range(40)]
    spoilt = {f"{at}.db": whole[:at] + dice.randbytes(40) + whole[at + 40 :] for at in places}
    run = parse(write_tree(tmp_path / "spoilt", spoilt), workers=1)
    assert not run.files["message"].str.contains(INTERNAL_ERROR, regex=False).any()


def test_another_programs_database_is_a_binary_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my_results.db")) as other:
        other.executescript("CREATE TABLE kernels (name, duration); INSERT INTO kernels VALUES ('rocpd_', 1)")
    run = parse(tmp_path)
    assert run.kernels.empty and list(run.files["message"]) == ["a binary file"]


@pytest.mark.parametrize(
    ("launches", "then", "status", "words"),
    [
        ([], "", "skipped", "holds no kernel launches"),
        (LAUNCHES, "DROP VIEW kernels", "unread", "lacks the view"),
        (LAUNCHES, "DROP TABLE rocpd_info_node; INSERT INTO rocpd_pmc_event VALUES (1)", "ok", "counters"),
        ([*LAUNCHES, ("fill", -5), (None, 5)], "", "partial", "left out 2 kernel calls"),
    ],
)
def test_what_is_not_read_is_said(tmp_path, launches, then, status, words):
    row = file_rows(parse(database(tmp_path / "a.db", launches, then)))["a.db"]
    assert row["status"] == status and words in row["message"]


def test_one_that_was_not_closed_is_partial(tmp_path):
    database(tmp_path / "a.db")
    assert (
        file_rows(parse(write_tree(tmp_path, {"a.db-wal": bytes(range(99))})))["a.db"]["status"] == "partial"
    )


def test_a_view_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(rocprof_database, "_SECONDS_ALLOWED", 0)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT 'k' name, i duration FROM n"
    run = parse(database(tmp_path / "a.db", then=f"DROP VIEW kernels; CREATE VIEW kernels AS {endless}"))
    assert run.kernels.empty and "far longer" in run.files["message"][0]


BY_RANK = f"Hostname,{HEADER}a,relax(float*),1,3001,3001,60\na,fill,1,2000,2000,40\nb,relax(float*),1,2999,2999,100\n"
TRACE = "Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n" + "".join(
    f"{n},{name},10,{10 + duration}\n" for n, (name, duration) in enumerate(LAUNCHES)
)


@pytest.mark.parametrize(
    "export",
    [
        {"kernels_summary.csv": SUMMARY},
        {"kernels_summary_by_rank.csv": BY_RANK},
        {"out_kernel_trace.csv": TRACE},
    ],
    ids=["summary", "by rank", "trace"],
)
def test_an_export_gives_the_same_and_counts_once_beside_its_database(tmp_path, export):
    write_tree(tmp_path / "rocpd-output-data", export)
    assert kernels(parse(tmp_path)) == KERNELS
    database(tmp_path / "node07/7_results.db")
    run = parse(tmp_path)
    assert kernels(run) == KERNELS and set(run.files["status"]) == {"ok"}
    database(tmp_path / "node07/7_results.db.2", LAUNCHES[:1])
    assert len(parse(tmp_path).kernels) == 3


@pytest.mark.parametrize("export", [{"kernels_summary.csv": SUMMARY}, {"out_kernel_trace.csv": TRACE}])
def test_an_export_of_several_ranks_counts_once(tmp_path, export):
    database(tmp_path / "7_results.db", LAUNCHES[:1])
    database(tmp_path / "8_results.db", LAUNCHES[1:])
    assert parse(write_tree(tmp_path, export)).kernels["calls"].sum() == len(LAUNCHES)


def test_the_passes_that_rocprof_compute_kept_are_no_further_runs(tmp_path):
    alone = kernels(parse(write_tree(tmp_path, {"w/pmc_perf.csv": sample("rocprof-compute/pmc_perf.csv")})))
    database(tmp_path / "w/pmc_perf_0.db", then="INSERT INTO rocpd_pmc_event VALUES (1)")
    assert kernels(parse(tmp_path)) == alone


@pytest.mark.parametrize("name", ["markers_summary", "memory_copies_summary", "domain_summary_by_rank"])
def test_its_other_summaries_are_not_of_kernels(tmp_path, name):
    run = parse(write_tree(tmp_path, {f"{name}.csv": SUMMARY}))
    assert run.kernels.empty and len(run.metrics) == 8
