"""An archive that release 1.0 wrote carries on. Never regenerate it.

It has twelve synthetic nights, each on two new nodes under `job-ID/NODE/`. reduce_scatter has been 20% slower
since 2026-11-08, which was accepted on the eleventh night. all_reduce has been 30% slower since 2026-11-10.
"""

import shutil
from pathlib import Path

import pytest

import reportgen

OPEN = {"3d55b50991"}
"""Release 1.0 had a second finding for its in-place twin."""
ACCEPTED = {"4381d3a184", "07c481c431"}


@pytest.fixture
def archive(tmp_path):
    return shutil.copytree(Path(__file__).parent / "release-1.0", tmp_path / "archive")


def write_night(root, day, slower):
    for host in (f"node{10 + 2 * day}", f"node{11 + 2 * day}"):
        for op in ("all_reduce", "reduce_scatter", "broadcast"):
            lines = [f"# Collective test starting: {op}_perf", "# nThread 1 nGpus 2 minBytes 65536 maxBytes 8388608 step: 2(factor) warmup iters: 1 iters: 20 agg iters: 1 validation: 1 graph: 0", "# Using devices"]  # fmt: skip
            lines += [f"#  Rank  {rank} Group  0 Pid   4100 on {host} device  {rank} [0000:05:00] AMD Instinct MI300X" for rank in (0, 1)]  # fmt: skip
            lines += ["#                                                        out-of-place                       in-place", "#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong"]  # fmt: skip
            for size in (65536 << doubling for doubling in range(8)):
                time_us = (18 + size / 45000) * slower.get(op, 1)
                half = f" {time_us:8.2f}" + f" {size / time_us / 1e3:7.2f}" * 2 + "       0"
                lines.append(f"{size:12d}  {size // 4:12d}     float     sum      -1" + half * 2)
            lines += ["# Out of bounds values : 0 OK", "# Avg bus bandwidth    : 20.0", ""]
            path = root / f"2026-11-{day}" / f"job-{7000 + 13 * day}" / host / f"{op}.log"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(lines))
    return root / f"2026-11-{day}"


def states(report):
    return {finding.id: (finding.kind, finding.state, finding.since) for finding in report.summary.findings}


def test_it_opens_whole(archive):
    listed = reportgen.archive_list(archive)
    assert len(listed) == 12 and reportgen.archive_verify(archive) == []
    assert [len(reportgen.archive_load(night.run, archive).sweeps) for night in listed] == [96] * 12


def test_its_last_night_has_the_same_findings(archive, tmp_path):
    report = reportgen.archive_report("2026-11-12", tmp_path / "report.xlsx", archive)
    assert states(report) == {
        **dict.fromkeys(OPEN, ("regression", "confirmed", "2026-11-10")),
        **dict.fromkeys(ACCEPTED, ("regression", "accepted", "2026-11-08")),
    }


def test_the_open_finding_stays_open_and_the_accepted_one_quiet(archive, tmp_path):
    logs = write_night(tmp_path, 13, {"all_reduce": 1.3, "reduce_scatter": 1.2})
    night = reportgen.nightly(logs, archive, tmp_path / "report.xlsx")
    assert states(night) == dict.fromkeys(OPEN, ("regression", "confirmed", "2026-11-10"))
    assert night.regressed and not night.problems


def test_the_open_finding_recovers(archive, tmp_path):
    night = reportgen.nightly(
        write_night(tmp_path, 13, {"reduce_scatter": 1.2}), archive, tmp_path / "a.xlsx"
    )
    assert {id: state for id, (_, state, _) in states(night).items()} == dict.fromkeys(OPEN, "recovered")
    assert not night.regressed
