"""Every setting and its default. configs/reportgen.toml explains them to users."""

import datetime as dt
from typing import Annotated, Literal

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=0)]
Fraction = Annotated[float, Meta(gt=0, lt=1)]
Combine = Literal["best", "worst", "median", "sum", "count", "max", "min"]
Value = str | int | float
Wanted = Value | list[Value]
"""What `where` asks of a column: a value, or any of several."""


class SettingsGroup(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SweepSettings(SettingsGroup, frozen=True):
    size: Literal["volume", "message"] = "volume"
    min_bytes: Count = 0
    max_data_rows: Count = 100_000


class HistorySettings(SettingsGroup, frozen=True):
    archive: str | None = None
    floor: Fraction = 0.05
    floors: dict[str, Fraction] = {}
    """Floors for the series whose name or folder matches a glob."""
    ignore: tuple[str, ...] = ()
    """Regular expressions for the parts of folder names and labels that change from run to run."""


class MailSettings(SettingsGroup, frozen=True):
    smtp: str | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: str | None = None
    username: str | None = None
    password_file: str | None = None
    token_file: str | None = None
    sender: str | None = None
    to: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    subject: str | None = None
    templates: str | None = None
    when: Literal["always", "findings"] = "always"
    max_mb: Positive = 20.0
    timeout_s: Positive = 30.0
    retry_wait_s: Positive = 1.0


class InfluxSettings(SettingsGroup, frozen=True):
    url: str | None = None
    database: str | None = None
    org: str | None = None
    bucket: str | None = None
    allow_unencrypted_token: bool = False
    ca_file: str | None = None
    timeout_s: Positive = 30.0
    retry_wait_s: Positive = 1.0


class DeviceSettings(SettingsGroup, frozen=True):
    """A catalogue entry. In a user's config, whatever is left out keeps the catalogue's value."""

    name: str | None = None
    aliases: tuple[str, ...] | None = None
    pci_ids: tuple[str, ...] | None = None
    arch: str | None = None
    compute_units: Annotated[int, Meta(gt=0)] | None = None
    clock_mhz: Positive | None = None
    bandwidth_gbs: Positive | None = None
    vector_tflops: dict[str, Positive] = {}
    matrix_tflops: dict[str, Positive] = {}
    packed_fp32_tflops: Positive | None = None
    source: str | None = None


class PatternMetric(SettingsGroup, frozen=True):
    unit: str | None = None
    better: Literal["higher", "lower"] | None = None


class CsvMapping(SettingsGroup, frozen=True):
    """Maps a lab's own CSV or JSON onto a table."""

    name: str
    table: str = "metrics"
    columns: dict[str, str] = {}
    """The table's column, and the header or field that fills it."""
    constants: dict[str, str | int | float] = {}
    scale: dict[str, Positive] = {}
    metrics: dict[str, PatternMetric] = {}
    """For `metrics`: each header whose column is a metric."""
    parameters: tuple[str, ...] = ()
    """For `metrics`: the headers that tell results apart."""


class Pattern(SettingsGroup, frozen=True):
    """Reads a lab's own text log into `metrics`."""

    name: str
    line: str
    """A regular expression. Its named groups are `benchmark`, the metrics, and otherwise parameters."""
    metrics: dict[str, PatternMetric]
    heading: str | None = None
    """A second expression, whose groups apply to the lines below it."""
    warmup: Annotated[int, Meta(ge=0)] = 0
    """How many of each test's first results to leave out, in each file and under each heading."""


class Target(SettingsGroup, frozen=True):
    """A pass mark."""

    table: str
    metric: str
    where: dict[str, Wanted] = {}
    min: float | None = None
    max: float | None = None
    repeats: Literal["all", "median", "best"] = "all"
    name: str | None = None


class View(SettingsGroup, frozen=True):
    """A table and chart of one metric; or, with neither rows nor columns, a key figure."""

    title: str
    table: str
    metric: str | None = None
    where: dict[str, Wanted] = {}
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    combine: Combine | None = None
    baseline: Value | None = None
    chart: Literal["bar", "line", "none"] | None = None

    @property
    def is_figure(self) -> bool:
        return not (self.rows or self.columns)


class GemmSettings(SettingsGroup, frozen=True):
    workloads: dict[str, tuple[str, ...]] = {}
    """A workload's name, and globs for the files that belong to it."""


class LookSettings(SettingsGroup, frozen=True):
    logo: str | None = None
    accent: Annotated[str, Meta(pattern="^#[0-9A-Fa-f]{6}$")] | None = None
    sections: tuple[str, ...] = ()
    """The sections to include, in order; all, if none is named."""


class Settings(SettingsGroup, frozen=True):
    title: str | None = None
    organisation: str | None = None
    note: str | None = None
    date: dt.date | None = None
    device: str | None = None
    project_to: tuple[str, ...] = ()
    layout: str | None = None
    by: str | None = None
    sign_off: bool = False
    """Whether to accept or reject each node even without pass marks."""
    template: str | None = None
    workers: Annotated[int, Meta(gt=0)] | None = None
    traceback: bool = False
    meta: dict[str, str] = {}
    folders: dict[str, dict[str, str]] = {}
    """Typed facts for the folders that match a glob."""
    sweeps: SweepSettings = SweepSettings()
    gemms: GemmSettings = GemmSettings()
    look: LookSettings = LookSettings()
    history: HistorySettings = HistorySettings()
    mail: MailSettings = MailSettings()
    influx: InfluxSettings = InfluxSettings()
    devices: dict[str, DeviceSettings] = {}
    csv: tuple[CsvMapping, ...] = ()
    json: tuple[CsvMapping, ...] = ()
    patterns: tuple[Pattern, ...] = ()
    targets: tuple[Target, ...] = ()
    where: dict[str, Wanted] = {}
    names: dict[str, dict[str, str]] = {}
    """For a column: globs, and the name of the values that match each."""
    views: tuple[View, ...] = ()

    @property
    def signs_off(self) -> bool:
        return self.sign_off or bool(self.targets)
