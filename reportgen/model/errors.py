"""The errors that reportgen raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReportgenError(Exception):
    """The work could not be done. The message is one line that says why, and what to do."""


class LimitError(ReportgenError):
    """The input as a whole is past a documented limit."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the choice that `word` was probably meant to be, or all of them."""
    known = sorted(choices)
    close = get_close_matches(word.lower(), known, n=1, cutoff=0.5)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
