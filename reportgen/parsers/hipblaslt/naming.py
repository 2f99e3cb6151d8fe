"""What to call a workload, as far as the names of its files and folders tell, and a release."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

_GENERIC = (
    "hipblas(?:lt)?|quicktune|tunableop|gemms?|matmul|tun(?:ing(?:file)?|ed?|er)|offline|results?|out(?:put)?s?"
    "|stdout|stderr|console|logs?|calls?|calllog|trace|profile|mask|shapes|bench|unique|uniq|run|job|slurm"
    "|node|rank|pid|gpu|retry|nightly|night|latest|data|tmp|copy"
)
_DATE = r"(?<![A-Za-z\d])20\d\d([-_.]?)[01]\d\1[0-3]\d(?:[T_-]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?)?(?!\d)"
_NOISE = rf"(?i)(?<![a-z\d])(?:(?:{_GENERIC})(?:[-_]?\d+)?|\(\d+\))(?![a-z\d])"
_SEPARATORS = "-_. "


@lru_cache(maxsize=4096)
def model_name(stem: str) -> str:
    """'Qwen3-32B' for Qwen3-32B_hipblaslt_2026-03-01; empty for tuning_result or job-48211."""
    name = re.sub(r"([-_. ])[-_. ]+", r"\1", re.sub(_NOISE, "", re.sub(_DATE, "", stem))).strip(_SEPARATORS)
    return name if any(map(str.isalpha, name)) else ""


def words(names: Iterable[str]) -> set[str]:
    """What two names must share to be about one model: 'qwen' in both qwen_out and Qwen3-32B."""
    return {
        word for name in names for word in re.findall(r"[a-z]{2,}|\d+b|^[a-z]$", model_name(name).lower())
    }


def dotted_version(printed: str) -> str:
    """'1.2.2' for 100202."""
    if not re.fullmatch(r"[0-9]{3,9}", printed):
        return printed
    code = int(printed)
    return f"{code // 100_000}.{code // 100 % 1000}.{code % 100}"


def distinct(choices: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """One name for each (folder, names from best to last resort), no two alike in a folder."""
    levels = [0] * len(choices)
    for _ in range(max((len(names) for _, names in choices), default=0)):
        now = [(folder, names[level]) for (folder, names), level in zip(choices, levels, strict=True)]
        taken = Counter(now)
        for index, (_, names) in enumerate(choices):
            levels[index] += taken[now[index]] > 1 and levels[index] + 1 < len(names)
    seen: Counter[tuple[str, str]] = Counter()
    chosen = []
    for (folder, names), level in zip(choices, levels, strict=True):
        seen[folder, names[level]] += 1
        count = seen[folder, names[level]]
        chosen.append(names[level] if count == 1 else f"{names[level]} ({count})")
    return chosen
