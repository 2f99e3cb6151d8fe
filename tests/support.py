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
