"""What to tune next, and which problems are one family."""

import numpy as np
import pandas as pd

from reportgen.model.frames import group_by, group_numbers

FAMILY = (
    "m",
    "k",
    "batch",
    "trans_a",
    "trans_b",
    "a_type",
    "b_type",
    "d_type",
    "bias",
    "options",
    "logged_settings",
)
"""A layer of a model keeps all of these, while n, the number of tokens, changes from call to call."""

_FEWEST_IN_A_FAMILY = 3
_FEWEST_ALIKE = 3
_WELL_TUNED = 0.75
_WORTH_TUNING = 1.2


def reachable_share(gemms: pd.DataFrame) -> "pd.Series[float]":
    """For each timed GEMM, the share of its roof that the better of the problems like it reach.

    Like problems have its device and precision and, where there are enough of those, a similar intensity
    and a similar time at the roof. No GEMM is expected to beat the shortest time on its device.
    """
    fraction, time = gemms["roof_fraction"], gemms["time_us"]
    reachable = pd.Series(np.nan, gemms.index)
    if fraction.isna().all():
        return reachable
    problems = gemms[["device", "precision", "roof_fraction", "time_us"]].assign(
        intensity=_band(gemms["flops"] / gemms["bytes"], 16), at_the_roof=_band(time * fraction, 4)
    )
    for likeness in ([], ["intensity"], ["intensity", "at_the_roof"]):
        alike = group_by(problems, ["device", "precision", *likeness])["roof_fraction"]
        enough = alike.transform("count") >= _FEWEST_ALIKE
        reachable = reachable.mask(enough, alike.transform("quantile", _WELL_TUNED))
    shortest = group_by(problems, ["device"])["time_us"].transform("min")
    return pd.Series(np.minimum(reachable, fraction * time / shortest))


def _band(values: "pd.Series[float]", factor: int) -> "pd.Series[float]":
    """Numbers the ranges from 1 to `factor`, from there to its square, and so on."""
    return pd.Series(np.floor(np.log(values.fillna(1).clip(lower=1)) / np.log(factor)))


def below_their_like(rows: pd.DataFrame) -> pd.DataFrame:
    """The timed problems that are well short of their `reachable` share, by the time that it would save."""
    gain = rows["reachable"] / rows["roof_fraction"]
    saving = rows["time_us"] * rows["calls"].fillna(1).astype(float) * (1 - 1 / gain)
    worth = (gain >= _WORTH_TUNING) & (saving > 0)
    return rows[worth].assign(possible_us=saving[worth]).sort_values("possible_us", ascending=False)


def with_families(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose problem is one of several that differ only in n, with a number for each `family`."""
    family = group_numbers(rows, FAMILY)
    sizes = rows["n"].groupby(family).transform("nunique", dropna=False)
    return rows.assign(family=family)[sizes >= _FEWEST_IN_A_FAMILY]


def families_of(members: pd.DataFrame) -> pd.DataFrame:
    """A row for each family, those with the most time or else the most work first."""
    by_family = members.groupby("family")
    added = ["calls", "flop_share", "tuned_share", "baseline_total_us", "tuned_total_us", "saved_us"]
    families = by_family[added].sum(min_count=1)
    families = families.assign(
        shapes=by_family.size(),
        least_n=by_family["n"].min(),
        most_n=by_family["n"].max(),
        best_tflops=by_family["tflops"].max(),
        best_fraction=by_family["roof_fraction"].max(),
        speedup=families["baseline_total_us"] / families["tuned_total_us"],
    )
    firsts = members.drop_duplicates("family").set_index("family")[list(FAMILY)]
    order = ["tuned_share", "flop_share", "shapes", "best_tflops"]
    return (
        families.join(firsts).assign(n="n").sort_values(order, ascending=False, kind="stable").reset_index()
    )


def one_row_for_each_family(rows: pd.DataFrame, too_many: int) -> pd.DataFrame:
    """The rows, with a family's in place of its members if they would fill a list of `too_many`."""
    if len(rows) <= too_many:
        return rows
    members = with_families(rows)
    members = members[members.groupby("family")["family"].transform("size") > too_many]
    if members.empty:
        return rows
    families = families_of(members).assign(flops=members["flops"].max())
    return pd.concat([rows.drop(members.index).astype({"n": str}), families], ignore_index=True)
