import pytest
from hypothesis import given
from hypothesis import strategies as st

import reportgen
from reportgen.kinds.roofline.footnotes import footnotes_of
from reportgen.kinds.roofline.names import distinct_kernels
from reportgen.kinds.steps import sections_of
from reportgen.model.blocks import Heatmap, Listing
from reportgen.model.frames import rows_of
from tests.hipblaslt_files import bench_run
from tests.roofline_files import sample
from tests.support import write_tree

STREAM = sample("babelstream/stream.txt")
POINTS = "device_name,kernel_name,precision,unit,operational_intensity,gflops_achieved,execution_time_ms\n"


def sections(root, files):
    settings = reportgen.load_settings()
    run = reportgen.load(write_tree(root, files), settings)
    return {section.pages[0].name: section for section in sections_of(run, settings) if section.pages}


def blocks(section, kind):
    return [block for block in section.pages[0].blocks if isinstance(block, kind)]


def stream(triad_gbs, model="HIP", device="AMD Instinct MI210"):
    text = STREAM.replace("1200000.000", f"{triad_gbs * 1000:.3f}").replace(": HIP", f": {model}")
    return text.replace(
        "Using HIP device AMD Instinct MI210\n", f"Using HIP device {device}\n" * bool(device)
    )


def test_streams_are_ranked_by_bandwidth_and_kept_off_the_roofline(tmp_path):
    logs = {"a.log": stream(1000), "b.log": stream(4240, device="MI300X"), "c.log": stream(900, "SYCL")}
    found = sections(tmp_path, logs)
    assert set(found) == {"Bandwidth"}
    [figure], [chart] = found["Bandwidth"].figures, found["Bandwidth"].charts
    assert (figure.value, figure.detail) == ("4,240 GB/s", "80% of peak; MI300X, HIP; of 3 results")
    assert list(chart.categories) == ["MI300X, HIP", "MI210, HIP", "MI210, SYCL"]
    [by_model] = blocks(found["Bandwidth"], Heatmap)[0].parts
    assert (by_model.headers, list(by_model.values[1])) == (["HIP", "SYCL"], pytest.approx([1000, 900]))


def test_machines_are_never_merged_but_repeats_are(tmp_path):
    logs = {f"{name}.log": stream(gbs, "OpenMP", None) for name, gbs in (("skylake", 200), ("rome", 300))}
    logs["knl.log"] = "".join(stream(gbs, "OpenMP", None) for gbs in (400, 410, 450))
    [listing] = blocks(sections(tmp_path, logs)["Bandwidth"], Listing)
    assert [(row["label"], round(row["Triad"]), row["repeats"]) for row in listing.rows] == [
        ("knl, OpenMP", 410, 3),
        ("rome, OpenMP", 300, None),
        ("skylake, OpenMP", 200, None),
    ]


def test_machines_that_print_the_same_device_do_not_share_a_row(tmp_path):
    speeds = {"fury/hip.log": 440, "fury/sycl.log": 400, "s9300/sycl.log": 460}
    files = {name: stream(gbs, name.split("/")[1][:-4].upper(), "Fiji") for name, gbs in speeds.items()}
    [by_model] = blocks(sections(tmp_path, files)["Bandwidth"], Heatmap)[0].parts
    assert [row["machine"] for row in by_model.rows] == ["Fiji (s9300)", "Fiji (fury)"]


def test_logs_of_one_model_in_one_folder_stand_alone(tmp_path):
    files = {"tx2.log": stream(190, "SYCL", "Fiji"), "power9.log": stream(210, "SYCL", "Fiji")}
    [chart] = sections(tmp_path, files)["Bandwidth"].charts
    assert chart.categories == ["Fiji (power9), SYCL", "Fiji (tx2), SYCL"]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"a.log": stream(200) + stream(900)}, "Triad"),
        ({"points.csv": POINTS + "MI210,k,fp32,vector,1,200,1\nMI210,k,fp32,vector,1,900,1\n"}, "k, fp32"),
        ({"a.log": bench_run(64, 5.5) + bench_run(64, 55.5)}, "GEMM 64 x 16 x 512"),
    ],
    ids=["stream", "points", "GEMMs"],
)
def test_repeats_that_disagree_give_no_key_figure_nor_an_estimate(tmp_path, files, name):
    settings = reportgen.load_settings(project_to=["mi325x"])
    summary = reportgen.build(write_tree(tmp_path / "logs", files), tmp_path / "a.md", settings).summary
    assert (summary.figures, summary.tone) == ((), "warning")
    assert f"the repeats of {name}" in summary.verdict


def test_a_fleets_slowest_stream_is_in_view(tmp_path):
    logs = {f"node{n:02}/stream.log": stream(700 if n == 41 else 1300 + n) for n in range(70)}
    section = sections(tmp_path, logs)["Bandwidth"]
    assert "node41" in blocks(section, Listing)[0].rows[-1]["label"]
    assert any("node41" in name for name in section.charts[0].categories)


def test_like_nodes_share_a_panel(tmp_path):
    logs = {f"node{n}/points.csv": f"{POINTS}MI210,k,fp32,vector,1,{1000 + n},1\n" for n in range(9)}
    [table] = [listing for listing in blocks(sections(tmp_path, logs)["Roofline"], Listing) if listing.rows]
    assert [row["gflops"] for row in table.rows] == [1004]


def test_footnotes_mark_only_the_remarks_that_some_rows_lack():
    marks, footnotes = footnotes_of([["fills the GPU", "brief"], ["fills the GPU"]])
    assert (marks, footnotes) == (["[1]", ""], ["Fills the GPU.", "[1] Brief."])


def test_a_profile_says_where_the_time_goes(tmp_path):
    found = sections(tmp_path, {"7_kernel_stats.csv": sample("rocprof-stats/4711_kernel_stats.csv")})
    assert set(found) == {"Kernel time"}
    assert [(figure.value, figure.detail) for figure in found["Kernel time"].figures] == [
        ("75%", "relax, in 7_kernel_stats")
    ]


def test_a_profiled_kernel_is_judged_by_its_share_of_time(tmp_path):
    before = sample("rocprof-stats/4711_kernel_stats.csv")
    after = before.replace("8,40000,5000.", "8,120000,15000.").replace("19960000,99800.", "39920000,199600.")
    write_tree(tmp_path, {"old/kernel_stats.csv": before, "new/kernel_stats.csv": after})
    report = reportgen.compare([tmp_path / "old", tmp_path / "new"], tmp_path / "report.md")
    [finding] = report.summary.findings
    assert "reduce" in finding.text


def test_a_measured_roof_above_the_data_sheets_is_remarked_on(tmp_path):
    files = {
        "sysinfo.csv": sample("rocprof-compute/sysinfo.csv"),
        "roofline.csv": "device,HBMBw,L2Bw,FP64Flops\n0,4000,9000,122550\n",
        "points.csv": POINTS + "MI300X_A1,dense,fp64,vector,500,61275,1\n",
    }
    section = sections(tmp_path, files)["Roofline"]
    assert "is 50% above the data sheet's 81.7 TFLOP/s" in section.attention[0].text
    assert (section.figures[0].value, "75% of the data sheet's" in section.figures[0].detail) == ("50%", True)


def test_long_names_keep_what_tells_them_apart(tmp_path):
    name = "void fw::launch_on_the_device<fw::For<App::{}<double, fw::View<double**>>, fw::Policy<3u>>, 256u>(int)"
    rows = "".join(f'MI210,"{name.format(step)}",fp64,vector,1,100,1\n' for step in ("Flux", "Update"))
    [chart] = sections(tmp_path, {"p.csv": POINTS + rows})["Roofline"].charts
    assert [one.name for one in chart.series[-2:]] == [
        "launch_on_the_device…Flux",
        "launch_on_the_device…Update",
    ]


def test_templates_that_differ_in_their_last_arguments_are_told_apart():
    names = [f"stencil_with_a_rather_long_name<float, 256, 8, {last}>" for last in (2, 64)]
    assert [name.rpartition("…")[2] for name in distinct_kernels(names, 34).values()] == ["2", "64"]


@given(st.sets(st.text("ab_<>(), :", min_size=1, max_size=30), max_size=12))
def test_no_two_kernels_share_a_short_name(names):
    assert len(set(distinct_kernels(names, 12).values())) == len(names)


def test_hundreds_of_points_get_a_few_labels_and_every_name_on_hover(tmp_path):
    rows = "".join(f"MI210,step{n},fp64,vector,{1.02**n / 10},{50 + n * 37 % 400},{n}\n" for n in range(400))
    [chart] = sections(tmp_path, {"p.csv": POINTS + rows})["Roofline"].charts
    marks = [one for one in chart.series if one.names]
    assert 1 <= sum(bool(label) for one in marks for label in one.labels) <= 6
    assert len({name for one in marks for name in one.names}) == 400


def test_a_shared_pci_id_does_not_overrule_a_name(tmp_path):
    card = '{"card0": {"Card Series": "%s", "Device ID": "0x74a1"}, "system": {}}'
    files = {"a/smi.json": card % "AMD Instinct MI390", "b/smi.json": card % "Aqua Vanjaram"}
    files |= {f"{folder}/p.csv": f"{POINTS},k,fp32,vector,1,100,1\n" for folder in "ab"}
    kernels = rows_of(reportgen.load(write_tree(tmp_path, files)).kernels)
    assert [row["device_id"] for row in kernels] == [None, "mi300x"]


@pytest.mark.parametrize("precision", ["fp6", "fp4", "f6f4"])
def test_fp6_has_the_peak_of_fp4_on_cdna_4(tmp_path, precision):
    run = reportgen.load(write_tree(tmp_path, {"p.csv": f"{POINTS}MI355X,k,{precision},matrix,1e5,100,1\n"}))
    assert list(run.kernels.roof_gflops) == [10_100_000]
