import datetime as dt
import json
import shutil
import stat
import tarfile
from pathlib import Path
from random import Random

import pytest

import reportgen
from tests.archive.lab_1_1 import rccl
from tests.support import write_tree

STORED = Path(__file__).parents[1] / "archive"
COMMAND = "+ API_TOKEN=hunter2 mpirun -np 2 /opt/rccl/all_reduce_perf -b 256K -e 2M"


def day(number):
    return dt.date(2026, 5, number)


def night(number, slower):
    """Its logs have the date in their names. `slower` applies to all_reduce alone."""
    noise = Random(number)
    other = "+ mpirun -np 2 /opt/rccl/broadcast_perf\n" + rccl("broadcast", "node1", 1, False, noise)
    both = f"{other}{COMMAND}\n{rccl('all_reduce', 'node1', slower, False, noise)}{other}"
    return {f"job-{day(number)}.log": both, "gather.log": rccl("gather", "node1", 1, False, noise)}


def backfilled(root, slowdowns, pack=False):
    for number, slower in enumerate(slowdowns, start=1):
        path = write_tree(root / str(day(number)), night(number, slower))
        if pack:
            path = shutil.make_archive(path, "gztar", path)
        facts = {"rocm": "7.1.0" if slower > 1 else "7.0.0", "commit": f"c{number:06d}"}
        reportgen.archive_add(path, root / "archive", reportgen.load_settings(meta=facts))
    return root / "archive"


def regression(archive, root):
    report = reportgen.archive_report("latest", root / "report.md", archive)
    return next(finding for finding in report.summary.findings if finding.kind == "regression")


def logs_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.log"))


@pytest.fixture(autouse=True)
def quick_pictures(monkeypatch):
    monkeypatch.setattr("reportgen.render.pictures._DPI", 20)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    archive = backfilled(root, [1] * 6 + [1.4] * 2, pack=True)
    return archive, regression(archive, root).id


def test_it_has_what_a_developer_needs_for_its_owner_alone(lab, tmp_path):
    archive, id = lab
    folder = tmp_path / "ticket"
    ticket = reportgen.archive_ticket(id, folder, archive)
    text = ticket.path.read_text()
    assert (ticket.last_good, ticket.first_bad) == (day(6), day(7))
    assert logs_in(folder) == [
        "first-bad-2026-05-07/job-2026-05-07.log",
        "last-good-2026-05-06/job-2026-05-06.log",
    ]
    with tarfile.open(archive.parent / "2026-05-07.tar.gz") as pack:
        assert (folder / logs_in(folder)[0]).read_bytes() == pack.extractfile("./job-2026-05-07.log").read()
    assert "**ROCm changed:** 7.0.0 → 7.1.0" in text and "**Commit changed:** c000006 → c000007" in text
    assert text.count(f"    {COMMAND}\n") == 2 and "broadcast" not in text and "not redacted" in text
    good, bad = map(float, text.split("| 2 MiB |")[1].split("|")[:2])
    assert (good, bad) == pytest.approx((32.46, 32.46 / 1.4), rel=0.01)
    assert (folder / f"{id}-sizes.png").read_bytes().startswith(b"\x89PNG") and f"]({id}-sizes.png)" in text
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o600, 0o700}
    assert ticket.files == sorted(path for path in folder.rglob("*") if path.is_file())


def test_it_replaces_only_its_own_earlier_ticket(lab, tmp_path):
    archive, id = lab
    assert reportgen.archive_ticket(id, tmp_path, archive) == reportgen.archive_ticket(id, tmp_path, archive)
    (tmp_path / "ticket.md").write_text("My own notes")
    with pytest.raises(reportgen.ReportgenError, match="is in the way"):
        reportgen.archive_ticket(id, tmp_path, archive)
    assert (tmp_path / "ticket.md").read_text() == "My own notes" and len(logs_in(tmp_path)) == 2


def test_an_unknown_id_writes_nothing(lab, tmp_path):
    with pytest.raises(reportgen.ReportgenError, match="has no finding or incident '0123456789'"):
        reportgen.archive_ticket("0123456789", tmp_path / "ticket", lab[0])
    assert not (tmp_path / "ticket").exists()


def test_pruned_logs_are_said_to_be_lacking(lab, tmp_path):
    archive = shutil.copytree(lab[0], tmp_path / "archive")
    reportgen.archive_prune(archive, run="2026-05-06", raw_only=True, confirmed=True)
    text = reportgen.archive_ticket(lab[1], tmp_path / "ticket", archive).path.read_text()
    assert "were pruned" in text and "| 2 MiB |" in text and len(logs_in(tmp_path / "ticket")) == 1


@pytest.mark.parametrize(
    ("release", "id", "last_good", "first_bad", "logs", "words"),
    [
        ("1.0", "adf6152fb3", "2026-11-09", "2026-11-10", 4, "all_reduce, 2 ranks, float, in-place"),
        ("1.1", "742eee9f62", "2026-12-06", "2026-12-07", 6, "| 2 MiB | 32.45 | 23.21 | -28.5% |"),
        ("1.1", "a278a4e59d", "2026-12-06", "2026-12-07", 2, "Memory access fault"),
        ("1.1", "5e58bf644f", "2026-12-02", "2026-12-03", 6, "failed in 3 of its last 10 runs"),
        ("1.1", "1d42ffc765", "2026-12-02", "2026-12-03", 6, "recovered"),
        ("1.1", "a4fff1f592", "2026-12-06", "2026-12-07", 3, "that night has no log of it"),
        ("1.1", "4e2a969a2b", "None", "2026-12-01", 1, "Median of its peers"),
        ("1.1", "d882ec3000", "None", "2026-12-01", 1, "below the mark of 60"),
    ],
)
def test_earlier_releases_findings_of_each_kind_have_one(
    tmp_path, release, id, last_good, first_bad, logs, words
):
    archive = shutil.copytree(STORED / f"release-{release}", tmp_path / "archive")
    ticket = reportgen.archive_ticket(id, tmp_path / "ticket", archive)
    assert (str(ticket.last_good), str(ticket.first_bad)) == (last_good, first_bad)
    assert len(logs_in(tmp_path / "ticket")) == logs and words in ticket.path.read_text()
    assert tmp_path / "ticket" / f"{id}-nights.png" in ticket.files
