"""Takes the steps from some runs' tables to their curves and attendance."""

from collections.abc import Mapping, Sequence

import pandas as pd

from reportgen.judging.leftovers import Leftovers, without_leftovers
from reportgen.judging.points import points_of
from reportgen.judging.series.attendance import Attendance
from reportgen.judging.series.curves import curves_of
from reportgen.judging.series.followed import follow
from reportgen.model.history import Address
from reportgen.model.paths import Names
from reportgen.model.settings import Settings


def survey(
    tables: Mapping[str, pd.DataFrame],
    runs: int,
    settings: Settings,
    layout: Sequence[str] = (),
    reference: slice = slice(None),
    repeats: int = 1,
    named: Mapping[str, Address] | None = None,
) -> tuple[Attendance, Leftovers]:
    """The tables are stacked, with the column `RUN`. `reference` has the runs that say what each metric
    means. Up to `repeats` repeats within a run are kept apart. `named` has the identities that some series
    had before."""
    results, leftovers = without_leftovers(tables, runs, settings, layout)
    followed = follow(results, runs, Names(settings.history.ignore)).with_identities(named or {})
    points = points_of(results, results.frame.loc[results.is_measured, ["metrics"]], settings)
    return Attendance(curves_of(followed, points, settings, reference, repeats), points), leftovers
