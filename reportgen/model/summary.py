"""What a report says, in brief. `--json` prints it, the workbook carries it and the mail is made from it."""

from typing import Literal, NamedTuple

from msgspec import Struct, structs

from reportgen.model.findings import EnvironmentChange, Finding

SUMMARY_VERSION = 1

Tone = Literal["bad", "warning", "neutral", "good"]


class Figure(Struct, frozen=True):
    """A key figure: 'GEMM speed-up', '1.17x', '11.9 ms to 10.2 ms'."""

    label: str
    value: str
    detail: str = ""
    sheet: str = ""
    number: float | None = None
    """`value` as a number, in a unit that is the same on every night."""
    unit: str = ""
    """The unit of `value`. Where that is a bandwidth's, `number` is in GB/s."""
    better: Literal["higher", "lower"] | None = None
    change: str = ""
    """In a nightly or a digest: '12% below the baseline'."""
    change_tone: Tone = "neutral"
    suite: str = ""
    """The title of its suite; or, where results have none, the name of its kind."""


def with_change(figure: Figure, ratio: float, against: str, floor: float) -> Figure:
    """Within a fifth of the floor it is level, and only beyond the floor is it coloured."""
    change = float(ratio) - 1
    tone: Tone = "neutral"
    if abs(change) >= floor and figure.better:
        tone = "good" if (change > 0) == (figure.better == "higher") else "bad"
    words = "level with"
    if abs(change) >= floor / 5:
        words = f"{abs(change):,.{0 if abs(change) >= 0.0995 else 1}%} {'above' if change > 0 else 'below'}"
    return structs.replace(figure, change=f"{words} {against}", change_tone=tone)


class ViewCells(Struct, frozen=True):
    """One of `[[views]]`."""

    title: str
    unit: str
    cells: tuple[dict[str, str | int | float | None], ...]
    """Each has its keys by name, `value` and `count`; and a `note` if it has no value."""


class Item(Struct, frozen=True):
    """One line of what needs attention: 'Failed', 'wgput, 2 ranks, 16 x 1024 crashed'."""

    tone: Tone
    label: str
    text: str
    anchor: str = ""
    """The name that a sheet gave to the cells that show it."""


class Rank(Struct, frozen=True):
    """One value of `--by`."""

    name: str
    score: float
    """The geometric mean of its speed against the best, over the tests that all values share."""


class NodeStatus(Struct, frozen=True):
    """A node's line on the sign-off sheet."""

    node: str
    status: Literal["accepted", "rejected", "incomplete"]
    reasons: tuple[str, ...] = ()


class Verdict(NamedTuple):
    headline: str
    sentence: str
    tone: Tone
    attention: tuple[Item, ...]
    method: str = ""


class Summary(Struct, frozen=True, kw_only=True):
    version: int = SUMMARY_VERSION
    title: str
    """'MI300X nightly'."""
    date: str
    headline: str
    """The verdict in a few words, for a subject line: '2 regressions, 1 failed test'."""
    verdict: str
    """The news, and any real doubt, in a sentence or two."""
    tone: Tone
    method: str = ""
    """For whoever runs it: what was compared, how small a change would show, and any advice on settings."""
    system: str = ""
    organisation: str | None = None
    note: str | None = None
    figures: tuple[Figure, ...] = ()
    attention: tuple[Item, ...] = ()
    """Worst first, with findings that have one cause folded into one line."""
    findings: tuple[Finding, ...] = ()
    environment: dict[str, str] = {}
    """The main facts, by their titles."""
    environment_changes: tuple[EnvironmentChange, ...] = ()
    ranking: tuple[Rank, ...] = ()
    """With `--by`: best first."""
    views: tuple[ViewCells, ...] = ()
    nodes: tuple[NodeStatus, ...] = ()
    """With pass marks or `sign_off`: worst first."""
    counts: dict[str, int] = {}
    archived: str | None = None
    """Where the archive keeps this workbook."""

    @property
    def leads_with_figures(self) -> bool:
        """Key figures that the user chose come straight after the verdict."""
        return any(view.title == figure.label for view in self.views for figure in self.figures)
