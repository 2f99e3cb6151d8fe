"""Runs each kind's steps. A kind's modules are imported only if the run has rows for it."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from msgspec import structs

from reportgen.kinds import KINDS, TABLES
from reportgen.model.devices import Catalogue
from reportgen.model.document import Section
from reportgen.model.places import REPEAT
from reportgen.model.run import Run
from reportgen.model.settings import Settings


def analysed(run: Run, settings: Settings, catalogue: Catalogue) -> Run:
    """The run with the tables that each kind's `analysis.analyse` returns, if it has that module."""
    for module in _modules(run, "analysis"):
        run = replace(run, tables={**run.tables, **module.analyse(run, settings, catalogue)})
    return run


def sections_of(run: Run, settings: Settings) -> list[Section]:
    """What each kind's `section.sections` returns, under the kind's name."""
    run = _with_braces(run)
    return [
        _of_kind(section, module.__name__.split(".")[-2])
        for module in _modules(run, "section")
        for section in module.sections(run, settings)
    ]


def _of_kind(section: Section, name: str) -> Section:
    figures = [structs.replace(figure, suite=figure.suite or name) for figure in section.figures]
    return replace(section, name=name, figures=figures)


def _with_braces(run: Run) -> Run:
    """A layout may use any word, so its columns get names such as '{test}', which no section uses."""
    declared = {REPEAT, "node", "device", *(name for table in TABLES.values() for name in table.key)}
    braced = {name: f"{{{name}}}" for name in run.layout if name not in declared}
    if not braced:
        return run
    tables = {name: frame.rename(columns=braced) for name, frame in run.tables.items()}
    return replace(run, tables=tables, layout=tuple(braced.get(name, name) for name in run.layout))


def comparable(run: Run, name: str) -> tuple[Run, list[str]]:
    """The run as each kind's `across.comparable` would have it ranked by `name`, and their notes on that."""
    notes = []
    for module in _modules(run, "across"):
        tables, own = module.comparable(run, name)
        run = replace(run, tables={**run.tables, **tables})
        notes += own
    return run, notes


def _modules(run: Run, step: str) -> Iterator[ModuleType]:
    for kind in KINDS:
        name = f"reportgen.kinds.{kind.name}.{step}"
        tables = (*(table.name for table in kind.tables), *kind.draws_on)
        if any(len(run.tables[table]) for table in tables) and find_spec(name):
            yield import_module(name)
