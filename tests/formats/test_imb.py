import pytest

from reportgen.model.frames import rows_of
from tests.support import PROJECT, SAMPLES, file_rows, parse, write_tree

LOG = (SAMPLES / "imb" / "imb.log").read_text()
REAL = PROJECT.parent / "shared" / "more-logs"
LAST_ALLREDUCE = next(line for line in LOG.splitlines() if "5.75" in line)


def read(tmp_path, text):
    return parse(write_tree(tmp_path, {"imb.log": text}))


def failures(run):
    return [(row["op"], row["failure"]) for row in rows_of(run.tests) if row["status"] != "passed"]


def test_a_size_past_the_memory_limit_is_reported_and_is_no_zero(tmp_path):
    run = read(tmp_path, LOG.replace(LAST_ALLREDUCE, "  2048 out-of-mem.; needed X=   1.003 GB; use flag"))
    file = file_rows(run)["imb.log"]
    assert (len(run.sweeps), failures(run), file["status"]) == (8, [], "ok")
    assert "Allreduce has no results from 2 KiB on" in file["message"]


def test_a_time_out_fails_its_own_table(tmp_path):
    run = read(
        tmp_path, LOG.replace(LAST_ALLREDUCE, "  2048 time-out.; Time limit (secs_per_sample) is over")
    )
    assert (len(run.sweeps), failures(run)) == (8, [("allreduce", "cut short")])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LOG[: LOG.index("# Benchmarking")], (None, "cut short")),
        (LOG[: LOG.index(LAST_ALLREDUCE)], ("allreduce", "cut short")),
        (
            LOG[: LOG.index(LAST_ALLREDUCE)] + "Fatal error in PMPI_Allreduce: Other\n",
            ("allreduce", "crashed"),
        ),
        ("bash: IMB-MPI1: command not found\n", (None, "setup failed")),
        ("", (None, "cut short")),
    ],
    ids=range(5),
)
def test_a_dead_run_fails(tmp_path, text, expected):
    run = read(tmp_path, text)
    assert (failures(run), set(run.tests["suite"])) == ([expected], {"imb"})


def test_old_releases_count_binary_megabytes(tmp_path):
    run = read(
        tmp_path, LOG.replace("Intel(R) MPI Benchmarks 2021.7", "Intel (R) MPI Benchmarks 4.1 Update 1")
    )
    assert run.sweeps["bandwidth_gbs"][2] == pytest.approx(1024 * 2**20 / 1e9)


def test_runs_with_other_options_are_not_repeats(tmp_path):
    run = read(tmp_path, LOG + LOG.replace("-npmin 4", "-npmin 4 -off_cache 32"))
    assert run.tests["logged_settings"].str.contains("-off_cache=32").sum() == 4


def test_groups_are_kept_apart_and_defects_are_wrong_data(tmp_path):
    table = (
        "# Benchmarking Multi-PingPong\n# ( 2 groups of 2 processes each running simultaneous )\n"
        "# Group 0: 0 1\n  Group #bytes #repetitions t[usec] Mbytes/sec defects\n"
        "  0 8 1000 1.00 8.00 0.00\n  1 8 1000 2.00 4.00 0.25\n"
    )
    rows = rows_of(read(tmp_path, table).tests, ("ranks", "logged_settings", "failure"))
    assert [tuple(row.values()) for row in rows] == [
        (4, "groups=2, group=0", None),
        (4, "groups=2, group=1", "wrong data"),
    ]


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real logs")
@pytest.mark.parametrize(("name", "tables"), [("imb_pingpong.out", 1), ("imb_uniband.out", 6)])
def test_real_logs(name, tables):
    run = parse(REAL / name)
    assert (len(run.sweeps), list(run.tests["status"])) == (24 * tables, ["passed"] * tables)
