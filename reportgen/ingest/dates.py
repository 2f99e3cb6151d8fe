"""When a run happened. The clock of the machine that reads it has no say."""

import datetime as dt
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

FROM_FILES = "newest result file"
_DATE = re.compile(r"(?<![0-9])(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?![0-9])")


def run_date(
    given: dt.date | None, paths: Sequence[Path], newest: float | None
) -> tuple[dt.date | None, str]:
    """The date, and where it came from."""
    if given:
        return given, "--date"
    if named := named_date(paths):
        return named, "folder name"
    return (None if newest is None else dt.date.fromtimestamp(newest)), FROM_FILES


def named_date(paths: Sequence[Path]) -> dt.date | None:
    return max(filter(None, map(_date_in_name, paths)), default=None)


def _date_in_name(path: Path) -> dt.date | None:
    """A link such as `latest` stands for the folder that it leads to, and a file for the one it is in."""
    real = Path(os.path.realpath(path))
    for name in (Path(os.path.abspath(path)).name, real.name, real.parent.name if real.is_file() else ""):
        for year, _, month, day in _DATE.findall(name):
            with suppress(ValueError):
                return dt.date(int(year), int(month), int(day))
    return None
