import csv

import pytest

import reportgen
from reportgen.kinds.gemms.section import sections
from tests.hipblaslt_files import cells
from tests.support import file_rows, parse, write_tree

HEADER = "cu_num,M,N,K,kernelId,splitK,us,kernelName,tflops,bw,errRatio\n"


def row(tokens, time_us, kernel="toy", error=0.0):
    return f"304,{tokens},2048,512,3,0,{time_us},{kernel},1.0,1.0,{error}\n"


@pytest.fixture
def read(tmp_path):
    return lambda text, name="tuned_gemm.csv": parse(write_tree(tmp_path, {name: text}))


@pytest.mark.parametrize(
    ("name", "kernel", "types"),
    [
        ("a8w8_tuned_gemm.csv", "toy", ("i8_r", "i8_r")),
        ("a8w8_blockscale_tuned_gemm.csv", "toy", ("f8_r", "f8_r")),
        ("a6w4_asm_tuned_gemm.csv", "toy", ("f4_r", "f6_r")),
        ("mine.csv", "a8w8_bpreshuffle_toy", ("f8_r", "f8_r")),
        ("bf16_tuned_batched_gemm.csv", "toy", ("bf16_r", "bf16_r")),
        ("mine.csv", "toy", (None, None)),
    ],
)
def test_types_come_from_names_and_a_is_the_weights(read, name, kernel, types):
    assert cells(read(HEADER + row(16, 5.5, kernel), name), "m", "n", "a_type", "b_type") == [
        (2048, 16, *types)
    ]


def test_failures_timeouts_and_rows_added_by_hand(read):
    run = read(
        HEADER + row(1, -1, "Null", 1.0) + row(2, "inf") + row(3, 5.5, error=0.9) + row(4, 0) + row(5, 5.5)
    )
    assert list(run.tests["failure"]) == ["no solution", "hung", "wrong data"]
    assert cells(run, "outcome") == [("failed",)] * 3 + [(None,), ("timed",)]


def test_of_every_kernel_tried_the_fastest_right_one_stands(read):
    run = read(HEADER + row(8, -1) + row(8, 9.5, "slow") + row(8, 6.5, "best") + row(8, 2.5, "wrong", 0.3))
    assert cells(run, "time_us", "tuned_solution") == [(6.5, "best")]
    assert file_rows(run)["tuned_gemm.csv"]["status"] == "ok"


def test_a_list_of_shapes_to_tune_is_not_a_result(read):
    assert list(read("M,N,K\n16,2048,512\n", "a8w8_untuned_gemm.csv").files["status"]) == ["skipped"]


def test_real_files_give_their_printed_rates(corpus):
    for path in sorted((corpus / "aiter").iterdir()):
        run, printed = (
            parse(path),
            [float(row["tflops"]) for row in csv.DictReader(path.read_text().splitlines())],
        )
        ours = [rate for (rate,) in cells(run, "tflops")] or list(
            run.metrics.query("metric == 'rate'")["value"]
        )
        assert ours == pytest.approx(printed, abs=0.011, rel=1e-3), path.name
        assert list(run.files["status"]) == ["ok"]


def test_a_table_that_names_no_kernel(read):
    text = "gfx,cu_num,M,N,K,a_dtype,us\ngfx950,256,8,64,32,fp4,1.5\ngfx950,256,8,64,32,fp8,2.5\n"
    found = cells(read(text, "a6w4_tuned.csv"), "b_type", "a_type", "time_us")
    assert found == [("f4_r", "f4_r", 1.5), ("f8_r", "f4_r", 2.5)]


@pytest.mark.parametrize("device", ["mi300x", "mi355x"])
def test_with_a_device_it_says_what_to_tune_next(tmp_path, device):
    table = HEADER + "".join(row(4096 + n, 90 if n == 3 else 20, "a8w8_toy") for n in range(6))
    settings = reportgen.load_settings(device=device)
    run = reportgen.load(write_tree(tmp_path, {"tuned.csv": table}), settings)
    (section,) = sections(run, settings)
    blocks = list(section.pages[0].blocks)
    (advice,) = (block for block in blocks if "Tune next" in repr(block))
    assert [found["n"] for found in blocks[blocks.index(advice) + 1].rows] == [4099]
    assert run.gemms["note"].notna().all() == (device == "mi355x")
