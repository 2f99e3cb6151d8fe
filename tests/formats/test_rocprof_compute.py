import pytest
from pytest import approx

import reportgen
from reportgen.model.frames import rows_of
from tests.roofline_files import csv_text, only, pick, read, records, sample, where
from tests.support import SAMPLES, facts, file_rows, parse, write_tree

STENCIL = "stencil(double*, double const*)"
SYSINFO, ROOFS, WIDE = (sample(f"rocprof-compute/{name}.csv") for name in ("sysinfo", "roofline", "pmc_perf"))
FIGURES = ("kernel", "level", "precision", "calls", "time_us", "gflops", "intensity", "num_blocks")
PRINTED = "HBM BW, GPU ID: 0, workgroupSize:256, duration:2.0 ms, mean:4000.5 GB/sec, stdev=1.0 GB/sec\n"


def figures(run):
    return [pick(row, *FIGURES) for row in rows_of(run.kernels)]


def is_counter(name):
    return name.startswith(("SQ_", "TC"))


def long_rows(prefix=""):
    return [
        {name: cell for name, cell in row.items() if not is_counter(name)}
        | {"Counter_Name": counter, "Counter_Value": f"{row[counter]}.0"}
        for row in records(WIDE)
        for counter in row
        if is_counter(counter) and counter.startswith(prefix)
    ]


def wide_pass(prefix):
    rows = [
        {k: v for k, v in row.items() if not is_counter(k) or k.startswith(prefix)} for row in records(WIDE)
    ]
    return csv_text(rows)


def edited(**cells):
    return csv_text([row | cells for row in records(WIDE)])


@pytest.mark.parametrize(
    "files",
    [
        {"pmc_perf.csv": csv_text(long_rows())},
        {f"results_pmc_perf_{n}.csv": csv_text(long_rows(prefix)) for n, prefix in enumerate(("SQ_", "TC"))},
        {"pmc_perf_0.csv": wide_pass("TC"), "SQ_INST_LEVEL_LDS.csv": wide_pass("SQ_")},
    ],
    ids=["long", "long passes", "wide passes"],
)
def test_every_layout_gives_the_same_points(tmp_path, files):
    run = read(tmp_path, {"sysinfo.csv": SYSINFO, **files})
    assert figures(run) == figures(parse(SAMPLES / "rocprof-compute"))
    assert set(run.files.status) == {"ok"}


def test_siblings_are_not_further_runs(tmp_path):
    siblings = dict.fromkeys(("pmc_perf_0.csv", "SQ_LEVEL_WAVES.csv", "timestamps.csv"), WIDE)
    siblings |= {"pmc_dispatch_info.csv": "Dispatch_ID,Kernel_Name,GPU_ID\n0,k,2\n", "log.txt": PRINTED}
    run = read(tmp_path, {"pmc_perf.csv": WIDE, "roofline.csv": ROOFS, **siblings})
    assert only(run.kernels, kernel=STENCIL, level="HBM")["calls"] == 2
    assert len(where(run.ceilings, name="HBM")) == 2
    assert {row["source"] for row in where(run.files, status="skipped")} == set(siblings)


def test_folders_are_separate_workloads(tmp_path):
    run = read(tmp_path, {"a/pmc_perf.csv": WIDE, "a/sysinfo.csv": SYSINFO, "b/pmc_perf.csv": WIDE})
    points = where(run.kernels, kernel=STENCIL, level="HBM")
    assert [pick(row, "folder", "device", "intensity") for row in points] == [
        ("a", "MI300X_A1", 2),
        ("b", None, 2),
    ]


def test_the_system_is_described_without_its_command_line():
    found = facts(parse(SAMPLES / "rocprof-compute"))
    assert pick(found, "gpu_pci_id", "gpu_cus", "gpu_arch", "rocm") == (
        ["74a1"],
        ["304"],
        ["gfx942"],
        ["6.4.1"],
    )
    assert "private" not in str(found)


def test_a_missing_pass_gives_no_flops(tmp_path):
    rows = [row for row in long_rows() if row["Counter_Name"] != "SQ_INSTS_VALU_MUL_F32"]
    row = only(read(tmp_path, {"pmc_perf.csv": csv_text(rows)}).kernels, kernel=STENCIL)
    assert pick(row, "gflops", "flops", "bandwidth_gbs") == (None, None, 2000)
    assert "lacks FLOP counters" in row["note"]


@pytest.mark.parametrize(
    ("counters", "traffic"),
    [({}, None), ({"TCC_EA0_RDREQ_128B_sum": 400_000, "TCC_EA0_RDREQ_64B_sum": 100_000}, 73.6e6)],
)
def test_gfx950_bytes_need_the_128_byte_counter(tmp_path, counters, traffic):
    run = read(
        tmp_path, {"pmc_perf.csv": edited(**counters), "sysinfo.csv": SYSINFO.replace("gfx942", "gfx950")}
    )
    assert pick(only(run.kernels, kernel=STENCIL, level="HBM"), "bytes", "gflops") == (traffic, 4000)


def test_launch_details_are_given_only_where_all_launches_agree(tmp_path):
    rows = records(WIDE)
    rows[1]["Grid_Size"] = "512"
    row = only(read(tmp_path, {"pmc_perf.csv": csv_text(rows)}).kernels, kernel=STENCIL, level="HBM")
    assert pick(row, "num_blocks", "block_size") == (None, 256)


def test_timestamps_beyond_a_floats_precision_stay_exact(tmp_path):
    text = edited(Start_Timestamp=2**60 + 1, End_Timestamp=2**60 + 1_002)
    assert set(read(tmp_path, {"pmc_perf.csv": text}).kernels.time_us) == {1.001}


@pytest.mark.parametrize(("start", "end"), [("7.2E+14", "7.2001E+14"), (0, 500), (900, 900), ("", "")])
def test_ruined_timestamps_give_nothing(tmp_path, start, end):
    run = read(tmp_path, {"pmc_perf.csv": edited(Start_Timestamp=start, End_Timestamp=end)})
    assert run.kernels.empty
    assert "ruined timestamps" in only(run.files, status="failed")["message"]


def test_a_launch_that_is_cut_off_is_left_out(tmp_path):
    rows = [row for row in long_rows() if row["Kernel_Name"].startswith("stencil")]
    run = read(tmp_path, {"pmc_perf.csv": csv_text(rows[:-20])})
    assert pick(only(run.kernels, level="HBM"), "calls", "time_us", "intensity") == (1, 30, 2)
    assert list(run.files.status) == ["partial"]


def test_multiplexed_launches_give_one_point(tmp_path):
    """Each launch has one set of counters, and the sets do not get equally many launches."""
    launches = [
        row | {"Dispatch_ID": number}
        for number, prefix in enumerate(("SQ_", "TC", "SQ_"))
        for row in long_rows(prefix)
        if row["Dispatch_ID"] == records(WIDE)[0]["Dispatch_ID"]
    ]
    run = read(tmp_path, {"results_pmc_perf_0.csv": csv_text(launches), "sysinfo.csv": SYSINFO})
    assert pick(only(run.kernels, level="HBM"), "calls", "time_us", "intensity") == (3, 30, 2)
    assert set(run.files.status) == {"ok"}


def test_no_roof_column_is_dropped_unsaid(tmp_path):
    run = read(tmp_path, {"r.csv": "devID,HBMBw,L2Bw,MFMA_FLOPs_F6F4,TensorOps\n3,1,2,5,9\n"})
    roof = only(run.ceilings, name="F6F4 matrix")
    assert pick(roof, "value", "value_unit", "logged_settings") == (5, "GFLOP/s", "gpu=3")
    assert "'TensorOps'" in only(run.files)["message"]


def test_newer_roof_columns_are_found_by_name(tmp_path):
    text = "device,WMMAF16Flops,L0Bw,L2Bw,HBMBw,MFMAF6F4Flops,I64Ops,BF16Flops,FP32Flops\n0,1,2,3,4,5,6,7,0\n"
    roofs = {row["name"]: row["value"] for row in rows_of(read(tmp_path, {"r.csv": text}).ceilings)}
    assert roofs == {"FP16 matrix": 1, "L0": 2, "L2": 3, "HBM": 4, "F6F4 matrix": 5, "INT64 vector": 6}


def test_corpus_mixbench_has_its_known_answers(corpus):
    run = parse(corpus / "roofline/rocprof/omniperf1_mi200_mixbench")
    name = "void benchmark_func<double, 256, 8u, {}u>(double, double*)"
    top = only(run.kernels, kernel=name.format(512), level="HBM")
    assert pick(top, "flops", "bytes", "precision", "device") == (34393292800, 268450816, "fp64", "MI200")
    assert (round(top["intensity"], 3), round(top["gflops"], 1)) == (128.118, 20057.6)
    bottom = only(run.kernels, kernel=name.format(0), level="HBM")
    assert (round(bottom["intensity"], 5), round(bottom["gflops"], 1)) == (0.12499, 187.9)
    assert pick(only(run.ceilings, name="HBM"), "device", "value") == ("MI200", 1406.8727)
    assert sum(row["calls"] for row in where(run.kernels, level="HBM")) == 167
    assert all("packed" in row["note"] for row in rows_of(run.kernels) if "half2" in row["kernel"])


@pytest.mark.parametrize(
    ("folder", "mebibytes", "reason"),
    [
        ("mi100_vcopy", 14.2, "gfx908 has no FLOP counters"),
        ("mi200_vcopy", 14.4, "no floating-point work"),
        ("mi300x_rocpd", 16.0, "no floating-point work"),
        ("mi350_vcopy_2025", None, "128 B read counter"),
        ("mi350_2026_partial", None, "lacks FLOP counters"),
    ],
)
def test_corpus_copies_are_timed_but_not_plotted(corpus, folder, mebibytes, reason):
    row = only(parse(corpus / "roofline/rocprof" / folder).kernels)
    assert pick(row, "kernel", "calls", "gflops", "intensity", "num_blocks") == (
        "vecCopy(double*, double*, double*, int, int)",
        3,
        None,
        None,
        4096,
    )
    assert 5 < row["time_us"] < 25
    assert (row["bytes"] and round(row["bytes"] / 2**20, 1)) == mebibytes
    assert reason in row["note"]


@pytest.mark.parametrize(
    ("folder", "reason", "roofs"),
    [
        ("mi300x_vcopy", "ruined timestamps: no time or rate for 3 kernel calls, as a spreadsheet", 0),
        ("omniperf1_mi200_roofonly", "ruined timestamps: no time or rate for 167 kernel calls", 11),
        ("omniperf1_mi200_empty", "no kernels", 11),
    ],
)
def test_corpus_damage_is_named(corpus, folder, reason, roofs):
    run = parse(corpus / "roofline/rocprof" / folder)
    assert run.kernels.empty
    assert reason in only(run.files, source="pmc_perf.csv", status="failed")["message"]
    assert len(run.ceilings) == roofs


def test_corpus_roofs(corpus):
    run = parse(corpus / "roofline/rocprof")
    assert set(run.files.format) == {"rocprof-compute"}
    first = {row["name"]: round(row["value"]) for row in where(run.ceilings, folder="mi200_vcopy", line=2)}
    names = ("HBM", "L2", "L1", "LDS", "FP32 vector", "FP64 vector", "FP16 matrix")
    assert pick(first, *names) == (1389, 5018, 9227, 17718, 20942, 20273, 164938)
    assert len(where(run.ceilings, folder="mi200_vcopy", name="HBM")) == 4
    assert only(run.ceilings, folder="mi355x_trimmed", name="BF16 matrix")["value"] == approx(616227.75)
    printed = {row["name"]: row["value"] for row in where(run.ceilings, source="stdout_mi200_docs.txt")}
    assert pick(printed, "HBM", "INT8 matrix", "FP32 vector") == (1382.7, 149570.6, 18949.6)
    assert "FP64 vector" not in printed
    assert file_rows(run)["stdout_mi200_docs.txt"]["status"] == "partial"


@pytest.mark.parametrize(("merged", "status"), [({}, "unread"), ({"pmc_perf.csv": WIDE}, "skipped")])
def test_counters_in_an_unknown_layout_are_unread(tmp_path, merged, status):
    counters = {"samples_pmc_perf_0_7.csv": "dispatch_id,counter_name,counter_value\n1,SQ_WAVES,4\n"}
    run = parse(write_tree(tmp_path, {"roofline.csv": ROOFS} | counters | merged))
    assert file_rows(run)["samples_pmc_perf_0_7.csv"]["status"] == status


def test_a_series_for_a_name_is_settled_by_the_chips_id(tmp_path):
    system = SYSINFO.replace("gpu_chip_id", "chip_id").replace("MI300X_A1", "MI300").replace("29857", "29861")
    run = reportgen.load(write_tree(tmp_path, {"sysinfo.csv": system, "pmc_perf.csv": WIDE}))
    assert set(run.kernels["device_id"]) == {"mi325x"}


@pytest.mark.parametrize(
    ("cells", "hbm_gbs"),
    [({"GPU_ID": 2}, 3000), ({"GPU_ID": 9}, 4000), ({"GPU_ID": 2, "obj": "0x1"}, 4000)],
    ids=["named", "not measured", "numbered after the CPUs"],
)
def test_a_kernel_has_the_roofs_of_its_own_gpu(tmp_path, cells, hbm_gbs):
    roofs = "device,HBMBw,L2Bw\n0,4000,9000\n1,4100,9000\n2,3000,9000\n"
    files = {"sysinfo.csv": SYSINFO, "roofline.csv": roofs, "pmc_perf.csv": edited(**cells)}
    point = only(reportgen.load(write_tree(tmp_path, files)).kernels, kernel=STENCIL, level="HBM")
    assert point["roof_gflops"] == approx(hbm_gbs * point["intensity"])


def native_pass(number, prefix):
    """Its ids are its own, and each counter is split between two instances."""
    symbols, dispatches, counters = [], [], []
    for own_id, row in enumerate(records(WIDE), start=10 * number):
        symbols.append({"kernel_id": own_id} | {name.lower(): row[name] for name in ("Kernel_Name", "SGPR")})
        launch = ("Grid_Size", "Workgroup_Size", "Start_Timestamp", "End_Timestamp")
        dispatches.append({"dispatch_id": own_id, "kernel_id": own_id} | {n.lower(): row[n] for n in launch})
        counters += 2 * [
            {"dispatch_id": own_id, "counter_name": name, "counter_value": int(row[name]) / 2}
            for name in row
            if name.startswith(prefix)
        ]
    tables = {"kernel_symbols": symbols, "dispatch": dispatches, "counters": counters}
    return {f"{name}_pmc_perf_{number}_70{number}.csv": csv_text(rows) for name, rows in tables.items()}


def test_the_native_layout_gives_the_same_points(tmp_path):
    run = read(tmp_path, {"sysinfo.csv": SYSINFO} | native_pass(1, "SQ_") | native_pass(2, "TC"))
    assert figures(run) == figures(parse(SAMPLES / "rocprof-compute"))
    assert set(run.files.status) == {"ok"}


def test_a_native_pass_that_lacks_a_file_is_reported(tmp_path):
    files = native_pass(1, "SQ_")
    del files["kernel_symbols_pmc_perf_1_701.csv"]
    run = read(tmp_path, files)
    assert set(run.files.message) == {"is part of a pass whose kernel_symbols file is missing"}
