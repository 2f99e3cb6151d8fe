import csv
import json

import pytest

import reportgen
from reportgen.model.frames import rows_of
from tests.support import PROJECT, SAMPLES, write_tree

HEADER = "device_type,device_name,kernel_name,precision,problem_size,operational_intensity,gflops_achieved\n"
FIVE_COLUMNS = "device_type,kernel_name,problem_size,operational_intensity,gflops_achieved\n"


def points(tmp_path, *lines, header=HEADER, beside=None, **settings):
    write_tree(tmp_path, {"points.csv": header + "\n".join(lines) + "\n", **(beside or {})})
    return rows_of(reportgen.load(tmp_path, reportgen.load_settings(**settings)).kernels)


def environment(**facts):
    return json.dumps({"reportgen_environment": 1, "facts": facts})


@pytest.mark.parametrize(
    ("device", "kernel", "precision", "intensity", "roof", "bound"),
    [
        ("AMD Instinct MI300X", "copy", "float32", 0.5, 2650, "memory"),
        ("AMD Instinct MI300X VF", "gemm", "bfloat16", 1000, 1_307_400, "compute"),
        ("NVIDIA A100-SXM4-40GB", "copy", "float32", 1, 1555, "memory"),
        ("NVIDIA A100 80GB PCIe", "copy", "float32", 1, 1935, "memory"),
        ("Tesla V100-SXM2-32GB", "gemm", "float64", 1000, 7800, "compute"),
        ("Tesla V100-SXM2-32GB", "wmma_gemm", "float16", 1000, 125_000, "compute"),
        ("AMD Instinct MI250X", "copy", "float64", 1, 1638.4, "memory"),
        ("Device 738c", "copy", "float32", 1, 1228.8, "memory"),
    ],
)
def test_the_roof_fits_the_device_and_precision(tmp_path, device, kernel, precision, intensity, roof, bound):
    (point,) = points(tmp_path, f"cuda,{device},{kernel},{precision},1,{intensity},100")
    assert (point["roof_gflops"], point["bound"]) == (pytest.approx(roof), bound)
    assert point["roof_fraction"] == pytest.approx(100 / roof)
    assert point["roof"].endswith("(spec)")


def test_an_unknown_unit_takes_the_higher_roof_and_says_so(tmp_path):
    (point,) = points(tmp_path, "hip,AMD Instinct MI210,k,float64,1,1000,20000")
    assert (point["roof_gflops"], point["roof"]) == (45300, "FP64 matrix (spec)")
    assert "unit unknown" in point["note"]


def test_a_known_unit_takes_its_own_roof(tmp_path):
    lines = ("hip,MI210,k,float32,1,1000,20000,vector", "hip,MI210,packed,float32,1,1000,40000,vector")
    plain, packed = points(tmp_path, *lines, header=HEADER.rstrip() + ",unit\n")
    assert (plain["roof_gflops"], packed["roof_gflops"], packed["flag"]) == (22600, 45300, None)


@pytest.mark.parametrize(
    ("kind", "device", "why"),
    [
        ("cuda", "NVIDIA GPU (Emulated)", "not in the device catalogue"),
        ("cuda", "NVIDIA RTX A1000", "not in the device catalogue"),
        ("cuda", "NVIDIA H800", "not in the device catalogue"),
        ("cuda", "A100-SXM4-40GB MIG 1g.5gb", "not in the device catalogue"),
        ("cuda", "NVIDIA A100", "could be a100_sxm4_40 or"),
        ("hip", "AMD Instinct MI250X / MI250", "could be mi250_gcd or mi250x_gcd"),
        ("hip", "AMD Instinct MI308X", "no DRAM bandwidth is known"),
        ("cpu", "Apple M2", "no CPUs"),
        ("cuda", "", "--device"),
    ],
)
def test_no_roof_is_invented(tmp_path, kind, device, why):
    (point,) = points(tmp_path, f"{kind},{device},k,float32,1,1,100")
    assert (point["gflops"], point["roof_gflops"], point["roof_fraction"], point["bound"]) == (
        100,
        None,
        None,
        None,
    )
    assert why in point["note"] and "reportgen.toml" in point["note"]


def test_the_device_flag_gives_its_roof_to_every_gpu(tmp_path):
    lines = ("cuda,,a,float32,1,1,9", "cuda,A100,b,float32,1,1,9", "cuda,Tesla T4,c,float32,1,1,9")
    others = ("cpu,,d,float32,1,1,9", "metal,,e,float32,1,1,9", "cuda,GTX 480,f,float32,1,1,9")
    found = points(tmp_path, *lines, *others, device="a100_pcie_80")
    assert [point["roof_gflops"] for point in found] == [1935, 1935, 1935, None, 1935, 1935]


def test_the_folders_environment_names_the_device(tmp_path):
    beside = {"env/env.json": environment(gpu="AMD Instinct MI300X")}
    (point,) = points(tmp_path, "hip,saxpy,1,0.25,100", header=FIVE_COLUMNS, beside=beside)
    assert (point["device"], point["roof_gflops"]) == ("AMD Instinct MI300X", 1325)


@pytest.mark.parametrize("facts", [{"gpu_partition": "CPX"}, {"gpu_cus": "38"}])
def test_a_partition_does_not_get_the_whole_cards_roof(tmp_path, facts):
    beside = {"env.json": environment(gpu="AMD Instinct MI300X", **facts)}
    assert (
        points(tmp_path, "hip,AMD Instinct MI300X,k,float32,1,1,9", beside=beside)[0]["roof_gflops"] is None
    )


def test_with_no_precision_only_a_sure_roof_is_used(tmp_path):
    low, high = points(tmp_path, "hip,a,1,1,100", "hip,b,1,1000,100", header=FIVE_COLUMNS, device="mi300x")
    assert (low["roof_gflops"], high["roof_gflops"]) == (5300, None)
    assert "precision" in high["note"]


def test_the_config_extends_and_overrides_the_catalogue(tmp_path):
    devices = {
        "mi300x": {"bandwidth_gbs": 4000, "source": "our own test"},
        "proto": {"name": "Proto 1", "bandwidth_gbs": 100, "vector_tflops": {"fp32": 1}},
    }
    lines = ("hip,MI300X,a,float32,1,1,9", "hip,MI300X,b,float32,1,1e4,9", "hip,Proto 1,c,float32,1,50,9")
    found = points(tmp_path, *lines, devices=devices)
    assert [(point["roof_gflops"], point["roof"]) for point in found] == [
        (4000, "Memory (config)"),
        (163400, "FP32 vector (spec)"),
        (1000, "FP32 vector (config)"),
    ]


def test_a_point_above_its_roof_is_flagged_and_not_clamped(tmp_path):
    (point,) = points(tmp_path, "cuda,Tesla T4,k,float32,1,1,600")
    assert (point["gflops"], point["roof_fraction"], point["flag"]) == (600, 2, "above the roof")


def test_a_row_that_contradicts_itself_is_flagged_and_kept_as_stated(tmp_path):
    header = HEADER.rstrip() + ",execution_time_ms,flops_executed,bytes_transferred\n"
    lines = (
        "cuda,X,wrong,float32,1,0.25,500,0.5,2e6,12e6",
        "cuda,X,rounded,float32,1,0.17,140,0.01,2e6,12e6",
    )
    wrong, rounded = points(tmp_path, *lines, header=header)
    assert (wrong["gflops"], rounded["flag"]) == (500, None)
    assert "4.00 GFLOP/s, 0.167 FLOP/B" in wrong["flag"]


def test_a_run_in_both_the_csv_and_its_json_counts_once(tmp_path):
    run = json.loads((SAMPLES / "roofline/triad.json").read_text())
    table = ",".join(run) + "\n" + ",".join(map(str, run.values())) + "\n"
    loaded = reportgen.load(write_tree(tmp_path, {"all.csv": table, "run.json": json.dumps(run)}))
    assert list(loaded.kernels["source"]) == ["all.csv"]


def test_a_measured_roof_holds_for_its_own_device_and_folder_only(tmp_path):
    roofs = "device,HBMBw,L2Bw,FP32Flops,FP64Flops\n0,1000,4000,20000,10000\n"
    table = (
        HEADER
        + "hip,MI210,copy,float64,1,1,500\nhip,MI210,fast,float64,1,1,1200\nhip,MI100,other,float64,1,1,500\n"
    )
    write_tree(tmp_path, {"here/roofline.csv": roofs, "here/points.csv": table, "there/points.csv": table})
    write_tree(tmp_path, {"here/env.json": environment(gpu="MI210")})
    columns = ("roof_gflops", "roof", "spec_fraction", "flag")
    assert [tuple(row.values()) for row in rows_of(reportgen.load(tmp_path).kernels, columns)][:4] == [
        (1000, "HBM (measured)", pytest.approx(500 / 1638.4), None),
        (1000, "HBM (measured)", pytest.approx(1200 / 1638.4), "above the measured roof"),
        (1228.8, "Memory (spec)", pytest.approx(500 / 1228.8), None),
        (1638.4, "Memory (spec)", pytest.approx(500 / 1638.4), None),
    ]


def test_a_real_profile_is_under_its_own_measured_roof(corpus):
    found = rows_of(reportgen.load(corpus / "roofline/rocprof/omniperf1_mi200_mixbench").kernels)
    copy = next(p for p in found if "double, 256, 8u, 0u>" in p["kernel"] and p["level"] == "HBM")
    assert (copy["roof"], copy["roof_gflops"]) == (
        "HBM (measured)",
        pytest.approx(1406.8727 * copy["intensity"]),
    )


def test_timed_gemms_are_under_the_matrix_or_the_memory_roof():
    gemms = {(row["m"], row["n"]): row for row in rows_of(reportgen.load(PROJECT / "sample_logs").gemms)}
    large, thin = gemms[28672, 2048], gemms[28672, 1]
    assert (large["roof_gflops"], large["roof_fraction"]) == (
        1_307_400,
        pytest.approx(large["tflops"] / 1307.4),
    )
    assert thin["roof_gflops"] == pytest.approx(5300, rel=1e-3)


def test_the_catalogue_agrees_with_the_reference_figures(corpus):
    catalogue = {device.id.removesuffix("_card"): device for device in reportgen.devices()}
    with (corpus.parent / "formats/devices.csv").open() as file:
        for row in csv.DictReader(file):
            device = catalogue.pop(row["id"])
            assert device.source and device.bandwidth_gbs == (float(row["mem_bw_gbs"] or 0) or None)
            for unit, peaks in (("vector", device.vector_tflops), ("matrix", device.matrix_tflops)):
                listed = {
                    k.split("_")[0]: float(v) for k, v in row.items() if k.endswith(f"{unit}_tflops") and v
                }
                assert {name: peak for name, peak in peaks.items() if name != "fp6"} == listed


def test_the_device_flag_overrules_a_captured_gpu_and_says_so(tmp_path):
    beside = {"env.json": environment(gpu="AMD Instinct MI210")}
    (point,) = points(tmp_path, "hip,k,1,1,100", header=FIVE_COLUMNS, beside=beside, device="mi300x")
    assert point["roof_gflops"] == 5300 and "the files show another GPU" in point["note"]
