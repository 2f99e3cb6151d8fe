"""A report, whatever it is drawn as: a summary, and the sections behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from reportgen.model.blocks import Block, Charts
from reportgen.model.charts import Chart
from reportgen.model.explorer import Explorer
from reportgen.model.findings import EnvironmentChange, Finding
from reportgen.model.grids import Viewing
from reportgen.model.settings import LookSettings
from reportgen.model.summary import Figure, Item, NodeStatus, Rank, Summary, Verdict, ViewCells


@dataclass(frozen=True, eq=False)
class Page:
    """A sheet of the workbook, or a chapter of the HTML page."""

    name: str
    """Short, as on a sheet's tab. Links lead to a page by its name."""
    answers: str
    """Its line in the table of contents."""
    blocks: Sequence[Block]
    title: str = ""
    """Its heading, if that is not its name."""
    remark: str = ""
    """How to read it."""
    is_view: bool = False
    """Whether it is one of the user's own."""


@dataclass(frozen=True, eq=False)
class Section:
    """What one kind of result, or one judge, adds to a report."""

    name: str
    """As `look.sections` names it."""
    pages: Sequence[Page] = ()
    data: Sequence[Page] = ()
    """Its rows in full, which go at the back."""
    figures: Sequence[Figure] = ()
    """For the Summary, the most telling first; as are the next two."""
    attention: Sequence[Item] = ()
    charts: Sequence[Chart] = ()
    findings: Sequence[Finding] = ()
    ranking: Sequence[Rank] = ()
    answer: Verdict | None = None
    """What the report was asked for, as with `--by`. The verdict on a single run starts with it."""
    views: Sequence[ViewCells] = ()
    nodes: Sequence[NodeStatus] = ()
    alarm: str = ""
    """Bad news in a few words, for the headline: '3 slow nodes'. The verdict is then not green."""
    culprits: Sequence[str] = ()
    """The nodes that the alarm is about, if it is only about single nodes."""
    doubt: str = ""
    """The same for a warning: '1 slower folder'."""
    result: str = ""
    """A clause for the verdict: 'GEMM tuning gives 1.30x on llama'."""
    holds: str = ""
    """What it was made from: '12 GEMMs'."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """For the summary's counts."""
    explorer: Explorer | None = None


@dataclass(frozen=True, eq=False)
class Judged:
    """What a comparison, a night or a digest adds to the report of a run."""

    verdict: Verdict
    sections: Sequence[Section]
    """They come first, as do their findings, attention items and charts."""
    environment_changes: Sequence[EnvironmentChange] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    own_summary: bool = False
    """Whether only these sections give the Summary its figures and charts, as in a comparison."""


@dataclass(frozen=True, eq=False)
class Document:
    summary: Summary
    charts: Sequence[Chart]
    """The Summary's. The first is that of the leading finding, or else the headline chart."""
    pages: Sequence[Page]
    look: LookSettings
    viewer: Viewing | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    """All that is known of the machine, by key."""
    explorer: Explorer | None = None
    """Only the workbook shows it."""

    @property
    def view_pages(self) -> list[Page]:
        return [page for page in self.pages if page.is_view]

    def all_charts(self) -> Iterator[tuple[Page, Chart]]:
        for page in self.pages:
            for block in page.blocks:
                if isinstance(block, Charts):
                    yield from ((page, chart) for chart in block.charts)
