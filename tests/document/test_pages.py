"""The pages of failed tests and of the environment."""

import json

import reportgen
from benchmarks.cluster import write_cluster
from reportgen.document import document_of
from reportgen.model.blocks import ANCHOR, Listing
from reportgen.model.data_pages import as_listing
from tests.support import rocshmem_log, write_tree


def listings(folder, name):
    settings = reportgen.load_settings()
    pages = document_of(reportgen.load(folder, settings), settings).pages
    blocks = next(as_listing(page).blocks for page in pages if page.name == name)
    return [block for block in blocks if isinstance(block, Listing)]


def environment(**facts):
    return json.dumps({"reportgen_environment": 1, "facts": {key: [value] for key, value in facts.items()}})


def test_any_folder_can_be_looked_up_and_says_what_it_inherits(tmp_path):
    logs = {f"lab/{n}/put.log": rocshmem_log([(1024, 1.5 + n / 1000, 0.64)]) for n in range(10, 25)}
    facts = {"lab/env.json": environment(rocm="7.0", bkc="24"), "lab/10/env.json": environment(rocm="7.1")}
    write_tree(tmp_path, logs | facts)
    differences, _, each = listings(tmp_path, "Environment")
    assert list(differences.rows[0].values()) == ["ROCm", "7.1", "7.0 (inherited)"]
    assert len(each.rows) == 15
    assert list(each.rows[0].values()) == ["lab/10", "ROCm 7.1", None, None]
    assert list(each.rows[-1].values()) == ["lab/24", None, "ROCm 7.0", "lab"]


def test_a_failed_test_begins_with_what_went_wrong_and_where(tmp_path):
    write_tree(tmp_path, {"put.log": rocshmem_log() + "Memory access fault by GPU node-1\n"})
    (failed,) = listings(tmp_path, "Failed tests")
    headers = [column.header for column in failed.columns]
    assert headers[:6] == ["Test", "Status", "Failure", "Message", "Source", "Line"]
    assert failed.rows[0]["_name"] == "wgput, 2 ranks, 1 x 64 (put)"


def test_a_slow_nodes_line_leads_to_its_row_and_its_chart(tmp_path):
    write_cluster(tmp_path, 6, slow={5: 1.3}, collectives=["all_reduce"])
    settings = reportgen.load_settings()
    document = document_of(reportgen.load(tmp_path, settings), settings)
    (line,) = document.summary.attention
    assert list(document.charts[0].anchors) == [line.anchor]
    assert listings(tmp_path, "Outliers")[0].rows[0][ANCHOR] == line.anchor
