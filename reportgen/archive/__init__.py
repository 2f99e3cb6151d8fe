"""The history: a plain folder of immutable runs and events. docs/archive.md describes the format."""

from reportgen.archive.archive import Archive
from reportgen.archive.disk import Problem
from reportgen.archive.events import Gap
from reportgen.archive.identity import run_id
from reportgen.archive.manifest import Stored

__all__ = ["Archive", "Gap", "Problem", "Stored", "run_id"]
