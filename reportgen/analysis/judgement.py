"""What a comparison and a nightly have in common: ranked findings, counts and the environment's changes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from reportgen.analysis.arrays import Floats
from reportgen.analysis.matching import Names
from reportgen.analysis.panel import JUDGED, Panel, columns_judged
from reportgen.analysis.wording import Contrasts, Moved
from reportgen.model.environment import in_report_order
from reportgen.model.findings import EnvironmentChange, Finding
from reportgen.model.schema import Row
from reportgen.model.tables import ENVIRONMENT, FILES, TABLES, TESTS

COLUMNS_NEEDED: dict[str, tuple[str, ...]] = {
    **{name: columns_judged(TABLES[name], judging) for name, judging in JUDGED.items()},
    TESTS.name: (*TESTS.key, "folder", "source", "status", "failure", "message"),
    ENVIRONMENT.name: ("key", "value", "folder"),
    FILES.name: ("source", "digest"),
}

NOT_COMPARED = {
    "stale": "from files that an earlier night already had",
    "no_baseline": "with no earlier result",
    "ambiguous": "in folders that cannot be told apart (set history.ignore)",
    "not_comparable": "with no size or metric in common",
    "no_result": "failed or missing",
}
"""The keys of `counts` that add up, with `compared`, to `series`; and what each means."""

_ORDER = ("regression", "failed", "suspect", "missing", "recovered", "improvement", "new", "accepted")


@dataclass(frozen=True, eq=False)
class Judgement:
    findings: tuple[Finding, ...]
    """Worst first."""
    counts: dict[str, int]
    environment_changes: tuple[EnvironmentChange, ...]
    trips: bool
    """Whether --fail-on-regression fails."""
    panel: Panel
    costs: Floats
    """Points by layers."""
    contrasts: Mapping[str | None, Contrasts]
    """By side. A nightly has only None."""
    moved: Mapping[str, Moved]
    """For each change in a measurement, by its finding's id."""


def worst_first(findings: Iterable[Finding], moved: Mapping[str, Moved]) -> tuple[Finding, ...]:
    def rank(finding: Finding) -> tuple[int, float, str]:
        by_state = finding.state in ("recovered", "accepted") or (
            finding.state == "suspect" and finding.is_open
        )
        importance = moved[finding.id].importance if finding.id in moved else 0.0
        return _ORDER.index(finding.state if by_state else finding.kind), -importance, finding.name

    return tuple(sorted(findings, key=rank))


def environment_changes(old: Sequence[Row], new: Sequence[Row], names: Names) -> list[EnvironmentChange]:
    """Facts are compared within each folder that both runs have, and otherwise across the whole run."""
    folders = [{names.steady(row["folder"]): row["folder"] for row in rows} for rows in (old, new)]
    values: dict[tuple[str, str], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for side, rows in enumerate((old, new)):
        for row in rows:
            steady = names.steady(row["folder"])
            folder = folders[1][steady] if steady and all(steady in seen for seen in folders) else "."
            values[row["key"], folder][side].add(row["value"] or "")
    changes: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)
    for (key, folder), (before, after) in values.items():
        if before != after:
            changes[key, ", ".join(sorted(before)) or None, ", ".join(sorted(after)) or None].append(folder)
    order = in_report_order(key for key, _, _ in changes)
    return [
        EnvironmentChange(key=key, old=before, new=after, folder=where[0] if len(where) == 1 else ".")
        for (key, before, after), where in sorted(
            changes.items(), key=lambda change: order.index(change[0][0])
        )
    ]
