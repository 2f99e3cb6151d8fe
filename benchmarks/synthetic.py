"""Invented MI300X logs, from a seed. `python -m benchmarks.synthetic` rewrites sample_logs/."""

import json
import random
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

GIB = 2**30


class Test(NamedTuple):
    op: str
    ranks: int
    workgroups: int
    threads: int

    @property
    def name(self) -> str:
        return f"{self.op}_n{self.ranks}_w{self.workgroups}_z{self.threads}_v{GIB}B"


class Gemm(NamedTuple):
    m: int
    n: int
    k: int
    calls: int


_BANNERS = {
    "put": "Blocking Puts",
    "get": "Blocking Gets",
    "wgput": "Blocking WG level Puts",
    "wgget": "Blocking WG level Gets",
    "waveput": "Blocking WAVE level Puts",
    "waveget": "Blocking WAVE level Gets",
    "alltoall": "Alltoall Test",
}
SAMPLE_TESTS = (
    *(Test(op, 2, w, 1024) for op in ("wgput", "wgget") for w in (1, 4, 16)),
    *(Test(op, 2, w, 64) for op in ("waveput", "waveget") for w in (1, 2, 16)),
    *(Test("alltoall", ranks, 1, 256) for ranks in (2, 4, 8)),
)
SAMPLE_GEMMS = tuple(
    Gemm(m, tokens, k, calls)
    for tokens, calls in ((2048, 8), (64, 24), (1, 40))
    for m, k in ((10240, 8192), (8192, 8192), (28672, 8192), (8192, 14336))
)
SAMPLE_FACTS = {
    "gpu": "AMD Instinct MI300X",
    "gpu_count": "8",
    "gpu_arch": "gfx942",
    "rocm": "7.0.2",
    "hip": "7.0.51831",
    "rocshmem": "3.2.0",
    "hipblaslt": "1.0.0",
    "amdgpu": "6.14.14",
    "ifwi": "00000001",
    "os": "Ubuntu 24.04.3 LTS",
    "os_kernel": "6.8.0-106-generic",
    "cpu": "AMD EPYC 9554 64-Core Processor",
    "nic_driver": "bnxt_en 1.10.3",
    "host": "synthetic-node01",
    "commit": "0123abc",
}


@dataclass(frozen=True)
class Night:
    """The seed changes only the noise, so that nights with different seeds form a quiet history."""

    seed: int = 1
    tests: Sequence[Test] = SAMPLE_TESTS
    gemms: Sequence[Gemm] = SAMPLE_GEMMS
    sizes_per_kernel: int = 3
    crashing: Sequence[Test] = ()
    slower: Mapping[str, float] = field(default_factory=dict)
    """How many times longer each op takes."""
    facts: Mapping[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> Path:
        noise = random.Random(self.seed)
        files = {"env.json": environment_json({**SAMPLE_FACTS, **self.facts})}
        for test in self.tests:
            log = sweep_log(test, noise, self.slower.get(test.op, 1.0), crashes=test in self.crashing)
            files[f"rocshmem/{test.name}.log"] = log
        if self.gemms:
            files["hipblaslt/demo-70B/tuning_result.csv"] = tuning_csv(self.gemms, noise)
        if self.sizes_per_kernel:
            files["roofline/kernels.csv"] = roofline_csv(self.sizes_per_kernel, noise)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        if self.gemms:
            write_call_log(folder / "hipblaslt/demo-70B/demo-70B_hipblaslt.log", self.gemms)
        return folder


def environment_json(facts: Mapping[str, str]) -> str:
    document = {"reportgen_environment": 1, "facts": {key: [value] for key, value in facts.items()}}
    return json.dumps(document, indent=1) + "\n"


def sweep_log(test: Test, noise: random.Random, slower: float = 1.0, crashes: bool = False) -> str:
    op, ranks, workgroups, threads = test
    lines = [
        f"# mpirun -n {ranks} -mca pml ucx -x ROCSHMEM_MAX_NUM_CONTEXTS={workgroups} "
        f"./rocshmem_functional_tests -a {op} -w {workgroups} -z {threads} -v {GIB} >> logs/{test.name}.log",
        f"### Creating Test:\t{_BANNERS.get(op, op)}\tB=ipc PE={ranks} W={workgroups} Z={threads} ###",
        "# Volume (B)   Msg Size (B)   # of timed Msgs"
        "        Latency (us)    Bandwidth (GB/s)    Msg Rate (Msg/s)",
    ]
    messages = workgroups * (ranks if op == "alltoall" else 1)
    start_us = (1.5 if "get" in op else 0.9) * (ranks if op == "alltoall" else 1) + 0.01 * workgroups
    peak_gibs = min(46.0, (4.5 if "wave" in op else 11.0) * workgroups**0.75) * (0.85 if "get" in op else 1)
    common = noise.gauss(1, 0.005)
    for volume in (2**power for power in range(4, 31) if 2**power >= messages):
        if crashes and volume > 2**24:
            lines.append("Memory access fault by GPU node-4 on address 0x7f3a00000000. Reason: Unknown.")
            break
        latency = (start_us + volume / GIB / peak_gibs * 1e6) * slower * common * noise.gauss(1, 0.005)
        gibs = volume / GIB / latency * 1e6 * (ranks if op == "alltoall" else 1)
        cells = f"{volume:<15}{volume // messages:<15}{10 * messages:<15}"
        lines.append(f"{cells}{latency:>20.2f}{gibs:>20.2f}{messages / latency * 1e6:>20.2f}")
    return "\n".join(lines) + "\n"


def call_line(gemm: Gemm) -> str:
    m, n, k, _ = gemm
    return (
        f"hipblaslt-bench --api_method c -m {m} -n {n} -k {k} --lda {k} --ldb {k} --ldc {m} --ldd {m}  "
        "--stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 --beta 0.000000 "
        "--transA T --transB N --batch_count 1  --a_type bf16_r --b_type bf16_r --c_type bf16_r "
        "--d_type bf16_r --scale_type f32_r --bias_type f32_r   --compute_type f32_r \n"
    )


def write_call_log(path: Path, gemms: Sequence[Gemm], timestamps: bool = False) -> None:
    """The shapes take turns, as a model's layers do."""
    left = Counter({call_line(gemm): gemm.calls for gemm in gemms})
    written = 0
    with path.open("w") as log:
        while left:
            lines = (
                [f"[{written + i:012}.{i % 1000:03}] {line}" for i, line in enumerate(left)]
                if timestamps
                else left
            )
            log.writelines(lines)
            written += len(left)
            left -= Counter(left.keys())


def tuning_csv(gemms: Sequence[Gemm], noise: random.Random) -> str:
    lines = [
        "m,n,k,lda,ldb,ldc,ldd,a_type,b_type,c_type,d_type,count,baseline_latency(us),"
        "baseline_solution_idx,tuned_latency(us),tuned_solution_idx,baseline/tuned,status"
    ]
    for index, (m, n, k, calls) in enumerate(gemms):
        own = random.Random(f"{m} {n} {k}")
        best = max(2 * m * n * k / 640e6, 2 * (m * k + k * n + m * n) / 3.9e6) + 6
        same_kernel = index % 12 == 5
        gain = 1.0 if same_kernel else 0.97 if index % 12 == 9 else own.uniform(1.05, 1.45)
        baseline, tuned = best * gain * noise.gauss(1, 0.004), best * noise.gauss(1, 0.004)
        first = own.randrange(190_000, 200_000)
        lines.append(
            f"{m},{n},{k},{k},{k},{m},{m},bf16_r,bf16_r,bf16_r,bf16_r,{calls},{baseline:.6g}, {first},"
            f"{tuned:.6g}, {first if same_kernel else first + 12_345},{100 * baseline / tuned:.2f}%,SUCCESS"
        )
    return "\n".join(lines) + "\n"


def roofline_csv(sizes_per_kernel: int, noise: random.Random) -> str:
    lines = [
        "device_type,device_name,kernel_name,precision,problem_size,operational_intensity,"
        "gflops_achieved,gbps_achieved,execution_time_ms,flops_executed,bytes_transferred"
    ]
    for step in range(sizes_per_kernel):
        share = step / max(1, sizes_per_kernel - 1)
        elements, side = round(2 ** (22 + 6 * share)), round(2 ** (10 + 3 * share))
        for kernel, size, flops, moved, efficiency in (
            ("saxpy", elements, 2 * elements, 12 * elements, 0.78),
            ("stencil7", elements, 8 * elements, 8 * elements, 0.55),
            ("softmax", elements, 30 * elements, 8 * elements, 0.40),
            ("sgemm", side, 2 * side**3, 12 * side**2, 0.72),
        ):
            ms = (max(flops / 163.4e9, moved / 5.3e9) / efficiency + 0.008) * noise.gauss(1, 0.004)
            lines.append(
                f"hip,AMD Instinct MI300X,{kernel},float32,{size},{flops / moved:.4f},"
                f"{flops / ms / 1e6:.2f},{moved / ms / 1e6:.2f},{ms:.6f},{flops},{moved}"
            )
    return "\n".join(lines) + "\n"


def write_samples(folder: Path) -> None:
    Night(crashing=[Test("waveget", 2, 16, 64)]).write(folder)
    (folder / "README.md").write_text(
        "# Synthetic logs\n\n"
        "An invented night on an MI300X node, with one test that crashes. Nothing here was measured.\n"
        "`python -m benchmarks.synthetic` writes this folder.\n"
    )


if __name__ == "__main__":
    samples = Path(__file__).resolve().parents[1] / "sample_logs"
    shutil.rmtree(samples, ignore_errors=True)
    write_samples(samples)
