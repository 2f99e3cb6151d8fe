import codecs
import gzip
import shutil

import pytest

import reportgen
from reportgen.model.settings import CsvMapping, Settings
from tests.hipblaslt_files import tuner_console, tuner_csv, tuning_file
from tests.support import write_tree

# A gain, a loss, a gain within the noise, and another gain.
RESULTS = tuner_csv((128, 5, 20.0, 10.0), (256, 5, 20.0, 25.0), (512, 5, 20.0, 19.9), (1024, 5, 40.0, 30.0))
TUNED = tuning_file((128, 10.0), (256, 25.0), (512, 19.9), (1024, 30.0))
SHIPPED = tuning_file((128, 10.0), (1024, 30.0))
TUNABLEOP = (
    "Validator,PT_VERSION,2.9.1\n"
    "GemmTunableOp_Half_TN,tn_256_8_64_ld_64_64_256,Gemm_Hipblaslt_11,0.031\n"
    "GemmTunableOp_Half_TN,tn_128_8_64_ld_64_64_128,Gemm_Hipblaslt_12,0.0125\n"
    "GemmTunableOp_Half_TN,tn_256_8_64_ld_64_64_256,Gemm_Hipblaslt_13,0.0305\n"
)


def shipped(root, files, settings=None):
    write_tree(root / "logs", files)
    paths = reportgen.export(root / "logs", root / "ship", "tuning", settings).paths
    return {path.relative_to(root / "ship").as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.partition("\n")[2].encode("utf-8-sig"),
        lambda text: f"# für Llama\x85\n\n{text}".encode("latin-1"),
        lambda text: text.rstrip().encode(),
    ],
)
def test_what_is_kept_has_the_same_bytes(tmp_path, saved):
    files = {"m/tuning_result.csv": RESULTS, "m/tuning.txt": saved(TUNED)}
    assert shipped(tmp_path, files) == {"m/tuning.txt": saved(SHIPPED)}
    assert (tmp_path / "logs/m/tuning.txt").read_bytes() == saved(TUNED)


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_compressed_file_in_a_pack_is_written_plain(tmp_path, is_alone):
    write_tree(
        tmp_path / "run", {"m/tuning_result.csv": RESULTS, "m/tuning.txt.gz": gzip.compress(TUNED.encode())}
    )
    pack = shutil.make_archive(tmp_path / "logs/run", "gztar", tmp_path / "run")
    [path] = reportgen.export(pack if is_alone else tmp_path / "logs", tmp_path / "ship", "tuning").paths
    assert path == tmp_path / "ship" / ("" if is_alone else "run.tar.gz") / "m/tuning.txt"
    assert path.read_text() == SHIPPED


def test_each_file_is_judged_by_its_own_results(tmp_path):
    tuned = tuning_file((128, 10.0), (256, 25.0), swizzled=True)
    files = {
        "a/output.log": tuner_console((128, 20.0, 10.0), (256, 20.0, 25.0), swizzled=True),
        "b/tuning_result.csv": tuner_csv((128, 1, 9.0, 10.0), (256, 1, 50.0, 25.0)),
        **{f"{folder}/tuning.txt": tuned for folder in "ab"},
    }
    assert shipped(tmp_path, files) == {
        "a/tuning.txt": tuning_file((128, 10.0), swizzled=True).encode(),
        "b/tuning.txt": tuning_file((256, 25.0), swizzled=True).encode(),
    }


def test_a_solution_is_known_by_its_index_where_the_times_were_rounded(tmp_path):
    files = {"tuning_result.csv": RESULTS, "tuning.txt": tuning_file((128, 10.001), (256, 25.001))}
    assert shipped(tmp_path, files) == {"tuning.txt": tuning_file((128, 10.001)).encode()}


def test_an_earlier_tuning_does_not_take_the_place_of_one_that_goes(tmp_path):
    earlier = tuning_file((256, 21.0)).replace(",7002,", ",6000,")
    files = {"tuning_result.csv": RESULTS, "tuning.txt": earlier + TUNED.partition("\n")[2]}
    assert shipped(tmp_path, files) == {"tuning.txt": SHIPPED.encode()}


def test_solutions_with_no_baseline_stay_and_are_counted(tmp_path, cli):
    more = tuning_file((2048, 7.0)).partition("\n")[2]
    write_tree(tmp_path / "logs", {"tuning_result.csv": RESULTS, "tuning.txt": TUNED + more})
    done = cli("export", "logs", "-o", "ship", "--format", "tuning")
    assert (done.status, done.out) == (0, "Wrote ship/tuning.txt: kept 3 solutions and left out 2\n")
    assert "tuning.txt: kept 1 solution that the report does not judge" in done.err
    assert (tmp_path / "ship/tuning.txt").read_text() == SHIPPED + more


def test_tunableops_file_needs_baselines(tmp_path):
    with pytest.raises(reportgen.ReportgenError, match=r"no baseline times by which to judge results0\.csv"):
        shipped(tmp_path, {"results0.csv": TUNABLEOP})
    columns = {"m": "rows", "n": "tokens", "k": "depth", "baseline_us": "before", "tuned_us": "after"}
    times = {"times.csv": "rows,tokens,depth,before,after\n128,8,64,20,12.5\n256,8,64,28,30.5\n"}
    kept = "".join(line for line in TUNABLEOP.splitlines(keepends=True) if "tn_256" not in line)
    settings = Settings(csv=(CsvMapping("lab", "gemms", columns),))
    assert shipped(tmp_path, times, settings) == {"results0.csv": kept.encode()}


def test_it_says_so_if_there_is_no_tuning_file(tmp_path):
    with pytest.raises(reportgen.ReportgenError, match="has no hipBLASLt tuning file"):
        shipped(tmp_path, {"tuning_result.csv": RESULTS, "job.out": f"+ cat tuning.txt\n{TUNED}"})
    assert not (tmp_path / "ship").exists()


def test_an_input_is_never_overwritten(tmp_path):
    logs = write_tree(tmp_path / "logs", {"tuning_result.csv": RESULTS, "tuning.txt": TUNED})
    (tmp_path / "link").symlink_to(logs)
    with pytest.raises(reportgen.ReportgenError, match="is one of the input files"):
        reportgen.export(logs, tmp_path / "link", "tuning")
    assert (logs / "tuning.txt").read_text() == TUNED


def test_another_problem_of_the_same_sizes_and_solution_stays(tmp_path):
    with_bias = tuning_file((256, 27.0)).partition("\n")[2].replace("none,0,f32_r", "none,1,f32_r")
    files = {"tuning_result.csv": RESULTS, "tuning.txt": TUNED + with_bias}
    assert shipped(tmp_path, files) == {"tuning.txt": (SHIPPED + with_bias).encode()}
