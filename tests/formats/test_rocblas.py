import pytest

from reportgen.model.frames import rows_of
from tests.hipblaslt_files import bench_run, cells
from tests.support import file_rows, parse, write_tree

BANNER = "Query device success: there are 1 devices\nDevice ID 0 : AMD Instinct MI210 gfx90a\nrocBLAS version: 4.4\n"
HEADER = "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\n"
RESULT = f"{BANNER}{HEADER}N,T,1000,1000,500,1,1000,0,1000,1000, 20000, 50\n"
COMMAND = "$ ./rocblas-bench -f gemm -m 1000 -n 1000 -k 500"
CALL = (
    "./rocblas-bench -f gemm -r f64_r --transposeA N --transposeB N -m 96 -n 8 -k 32 "
    "--alpha 1 --lda 96 --ldb 32 --beta 0 --ldc 96\n"
)


@pytest.fixture
def read(tmp_path):
    return lambda text: parse(write_tree(tmp_path, {"job.log": text}))


@pytest.mark.parametrize(
    ("text", "precisions"),
    [
        (RESULT, [None]),
        (f"{COMMAND}\n{RESULT}{COMMAND} -r h\n{RESULT}", ["fp32", "fp16"]),
        (f"{COMMAND} --math_mode 1\n{RESULT}", ["tf32"]),
        (f"{COMMAND} -r d\n{COMMAND} -r h\n{RESULT}{RESULT}", [None, None]),
        (f"{COMMAND.replace('500', '64')} -r d\n{RESULT}", [None]),
    ],
    ids=["no command", "each echoed", "xf32", "a script shown first", "another size"],
)
def test_types_come_from_a_command_only_if_it_is_the_rows_own(read, text, precisions):
    run = read(text)
    assert cells(run, "precision", "tflops") == [(precision, 20) for precision in precisions]
    assert run.tests.empty


def test_a_loop_over_nodes_or_settings_keeps_its_results_apart(read):
    run = read("".join(f"=== node{at} ===\n{RESULT}" for at in (1, 2)))
    assert cells(run, "node", "logged_settings") == [(None, "heading=node1"), (None, "heading=node2")]
    run = read("".join(f"--- {name} ---\n{RESULT}" for name in ("half", "single", "single")))
    assert list(run.gemms["logged_settings"]) == ["heading=half", "heading=single", "heading=single"]


def test_a_complex_gemm_has_the_printed_rate_even_with_no_types(read):
    text = f"{HEADER}N,T,1000,1000,500,(1: 0),1000,(0: 0),1000,1000, 80000, 50\n"
    assert cells(read(text), "tflops") == [(80,)]


def test_old_builds_name_two_columns_us(read):
    text = "transA,transB,M,N,K,alpha,lda,ldb,beta,ldc,rocblas-Gflops,us,CPU-Gflops,us,norm-error\n"
    assert cells(read(f"{text}N,N,10,20,30,1,10,30,0,10,3,4,1,12,1e-7\n"), "time_us", "ldb") == [(4, 30)]


@pytest.mark.parametrize("function", ["gemmt", "geam_ex", "syrk"])
def test_only_gemms_are_gemms(read, function):
    run = read(RESULT.replace("transA,", "function,transA,").replace("N,T,", f"{function},N,T,"))
    assert run.gemms.empty
    assert rows_of(run.metrics, ["benchmark", "value"]) == [
        {"benchmark": function, "value": v} for v in (20000, 50)
    ]


@pytest.mark.parametrize(
    ("text", "failures"),
    [
        (RESULT + BANNER, ["cut short"]),
        (RESULT + BANNER + "Memory access fault by GPU node-1\n" + RESULT, ["crashed"]),
        (
            f"{COMMAND}\nrocblas-bench: error while loading shared libraries: librocblas.so.4\n{RESULT}",
            ["setup failed"],
        ),
        (RESULT.replace(",us", ",us,norm_error_1").replace(" 50", " 50,nan"), ["wrong data"]),
        (RESULT.replace("20000, 50", "-nan, -nan"), ["wrong data"]),
        (
            f"rocBLAS version: 4.5\n{RESULT}".replace("rocBLAS version: 4.4", "") * 2 + BANNER[:70],
            ["cut short"],
        ),
        (bench_run(64, 5.5) + "rocBLAS version: 4.5\n" + RESULT, []),
        (RESULT + bench_run(64, 5.5) + RESULT, []),
    ],
    ids=lambda value: str(value) if isinstance(value, list) else "",
)
def test_runs_that_fail(read, text, failures):
    assert list(read(text).tests["failure"]) == failures


def test_each_call_counts_once_whichever_layers_are_on(read):
    profile = '- { rocblas_function: "rocblas_dgemm", M: 96, N: 8, K: 32, lda: 96, call_count: 3 }\n'
    inner = CALL.replace("\n", " # source=tensile parent_api=rocblas_dgemm\n")
    assert cells(read((CALL + inner) * 3 + profile), "calls", "precision") == [(3, "fp64")]
    assert cells(read(f"    640 {CALL}"), "calls") == [(640,)]


def test_commands_for_the_bench_program_are_not_calls(read):
    assert read(CALL.replace("\n", " -i 10\n") * 2).gemms.empty


@pytest.mark.parametrize("cut", [CALL[:-2], CALL[:-10] + "\n", CALL[:-1] + " --f"], ids=len)
def test_a_cut_call_is_reported(read, cut):
    run = read(CALL + cut)
    assert run.metrics.empty
    assert cells(run, "calls") == [(1,)]
    assert "cut off" in file_rows(run)["job.log"]["message"]


def test_real_files_give_their_printed_rates(corpus):
    folder = corpus / "rocblas-bench"
    run = parse(folder)
    assert set(run.files["status"]) == {"ok"} and run.tests.empty

    def printed(function, column):
        lines = (folder / f"{function}_gfx90a.csv").read_text().splitlines()
        return [float(line.split(",")[column]) for line in lines if line.startswith(f"{function},")]

    assert [1e3 * rate for (rate,) in cells(run, "tflops")] == pytest.approx(printed("gemm", -2), rel=1e-4)
    assert list(run.metrics.query("metric == 'rate'")["value"]) == printed("gemv", -3) + printed("trsm", -2)


def test_a_status_error_after_a_row_is_a_failure(tmp_path):
    text = (
        "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\nN,N,100,100,100,1,100,0,100,100, 200, 10\n"
        "rocBLAS status error: Expected rocblas_status_success, received rocblas_status_invalid_size\n"
    )
    assert list(parse(write_tree(tmp_path, {"a.log": text})).tests["failure"]) == ["crashed"]


@pytest.mark.parametrize(
    ("alpha", "failures"), [("-0.0002", ["wrong data"]), ("0", ["wrong data"]), ("1", [])]
)
def test_a_gemm_that_lost_its_commands_alpha_did_no_work(read, alpha, failures):
    run = read(f"{COMMAND} --alpha 1\n" + RESULT.replace("500,1,", f"500,{alpha},"))
    assert list(run.tests["failure"]) == failures
    assert (run.gemms["outcome"] == "failed").sum() == len(failures)
