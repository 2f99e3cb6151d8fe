"""The table of named numbers."""

from reportgen.model.names import metric_title
from reportgen.model.schema import Judging, Kind, Row, declare, real, text


def metric_name(row: Row) -> str:
    """'vllm serving output throughput (concurrency=32)'."""
    name = " ".join(
        dict.fromkeys(filter(None, (row["suite"], row["benchmark"], metric_title(row["metric"]))))
    )
    return f"{name} ({row['parameters']})" if row.get("parameters") else name


SOURCE, DESTINATION = "src", "dst"
"""The parameters that make a benchmark's rows a matrix of links."""

METRICS = declare(
    "metrics",
    "Metrics",
    (
        text("suite", "Suite"),
        text("benchmark", "Benchmark"),
        text("parameters", "Parameters"),
        text("metric", "Metric"),
    ),
    (
        real("value", "Value")._replace(step="step", basis="unit"),
        text("unit", "Unit"),
        text("better", "Better"),
        real("step", "Resolution"),
        text("peers", "Peers"),
        text("device", "Device"),
        text("flag", "Flag"),
    ),
    Judging(
        ("value",),
        metric_name,
        only={"better": ("higher", "lower"), "flag": (None,)},
        unit_column="unit",
        better_column="better",
        peers_column="peers",
    ),
)

KIND = Kind("metrics", (METRICS,), position=60)
