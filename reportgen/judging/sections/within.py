"""The sections on what one run shows by itself."""

from collections.abc import Sequence
from dataclasses import replace

from reportgen.judging.fleets.sign_off import sign_off
from reportgen.judging.fleets.within import Within, within_run
from reportgen.judging.sections.fleet import fleet_section
from reportgen.judging.sections.retest import retest_section
from reportgen.judging.sections.sign_off import sign_off_section
from reportgen.judging.sections.targets import targets_section
from reportgen.model.document import Section
from reportgen.model.findings import Finding
from reportgen.model.run import Run
from reportgen.model.settings import Settings


def sections_of_run(run: Run, settings: Settings) -> list[Section]:
    """Of a run that is not set against others."""
    within, sections = within_run(run, settings), []
    if settings.signs_off or run.retested:
        found = sign_off(within, run)
        if settings.signs_off and found.nodes:
            sections.append(sign_off_section(found, within.marks, run))
        if run.retested:
            before = run.retested.before
            sections.append(
                retest_section(sign_off(within_run(before, settings), before), found, run.retested)
            )
    outcomes = within.fleet.results.outcomes
    # Only here: between runs a failure is a finding, which may have been accepted.
    failed = {"failed_on_nodes": int(((outcomes["status"] == "failed") & (outcomes["ran_on"] != "")).sum())}
    for section in sections_within(within):
        is_fleet = section.name == "fleet"
        sections.append(replace(section, counts={**section.counts, **failed}) if is_fleet else section)
    return sections


def sign_off_beside_changes(within: Within, run: Run, settings: Settings) -> list[Section]:
    """For a night or a comparison, whose Summary is about what changed."""
    if settings.signs_off and (found := sign_off(within, run)).nodes:
        return [replace(sign_off_section(found, within.marks, run), figures=(), attention=())]
    return []


def sections_within(within: Within, suffix: str = "", between_runs: Sequence[Finding] = ()) -> list[Section]:
    """`fleet` and `targets`, each only if there was something for it to judge.

    `suffix` tells apart the pages of several sides. What is among `between_runs` is not said twice.
    """
    regressed = {(f.node, f.table) for f in between_runs if f.kind == "regression" and f.trips}
    return list(
        filter(None, (fleet_section(within.fleet, suffix, regressed), targets_section(within.marks, suffix)))
    )
