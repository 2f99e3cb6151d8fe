import random

import reportgen
from benchmarks.cluster import rccl_log


def test_a_log_like_earlier_ones_is_still_shown_to_a_lab_s_own_pattern(tmp_path):
    for node in range(1, 4):
        log = rccl_log("all_reduce", f"node{node}", random.Random(1))
        (tmp_path / f"node{node}.log").write_text(f"{log}sensor {node}: 41 C\n")
    pattern = {"name": "heat", "line": r"sensor 3: (?P<c>\d+) C", "metrics": {"c": {"unit": "C"}}}
    run = reportgen.load(tmp_path, reportgen.load_settings(patterns=[pattern]))
    assert run.metrics["source"].tolist() == ["node3.log"] and run.sweeps["node"].nunique() == 3
