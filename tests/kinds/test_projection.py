import csv
import runpy
from dataclasses import replace
from statistics import geometric_mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.kinds.gemms.table import GEMMS
from reportgen.kinds.projection.analysis import project
from reportgen.kinds.projection.occupancy import LaunchShape, blocks_per_unit, wave_size
from reportgen.kinds.projection.totals import totals
from reportgen.kinds.projection.wave_scaling import wave_scaling
from reportgen.kinds.roofline.table import KERNELS
from reportgen.model.devices import Catalogue, Device
from reportgen.model.frames import frame_of, rows_of
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from tests.support import PROJECT


def device(name, arch, units, clock, bandwidth, vector, matrix=None):
    return Device(name, name, (), (), arch, units, clock, bandwidth, vector, matrix or {}, None, None, {})


OLD = device("old", "sm_80", 100, 1000, 1000, {"fp32": 10, "fp64": 5}, {"fp16": 100})
NEW = device("new", "sm_90", 200, 1000, 2000, {"fp32": 40}, {"fp16": 800})


def kernel(**values):
    common = {"kernel": "k", "device": "Old", "device_id": "old", "level": "HBM", "origin": "measured"}
    return {
        **common,
        "folder": ".",
        "precision": "fp32",
        "time_us": 2000,
        "flops": 1e6,
        "bytes": 1e9,
        **values,
    }


def gemm(**values):
    common = {"m": 1, "n": 2, "k": 3, "workload": "w", "folder": ".", "device_id": "old", "precision": "fp16"}
    return {**common, "time_us": 800, "flops": 4e10, "bytes": 1e6, **values}


def table(kernels=(), gemms=(), origin=OLD, target=NEW):
    run = Run("run", None, "", None, {"kernels": frame_of(KERNELS, kernels), "gemms": frame_of(GEMMS, gemms)})
    return project(run, Settings(project_to=["target"]), Catalogue({"old": origin, "target": target}))


def one(origin=OLD, target=NEW, **values):
    (row,) = rows_of(table([kernel(**values)], origin=origin, target=target))
    return row


@pytest.mark.parametrize(
    ("values", "predicted_us", "bound"),
    [
        ({}, 1000, "memory"),
        ({"flops": 1e10, "bytes": 1e6}, 500, "compute"),
        ({"flops": 1.5e10, "bytes": 1e9}, 2000 * 500 / 1500, "memory"),
        ({"flops": 1e11, "bytes": 1e6, "precision": "fp16"}, 250, "compute"),
        ({"flops": None, "bytes": None}, 1000, "memory"),
        ({"flops": 0, "precision": "int4"}, 1000, "memory"),
        ({"num_blocks": 4, "block_size": 64, "time_us": 10, "flops": 0, "bytes": 2e6}, 9, "latency"),
        ({"num_blocks": 100, "block_size": 1024, "time_us": 1000}, 500, "memory"),
        ({"num_blocks": 1, "block_size": 256, "flops": 2e8, "bytes": 8}, 1000, "compute"),
    ],
)
def test_the_estimate_and_its_limit(values, predicted_us, bound):
    row = one(**values)
    assert (row["predicted_us"], row["bound"]) == (pytest.approx(predicted_us), bound)


@given(st.floats(1, 1e12), st.floats(1, 1e12), st.floats(1, 1e6), st.integers(1, 10**5), st.integers(1, 1024))
def test_the_same_gpu_gives_the_same_time(flops, traffic, time_us, blocks, threads):
    row = one(target=OLD, flops=flops, bytes=traffic, time_us=time_us, num_blocks=blocks, block_size=threads)
    assert [row["predicted_us"], row["wave_scaling_us"]] == pytest.approx([time_us] * 2)


def test_rates_alone_give_a_speed_up_but_no_time():
    row = one(time_us=None, flops=None, bytes=None, intensity=100, gflops=5000, precision=None)
    assert (row["speedup"], row["predicted_gflops"], row["predicted_us"]) == (4, 20_000, None)
    assert row["assumed"] == "fills the GPU (no launch details); fp32"


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"device": "Else", "device_id": None}, "'Else' is not in the device catalogue"),
        ({"precision": "fp64"}, "new has no fp64 vector peak"),
        ({"time_us": None}, "no usable time or rate"),
        ({"flops": 0, "bytes": 1e-320}, "no usable time or rate"),
    ],
)
def test_what_cannot_be_projected_says_why(values, reason):
    row = one(**values)
    assert (row["predicted_us"], row["speedup"], row["wave_scaling_us"]) == (None, None, None)
    assert reason in row["note"]


def test_a_missing_peak_matters_only_above_the_fp64_ridge():
    target = replace(NEW, vector_tflops={"fp64": 20})
    assert [one(target=target, precision="bf16", flops=flops)["speedup"] for flops in (4e9, 6e9)] == [2, None]


def test_only_wave_scaling_needs_a_clock():
    row = one(target=replace(NEW, clock_mhz=None))
    assert (row["predicted_us"], row["wave_scaling_us"]) == (1000, None)
    assert "new has no clock_mhz" in row["note"]


def test_a_block_that_does_not_fit_the_target_is_reported():
    row = one(origin=replace(OLD, arch="sm_90"), target=replace(NEW, arch="sm_89"), **_launch(200_000))
    assert (row["wave_scaling_us"], row["assumed"]) == (None, "rebuilt to fit, and fills the GPU")
    assert "does not fit on new" in row["note"]


def _launch(shared):
    return {"num_blocks": 10, "block_size": 256, "shared_mem_bytes": shared}


def test_packed_peaks_are_compared_with_packed_peaks():
    origin, target = replace(OLD, packed_fp32_tflops=20), replace(NEW, packed_fp32_tflops=40)
    assert one(origin, target, flops=1e10, bytes=1e6)["speedup"] == 2


def test_a_kernel_named_as_a_gemm_takes_the_matrix_peak_unless_its_unit_is_known():
    target = replace(NEW, matrix_tflops={"fp32": 80})
    rows = [one(target=target, kernel="sgemm", flops=1e10, bytes=1e6, unit=unit) for unit in (None, "vector")]
    assert [(row["speedup"], row["kind"]) for row in rows] == [(8, "GEMM"), (4, "GEMM")]


def test_caches_and_models_are_left_out_and_repeats_count_once():
    rows = [kernel(time_us=time, calls=10) for time in (1000, 2000, 9000)]
    (total,) = totals(table([*rows, kernel(level="L2"), kernel(origin="model")]))
    assert (total.total_us, total.predicted_us, total.rows[0]["repeats"]) == (20_000, 10_000, 3)


def test_gemms_are_weighted_by_calls_within_their_workload():
    rows = [
        gemm(calls=6),
        gemm(calls=4),
        gemm(m=9, calls=1, time_us=1000, flops=1e6, bytes=1e9),
        gemm(m=8, calls=1, time_us=1000, precision="fp4"),
        gemm(workload="other"),
        gemm(workload="calls only", time_us=None, calls=5),
    ]
    first, second = totals(table(gemms=rows))
    assert (first.total_us, first.predicted_us, first.coverage, first.projected) == (9000, 1500, 0.9, 2)
    assert (second.rows[0]["workload"], second.speedup, second.typical_error) == ("other", 8, 0.48)


@pytest.mark.parametrize(
    ("arch", "launch", "blocks"),
    [
        ("gfx90a", LaunchShape(1, 256), 8),
        ("gfx908", LaunchShape(1, 64, 24), 40),
        ("gfx908", LaunchShape(1, 128), 16),
        ("gfx942", LaunchShape(1, 256, 130), 3),
        ("gfx942", LaunchShape(1, 256, 16, 104), 7),
        ("gfx942", LaunchShape(1, 256, shared_mem_bytes=40_000), 1),
        ("gfx950", LaunchShape(1, 256, shared_mem_bytes=40_000), 4),
        ("gfx942", LaunchShape(1, 1024, 256), 0),
        (None, LaunchShape(1, 256, 255), 8),
    ],
)
def test_occupancy_beyond_nvidia(arch, launch, blocks):
    assert blocks_per_unit(arch, launch) == blocks


def cases(corpus, name):
    return list(csv.DictReader((corpus / "crossgpu" / name).read_text().splitlines()))


@pytest.mark.parametrize(("time_us", "share", "error"), [(1250, 0.8, 0.18), (4000, 0.25, 0.48)])
def test_the_range_is_wider_far_from_the_roof(time_us, share, error):
    row = one(time_us=time_us)
    assert (row["roof_fraction"], row["typical_error"]) == (share, error)
    for end in ("predicted_low_us", "predicted_high_us"):
        assert abs(row["predicted_us"] / row[end] - 1) == pytest.approx(error)


def test_two_machines_logs_in_one_folder_are_neither_merged_nor_added():
    found = totals(table([kernel(source="alpha.log"), kernel(source="beta.log", time_us=3000)]))
    assert [total.total_us for total in found] == [2000, 3000]


def test_occupancy_agrees_with_the_cuda_calculator(corpus):
    rows = cases(corpus, "nvidia_occupancy_cases.csv")
    for case in rows:
        launch = LaunchShape(
            1, int(case["block_size"]), int(case["registers_per_thread"]), None, int(case["shared_bytes"])
        )
        arch = "sm_" + case["compute_capability"].replace(".", "")
        assert blocks_per_unit(arch, launch) == int(case["blocks_per_sm"]), case
    assert len(rows) == 100


def habitat_device(case, side):
    names = ("num_sms", "base_clock_mhz", "mem_bandwidth_gb", "peak_gflops_per_second")
    units, clock, bandwidth, peak = (int(case[f"{side}_{name}"]) for name in names)
    arch = f"sm_{case[f'{side}_compute_major']}{case[f'{side}_compute_minor']}"
    return device(side, arch, units, clock, bandwidth, {"fp32": peak / 1e3})


def test_wave_scaling_agrees_with_habitat(corpus):
    rows = cases(corpus, "wave_scaling_cases.csv")
    for case in rows:
        origin, target = habitat_device(case, "origin"), habitat_device(case, "dest")
        time_us, flops, traffic = int(case["run_time_ns"]) / 1e3, None, None
        if case["flop_efficiency_pct"]:
            flops = float(case["flop_efficiency_pct"]) / 100 * origin.vector_tflops["fp32"] * 1e6 * time_us
            traffic = int(case["dram_read_bytes"]) + int(case["dram_write_bytes"])
        details = {name: int(case[name]) for name in LaunchShape._fields if name in case}
        row = one(origin, target, time_us=time_us, flops=flops, bytes=traffic, **details)
        assert row["gamma"] == pytest.approx(float(case["gamma"] or 1)), case["case"]
        if case["error"]:
            assert row["wave_scaling_us"] is None and "zero occupancy" in row["note"]
            continue
        if case["dest_registers_per_thread"]:
            # No input gives the target's register count, so this case starts from the wave size.
            launch = LaunchShape(**details)._replace(
                registers_per_thread=int(case["dest_registers_per_thread"])
            )
            small = launch.num_blocks < wave_size(target, launch)
            row["wave_scaling_us"] = time_us * wave_scaling(origin, target, row["gamma"], launch, small).ratio
        assert row["wave_scaling_us"] * 1e3 == pytest.approx(float(case["predicted_ns"])), case["case"]
    assert len(rows) == 18


def test_accuracy_and_the_figures_that_quote_it(corpus):
    benchmark = runpy.run_path(str(PROJECT / "benchmarks" / "projection.py"))
    scores = benchmark["scores"](corpus)
    pairs, habitat, ours, _ = zip(*scores.values(), strict=True)
    assert pairs == (1932, 274, 46, 440, 220, 60, 2006, 395)
    assert habitat == pytest.approx([0.10, 0.23, 0.19, 0.09, 0.28, 0.70, 0.43, 0.30], abs=0.01)
    assert geometric_mean(ours) * 1.4 <= 0.237
    assert all(score.predicted <= score.wave_scaling + 0.05 for score in scores.values())
    assert max(scores[benchmark[name]].predicted for name in ("ABOVE_RIDGE", "A100_TO_H100")) <= 0.15
    assert min(score.inside_range for score in scores.values()) >= 0.5
    assert benchmark["table"](scores) in (PROJECT / "docs" / "method.md").read_text()
