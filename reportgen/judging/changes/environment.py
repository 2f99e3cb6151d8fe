"""What else changed between runs: the facts of their environment, and the settings that their logs print."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from msgspec.structs import replace

from reportgen.judging.changes.wording import first_three
from reportgen.judging.series.followed import Followed
from reportgen.judging.statistics.arrays import last_true
from reportgen.model import parameters
from reportgen.model.charts import fitted
from reportgen.model.environment import fact_title, in_report_order
from reportgen.model.findings import EnvironmentChange, Finding
from reportgen.model.frames import RUN, rows_of
from reportgen.model.paths import Names
from reportgen.model.schema import Row
from reportgen.model.words import listed

_RANGES_QUOTED = 3
_RECENT_NIGHTS = 20
_COLUMNS = ("key", "value", "folder")

_ByFolder = dict[str, set[str]]


def environment_changes(old: Sequence[Row], new: Sequence[Row], names: Names) -> list[EnvironmentChange]:
    """A fact is compared by folder if both runs have it in the same folders, and otherwise as a whole."""
    facts: dict[str, tuple[_ByFolder, _ByFolder]] = defaultdict(lambda: (defaultdict(set), defaultdict(set)))
    for side, rows in enumerate((old, new)):
        for row in rows:
            facts[row["key"]][side][names.steady(row["folder"])].add(row["value"] or "")
    changes = []
    for key in in_report_order(facts):
        before, after = facts[key]
        if before.keys() != after.keys() or len(after) == 1:
            before, after = ({"": set().union(*by_folder.values())} for by_folder in (before, after))
        folders = defaultdict(list)
        for folder in (folder for folder in after if before[folder] != after[folder]):
            folders[", ".join(sorted(before[folder])), ", ".join(sorted(after[folder]))].append(folder)
        for (was, now), where in folders.items():
            folder = (len(where) == 1 and where[0]) or "."
            changes.append(EnvironmentChange(key=key, old=was or None, new=now or None, folder=folder))
    return changes


def setting_changes(followed: Followed, before: slice, now: slice) -> list[EnvironmentChange]:
    """The settings and devices that differ between results that are one series."""
    old, new = (followed.last[:, runs].max(1, initial=-1) for runs in (before, now))
    setups = followed.results.frame[["logged_settings", "device", "logged_node"]]
    both = (old >= 0) & (new >= 0)
    pairs = np.hstack([setups.iloc[old[both]], setups.iloc[new[both]]])
    found = set()
    for was, old_device, node, is_now, device, _ in set(map(tuple, pairs)):
        one, other = parameters.split(was), parameters.split(is_now)
        # A night that has neither settings nor nodes does not say that they were unset.
        for name in (name for name in one | other if (was or node) and one.get(name) != other.get(name)):
            found.add((name, *(side.get(name, "unset") or "set" for side in (one, other))))
        if old_device and device and old_device != device:
            found.add(("device", old_device, device))
    return [EnvironmentChange(key=key, old=was, new=is_now) for key, was, is_now in sorted(found)]


class Timeline:
    """The environment of some nights. A fact is *restless* if it changes on most, as a commit does."""

    def __init__(self, facts: pd.DataFrame, followed: Followed, names: Names) -> None:
        self._facts, self._followed, self._names = facts, followed, names
        self._night, self._key = facts[RUN].to_numpy(np.int64), pd.factorize(facts["key"])[0]
        self._captured = np.zeros((self._key.max(initial=0) + 1, followed.last.shape[1]), bool)
        self._captured[self._key, self._night] = True
        self._values: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        for row in rows_of(facts.drop_duplicates([RUN, "key", "value"]), (RUN, "key", "value")):
            self._values[row["key"]][row[RUN]].add(row["value"] or "")
        # Not functools.cache: its cycle through `self` would keep every batch of a replay in memory.
        self._changes: dict[int, list[EnvironmentChange]] = {0: []}
        self._restless: dict[int, set[str]] = {}

    def changes_on(self, night: int) -> list[EnvironmentChange]:
        """Against the last earlier night that captured each fact."""
        if night not in self._changes:
            known = np.where(self._captured[:, night], last_true(self._captured[:, :night]), night - 1)
            old, new = (rows_of(self._facts[self._night == n], _COLUMNS) for n in (known[self._key], night))
            settings = setting_changes(self._followed, slice(night), slice(night, night + 1))
            self._changes[night] = environment_changes(old, new, self._names) + settings
        return self._changes[night]

    def restless(self, up_to: int) -> set[str]:
        """The keys of the restless facts, by the last 20 nights up to one."""
        if up_to not in self._restless:
            self._restless[up_to] = set()
            for key, by_night in self._values.items():
                recent = [values for night, values in by_night.items() if night <= up_to][-_RECENT_NIGHTS:]
                changes = [one != other for one, other in pairwise(recent)]
                if sum(changes) >= 2 and 2 * sum(changes) > len(changes):
                    self._restless[up_to].add(key)
        return self._restless[up_to]

    def explained(self, finding: Finding, night: int, tonight: int) -> Finding:
        """With what changed on `night`. A restless fact is never a cause, but it gives a range to search."""
        restless = self.restless(tonight)
        known = [c for c in self.changes_on(night) if c.old and c.new and self._concerns(c, finding)]
        causes = [change for change in known if change.key not in restless]
        quoted = list(map(_in_words, causes))
        ranges = [c for c in known if c.key in restless and c.key != "host"][:_RANGES_QUOTED]
        return replace(
            finding,
            environment=first_three(quoted),
            cause=next((f"{fact_title(c.key)} {_brief(c.new)}" for c in causes if c.key != "host"), ""),
            between="; ".join(f"{fact_title(c.key)} {_brief(c.old)}..{_brief(c.new)}" for c in ranges),
        )

    def _concerns(self, change: EnvironmentChange, finding: Finding) -> bool:
        """A change in one node's folder does not explain another node's finding."""
        own, theirs = (f"{name}/" for name in (self._names.steady(finding.folder), change.folder))
        return change.folder == "." or own.startswith(theirs) or theirs.startswith(own) or own == "/"


def _in_words(change: EnvironmentChange) -> str:
    """Of a fact with several values, such as the hosts, only those that differ."""
    old, new = ((value or "").split(", ") for value in (change.old, change.new))
    gone, come = (
        _brief(listed([v for v in one if v not in other])) for one, other in ((old, new), (new, old))
    )
    what = f"{gone} to {come}" if gone and come else f"{gone} gone" if gone else f"{come} added"
    return f"{fact_title(change.key)} {what}"


def _brief(value: str | None) -> str:
    return fitted(value or "", 40)
