"""Invented results for the tests of identity, presence and peers."""

from reportgen.judging.fleets.within import within_run
from reportgen.judging.sections.within import sections_within
from reportgen.model.settings import Settings
from tests.judging.runs import Lab, run

SIZES = [2**power for power in range(10, 26, 2)]


def origin(path, op="put"):
    """A path is a folder or a file, and may be followed by `@node`."""
    path, _, node = path.partition("@")
    folder, _, file = path.rpartition("/") if path.endswith(".log") else (path, "", f"{op}.log")
    return {"folder": folder or ".", "source": f"{folder}/{file}".lstrip("/"), "node": node}


def attempt(path="", status="failed", op="put", digest=None, **cells):
    row = {"suite": "rccl", "op": op, "ranks": 2, **origin(path, op), **cells}
    why = {"failure": "crashed"} if status == "failed" else {}
    return [("tests", row | {"status": status} | why), ("files", row | {"digest": digest})]


def sweep(path="", slower=1.0, op="put", sizes=SIZES, digest=None, **cells):
    """`slower` is a factor, or one for each size that it names."""
    row, rows = {"suite": "rccl", "op": op, "ranks": 2, **origin(path, op), **cells}, []
    for size in sizes:
        latency = (5 + size / 2e4) * (slower.get(size, 1) if isinstance(slower, dict) else slower)
        numbers = {
            "msg_bytes": size,
            "latency_us": latency,
            "bandwidth_gbs": size / latency / 1e3,
            "digest": digest,
        }
        rows.append(("sweeps", row | numbers | {"bus_bandwidth_gbs": 2 * numbers["bandwidth_gbs"]}))
    return rows + attempt(path, "passed", op, digest, **cells)


def result(table, path="", **cells):
    return [(table, origin(path, table) | cells)]


def sections(*parts, **settings):
    return sections_within(within_run(run(*parts), Settings(**settings)))


def played(*nights, **options):
    """Each night is a list of parts."""
    lab = Lab(**options)
    for parts in nights:
        lab.quiet(1, *parts)
    return lab


def news(*nights, **options):
    return news_in(played(*nights, **options).judge())


def news_in(history):
    """What is missing or new on the last night."""
    findings = history.findings
    comings_and_goings = (f for f in findings if f.kind in ("missing", "new") and f.state != "recovered")
    return [finding.text.replace(", 2 ranks", "") for finding in comings_and_goings]
