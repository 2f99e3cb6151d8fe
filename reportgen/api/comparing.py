"""Comparing runs with each other."""

import datetime as dt
import glob
import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from reportgen.api.archiving import find_results, open_archive
from reportgen.api.config import load_settings
from reportgen.api.judged import comparison_document
from reportgen.api.loading import load_whole
from reportgen.api.reports import Outputs, Report, checked_outputs, publish, spare_inputs
from reportgen.archive import Archive
from reportgen.judging.comparing import Side, compare_sides
from reportgen.judging.nights.history import judge
from reportgen.kinds import TABLES
from reportgen.model.errors import ReportgenError
from reportgen.model.markers import ARCHIVE_MARKER
from reportgen.model.privacy import without_homes
from reportgen.model.run import Run
from reportgen.model.schema import Table
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, FILES, TESTS
from reportgen.model.units import printable
from reportgen.views.filtering import selected

_DATE_RANGE = re.compile(r"(\d{4}-\d\d-\d\d)\.\.(\d{4}-\d\d-\d\d|latest)")


def compare(
    sides: Sequence[str | Path], output: Outputs = "comparison.xlsx", settings: Settings | None = None
) -> Report:
    """Compares each side with the first.

    A side is `[NAME=]WHAT`. WHAT is a folder, a glob whose matches are repeats, a run in `history.archive`,
    or a range of its dates such as `2026-12-01..2026-12-07`, whose nights are repeats.
    """
    outputs, specs = checked_outputs(output), [_split(str(side)) for side in sides]
    if len(specs) < 2:
        raise ReportgenError("give a base and at least one side to compare with it")
    settings = settings or load_settings(inputs=[what for _, what in specs])
    repeats = [_repeats(what, settings) for _, what in specs]
    runs = tuple(selected([run for side in repeats for run in side], settings))
    in_turn = iter(runs)
    repeats = [list(islice(in_turn, len(side))) for side in repeats]
    spare_inputs(outputs, runs)
    # The archive's nights show how noisy each series is, which one run a side cannot.
    nights = Archive(Path(settings.history.archive)).nights() if settings.history.archive else None
    loaded = list(map(Side, _names(specs), repeats))
    comparison = compare_sides(
        loaded, settings, judge(nights, settings) if nights and nights.nights else None
    )
    document = comparison_document(_together(loaded), comparison, settings)
    return Report(outputs, publish(document, outputs, settings), runs, comparison.trips)


def _split(side: str) -> tuple[str | None, str]:
    name, equals, what = side.partition("=")
    return (name, what) if equals and name and "/" not in name and not os.path.exists(side) else (None, side)


def _names(specs: Sequence[tuple[str | None, str]]) -> list[str]:
    """Unless they were given, the shortest ends of the paths that tell the sides apart."""
    folders = (re.sub(r"(?:/\*+)+/?$", "", os.path.abspath(what)) for _, what in specs)
    paths = [without_homes(folder).strip("/").split("/") for folder in folders]

    def shortest_end(path: list[str]) -> str:
        ends = (path[-depth:] for depth in range(1, len(path)))
        own = (end for end in ends if all(other == path or other[-len(end) :] != end for other in paths))
        return "/".join(next(own, path))

    names = [printable(name or shortest_end(path)) for (name, _), path in zip(specs, paths, strict=True)]
    return [name if name not in names[:at] else f"{name} ({at + 1})" for at, name in enumerate(names)]


def _repeats(what: str, settings: Settings) -> list[Run]:
    path = Path(what)
    if path.name.startswith("run=") and (path.absolute().parents[1] / ARCHIVE_MARKER).exists():
        store = Archive(path.absolute().parents[1])
        return [store.load(find_results(store, path.name))]
    if path.exists():
        return [load_whole(path, settings, digests=True)]
    if matches := sorted(map(Path, glob.glob(os.path.expanduser(what)))):
        folders = [match for match in matches if match.is_dir()]
        return [load_whole(match, settings, digests=True) for match in folders or matches]
    if settings.history.archive and "/" not in what:
        store = open_archive(None, settings)
        return [store.load(find_results(store, name)) for name in _archived_names(what, store)]
    raise ReportgenError(f"{what} matches no folder or file; for an archived run, add --archive DIR")


def _archived_names(what: str, store: Archive) -> list[str]:
    """Each date of a range on which there are results, or else the name of the one run."""
    if not (span := _DATE_RANGE.fullmatch(what)):
        return [what]
    last = str(dt.date.max) if span[2] == "latest" else span[2]
    dates = sorted(
        {str(stored.date) for stored in store.runs_so_far() if span[1] <= str(stored.date) <= last}
    )
    if not dates:
        raise ReportgenError(f"{store.path} has no night in {what}; `reportgen archive list` shows its runs")
    return dates


def _together(sides: Sequence[Side]) -> Run:
    """One run with each side as a folder, so that the ordinary sheets show them next to each other."""
    parts: dict[str, list[pd.DataFrame]] = {t.name: [] for t in TABLES.values() if _can_stand_side_by_side(t)}
    for side in sides:
        names = [run.name for run in side.repeats]
        for position, run in enumerate(side.repeats, start=1):
            repeat = ""
            if len(names) > 1:
                repeat = run.name if names.count(run.name) == 1 else str(position)
            for name, frames in parts.items():
                table = run.tables[name]
                folders = (f"{side.name}/" + table["folder"]).str.removesuffix("/.")
                sources = posixpath.join(side.name, repeat, "") + table["source"]
                frames.append(table.assign(folder=folders, source=sources, side=side.name))
    last = sides[-1].repeats[-1]
    tables = {
        name: pd.concat(parts[name], ignore_index=True) if name in parts else frame[:0].assign(side="")
        for name, frame in last.tables.items()
    }
    return replace(last, tables=tables, originals=(), layout=(*last.layout, "side"))


def _can_stand_side_by_side(table: Table) -> bool:
    """Shares of one run's time, roofs and predictions cannot, so only their changes are shown."""
    if judging := table.judging:
        return not (judging.weight or judging.reused or judging.measured)
    return table in (TESTS, ENVIRONMENT, FILES)
