"""Puts the sections of a report together, and gives the verdict."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from msgspec import structs

from reportgen.document.environment import Environment
from reportgen.document.environment_page import environment_section
from reportgen.document.files import files_section, tests_section
from reportgen.document.trouble import Trouble
from reportgen.document.verdict import own_verdict, with_doubt, with_unread, worst_first
from reportgen.judging.sections.ranking import ranking_section
from reportgen.judging.sections.within import sections_of_run
from reportgen.kinds import KINDS, RESULT_TABLES
from reportgen.kinds.steps import sections_of
from reportgen.model.charts import Chart
from reportgen.model.cutting import MOST_CHARTS
from reportgen.model.data_pages import within_limit
from reportgen.model.document import Document, Judged, Section
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.grouping import grouped_by
from reportgen.model.run import Run
from reportgen.model.selection import for_readers
from reportgen.model.settings import Settings
from reportgen.model.summary import Figure, Item, Summary, Verdict
from reportgen.model.units import GB_PER_S, as_logged
from reportgen.model.words import listed
from reportgen.views import Viewer
from reportgen.views.section import NAME as _VIEWS
from reportgen.views.section import views_section

MAX_FIGURES = 8
_FIGURES_PER_SECTION = 4
_DATA = "data"
_KINDS = [kind.name for kind in KINDS]
_BESIDE_THE_KINDS = (
    _VIEWS,
    "changes",
    "trends",
    "sign-off",
    "fleet",
    "targets",
    "ranking",
    "environment",
    "tests",
    "files",
    _DATA,
)


def document_of(
    run: Run,
    settings: Settings,
    occasion: str = "benchmarks",
    judged: Judged | None = None,
    viewer: Viewer | None = None,
) -> Document:
    """`occasion` ends the default title, as in 'MI300X nightly'."""
    judges = judged.sections if judged else sections_of_run(run, settings)
    trouble, environment, kinds = Trouble(run), Environment(run), sections_of(run, settings)
    ranking = [ranking_section(run, settings.by, settings)] if settings.by else []
    first = [*judges, *ranking] if judged else [*ranking, *judges]
    viewer = viewer or Viewer([run], settings)
    views = views_section(viewer)
    every = [views, *first, *kinds, environment_section(environment), tests_section(run), files_section(run)]
    sections = _chosen(every, settings.look.sections)
    included = {section.name for section in sections}
    told = [s if s.name in included else _bad_news_of(s, bool(settings.by)) for s in every]
    summarised = [s for s in sections if s in (views, *first)] if judged and judged.own_summary else sections
    if judged:
        verdict = with_unread(with_doubt(judged.verdict, views.doubt), trouble)
    else:
        verdict = with_unread(own_verdict(trouble, told, bool(settings.targets)), trouble)
    if run.filtered:
        verdict = verdict._replace(
            sentence=f"{verdict.sentence} Only results with {for_readers(run.filtered)} are covered."
        )
    summary = Summary(
        title=settings.title
        or (f"{environment.subject} {occasion}" if environment.subject else occasion.capitalize()),
        date=str(run.date or ""),
        headline=verdict.headline,
        verdict=verdict.sentence,
        tone=verdict.tone,
        method=verdict.method,
        system=environment.system_line() if "environment" in included else "",
        organisation=settings.organisation,
        note=settings.note,
        figures=tuple(views.figures) or _figures(summarised),
        attention=_attention(verdict, trouble, told, included),
        findings=tuple(finding for section in every for finding in section.findings),
        environment=environment.in_brief() if "environment" in included else {},
        environment_changes=tuple(judged.environment_changes if judged and "environment" in included else ()),
        ranking=tuple(rank for section in sections for rank in section.ranking),
        views=tuple(views.views),
        nodes=tuple(node for section in every for node in section.nodes),
        counts={**_counts(run, trouble, every), **(judged.counts if judged else {})},
    )
    pages = [page for section in sections for page in section.pages]
    pages += [within_limit(page, summary.findings) for section in sections for page in section.data]
    facts = {key: listed(values) for key, values in environment.values.items()}
    explorer = next((section.explorer for section in sections if section.explorer), None)
    return Document(summary, _charts(summarised), pages, settings.look, viewer, facts, explorer)


def _attention(
    verdict: Verdict, trouble: Trouble, sections: Sequence[Section], included: Collection[str]
) -> tuple[Item, ...]:
    items = [item for section in sections for item in section.attention]
    items = [*verdict.attention, *trouble.other_items("files" in included), *items]
    if "tests" not in included:
        # A failed test's anchor holds its file's name.
        anchors = trouble.test_anchors()
        items = [structs.replace(item, anchor="") if item.anchor in anchors else item for item in items]
    return worst_first(items)


def _counts(run: Run, trouble: Trouble, sections: Sequence[Section]) -> dict[str, int]:
    of_sections = Counter(compared_with_peers=0)
    for section in sections:
        of_sections.update(section.counts)
    return {
        "files": len(run.files),
        "unknown_files": len(trouble.unknown),
        "damaged_files": len(trouble.unread),
        "tests": trouble.statuses["passed"] + trouble.statuses["failed"],
        "failed_tests": trouble.statuses["failed"],
        "skipped_tests": trouble.statuses["skipped"],
        **{table.name: len(run.tables[table.name]) for table in RESULT_TABLES},
        **of_sections,
    }


def _charts(sections: Sequence[Section]) -> list[Chart]:
    if any(section.ranking or (section.views and section.charts) for section in sections):
        # A ranking's or a view's charts show the kinds' results already, and grouped as the reader asked.
        sections = [section for section in sections if section.name not in _KINDS]
    # The chart of bad news leads, even before the user's own.
    sections = sorted(sections, key=lambda section: all(item.tone != "bad" for item in section.attention))
    return [chart for section in sections for chart in section.charts][:MOST_CHARTS]


def _bad_news_of(section: Section, is_ranking: bool) -> Section:
    """All that the Summary says of a section that is left out. A ranking expects places to differ."""
    attention = [item for item in section.attention if item.tone == "bad"]
    doubt = "" if is_ranking else section.doubt
    return replace(section, attention=attention, answer=None, result="", holds="", doubt=doubt)


def _chosen(sections: Sequence[Section], names: Sequence[str]) -> list[Section]:
    if not names:
        return list(sections)
    known = {*_BESIDE_THE_KINDS, *_KINDS}
    if unknown := [name for name in names if name not in known]:
        raise ReportgenError(
            f"look.sections: there is no section '{unknown[0]}'; {nearest(unknown[0], known)}"
        )
    order = list(dict.fromkeys(names if _VIEWS in names else (_VIEWS, *names)))
    kept = [section for name in order for section in sections if section.name == name]
    return [
        replace(s, pages=[*s.pages, *s.data], data=())
        if s.name in _BESIDE_THE_KINDS
        else replace(s, data=s.data if _DATA in names else ())
        for s in kept
    ]


def _figures(sections: Sequence[Section]) -> tuple[Figure, ...]:
    """Kinds take turns, and so do the sections of a kind. No label comes twice."""
    kinds = grouped_by(sections, lambda section: section.name).values()
    by_kind = [_in_turn(section.figures[:_FIGURES_PER_SECTION] for section in kind) for kind in kinds]
    kept: dict[str, Figure] = {}
    for figure in _in_turn(by_kind):
        kept.setdefault(figure.label, figure)
    shown = list(kept.values())[:MAX_FIGURES]
    return _in_one_unit(list(dict.fromkeys(f for section in sections for f in section.figures if f in shown)))


def _in_turn(lists: Iterable[Sequence[Figure]]) -> list[Figure]:
    return [figure for turn in zip_longest(*lists) for figure in turn if figure]


def _in_one_unit(figures: Sequence[Figure]) -> tuple[Figure, ...]:
    """Rates that stand side by side are all in GB/s or TFLOP/s, unless their logs agree on another unit."""
    units = {figure.unit for figure in figures}
    changes = {}
    if len(units & GB_PER_S.keys()) > 1:
        changes = {unit: ("GB/s", 1.0) for unit in GB_PER_S if unit != "GB/s"}
    if "TFLOP/s" in units:
        changes["GFLOP/s"] = ("TFLOP/s", 1e-3)

    def converted(figure: Figure) -> Figure:
        if figure.unit not in changes or figure.number is None:
            return figure
        unit, scale = changes[figure.unit]
        value = f"{as_logged(figure.number * scale)} {unit}"
        return structs.replace(
            figure, value=value, detail=f"{figure.detail}; logged as {figure.value}", unit=unit
        )

    return tuple(map(converted, figures))
