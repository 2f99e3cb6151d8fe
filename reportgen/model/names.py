"""What people call a test, a GEMM or a kernel."""

import re

from reportgen.model.schema import Row
from reportgen.model.units import count_of

SUITE_TITLES = {"rocshmem": "rocSHMEM", "rccl": "RCCL", "nccl": "NCCL", "osu": "OSU"}


def suite_title(suite: str | None) -> str:
    return SUITE_TITLES.get(suite or "", suite or "Sweep")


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


def gemm_shape(row: Row) -> str:
    """'6400 x 4000 x 5120 TN bf16'."""
    batch = f" batch {row['batch']}" if (row.get("batch") or 1) > 1 else ""
    layout = (row.get("trans_a") or "") + (row.get("trans_b") or "")
    parts = (
        f"{row['m']} x {row['n']} x {row['k']}{batch}",
        layout,
        (row.get("a_type") or "").removesuffix("_r"),
    )
    return " ".join(part for part in parts if part)


def gemm_name(row: Row) -> str:
    return f"GEMM {gemm_shape(row)} ({row['workload']})"


def short_kernel(name: str, width: int = 40) -> str:
    """A C++ kernel name without its return type, namespaces and arguments."""
    bare = re.sub(r"(?:\b\w+|<unnamed>|\(anonymous namespace\))::", "", name.removeprefix("void "))
    bare = re.sub(r"(?<=[\w>])\([^()]*\)$", "", bare)
    # Instances of one template differ in their last arguments.
    tail = width // 3
    return bare if len(bare) <= width else f"{bare[: width - tail - 1]}…{bare[-tail:]}"


def kernel_name(row: Row) -> str:
    size = None if row.get("problem_size") is None else f"size {row['problem_size']:,}"
    name = ", ".join(part for part in (short_kernel(row["kernel"]), row.get("precision"), size) if part)
    return f"{name} on {row['device']}" if row.get("device") else name


def ceiling_name(row: Row) -> str:
    return f"{row['name']} roof of {row['device']}" if row.get("device") else f"{row['name']} roof"


def cpu_model_name(row: Row) -> str:
    size = f", {row['defines']}" if row.get("defines") else ""
    cores = f", {row['cores']} cores" if (row.get("cores") or 1) > 1 else ""
    return f"{row['kernel']}{size}{cores} ({row['model']}, {row['machine']})"
