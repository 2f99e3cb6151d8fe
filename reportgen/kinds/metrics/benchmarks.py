"""Named numbers by benchmark, with repeats merged and large groups of like places summed up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np
import pandas as pd

from reportgen.kinds.metrics.table import DESTINATION, METRICS, SOURCE
from reportgen.model import parameters
from reportgen.model.frames import rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.names import metric_title, suite_title
from reportgen.model.places import with_places
from reportgen.model.repeats import median_of_repeats, prefer_sound
from reportgen.model.run import Run
from reportgen.model.schema import Column, Row
from reportgen.model.settings import Settings

MOST_PLACES_LISTED = 8
_NEEDED = (
    *METRICS.key,
    *("value", "unit", "better", "peers", "flag", "row", "repeats", "spread", "where", "summary", "source"),
)


@dataclass(frozen=True, eq=False)
class Benchmark:
    suite: str
    name: str
    rows: list[Row]
    """`parameters` is a dict here. `where` tells a test's places apart, and `summary` says whether a row is
    the median or the worst of a large group."""

    @property
    def title(self) -> str:
        return " ".join(dict.fromkeys(filter(None, (self.suite, self.name))))

    @cached_property
    def metrics(self) -> list[Column]:
        """In the order of the log, so the first is the headline. A row's `column` is the name of its own."""
        return [metric_of(first) for first, *_ in grouped_by(self.rows, itemgetter("column")).values()]

    @cached_property
    def parameters(self) -> dict[str, list[str | None]]:
        """Each parameter's values, in order of appearance."""
        names = dict.fromkeys(name for row in self.rows for name in row["parameters"])
        return {name: list(dict.fromkeys(row["parameters"].get(name) for row in self.rows)) for name in names}

    @property
    def varying(self) -> list[str]:
        return [name for name, values in self.parameters.items() if len(values) > 1]

    def is_numeric(self, parameter: str) -> bool:
        try:
            return len([float(value) for value in self.parameters[parameter] if value is not None]) > 1
        except ValueError:
            return False

    def named(self, rows: Sequence[Row], but: str = "") -> list[tuple[str, Row]]:
        """Each row with as few of its parameters as it takes to tell it from the others."""

        def count(names: Sequence[str]) -> int:
            return len({(row["where"], *map(row["parameters"].get, names)) for row in rows})

        telling: list[str] = []
        for name in (name for name in self.varying if name != but):
            # A number that only moves with the swept one, as N may with M, starts no line of its own.
            known = [*telling, but] if self.is_numeric(name) else telling
            if count([*known, name]) > count(known):
                telling.append(name)
        is_a_word = len(telling) == 1 and not self.is_numeric(telling[0])

        def name_of(row: Row) -> str:
            own = {name: row["parameters"].get(name) for name in telling}
            said = own[telling[0]] if is_a_word else parameters.joined(own)
            return ", ".join(filter(None, (said, row["where"])))

        return [(name_of(row) or self.title, row) for row in rows]


def is_link(row: Row) -> bool:
    return SOURCE in row["parameters"] and DESTINATION in row["parameters"]


def metric_of(row: Row) -> Column:
    title = metric_title(row["metric"], row["unit"])
    return Column(row["column"], "float", title, row["unit"] or "", better=row["better"])


def merged_metrics(run: Run, settings: Settings) -> pd.DataFrame:
    """With the columns of `with_places` and `median_of_repeats`, and `row`, the position in `metrics`."""
    placed = with_places(run.metrics, METRICS, run.layout, settings.history.ignore)
    placed["row"] = np.arange(len(placed))
    return median_of_repeats(
        prefer_sound(placed, placed["flag"].notna(), ["place"]), ["place", "unit"], ["value"]
    )


def benchmarks_of(merged: pd.DataFrame) -> Iterator[Benchmark]:
    merged = merged.assign(where=merged["place_name"], summary=None)
    is_large = merged.groupby("group")["place"].transform("nunique") > MOST_PLACES_LISTED
    shown = pd.concat([merged[~is_large], _summed_up(merged[is_large])]) if is_large.any() else merged
    rows = rows_of(shown.sort_values("row", kind="stable"), _NEEDED)
    for row in rows:
        row |= {"parameters": parameters.split(row["parameters"]), "column": f"{row['metric']} {row['unit']}"}
    for (suite, name), own in grouped_by(rows, itemgetter("suite", "benchmark")).items():
        yield Benchmark(suite_title(suite or "Metrics"), name or "", own)


def _summed_up(crowd: pd.DataFrame) -> pd.DataFrame:
    """Two rows for each group: the place nearest to its median, and its worst."""
    crowd = crowd[crowd["value"].notna()]
    crowd = prefer_sound(crowd, crowd["flag"].notna(), ["group"])
    cost = crowd["value"].where(crowd["better"] == "lower", -crowd["value"])
    ranked = crowd.loc[cost.sort_values(kind="stable").index]
    groups = ranked.groupby("group")
    position, count = groups.cumcount(), groups["value"].transform("size")
    parts = []
    for word, wanted in (("median", count // 2), ("worst", count - 1)):
        where = (
            ranked["group_name"] + f", {word} of " + count.map("{:,}".format).astype(str)
        ).str.removeprefix(", ")
        parts.append(ranked.assign(where=where, summary=word)[position == wanted])
    return pd.concat(parts)
