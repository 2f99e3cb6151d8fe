"""How a table is declared. Sheets, comparison, history and export work from these declarations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

Row = dict[str, Any]
"""One row of a table, with None for what is unknown."""


class Column(NamedTuple):
    name: str
    kind: Literal["text", "int", "float"]
    title: str
    unit: str = ""
    number_format: str = ""
    """An Excel number format; empty lets the size of each number choose."""
    better: Literal["higher", "lower"] | None = None
    step: str | None = None
    """The column that holds this metric's print resolution. A change within it is none."""
    basis: str | None = None
    """The column that says how this metric was defined. Values on different bases do not compare."""

    @property
    def header(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def sign(self) -> int:
        """Makes a value a cost, of which more is worse."""
        return 1 if self.better == "lower" else -1


@dataclass(frozen=True)
class Judging:
    """How a table's rows are compared from run to run."""

    metrics: tuple[str, ...]
    """Views of one measurement, the one to quote first. They share a finding."""
    describe: Callable[[Row], str]
    """Names a series from its key, such as 'wgput, 2 ranks, 1 x 64'."""
    axis: str | None = None
    """The byte size along which rows with one key form a curve."""
    axis_shown: str | None = None
    """The size that readers know a point by, where it is known."""
    weight: tuple[str, ...] = ()
    """Columns whose product is the time that a row stands for; an unknown count is 1."""
    weight_within: tuple[str, ...] = ()
    """Key columns that, with the folder, bound the total that a row's weight is a share of."""
    share_column: str | None = None
    """A row's share of a profile's time. A change counts only if it moves that total by half a percent."""
    adds_up_by: str | None = None
    """Rows with one key are repeats, unless this names the count by which they add up."""
    only: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)
    """Judge only the rows that have one of these values in each of these columns."""
    unless: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Do not judge the rows that have one of these values in any of these columns."""
    also: tuple[str, ...] = ()
    """Metrics that are judged by themselves. One that only moves with `metrics` gives no second finding."""
    twins: tuple[str, str, str] | None = None
    """A key column and two of its values, of which the second usually moves with the first."""
    quoted_first: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    """A metric that leads instead of the first, for the rows that have one of these values in each column."""
    unit_column: str | None = None
    """The column that gives a row's unit, where rows differ in it."""
    better_column: str | None = None
    """The column that says whether 'higher' or 'lower' is better, where rows differ in it."""
    peers_column: str | None = None
    """Rows of one place that have the same value here should agree, as a node's like links or GPUs do."""
    peers_differ_in: str = "parameters"
    """The key column that tells those rows apart."""
    setup: tuple[str, ...] = ()
    """Key columns that say on what, or how, a test ran. A ranking matches across them where they change only
    with what is ranked."""
    measured: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Rows without these key values are predictions. They recur exactly, so they are never stale."""
    reused: bool = False
    """Labs measure these once and keep the file, so an old one is not a test that has stopped running."""
    named_after_file: str | None = None
    """The key column that comes from a file's name, and so may change from run to run."""
    logged_units: Mapping[str, str] = field(default_factory=dict)
    """For a metric in GB/s, the column that names the unit in which it was logged."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    judging: Judging | None = None

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __getitem__(self, name: str) -> Column:
        return self.by_name[name]


class Kind(NamedTuple):
    """A kind of result. Its folder under `kinds/` has the same name."""

    name: str
    tables: tuple[Table, ...]
    position: int
    """Kinds are analysed and shown in this order."""
    draws_on: tuple[str, ...] = ()
    """Other tables whose rows give it something to do, even when its own have none."""


def text(name: str, title: str) -> Column:
    return Column(name, "text", title)


def whole(name: str, title: str, unit: str = "", number_format: str = "#,##0") -> Column:
    return Column(name, "int", title, unit, number_format)


def real(name: str, title: str, unit: str = "", number_format: str = "") -> Column:
    return Column(name, "float", title, unit, number_format)


def share(name: str, title: str) -> Column:
    return Column(name, "float", title, "", "0.0%")


def rate(name: str, title: str, unit: str, step: str | None = None, basis: str | None = None) -> Column:
    """A metric of which more is better."""
    return Column(name, "float", title, unit, "", "higher", step, basis)


def cost(name: str, title: str, unit: str, step: str | None = None, basis: str | None = None) -> Column:
    """A metric of which less is better."""
    return Column(name, "float", title, unit, "", "lower", step, basis)


def declare(
    name: str,
    title: str,
    key: tuple[Column, ...],
    rest: tuple[Column, ...],
    judging: Judging | None = None,
    placed: bool = True,
) -> Table:
    """A table whose rows also say where they came from. A `placed` one also says on what, and how, they ran.

    `node` is the hosts, sorted and joined by commas. `logged_settings` is what the log prints of the
    result's settings, as `parameters.joined` writes them.
    """
    place = (text("node", "Node"), text("logged_settings", "Logged settings")) if placed else ()
    origin = (text("source", "Source"), whole("line", "Line", number_format="0"), text("folder", "Folder"))
    columns = {column.name: column for column in (*key, *rest, *place, *origin)}
    return Table(name, title, tuple(column.name for column in key), tuple(columns.values()), judging)
