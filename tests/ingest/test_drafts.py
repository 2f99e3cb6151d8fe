"""The mappings that `init` drafts."""

import json
import re

import reportgen
from reportgen.model.frames import rows_of
from tests.support import rocshmem_log, write_tree

SERVING = "Model;Batch;run;Date;Tokens/s;First token (ms);Bytes\n" + (
    "small;8;1;2026-03-01;4120,5;38;100\nbig;32;2;2026-03-01;875,25;61;230\n"
)


def drafted(tmp_path, files):
    """The drafts' text, and the settings that they give once they are uncommented."""
    config = reportgen.init(tmp_path / "a.toml", write_tree(tmp_path / "logs", files))
    assert reportgen.load_settings(config) == reportgen.load_settings()
    drafts = "".join(config.read_text().partition("\n## ")[1:])
    config.write_text(re.sub(r"(?m)^# ", "", drafts))
    return drafts, reportgen.load_settings(config)


def test_a_family_of_tables_gets_one_draft_that_reads_it_and_judges_nothing(tmp_path):
    files = {"a/serving_1.csv": SERVING, "b/serving_2.csv": SERVING.replace("0\n", "7\n")}
    drafts, settings = drafted(tmp_path, files)
    [mapping] = settings.csv
    assert (mapping.name, mapping.parameters) == ("serving", ("Model", "Batch"))
    units = {header: metric.unit for header, metric in mapping.metrics.items()}
    assert units == {"Tokens/s": "Tokens/s", "First token (ms)": "ms", "Bytes": None}
    assert "2 files" in drafts and "Left out: run, Date" in drafts
    rows = reportgen.load(tmp_path / "logs", settings).metrics
    assert len(rows) == 12 and rows["better"].isna().all()


def test_json_is_drafted_down_to_its_list_of_results(tmp_path):
    document = {"host": "n1", "runs": [{'na"me\n': "copy", "time": 1.25}, {'na"me\n': "add", "time": 2.125}]}
    _, settings = drafted(tmp_path, {"out.json": json.dumps(document)})
    rows = rows_of(reportgen.load(tmp_path / "logs", settings).metrics, ("node", "metric", "value"))
    assert [tuple(row.values()) for row in rows] == [("n1", "runs.time", 1.25), ("n1", "runs.time", 2.125)]


def test_a_long_table_maps_its_metric_and_value(tmp_path):
    _, settings = drafted(tmp_path, {"a.tsv": "disk\tmetric\tvalue\nsda\tread\t4.5\n"})
    assert settings.csv[0].columns == {"metric": "metric", "value": "value"}


def test_known_logs_and_tables_without_numbers_get_no_draft(tmp_path):
    files = {"put.log": rocshmem_log(), "hosts.csv": "name,rack\na,top\n", "notes.txt": "Well, then\nno\n"}
    drafts, settings = drafted(tmp_path, files)
    assert not settings.csv and "no table" in drafts


def test_lists_beside_each_other_within_a_list_are_not_entered(tmp_path):
    item = {"time": 1.25, "a": [{"x": 1}], "b": [{"y": 1}]}
    _, settings = drafted(tmp_path, {"pods.json": json.dumps({"items": [item, item]})})
    assert list(settings.json[0].metrics) == ["items.time"]


def test_names_in_a_column_with_no_header_are_not_merged(tmp_path):
    _, settings = drafted(tmp_path, {"a.csv": ",rate\nsmall,1.25\nbig,2.125\n"})
    assert list(reportgen.load(tmp_path / "logs", settings).metrics["benchmark"]) == ["small", "big"]
