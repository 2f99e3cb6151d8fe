"""What people call a test."""

from reportgen.model.schema import Row
from reportgen.model.units import count_of

SUITE_TITLES = {
    "rocshmem": "rocSHMEM",
    "rccl": "RCCL",
    "nccl": "NCCL",
    "osu": "OSU",
    "imb": "IMB",
    "perftest": "perftest",
}
"""The suites of sweeps that have a format of their own."""
_OTHER_TITLES = {
    "aiter": "AITER",
    "hpl": "HPL",
    "rvs": "RVS",
    "transferbench": "TransferBench",
    "vllm": "vLLM",
    "sglang": "SGLang",
    "rocblas": "rocBLAS",
}
_SPELLINGS = {
    word.lower(): word for word in ("TTFT", "TPOT", "ITL", "E2EL", "GPU", "GPUs", "CPU", "CUs", "GEMM")
}


def metric_title(metric: str | None, unit: str | None = None) -> str:
    """'median TTFT' for median_ttft_ms, whose unit is shown beside it."""
    words = (metric or "value").split("_")
    words = words[:-1] if len(words) > 1 and words[-1] == unit else words
    return " ".join(_SPELLINGS.get(word, word) for word in words)


def as_typed(name: str) -> str:
    """For matching a pattern, which may spell a metric as its table does or as its title does."""
    return name.lower().replace("_", " ")


def suite_title(suite: str | None) -> str:
    return (SUITE_TITLES | _OTHER_TITLES).get(suite or "", suite or "Sweep")


def configuration(row: Row) -> str:
    """'2 ranks, 16 x 1024': ranks, then workgroups by threads."""
    parts = [count_of(row["ranks"], "rank")] if row.get("ranks") else []
    if row.get("workgroups") and row.get("threads"):
        parts.append(f"{row['workgroups']} x {row['threads']}")
    elif row.get("workgroups"):
        parts.append(count_of(row["workgroups"], "workgroup"))
    return ", ".join(parts)


def sweep_name(row: Row) -> str:
    """'wgput, 2 ranks, 1 x 64', and whatever else tells the test apart."""
    op = row.get("op") or suite_title(row.get("suite"))
    # The usual backend, reduction and root go without saying.
    unusual = [row[name] for name in ("backend", "redop") if row.get(name) not in (None, "ipc", "sum")]
    root = f"root {row['root']}" if row.get("root") else None
    name = ", ".join(
        filter(None, [op, configuration(row), row.get("dtype"), *unusual, root, row.get("placement")])
    )
    return f"{name} ({row['label']})" if row.get("label") and row["label"] != row.get("op") else name


def anchor_of_test(test: Row) -> str:
    return f"test:{test['source']}:{test['line']}"
