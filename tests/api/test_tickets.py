import datetime as dt
import shlex
import shutil
import stat
import tarfile
from email import message_from_bytes
from email.policy import default
from pathlib import Path
from random import Random

import pytest

import reportgen
from tests.archive.lab_1_1 import rccl
from tests.archive.nights import backfill
from tests.hipblaslt_files import bench_run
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
        backfill(root / "archive", path, meta=facts)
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


def test_the_mail_and_the_changes_sheet_show_a_command_that_works(lab, tmp_path, cli):
    archive = shutil.copytree(lab[0], tmp_path / "the lab's archive")
    logs = write_tree(tmp_path / str(day(9)), night(9, 1.4))
    assert cli("nightly", logs, "--archive", archive, "-o", "night.xlsx", "-o", "night.html").status == 0
    assert cli("mail", "night.xlsx", "--to", "a@example.org", "--dry-run", "night.eml").status == 0
    mail = message_from_bytes(Path("night.eml").read_bytes(), policy=default)
    plain, html = (mail.get_body((kind,)).get_content() for kind in ("plain", "html"))
    [command] = [line for line in plain.splitlines() if line.startswith("reportgen archive ticket")]
    for page in (html, Path("night.html").read_text()):
        assert command.partition(" --archive")[0] in page and "hunter2" not in page
    assert cli(*shlex.split(command)[1:], "--json").json["first_bad"] == "2026-05-07"


def test_an_incident_has_all_its_tests_and_a_gain_has_no_bad_night(tmp_path):
    for number in range(1, 8):
        noise, change = Random(number), 1.4 if number > 5 else 1
        files = {f"{op}.log": rccl(op, "node1", change, False, noise) for op in ("gather", "scatter")}
        files["gemm/bench.log"] = bench_run(512, round(noise.gauss(100, 0.3) / change, 3))
        backfill(tmp_path / "archive", write_tree(tmp_path / str(day(number)), files))
    findings = reportgen.archive_report("latest", tmp_path / "r.md", tmp_path / "archive").summary.findings
    slower, *_, faster = findings
    one = reportgen.archive_ticket(slower.id, tmp_path / "one", tmp_path / "archive")
    assert f"1 more, which a ticket for the incident {slower.incident}" in one.path.read_text()
    reportgen.archive_ticket(slower.incident, tmp_path / "both", tmp_path / "archive")
    assert (len(logs_in(tmp_path / "one")), len(logs_in(tmp_path / "both"))) == (2, 4)
    gain = reportgen.archive_ticket(faster.id, tmp_path / "gain", tmp_path / "archive").path.read_text()
    assert logs_in(tmp_path / "gain") == [
        "first-after-2026-05-06/gemm/bench.log",
        "last-before-2026-05-05/gemm/bench.log",
    ]
    assert "| Last before: Time (µs) | First after: Time (µs) | Difference |" in gain
