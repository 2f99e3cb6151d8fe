"""How the key figures have changed."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from reportgen.judging.nights.history import History
from reportgen.model.history import Nights
from reportgen.model.summary import Figure, with_change
from reportgen.model.units import GB_PER_S
from reportgen.views import Viewer

_EARLIER_NIGHTS = 7


def against_baseline(
    figures: Sequence[Figure], history: History, nights: Nights, viewer: Viewer
) -> tuple[Figure, ...]:
    """A figure's baseline is its own median on the last nights before any open regression began."""
    began = [f.since or "" for f in history.findings if f.kind == "regression" and f.is_open]
    stop = sum(str(night.date) < min([*began, str(history.nights[-1].date)]) for night in nights.nights)
    earlier: dict[str, list[float]] = defaultdict(list)
    for summary in filter(None, map(nights.summary, range(max(stop - _EARLIER_NIGHTS, 0), stop))):
        for old in summary.figures:
            if old.number:
                earlier[old.label].append(old.number)
    dates = {str(night.date) for night in nights.nights[max(stop - _EARLIER_NIGHTS, 0) : stop]}
    # The user's own figures come from the archived rows, so a new one has its change at once.
    for view in (view for view in viewer.settings.views if view.is_figure):
        values, unit = viewer.by_night(view), next((f.unit for f in figures if f.label == view.title), "")
        is_fresh = str(history.nights[-1].date) in values
        earlier[view.title] = [
            v * GB_PER_S.get(unit, 1) for date, v in values.items() if v and date in dates and is_fresh
        ]
    floor = viewer.settings.history.floor
    return tuple(
        with_change(figure, figure.number / median(earlier[figure.label]), "the baseline", floor)
        if figure.number and earlier[figure.label]
        else figure
        for figure in figures
    )


def against_first(
    figures: Sequence[Figure], first: Sequence[Figure], date: str, floor: float
) -> tuple[Figure, ...]:
    then = {figure.label: figure for figure in first}
    return tuple(
        with_change(figure, figure.number / old.number, f"{old.value} on {date}", floor)
        if figure.number and (old := then.get(figure.label)) and old.number
        else figure
        for figure in figures
    )
