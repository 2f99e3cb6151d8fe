import pytest

import reportgen
from reportgen.model.frames import rows_of
from tests.support import PROJECT, SAMPLES, file_rows, parse, write_tree

GOOD = (SAMPLES / "hpl" / "good.out").read_text()
REAL = PROJECT.parent / "shared" / "more-logs"
HPCC_START = GOOD[: GOOD.index("The following")] + (
    "Begin of PTRANS section.\nFinished    5 tests, with the following results:\n"
    "    0 tests completed and failed residual checks.\n    5 tests skipped because of illegal input values.\n"
)
TOO_FEW = (
    "HPL ERROR from process # 0, on line 419 of function HPL_pdinfo:\n"
    ">>> Need at least 8 processes for these tests <<<\n\n"
    "HPL ERROR from process # 0, on line 621 of function HPL_pdinfo:\n"
    ">>> Illegal input in file HPL.dat. Exiting ... <<<\n\n"
)


def outcomes(run):
    return [row["failure"] or row["status"] for row in rows_of(run.tests)]


@pytest.mark.parametrize(
    ("text", "expected", "rows"),
    [
        (GOOD[: GOOD.index("T/V")], ["cut short"], 0),
        (GOOD[: GOOD.rindex("T/V")], ["cut short"], 1),
        (
            GOOD[: GOOD.rindex("T/V")] + "*** JOB 7 ON a CANCELLED AT 01:00 DUE TO TIME LIMIT ***\n",
            ["hung"],
            1,
        ),
        (GOOD.replace("0 tests skipped", "1 tests skipped"), ["setup failed"], 2),
        (GOOD + TOO_FEW + GOOD, ["passed", "setup failed", "passed"], 4),
        ("./xhpl: error while loading shared libraries: libblas.so.3: cannot open\n", ["setup failed"], 0),
        (GOOD[GOOD.rindex("T/V") : GOOD.index("Finished")], ["passed"], 1),
        (GOOD[GOOD.rindex("T/V") : GOOD.rindex("||Ax")], ["unknown"], 1),
        (GOOD.replace("e+05\n", "e+05 ( 2.519e+04)\n").replace("WC11R2R8", "WC0     "), ["passed"], 2),
        (GOOD.replace("HPL_pdgesv() end", "--VVV--VVV--\nHPL_pdgesv() end"), ["passed"], 2),
        (HPCC_START + "Begin of HPL section.\n" + GOOD, ["passed"], 2),
        (HPCC_START, ["cut short"], 0),
    ],
    ids=range(12),
)
def test_how_a_run_ended(tmp_path, text, expected, rows):
    run = parse(write_tree(tmp_path, {"job.out": text}))
    assert (outcomes(run), len(run.metrics), set(run.tests["suite"])) == (expected, rows, {"hpl"})


def test_a_refusal_gives_its_reason(tmp_path):
    run = parse(write_tree(tmp_path, {"slurm-7.out": TOO_FEW}))
    assert list(run.tests["message"]) == ["Need at least 8 processes for these tests"]


def test_only_the_solve_that_failed_is_flagged(tmp_path):
    run = parse(write_tree(tmp_path, {"a.out": GOOD.replace("PASSED", "FAILED", 1)}))
    assert [row["flag"] for row in rows_of(run.metrics)] == ["wrong data", None]
    assert outcomes(run) == ["wrong data"]


def test_the_input_file_is_no_run(tmp_path):
    run = parse(
        write_tree(tmp_path, {"HPL.dat": "HPLinpack benchmark input file\n1  # of problems sizes (N)\n"})
    )
    assert file_rows(run)["HPL.dat"]["status"] == "skipped"


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real logs")
@pytest.mark.parametrize(("name", "gflops"), [("hpl_netlib.out", 832.95), ("hpl_intel.out", 16090.9)])
def test_real_logs(name, gflops):
    run = parse(REAL / name)
    assert (list(run.metrics["value"]), outcomes(run)) == ([gflops], ["passed"])


def test_the_key_figure_says_where_the_best_run_is(tmp_path):
    small = GOOD.replace("256000", "192000").replace("3.1225e+05", "2.5000e+05")
    logs = write_tree(
        tmp_path / "logs", {"small/a.out": small, "large/a.out": GOOD.replace("2.0150", "2.0160")}
    )
    reportgen.build(logs, tmp_path / "report.md")
    assert "N=256000, large/a.out" in (tmp_path / "report.md").read_text()
