"""How the key figures have changed."""

from collections.abc import Sequence
from statistics import median

from msgspec.structs import replace

from reportgen.judging.nights.history import History
from reportgen.kinds import KINDS, TABLES
from reportgen.model.frames import rows_of
from reportgen.model.history import Nights
from reportgen.model.names import suite_title
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.summary import Figure, Summary, with_change
from reportgen.model.units import GB_PER_S, count_of
from reportgen.views import Viewer

_EARLIER_NIGHTS = 7
_NOT_RERUN = "not rerun"


def against_baseline(
    figures: Sequence[Figure], history: History, nights: Nights, viewer: Viewer, run: Run
) -> tuple[Figure, ...]:
    """A figure's baseline is its own median on the last nights before any open regression began.

    `run` is tonight's, with its leftovers.
    """
    tonight = str(history.nights[-1].date)
    began = [f.since or "" for f in history.findings if f.kind == "regression" and f.is_open]
    stop = sum(str(night.date) < min([*began, tonight]) for night in nights.nights)
    quiet = range(max(stop - _EARLIER_NIGHTS, 0), stop)
    summaries = [_numbers(nights.summary(night)) for night in quiet]
    last_night = _numbers(nights.summary(len(nights.nights) - 2)) if len(nights.nights) > 1 else {}
    views = {view.title: view for view in viewer.settings.views}

    def changed(figure: Figure) -> Figure:
        if not figure.number:
            return figure
        if figure.label in views:
            # The user's own figures come from the archived rows, so a new one has its change at once.
            values, scale = viewer.by_night(views[figure.label]), GB_PER_S.get(figure.unit, 1.0)
            earlier = [values.get(str(nights.nights[night].date), 0) * scale for night in quiet]
            is_stale = bool(values) and tonight not in values
        else:
            earlier = [numbers.get(figure.label, 0) for numbers in summaries]
            is_stale = _is_stale(figure, last_night.get(figure.label), history, run)
        if is_stale or not any(earlier):
            return replace(figure, change=_NOT_RERUN if is_stale else "")
        ratio = figure.number / median(filter(None, earlier))
        return _with_regressions(
            with_change(figure, ratio, "the baseline", viewer.settings.history.floor), history
        )

    return tuple(map(changed, figures))


def against_first(
    figures: Sequence[Figure], first: Summary, history: History, floor: float, run: Run
) -> tuple[Figure, ...]:
    """`first` is the summary of a digest's first night, and `run` its last night, with its leftovers."""
    then = {figure.label: figure for figure in first.figures}

    def changed(figure: Figure) -> Figure:
        if not (figure.number and (old := then.get(figure.label)) and old.number):
            return figure
        if _is_stale(figure, old.number, history, run):
            return replace(figure, change=_NOT_RERUN)
        figure = with_change(figure, figure.number / old.number, f"{old.value} on {first.date}", floor)
        return _with_regressions(figure, history)

    return tuple(map(changed, figures))


def _numbers(summary: Summary | None) -> dict[str, float]:
    return {figure.label: figure.number for figure in summary.figures if figure.number} if summary else {}


def _is_stale(figure: Figure, before: float | None, history: History, run: Run) -> bool:
    """Whether it has not moved by a digit, on a night when its suite has files from an earlier one."""
    stale = (
        _suites_of(table, row)
        for table, is_copy in history.leftovers.copies.items()
        for row in rows_of(run.tables[table][is_copy].drop_duplicates("source"))
    )
    return figure.number == before and any(not figure.suite or figure.suite in names for names in stale)


def _with_regressions(figure: Figure, history: History) -> Figure:
    """A best case can stay level while the rest of its suite slows down."""
    slower = (finding for finding in history.findings if finding.kind == "regression" and finding.trips)
    count = len({f.incident for f in slower if figure.suite in _suites_of(f.table, f.key)})
    if not count or figure.change_tone == "bad":
        return figure
    return replace(
        figure, change=f"{figure.change}, but see {count_of(count, 'regression')}", change_tone="warning"
    )


def _suites_of(table: str, key: Row) -> list[str]:
    """What `Figure.suite` may call its own."""
    kinds = [kind.name for kind in KINDS if TABLES[table] in kind.tables]
    return [*kinds, suite_title(str(key.get("suite", "Metrics")))]
