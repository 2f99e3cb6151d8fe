"""The manual's way from a cluster's logs to an acceptance report."""

import re
import shlex
import shutil

import openpyxl

from benchmarks.cluster import write_cluster
from tests.support import PROJECT

PAGE = (PROJECT / "docs" / "cluster.md").read_text()
COLLECTIVES = ("all_reduce", "broadcast")


def test_its_commands_say_what_it_shows(cli, tmp_path):
    write_cluster(tmp_path / "logs", 12, slow={5: 1.25}, collectives=COLLECTIVES)
    write_cluster(tmp_path / "repaired", 12, seed=2, collectives=COLLECTIVES)
    for folder in set((tmp_path / "repaired").iterdir()) - {tmp_path / "repaired" / "node005"}:
        shutil.rmtree(folder)
    (tmp_path / "marks.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    statuses = []
    for block in re.findall(r"```console\n\$ reportgen (.*?)```", PAGE, re.DOTALL):
        command, *shown = block.splitlines()
        done = cli(*shlex.split(command))
        assert set(shown) <= set(done.out.splitlines()), done
        statuses.append(done.status)
    assert statuses == [3, 3, 0]
    assert {"Sign-off", "Fleet", "Targets"} <= set(
        openpyxl.load_workbook(tmp_path / "acceptance.xlsx", read_only=True).sheetnames
    )
    assert "node005" in (tmp_path / "acceptance.html").read_text()


def test_amd_s_marks_match_what_the_readers_give(cli, tmp_path):
    write_cluster(tmp_path / "logs", 1, collectives=COLLECTIVES)
    for tool in ("transferbench", "rocblas", "babelstream"):
        shutil.copytree(PROJECT / "tests" / "samples" / tool, tmp_path / "logs" / tool)
    halves = (tmp_path / "logs" / "rocblas" / "rocblas-bench.log").read_text()
    (tmp_path / "logs" / "rocblas" / "int8.log").write_text(halves.replace("_type h", "_type i8_r"))
    done = cli("build", "logs", "--config", PROJECT / "configs" / "mi300x-acceptance.toml", "--json")
    assert [f["name"] for f in done.json["findings"] if "nothing matches" in f["text"]] == []
