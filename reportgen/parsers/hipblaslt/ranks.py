"""Call logs that are one run: HIPBLASLT_LOG_FILE=model_%i.log gives each process a file of its own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from reportgen.parsers.hipblaslt.listing import Listing
from reportgen.parsers.hipblaslt.naming import model_name

_NUMBER = re.compile(
    r"(?:(?<![a-z])(?P<label>rank|pid|gpu|worker|proc)[-_.]?|(?<![a-z\d])|(?<=hipblaslt)|(?<=log))"
    r"(?P<number>\d{1,7})(?=(?:[-_.][a-z]+)*$)",
    re.IGNORECASE,
)
_NOT_A_PROCESS = re.compile(r"(?:slurm|job|run|step|seq|len|bs|batch|\d{4}-\d\d)[-_.]$", re.IGNORECASE)


def by_run(logs: Sequence[Listing], tuned: Sequence[Listing]) -> list[Listing]:
    """The logs, with those of one run's processes added up and named without their numbers."""
    families: dict[tuple[str, str], list[tuple[Listing, re.Match[str]]]] = {}
    runs = []
    for log in logs:
        match = _NUMBER.search(log.file.name)
        if match and not _NOT_A_PROCESS.search(log.file.name, 0, match.start()):
            name = log.file.name[: match.start()] + log.file.name[match.end() :]
            families.setdefault((log.folder, name), []).append((log, match))
        else:
            runs.append(log)
    signatures = {csv.signature for csv in tuned}
    for (_, name), family in families.items():
        members = [log for log, _ in family]
        tuned_apart = len(signatures & {log.signature for log in members}) > 1
        if tuned_apart or not _are_processes(members, [match for _, match in family]):
            runs += members
            continue
        entries = [entry for log in members for entry in log.entries]
        stem = replace(members[0].file, name=name).stem
        runs.append(replace(members[0], entries=entries, stem=stem, ranks=tuple(members)))
    return sorted(runs, key=lambda log: log.file.source)


def _are_processes(logs: Sequence[Listing], matches: Sequence[re.Match[str]]) -> bool:
    if all(match["label"] for match in matches):
        return True
    numbers = sorted(int(match["number"]) for match in matches)
    # A container's ids can be small, but so is the size in resnet-101. Round numbers are settings.
    lowest_pid = 1000 if len(logs) < 4 and model_name(logs[0].stem) else 100
    pids = numbers[0] >= lowest_pid and any(number % 64 and number % 100 for number in numbers)
    logs_with = Counter(shape for log in logs for shape in log.shapes)
    alike = all(2 * sum(logs_with[shape] > 1 for shape in log.shapes) > len(log.shapes) for log in logs)
    return (pids or numbers == list(range(len(numbers)))) and (alike or len(logs) == 1)
