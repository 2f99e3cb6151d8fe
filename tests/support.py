"""What several test files need."""

from pathlib import Path

from reportgen.ingest.read import read_run
from reportgen.model.frames import rows_of
from reportgen.model.settings import Settings

PROJECT = Path(__file__).resolve().parents[1]
SAMPLES = PROJECT / "tests" / "samples"


def write_tree(root, files):
    """Writes {relative path: text or bytes} under `root`."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def parse(*paths, **settings):
    """The run as the parsers leave it, before any analysis."""
    return read_run([Path(path) for path in paths], Settings(**settings))


def file_rows(run):
    return {row["source"]: row for row in rows_of(run.files)}


def facts(run):
    found = {}
    for row in rows_of(run.environment):
        found.setdefault(row["key"], []).append(row["value"])
    return found


def rocshmem_log(rows=((1024, 1.5, 0.64),), banner="Blocking WG level Puts\tB=ipc PE=2 W=1 Z=64"):
    """A rocSHMEM log from (size, latency, bandwidth) rows."""
    lines = [f"### Creating Test:\t{banner} ###"] * bool(banner)
    lines += [
        "# Volume (B)   Msg Size (B)   # of timed Msgs   Latency (us)   Bandwidth (GB/s)   Msg Rate (Msg/s)"
    ]
    lines += [
        f"{size:<15}{size:<15}10   {latency:.2f}   {rate:.2f}   1000.00" for size, latency, rate in rows
    ]
    return "\n".join(lines) + "\n"
