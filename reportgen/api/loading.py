"""From paths to a run with every table filled in."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from reportgen.api.config import load_catalogue, load_settings
from reportgen.ingest.extracts import without_copies
from reportgen.ingest.read import read_run
from reportgen.ingest.surroundings import with_surroundings
from reportgen.judging.retests import with_retest
from reportgen.kinds.steps import analysed
from reportgen.model.errors import ReportgenError
from reportgen.model.frames import rows_of
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.units import count_of
from reportgen.views.filtering import selected

log = logging.getLogger(__name__)

Paths = str | Path | Iterable[str | Path]


def as_paths(paths: Paths) -> list[Path]:
    listed = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    if not listed:
        raise ReportgenError("no path was given; name a folder or file of benchmark logs")
    return listed


def settled(settings: Settings | None, paths: Paths) -> Settings:
    return load_settings(inputs=as_paths(paths)) if settings is None else settings


def inspect(
    paths: Paths, settings: Settings | None = None, *, digests: bool = False, without: Sequence[Path] = ()
) -> Run:
    """Like `load`, but finding no benchmark is not an error. `files` says what each file was taken for."""
    settings = settled(settings, paths)
    catalogue = load_catalogue(settings)
    # A wrong device is better said before the reading than after it.
    for name in filter(None, (settings.device, *settings.project_to)):
        catalogue.require(name)
    run = read_run(as_paths(paths), settings, digests, without)
    log.info("Analysing")
    run = analysed(without_copies(with_surroundings(run, settings), settings), settings, catalogue)
    if settings.project_to and run.projections.empty:
        log.warning("there are no kernels or GEMMs to project")
    return run


def load(paths: Paths, settings: Settings | None = None, *, digests: bool = False) -> Run:
    """Reads benchmark logs into a run whose tables are DataFrames. `names` and `where` apply to them."""
    settings = settled(settings, paths)
    return selected([load_whole(paths, settings, digests=digests)], settings)[0]


def load_retested(paths: Paths, retests: Sequence[Path], settings: Settings) -> Run:
    """A re-test may lie inside the first logs."""
    for path in retests:
        if any(first.resolve().is_relative_to(path.resolve()) for first in as_paths(paths)):
            raise ReportgenError(
                f"--retest {path} holds the first logs too; put the later ones in a folder of their own"
            )
    run = load_whole(paths, settings, without=retests)
    for path in retests:
        run = with_retest(run, load_whole(path, settings), settings)
    if not run.retested:
        return selected([run], settings)[0]
    after, before = selected([run, run.retested.before], settings)
    return replace(after, retested=run.retested._replace(before=before))


def load_whole(
    paths: Paths, settings: Settings, *, digests: bool = False, without: Sequence[Path] = ()
) -> Run:
    """Every result under the logs' own names, as an archive keeps them. `without` is not read."""
    run = inspect(paths, settings, digests=digests, without=without)
    if not run.has_results:
        raise ReportgenError(nothing_found(run, as_paths(paths)))
    return run


def nothing_found(run: Run, paths: list[Path], hint: bool = True) -> str:
    where = " ".join(map(str, paths))
    files = run.files
    telling = files if len(files) == 1 else files[files["status"].isin(("failed", "unread"))]
    if told := rows_of(telling.dropna(subset="message")[:1]):
        return f"no benchmark results in {where}: {told[0]['source']}: {told[0]['message']}"
    problem = f"no benchmark results in {where} ({count_of(len(files), 'file')})"
    return f"{problem}; `reportgen inspect {where}` says why" if hint else problem
