"""What is merged, what is kept apart and what is a copy, from the logs to the report."""

import shutil

import pytest

import reportgen
from reportgen.model.blocks import Heatmap
from tests.support import SAMPLES, file_rows, rocshmem_log, write_tree


def log(slower=1.0, **options):
    return rocshmem_log(
        [(2**n, (5 + 2**n / 1e4) * slower, 2**n / 1e5 / slower) for n in range(16, 22)], **options
    )


def test_a_table_that_was_cut_out_of_its_log_counts_once(tmp_path):
    run = reportgen.load(write_tree(tmp_path, {"job.out": log(), "cut/put.txt": log(banner="")}))
    assert (len(run.sweeps), len(run.tests), set(run.sweeps["source"])) == (6, 1, {"job.out"})
    assert [file_rows(run)["cut/put.txt"][name] for name in ("status", "message")] == [
        "skipped",
        "a copy of job.out",
    ]


def test_whole_logs_in_folders_apart_are_taken_at_their_word(tmp_path):
    assert len(reportgen.load(write_tree(tmp_path, {"a/put.log": log(), "b/put.log": log()})).sweeps) == 12


@pytest.mark.parametrize("names", [("2026-03-01", "2026-03-02"), ("job-1", "job-2")])
def test_the_sides_of_a_comparison_are_never_merged(tmp_path, names, monkeypatch):
    write_tree(tmp_path, {f"{names[0]}/put.log": log(), f"{names[1]}/put.log": log(2)})
    documents = []
    monkeypatch.setattr("reportgen.api.comparing.publish", lambda document, *_: documents.append(document))
    reportgen.compare([tmp_path / name for name in names], tmp_path / "r.md")
    maps = [
        b for page in documents[0].pages for b in page.blocks if isinstance(b, Heatmap) and b.scale == "best"
    ]
    assert max(maps[0].parts[0].values[:, -1]) / min(maps[0].parts[0].values[:, -1]) == pytest.approx(
        2, abs=0.01
    )


def test_the_gate_on_outliers_is_an_error_with_nothing_to_compare(cli, tmp_path):
    write_tree(
        tmp_path, {f"logs/{name}/put.log": log(1 + n / 100) for n, name in enumerate(["c3-9", "c3-10"])}
    )
    done = cli("build", "logs", "-o", "r.md", "--fail-on-outlier")
    assert done.status == 1 and "had nothing to compare" in done.err
    assert cli("nightly", "logs", "--archive", "a", "-o", "r.md", "--fail-on-outlier").status == 1
    assert len(reportgen.archive_list("a")) == 1
    write_tree(tmp_path, {"logs/c3-11/put.log": log(1.02), "logs/c3-12/put.log": log(2)})
    done = cli("build", "logs", "-o", "r.md", "--fail-on-outlier", "--json")
    assert (done.status, done.json["tone"]) == (3, "warning")


def test_a_layout_may_use_any_word(tmp_path):
    for folder in ("monday/small/few/home", "tuesday/large/many/abroad"):
        for sample in ("osu", "serving"):
            shutil.copytree(SAMPLES / sample, tmp_path / "logs" / folder / sample)
    settings = reportgen.load_settings(layout="{night}/{test}/{repeats}/{at}/*", traceback=True)
    assert not reportgen.nightly(
        tmp_path / "logs", tmp_path / "archive", tmp_path / "r.html", settings
    ).problems
    assert "tuesday/large/many/abroad" in (tmp_path / "r.html").read_text()


def test_good_news_of_a_section_that_is_left_out_is_not_told(tmp_path):
    pattern = {
        "name": "own",
        "line": r"(?P<benchmark>\S+) rate=(?P<rate>\S+)",
        "metrics": {"rate": {"better": "higher"}},
    }
    files = {
        "old/put.log": log(),
        "new/put.log": log(1.01),
        "old/a.log": "secret rate=5.0\n",
        "new/a.log": "secret rate=9.0\n",
    }
    write_tree(tmp_path, files)
    settings = reportgen.load_settings(patterns=[pattern], look={"sections": ["changes", "sweeps"]})
    reportgen.compare([tmp_path / "old", tmp_path / "new"], tmp_path / "r.html", settings)
    assert "secret" not in (tmp_path / "r.html").read_text()


def test_a_slow_folder_is_in_the_verdict_without_its_section_unless_folders_are_ranked(tmp_path):
    logs = write_tree(
        tmp_path / "logs", {f"{name}/put.log": log(2 if name == "c" else 1) for name in "abcdef"}
    )

    def summary(**settings):
        return reportgen.build(logs, tmp_path / "r.md", reportgen.load_settings(**settings)).summary

    assert summary(look={"sections": ["sweeps"]}).headline == "all 6 tests passed, 1 slower folder"
    ranked = summary(by="folder", look={"sections": ["ranking"]})
    assert (ranked.tone, ranked.attention) == ("good", ())
    assert ranked.verdict.endswith("All 6 tests passed.")
