"""The history: a plain folder of runs and events that never change. docs/formats.md describes the format."""

from reportgen.archive.archive import Archive, Candidate
from reportgen.archive.disk import UnusableFile
from reportgen.archive.events import Gap
from reportgen.archive.identity import run_id
from reportgen.archive.manifest import StoredRun

__all__ = ["Archive", "Candidate", "Gap", "StoredRun", "UnusableFile", "run_id"]
