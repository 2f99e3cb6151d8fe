import shutil
import subprocess

import pytest

from reportgen.model.frames import rows_of
from tests.support import file_rows, parse, rocshmem_log, write_tree

GIB = 2**30 / 1e9
FIVE = "# Size (B)     # of timed Msgs        Latency (us)    Bandwidth (GB/s)    Msg Rate (Msg/s)\n"
FOUR = "# Size (B)        Latency (us)    Bandwidth (GB/s)    Msg Rate (Msg/s)\n"
COMMAND = "# mpirun -n 4 -x A=b ./rocshmem_functional_tests -a 3 -n 50 -w 2 -z 32 -s 64 >> d/get_n4_w2_z32_64B.log\n"
RISING = [(16, 1.0, 0.01), (32, 1.1, 0.03), (64, 1.2, 0.05)]


def read(tmp_path, files):
    run = parse(write_tree(tmp_path, files))
    return rows_of(run.sweeps), rows_of(run.tests), file_rows(run)


def picked(row, *names):
    return tuple(row[name] for name in names)


def test_corpus_gives_every_printed_number(corpus):
    run = parse(corpus / "rocshmem")
    found = {(row["source"], row["line"]): row for row in rows_of(run.sweeps)}
    printed = 0
    for path in (corpus / "rocshmem").glob("*/*"):
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            if line[:1].isdigit():
                row = found[path.relative_to(corpus / "rocshmem").as_posix(), number]
                latency, bandwidth, rate = [float(cell) for cell in line.split() if "." in cell][:3]
                assert picked(row, "latency_us", "msgs_per_s") == (latency, rate)
                assert row["bandwidth_gbs"] == pytest.approx(bandwidth * GIB)
                printed += 1
    assert printed == len(found) == 222


def test_corpus_failures(corpus):
    saturation = parse(corpus / "rocshmem/mi300a_wgsat")
    assert len(saturation.sweeps) == 27
    assert list(saturation.tests["status"]) == ["passed"] + ["failed"] * 6
    assert list(saturation.tests["workgroups"]) == [1, 2, 4, 8, 16, 32, 38]
    failed = [t for t in rows_of(parse(corpus / "rocshmem/threads").tests) if t["status"] == "failed"]
    assert [picked(t, "op", "failure") for t in failed] == [
        ("amo_fetchand", "crashed"),
        ("tile_put_wave_contiguous", "hung"),
    ]
    assert "/home/" not in failed[0]["message"]


def test_identity_from_the_command_alone(tmp_path):
    (row, *_), _, _ = read(tmp_path, {"out.txt": COMMAND + rocshmem_log(RISING, banner="")})
    assert picked(row, "op", "ranks", "workgroups", "threads") == ("get", 4, 2, 32)


def test_identity_from_the_name_alone(tmp_path):
    (row,), _, _ = read(tmp_path, {"tile_put_1d_n8_w2_z128.log": rocshmem_log(banner="")})
    assert picked(row, "op", "ranks", "workgroups", "threads", "label") == ("tile_put_1d", 8, 2, 128, None)


@pytest.mark.parametrize(
    ("banner", "op"),
    [
        ("Non-Blocking WAVE level Gets", "wavegetnbi"),
        ("Blocking Team Ctx Puts", "teamctxput"),
        ("AMO Fetch_Add", "amo_fadd"),
        ("PingPong (W>1: bidir BW)", "pingpong"),
        ("Alltoall Test", "alltoall"),
    ],
)
def test_identity_from_the_banner_alone(tmp_path, banner, op):
    (row,), _, _ = read(tmp_path, {"far.dat": rocshmem_log(banner=f"{banner}\tB=gda PE=2 W=1 Z=64")})
    assert picked(row, "op", "backend", "ranks", "label") == (op, "gda", 2, "far")


def test_a_name_that_the_banner_contradicts_becomes_a_label(tmp_path):
    (row,), _, _ = read(tmp_path, {"wgput_n8_w1_z64.log": rocshmem_log()})
    assert picked(row, "ranks", "label") == (2, "wgput_n8_w1_z64")


def test_four_columns_of_a_workgroup_op_hold_a_volume(tmp_path):
    (row,), _, _ = read(tmp_path, {"wg_get_n2_w4_z64.log": FOUR + "64   2.00   0.03   500.00\n"})
    assert picked(row, "msg_bytes", "volume_bytes", "generation") == (16, 64, "G2")


def test_five_columns_give_a_volume_only_where_the_op_decides_it(tmp_path):
    log = FIVE + "8  10  2.00  0.03  500.00\n"
    rows, _, _ = read(tmp_path, {"put_n2_w2_z64.log": log, "waveput_n2_w2_z64.log": log})
    assert [picked(row, "volume_bytes", "latency_basis") for row in rows] == [
        (1024, "per message"),
        (None, "per message"),
    ]


def test_the_oldest_layout(tmp_path):
    block = "\n##### Message Size {} #####\n Latency AVG (us)  Bandwidth (GB/s)Avg Message rate (Messages/s)\n {} 0.01 9.00\n"
    log = "*** Creating Test: Blocking Gets***\n" + block.format(8, "3.50") + block.format(16, "3.75")
    rows, tests, _ = read(tmp_path, {"old.log": log})
    assert [picked(row, "op", "msg_bytes", "latency_us") for row in rows] == [
        ("get", 8, 3.5),
        ("get", 16, 3.75),
    ]
    assert len(tests) == 1


def test_columns_are_found_by_label(tmp_path):
    log = (
        "# Volume (B), Msg Size (B), # of timed Msgs, Latency (us), Bandwidth (GB/s), AlgBwAlignRccl (GB/s), "
        "BusBwAlignRccl (GB/s), Msg Rate (Msg/s),\n64, 32, 20, 1.50, 0.04, 7.00, 8.00, 99.00,\n"
    )
    (row,), _, _ = read(tmp_path, {"fork.log": log})
    assert picked(row, "volume_bytes", "msg_bytes", "latency_us", "msgs_per_s") == (64, 32, 1.5, 99.0)


def test_a_hand_made_comparison_is_not_read_as_results(tmp_path):
    log = "### Creating Test: P Test ###\n# Size (B)  Latency old (us)  Latency new (us)\n8  1.00  2.00\n"
    rows, _, files = read(tmp_path, {"notes.txt": log})
    assert not rows and "not the tester's columns" in files["notes.txt"]["message"]


def test_tables_under_one_banner_are_types_and_not_repeats(tmp_path):
    second = rocshmem_log(banner="")
    rows, tests, _ = read(
        tmp_path, {"a.log": rocshmem_log() + second, "b.log": second.replace("/s)\n", "/s)   Type: long\n")}
    )
    assert [row["dtype"] for row in rows] == ["type 1", "type 2", "long"]
    assert len(tests) == 2


def test_noise_and_colour_do_not_disturb_a_table(tmp_path):
    banner, header, *table = rocshmem_log(RISING).splitlines(keepends=True)
    noise = (
        "[node:12] 2 more processes have sent help\n\x1b[31mE0001h not fatal\x1b[0m\n3 more lines of noise\n"
    )
    rows, tests, files = read(tmp_path, {"a.log": noise.join([banner, header, *table])})
    assert (len(rows), tests[0]["status"], files["a.log"]["status"]) == (3, "passed", "ok")


@pytest.mark.parametrize(
    ("name", "log", "failure", "count"),
    [
        ("wgput_n2_w1_z64_v1024B.log", rocshmem_log(RISING), "cut short", 3),
        ("a.log", rocshmem_log(RISING)[:-4], "cut short", 2),
        ("a.log", rocshmem_log([]), "cut short", 0),
        ("a.log", "### Creating Test: Blocking Puts ###\n", "hung", 0),
        ("a.log", COMMAND, "hung", 0),
        (
            "a.log",
            rocshmem_log(RISING) + "The user-provided time limit for job execution has been\n",
            "hung",
            3,
        ),
        ("a.log", rocshmem_log(RISING) + "Data validation error at idx 3\n", "wrong data", 3),
        ("a.log", rocshmem_log(RISING) + "error = 700 \n128 128 10 0.01 99.00 1.00\n", "crashed", 3),
    ],
)
def test_failures_appear_as_such(tmp_path, name, log, failure, count):
    rows, (test,), files = read(tmp_path, {name: log})
    assert (test["status"], test["failure"], len(rows)) == ("failed", failure, count)
    assert files[name]["status"] == ("partial" if count else "failed")


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("wgput_n2_w1_z64_v64B.log", rocshmem_log(RISING)),
        ("amo_add_n2_w1_z64_1024B.log", rocshmem_log([(8, 1.0, 0.01)])),
        ("init_n2_w1_z1.log", "### Creating Test: Init ###\n"),
        ("a.log", rocshmem_log(RISING).rstrip()),
    ],
)
def test_short_logs_that_are_complete_pass(tmp_path, name, log):
    assert [test["status"] for test in read(tmp_path, {name: log})[1]] == ["passed"]


def test_a_timer_that_did_not_run_is_not_a_zero(tmp_path):
    (row,), _, _ = read(tmp_path, {"a.log": FIVE + "8  0  0.00  inf  -nan\n"})
    assert picked(row, "latency_us", "bandwidth_gbs", "msgs_per_s") == (None, None, None)


def test_a_damaged_row_is_reported_with_its_line(tmp_path):
    rows, _, files = read(tmp_path, {"a.log": rocshmem_log(RISING).replace("1.10   0.03", "1.10")})
    assert [row["msg_bytes"] for row in rows] == [16, 64]
    assert (files["a.log"]["status"], files["a.log"]["message"][:7]) == ("partial", "line 4:")


def test_a_passing_retry_supersedes_its_failure(tmp_path):
    failed = rocshmem_log([(16, 9.0, 0.0)]) + "error = 700\n"
    rows, tests, files = read(
        tmp_path, {"wgput_n2_w1_z64.log": failed, "wgput_n2_w1_z64.retry.log": rocshmem_log(RISING)}
    )
    assert [test["status"] for test in tests] == ["superseded", "passed"]
    assert [row["latency_us"] for row in rows] == [1.0, 1.1, 1.2]
    assert files["wgput_n2_w1_z64.log"]["status"] == "skipped"


def test_a_retry_that_fails_supersedes_nothing(tmp_path):
    failed = rocshmem_log([]) + "error = 700\n"
    _, tests, _ = read(tmp_path, {"wgput_n2_w1_z64.log": failed, "wgput_n2_w1_z64.retry.log": failed})
    assert [test["status"] for test in tests] == ["failed", "failed"]


def test_a_console_does_not_count_the_logs_that_it_replays(tmp_path):
    log = rocshmem_log(RISING)
    console = f"Test:   wgput_n2_w1_z64\n\x1b[31mFAILED: wgput_n2_w1_z64\x1b[0m\n{log}Skip:   p_n2_w1_z1 (no)\nTESTS FAILED: x\n"
    rows, tests, _ = read(tmp_path / "both", {"console.txt": console, "logs/wgput_n2_w1_z64.log": log})
    assert {row["source"] for row in rows} == {"logs/wgput_n2_w1_z64.log"} and len(rows) == 3
    assert sorted(picked(test, "op", "status") for test in tests) == [("p", "skipped"), ("wgput", "failed")]
    rows, tests, _ = read(tmp_path / "alone", {"console.txt": console})
    assert len(rows) == 3 and {test["status"] for test in tests} == {"failed", "skipped"}


def test_a_drivers_log_with_nothing_but_a_crash(tmp_path):
    _, (test,), _ = read(tmp_path, {"put_n2_w1_z1.log": "mpirun noticed that rank 0 exited on signal 11\n"})
    assert picked(test, "op", "failure") == ("put", "crashed")


def test_a_later_programs_crash_is_not_the_testers(tmp_path):
    _, (test,), _ = read(tmp_path, {"job.out": rocshmem_log() + "+ python train.py\nSegmentation fault\n"})
    assert test["status"] == "passed"


def test_a_table_behind_an_unknown_prefix_is_not_a_hang(tmp_path):
    _, (test,), files = read(
        tmp_path, {"a.log": "".join(f"=> {line}" for line in rocshmem_log().splitlines(keepends=True))}
    )
    assert test["status"] == "unknown" and "prefix" in files["a.log"]["message"]


def test_a_row_is_never_shifted_to_fit_its_header(tmp_path):
    header = "# Size (B),  Latency (us),NW Bandwidth (GB/s),  Msg Rate (Msg/s),  Mem BW (GB/s),\n"
    rows, _, files = read(
        tmp_path, {"a.log": header + "8 ,2.00, 0.25, 9.00, 70.00,\n16 ,2.00, 1.00, 0.50, 9.00, 7.00, 3.00,\n"}
    )
    assert [picked(row, "bandwidth_gbs", "msgs_per_s") for row in rows] == [(0.25 * GIB, 9)]
    assert "does not fit" in files["a.log"]["message"]


@pytest.mark.parametrize(("latency", "basis"), [("2.00", "round trip"), ("1.00", "half a round trip")])
def test_the_rate_tells_what_a_ping_pongs_latency_is(tmp_path, latency, basis):
    log = rocshmem_log([], banner="PingPong") + f"4  4  10  {latency}  0.00  500000.00\n"
    assert read(tmp_path, {"a.log": log})[0][0]["latency_basis"] == basis


@pytest.mark.parametrize(
    ("line", "status"), [("PASS: fine", "passed"), ("SKIP: no", "skipped"), ("FAIL: x", "failed")]
)
def test_a_tester_with_no_table_is_taken_at_its_word(tmp_path, line, status):
    _, (test,), _ = read(tmp_path, {"a.log": f"### Creating Test: Something New ###\n{line}\n"})
    assert test["status"] == status


def test_a_test_that_the_driver_announces_and_skips_has_not_passed(tmp_path):
    console = "Test:   p_n2_w1_z1\nTest:   p_n16_w1_z1\nSkip:   p_n16_w1_z1 (too many)\nTESTS PASSED\n"
    _, tests, _ = read(tmp_path, {"out.txt": console})
    assert {test["ranks"]: test["status"] for test in tests} == {2: "passed", 16: "skipped"}


def ctest(number, name, result, output=""):
    shown = "".join(f"{number}: {line}" for line in f"Test: {name} (Backend: ipc)\n{output}".splitlines(True))
    return (
        f"    Start {number}: {name}\n{shown}{number}/9 Test #{number}: {name} .......{result}   0.50 sec\n"
    )


@pytest.mark.parametrize("with_logs", [False, True])
def test_ctest_gives_the_verdicts(tmp_path, with_logs):
    log = rocshmem_log(RISING)
    results = {"a": "   Passed", "b": "***Timeout", "c": "***Exception: SegFault", "d": "***Skipped"}
    outputs = {"c": log, "d": "Skip: d_n2_w1_z64 (no)\n"}
    console = "".join(
        ctest(number, f"{op}_n2_w1_z64", result, outputs.get(op, ""))
        for number, (op, result) in enumerate(results.items(), start=1)
    )
    logs = {f"logs/ipc/{op}_n2_w1_z64.log": log for op in "abc" if with_logs}
    rows, tests, _ = read(tmp_path, {"ctest.txt": console, **logs})
    outcomes = {test["op"]: test["failure"] or test["status"] for test in tests}
    assert (outcomes, len(tests)) == ({"a": "passed", "b": "hung", "c": "crashed", "d": "skipped"}, 4)
    assert len(rows) == (9 if with_logs else 3)


def test_a_rerun_that_ctest_passes_supersedes_the_failure(tmp_path):
    name = "wgput_n2_w1_z64"
    console = ctest(1, name, "***Failed", rocshmem_log([(8, 9.0, 0.0)])) + ctest(1, name, "   Passed")
    rows, tests, _ = read(tmp_path, {"ctest.txt": console, f"{name}.log": rocshmem_log(RISING)})
    assert ([test["status"] for test in tests], len(rows)) == (["superseded", "passed"], 3)


def test_the_rows_of_a_run_with_wrong_data_are_flagged(tmp_path):
    rows, _, _ = read(tmp_path, {"a.log": rocshmem_log(RISING) + "Data validation error at idx 3\n"})
    assert {row["flag"] for row in rows} == {"wrong data"}


@pytest.mark.skipif(not shutil.which("ctest"), reason="CTest is not installed")
@pytest.mark.parametrize("options", [[], ["--output-on-failure"], ["-V"], ["-V", "-j4"]])
def test_the_console_of_a_real_ctest(tmp_path, options):
    wrapper = 'echo "Test: $1 (Backend: ipc)"; [ $2 = 0 ] || cat logs/$1.log; exit $2\n'
    statuses = {"get_n2_w1_z64": 0, "put_n2_w1_z64": 1, "p_n2_w1_z64": 1, "unit-tests": 1}
    listing = "".join(
        f"add_test({name} sh wrap.sh {name} {status} mpirun ./rocshmem_functional_tests -a 1)\n"
        for name, status in statuses.items()
    )
    logs = {f"logs/{name}.log": rocshmem_log(RISING) for name in statuses if "_n2" in name}
    write_tree(tmp_path, {"wrap.sh": wrapper, "CTestTestfile.cmake": listing, **logs})
    console = subprocess.run(["ctest", *options], cwd=tmp_path, capture_output=True, text=True).stdout
    rows, tests, _ = read(tmp_path, {"console.txt": console})
    found = sorted({picked(test, "op", "status") for test in tests})
    assert found == [("get", "passed"), ("p", "failed"), ("put", "failed"), ("unit-tests", "failed")]
    assert (len(rows), len([test for test in tests if test["source"].startswith("logs/")])) == (9, 3)


def test_the_drivers_closing_list_of_failures_is_a_verdict(tmp_path):
    console = "Test:   p_n2_w1_z1\nTest:   g_n2_w1_z1\nTESTS FAILED:  p_n2_w1_z1\n"
    assert [test["status"] for test in read(tmp_path, {"out.txt": console})[1]] == ["failed", "passed"]


@pytest.mark.parametrize(
    "words", ["Tile sum verification FAILED", "verification failed at [0,1]", "sum FAILED"]
)
def test_one_pe_that_fails_outweighs_another_that_passes(tmp_path, words):
    log = f"### Creating Test:\tTile Sum\tB=ipc PE=2 W=1 Z=1 ###\nPE 0: sum PASSED\nPE 1: {words}\n"
    _, (test,), _ = read(tmp_path, {"a.log": log})
    assert picked(test, "status", "failure") == ("failed", "wrong data")


@pytest.mark.parametrize("command", ["", "# mpirun -n 2 ./rocshmem_functional_tests -a pinning -w 1 -z 1\n"])
def test_a_skip_before_the_banner_is_of_the_test_below_it(tmp_path, command):
    above = "### Creating Test:\tTile Sum\tB=ro PE=2 W=1 Z=1 ###\nPE 0: sum PASSED\n"
    skipped = "pinning: SKIPPED (no support)\n" * 2 + "### Creating Test:\tPinning\tB=ro PE=2 W=1 Z=1 ###\n"
    _, tests, _ = read(tmp_path, {"a.log": above + command + skipped})
    assert {test["op"]: test["status"] for test in tests} == {"tile_sum": "passed", "pinning": "skipped"}
