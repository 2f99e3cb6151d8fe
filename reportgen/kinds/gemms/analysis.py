"""Fills in the columns that follow from a GEMM's sizes, counts and times."""

from collections.abc import Callable

import pandas as pd

from reportgen.kinds.gemms.arithmetic import gemm_bytes, gemm_flops, gemm_precision
from reportgen.model.devices import Catalogue
from reportgen.model.frames import first_known, group_numbers, map_rows
from reportgen.model.run import Run
from reportgen.model.schema import Row
from reportgen.model.settings import Settings

_LEAST_NOISE = 0.02
_ARITHMETIC = ("m", "n", "k", "batch", "a_type", "b_type", "c_type", "d_type", "compute_type")


def analyse(run: Run, settings: Settings, catalogue: Catalogue) -> dict[str, pd.DataFrame]:
    return {"gemms": with_tuning(_with_arithmetic(run.gemms), workload_numbers(run.gemms))}


def workload_numbers(gemms: pd.DataFrame) -> "pd.Series[int]":
    """A number for each row's workload, counting from 0."""
    return group_numbers(gemms, ("folder", "workload", "node"))


def _with_arithmetic(gemms: pd.DataFrame) -> pd.DataFrame:
    """The formats work these out themselves, but the rows of a lab's own CSV may lack them."""
    if not (gemms["flops"].hasnans or gemms["precision"].hasnans):
        return gemms
    problems = gemms[list(_ARITHMETIC)].dropna(subset=["m", "n", "k"])

    def filled(name: str, function: Callable[[Row], object]) -> "pd.Series[float]":
        found = map_rows(problems, lambda *cells: function(dict(zip(_ARITHMETIC, cells, strict=True))))
        return gemms[name].fillna(found.astype(gemms[name].dtype))

    flops, traffic = filled("flops", gemm_flops), filled("bytes", gemm_bytes)
    return gemms.assign(flops=flops, bytes=traffic, precision=filled("precision", gemm_precision))


def with_tuning(gemms: pd.DataFrame, workload: "pd.Series[int]") -> pd.DataFrame:
    """The table with speed-ups, rates, totals, shares and advice. `workload` numbers each row's."""

    def in_workload(flags: "pd.Series[bool]") -> "pd.Series[bool]":
        return flags.groupby(workload).transform("any")

    def share(part: "pd.Series[float]") -> "pd.Series[float]":
        whole = part.groupby(workload).transform("sum")
        return part / whole.where(whole > 0)

    given = gemms[["tuned_us", "time_us", "baseline_us"]]
    # Tuners write -1 or 0 for a run that failed.
    failed = (gemms["outcome"] == "failed") | (given <= 0).any(axis=1)
    times = given.where(given > 0)
    time, baseline, tuned = first_known(times), times["baseline_us"], times["tuned_us"]
    only_baseline = tuned.isna() & baseline.notna()
    speedup = (baseline / tuned).mask(failed)
    compared, calls, flops = speedup.notna(), gemms["calls"].astype(float), gemms["flops"]
    has_speedup = in_workload(compared)
    weight = calls.mask(has_speedup & ~in_workload(calls.notna()), 1)
    # Where there is a speed-up, both totals cover the same problems, so that their sums give it.
    baseline_total = (baseline * weight).where(compared | ~has_speedup)
    tuned_total = (time * weight).where(compared | ~(has_speedup | only_baseline | failed))

    same_kernel = (speedup == 1) | (gemms["tuned_solution"] == gemms["baseline_solution"])
    gains = ~same_kernel & (speedup > 1 + noise_of(speedup.where(same_kernel), workload))
    outcomes = {
        "failed": failed,
        "same kernel": compared & same_kernel,
        "faster": speedup > 1,
        "slower": speedup < 1,
        "timed": time.notna(),
        "counted": calls.notna() & ~in_workload(failed | tuned.notna()),
        "untuned": gemms["tuned_solution"].isna(),
    }
    return gemms.assign(
        time_us=time,
        baseline_us=baseline,
        tuned_us=tuned,
        speedup=speedup,
        baseline_total_us=baseline_total,
        tuned_total_us=tuned_total,
        saved_us=baseline_total - tuned_total,
        outcome=_first_that_holds(outcomes),
        advice=_first_that_holds({"keep": gains, "leave out": compared}),
        baseline_share=share(baseline_total),
        tuned_share=share(tuned_total),
        flop_share=share(flops * weight),
        baseline_tflops=flops / baseline / 1e6,
        # A kernel that gave wrong data did not do the work that its rate would claim.
        tflops=(flops / time / 1e6).mask(failed & ~only_baseline),
    )


def noise_of(same_kernel_speedups: "pd.Series[float]", workload: "pd.Series[int]") -> "pd.Series[float]":
    """For each row: 2%, or more if the kernels that its workload timed twice show more (nine in ten)."""
    apart = (same_kernel_speedups - 1).abs().groupby(workload).transform("quantile", 0.9)
    return apart.fillna(0).clip(lower=_LEAST_NOISE)


def _first_that_holds(conditions: dict[str, "pd.Series[bool]"]) -> "pd.Series[str]":
    holds = pd.DataFrame(conditions)
    return holds.idxmax(axis=1).astype("str").where(holds.any(axis=1))
