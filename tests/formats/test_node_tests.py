"""RVS, TransferBench, perftest and rocm-bandwidth-test."""

import re

import pytest

from reportgen.model.frames import rows_of
from reportgen.parsing.readings import Link, link_readings
from tests.support import SAMPLES, parse, write_tree

RVS = (SAMPLES / "rvs/rvs.log").read_text()
BOXLESS = RVS[: RVS.index("\n+==")]
TRANSFERS = (SAMPLES / "transferbench/transferbench.log").read_text()
CLIENT = (SAMPLES / "perftest/ib_write_bw.log").read_text()
LATENCY = (SAMPLES / "perftest/ib_send_lat.log").read_text()
COPIES = (SAMPLES / "rocm-bandwidth-test/rocm-bandwidth-test.log").read_text()


@pytest.fixture
def read(tmp_path):
    return lambda text, **others: parse(write_tree(tmp_path, {"a.log": text, **others}))


def outcomes(run):
    return [test["failure"] or test["status"] for test in rows_of(run.tests)]


def as_server(client):
    swapped = client.replace("local", "@").replace("remote", "local").replace("@", "remote")
    return "* Waiting for client to connect... *\n" + re.sub(r" TX depth.*\n", "", swapped)


@pytest.mark.parametrize(
    ("folder", "count"), [("rvs", 20), ("transferbench", 337), ("rocm-bandwidth-test", 93)]
)
def test_each_number_of_a_real_log_is_on_its_line(corpus, folder, count):
    run = parse(corpus / folder)
    assert len(run.metrics) == count
    assert set(outcomes(run)) == {"passed"} and set(run.files.status) == {"ok"}
    for row in rows_of(run.metrics):
        line = (corpus / folder / row["source"]).read_text().splitlines()[row["line"] - 1]
        assert row["value"] in map(float, re.findall(r"\d+\.?\d*", line))


def test_real_perftest_logs_are_in_true_units_and_count_once(corpus):
    largest = [row for row in rows_of(parse(corpus / "perftest").sweeps) if row["msg_bytes"] == 2**23]
    assert [row["bandwidth_gbs"] for row in largest] == pytest.approx([24056.72 * 2**20 / 1e9, 204.59 / 8])
    assert [row["placement"] for row in largest] == [None, "GPU memory"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RVS.replace("605000 Target GFLOPS: 600000 met: TRUE", "5 Target GFLOPS: 9 met: FALSE"), "too slow"),
        (RVS.replace("GFLOPS 605000", "GFLOPS -nan"), "wrong data"),
        (RVS.replace("GST            | PASS", "GST            | FAIL"), "too slow"),
        (RVS[: RVS.index("GFLOPS 605000")], "cut short"),
        (RVS[: RVS.index("GFLOPS 605000")] + "\nMemory access fault by GPU node-3\n", "crashed"),
        (BOXLESS, "passed"),
    ],
)
def test_how_an_rvs_action_ends(read, text, expected):
    first, *others = outcomes(read(text))
    assert first == expected and set(others) <= {"passed"}


def test_older_rvs_builds(read):
    run = read(
        "[RESULT] [ 5.100] [one] gst 77 GFLOPS 9100.500000 Target stress : 9000.000000 met :TRUE\n"
        "[RESULT] [ 6.100] [two] p2p-bandwidth  [1/2] 77 88  bidirectional: true  7.5 GBps  duration: 1.5 sec\n"
        "[RESULT] [ 7.100] [three] mem Test 4 : FAIL\n"
    )
    assert list(zip(run.metrics.parameters, run.metrics.value, strict=True)) == [
        ("gpu=#1", 9100.5),
        ("src=GPU #1, dst=GPU #2", 7.5),
    ]
    assert outcomes(run) == ["passed", "passed", "wrong data"]


def test_rvs_sessions_on_two_nodes_stay_apart(read):
    run = read(f"=== node01 ===\n{BOXLESS}=== node02 ===\n{BOXLESS}")
    assert run.metrics.logged_settings.value_counts().to_dict() == {
        "heading=node01": 15,
        "heading=node02": 15,
    }


def pbqt(*messages):
    lines = ["Action name :a", "Module name :pbqt", *(f"[a] {message}" for message in messages)]
    box = "| ROCm Validation Suite (RVS) Summary |\n| a | PBQT | PASS |\n"
    return "".join(f"[RESULT] [ 1.5] {line}\n" for line in lines) + box


ENDS = "[GPU:: 2 - 11 - 0000:05:00.0] [GPU:: 3 - 22 - 0000:15:00.0]"


def test_rvs_all_to_all_gives_links_and_totals(read):
    run = read(
        pbqt(
            f"a2a-p2p-bandwidth[ 1/ 2] {ENDS} 48.250 GBps",
            "a2a-gpu-bandwidth [GPU:: 2 - 11 - 0000:05:00.0] Aggregate peer bandwidth: 48.500 GBps",
            "a2a-bandwidth [2 GPUs][2 p2p transfers] Aggregate bandwidth: 96.750 GBps",
        )
    )
    found = dict(zip(run.metrics.metric, run.metrics.value, strict=True))
    assert found == {"aggregate_bandwidth": 96.75, "gpu_bandwidth": 48.5, "bandwidth": 48.25}


@pytest.mark.parametrize(("more", "expected"), [([], "passed"), (["new-kind 4.5 GBps"], "unknown")])
def test_rvs_has_not_passed_if_its_numbers_were_not_read(read, more, expected):
    assert outcomes(read(pbqt(f"p2p {ENDS} peers:true", *more))) == [expected]


def test_the_two_directions_of_a_perftest_result_are_no_repeats(read):
    log = (SAMPLES / "perftest/ib_write_bw.log").read_text()
    header = re.search(r" #bytes.*\n", log)[0]
    halves = (
        f"\n {side} results: \n{'-' * 80}\n{header} 64 10 1.50 1.25 0.002\n" for side in ("Local", "Remote")
    )
    run = read(log + "".join(halves))
    assert 64 not in list(run.sweeps.msg_bytes) and list(run.files.status) == ["ok"]


def test_a_boxed_all_to_all_table_gives_the_same_links(read):
    boxed = re.sub(r"(?m)^(SRC\\DST|GPU \d\d)( .*)", r"│ \1 │\2 │", TRANSFERS)
    assert list(read(boxed).metrics.value) == list(read(TRANSFERS).metrics.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TRANSFERS[: TRANSFERS.index("RTotal")], ["cut short"]),
        (
            TRANSFERS[: TRANSFERS.index("Summary")] + "[ERROR] Unexpected mismatch at index 3\n",
            ["wrong data"],
        ),
        (TRANSFERS[: TRANSFERS.index("Bidirectional")] + "Killed\n", ["passed", "crashed"]),
    ],
)
def test_how_transferbench_ends(read, text, expected):
    assert outcomes(read(text)) == expected


def test_a_health_check_gives_its_verdicts_and_what_fell_short(read):
    run = read(
        "Testing unidirectional reads from CPU ........PASS\n"
        "Testing all-to-all XGMI copies             ........FAIL (1 test(s))\n"
        " GPU 02 to GPU 05:  21.50 GB/s      Criteria:  43.65 GB/s\n"
    )
    assert outcomes(run) == ["passed", "too slow"]
    assert [(row["parameters"], row["value"]) for row in rows_of(run.metrics)] == [
        ("src=GPU 2, dst=GPU 5", 21.5)
    ]


@pytest.mark.parametrize(
    ("table", "benchmark", "parameters"),
    [
        ("NumCUs   CPU00   GPU01\n  4   20.50   48.25\n", "scaling", "cus=4, to=GPU 1"),
        (
            "   | Local Read  | Local Write |\n  4  1.000  2.000  3.000  4.000  5.000  48.250\n",
            "schmoo",
            "cus=4",
        ),
    ],
)
def test_presets_with_a_row_for_each_number_of_compute_units(read, table, benchmark, parameters):
    *_, last = rows_of(read(f"TransferBench v1.62.00\n{table}").metrics)
    assert (last["benchmark"], last["parameters"], last["value"]) == (benchmark, parameters, 48.25)


@pytest.mark.parametrize(
    ("speed", "slowest"),
    [
        (lambda a, b: 20 if (a, b) == (2, 5) else 48, {20, 48}),
        (lambda a, b: 30 if 3 in (a, b) else 48, {30, 48}),
        (lambda a, b: 100 if a // 2 == b // 2 else 50, {50}),
        (lambda a, b: 20 if (a, b) == (2, 5) else 100 if a // 2 == b // 2 else 50, {20, 50}),
    ],
)
def test_a_slow_link_is_judged_with_its_like_and_a_topology_is_no_fault(speed, slowest):
    links = [Link(1, f"GPU {a}", f"GPU {b}", str(speed(a, b))) for a in range(8) for b in range(8) if a != b]
    assert {int(row.number) for row in link_readings(links) if row.peers == "GPU to GPU link"} == slowest


def test_a_server_and_its_client_count_once_wherever_they_are_logged(read):
    run = read(CLIENT + as_server(LATENCY).replace("1.35", "1.37") + LATENCY, server=as_server(CLIENT))
    assert list(run.sweeps.source) == ["a.log"] * 2
    assert run.sweeps.latency_us.max() == 1.35
    assert outcomes(run) == ["passed"] * 2 and set(run.files.status) == {"ok"}


def test_two_sides_that_interleave_count_once(read):
    pairs = zip(CLIENT.splitlines(True), CLIENT.splitlines(True), strict=True)
    run = read("".join(line for pair in pairs for line in pair))
    assert (len(run.sweeps), outcomes(run)) == (1, ["passed"])


def test_runs_against_different_servers_stay_apart(read):
    run = read(CLIENT + CLIENT.replace("0x02 QPN 0x0102", "0x07 QPN 0x0107"))
    assert run.sweeps.logged_settings.nunique() == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLIENT[: CLIENT.index(" 65536")], ["cut short"]),
        (CLIENT[: CLIENT.index(" 65536")] + " Completion with error at client\n", ["crashed"]),
        (
            CLIENT[: CLIENT.index(" local")] + " Failed to exchange data between server and clients\n",
            ["setup failed"],
        ),
        (as_server(LATENCY.replace("Send", "RDMA_Read"))[: LATENCY.index(" #bytes") + 38], []),
    ],
)
def test_how_perftest_ends(read, text, expected):
    assert outcomes(read(text)) == expected


def test_a_matrix_of_copies_that_lacks_a_row_is_cut_short(read):
    assert outcomes(read(COPIES[: COPIES.index("          2         54.400")])) == ["cut short"]


def test_a_copy_that_fails_validation(read):
    run = read("Data Path Validation\n\nD/D  0  1\n\n0  N/A  PASS\n\n1  FAIL  PASS\n")
    assert list(run.tests.message) == ["the copy from GPU #1 to CPU #0 failed"]


LINK = "[two] p2p-bandwidth  [1/2] 77 88  bidirectional: true  {}  duration: 1.5 sec"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[two] [GPU:: 77] accu-check error 0.02", "wrong data"),
        ("[two] mem ERROR: the last : 1 : error addresses are:", "wrong data"),
        (LINK.format("0.000 GBps"), "wrong data"),
        (LINK.format("(not measured)"), "unknown"),
    ],
)
def test_rvs_errors_that_no_verdict_follows(read, line, expected):
    lines = (LINK.format("7.5 GBps"), line)
    assert outcomes(read("".join(f"[RESULT] [ 6.100] {text}\n" for text in lines))) == [expected]


def test_gpus_with_other_ids_are_the_same_test(read):
    line = "[RESULT] [ 5.1] [one] [GPU:: {}] GFLOPS 91 Target GFLOPS: 90 met: TRUE\n"
    run = read(line.format(900) + line.format(80), **{"b.log": line.format(5) + line.format(61)})
    assert list(run.metrics.parameters) == ["gpu=#2", "gpu=#1", "gpu=#1", "gpu=#2"]
    assert "ids 80, 900" in run.files.message[0]


def test_perftest_is_told_apart_by_what_it_prints_whatever_the_order(read):
    def settings(*cards):
        runs = (
            f"+ ib_write_bw -d nic_{n}\nUsing ROCm Device with ID: {n}, Name: X\n"
            + re.sub(r"(Device +: )\w+", rf"\1nic_{n}", CLIENT).replace("PSN 0x", f"PSN 0x{n}")
            for n in cards
        )
        return list(read("".join(runs)).tests.logged_settings)

    assert settings(1, 2) == settings(2, 1)[::-1] == settings(0, 1, 2)[1:]
    assert "ROCm Device=2" in settings(2, 3)[0] and "ROCm Device" not in settings(2)[0]


def test_perftest_under_the_other_sides_header(read):
    header = " #bytes  #iterations  BW peak[MB/sec]  BW average[MB/sec]  MsgRate[Mpps]\n"
    run = read(f"{header} 1000  5000  0.00  80.00  10.000000\n")
    assert (run.sweeps.bandwidth_unit[0], run.sweeps.bandwidth_gbs[0]) == ("Gb/s", 10)


@pytest.mark.parametrize("line", ["one iet 77 pass: FALSE", "[one]  smqt fail"])
def test_early_rvs_failures(read, line):
    assert list(read(f"[RESULT] [ 5.100] {line}\n").tests.status) == ["failed"]


def test_a2asweep_with_a_column_for_each_number_of_compute_units(read):
    run = read("TransferBench v1.67.00\n BlkS  UnR  SE 004  SE 008\n  256    2   10.50   20.25\n")
    assert (run.metrics.parameters[1], run.metrics.value[1]) == ("cus=8, unroll=2, blocksize=256", 20.25)


def test_the_first_rocm_bandwidth_tests_titles(read):
    assert len(read(COPIES.replace("directional copy", "directional")).metrics) == len(read(COPIES).metrics)


def test_corrupt_data_that_only_the_server_saw_fails_the_test_and_flags_its_rows(read):
    server = as_server(CLIENT) + "VALIDATION: FAILED - 3 error(s), first at QP 0\n"
    run = read(CLIENT, **{"server.log": server})
    assert outcomes(run) == ["wrong data"] and set(run.sweeps["flag"]) == {"wrong data"}
    assert outcomes(read(CLIENT, **{"server.log": as_server(CLIENT) + "VALIDATION: PASSED\n"})) == ["passed"]


@pytest.mark.parametrize("option", ["-C", "-aC", "--report-cycles"])
def test_latencies_in_cycles_are_not_microseconds(read, option):
    in_us = read(f"+ ib_send_lat -c RC -F\n{LATENCY}").sweeps["latency_us"]
    run = read(f"+ ib_send_lat {option} -F\n{LATENCY}")
    assert run.sweeps.empty and outcomes(run) == ["passed"]
    assert list(run.metrics["value"]) == list(in_us) and set(run.metrics["unit"]) == {"cycles"}


def quiet_rvs(*rows):
    box = "+====+\n|   ROCm Validation Suite (RVS) Summary   |\n+====+\n| Action Name | Module | Result |\n"
    return box + "".join(f"\r| {name}   | GST   | {result}   |" for name, result in rows)


@pytest.mark.parametrize("spinner", ["||||", "////", "----", "\\" * 4])
def test_a_quiet_action_that_still_spins_was_cut_short(read, spinner):
    rows = [("one", spinner), ("one", "PASS"), ("two", spinner)]
    assert outcomes(read(quiet_rvs(*rows))) == ["passed", "cut short"]
    assert outcomes(read(quiet_rvs(*rows, ("two", "PASS")))) == ["passed", "passed"]
    killed = quiet_rvs(*rows) + "\nslurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 1 DUE TO TIME LIMIT ***\n"
    assert outcomes(read(killed)) == ["passed", "hung"]


@pytest.mark.parametrize("module", ["smqt", "peqt", "pesm"])
def test_an_action_that_fails_its_check_has_not_crashed(read, module):
    log = f"[RESULT] [ 1.0] Action name :look\n[RESULT] [ 1.0] Module name :{module}\n"
    error = f"RVS-ERROR [{module}] [look] "
    assert outcomes(read(f"{log}{error}Action failed to run successfully.\n")) == ["check failed"]
    assert outcomes(read(f"{log}{error}no memory\n{error}Action failed to run successfully.\n")) == [
        "crashed"
    ]
