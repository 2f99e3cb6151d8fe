"""The line that each incident gets on the Summary and in the mail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reportgen.judging.changes.wording import first_three, unsigned_percent
from reportgen.judging.points import span_of
from reportgen.judging.series.followed import SeriesInfo
from reportgen.kinds import TABLES
from reportgen.model.charts import fitted
from reportgen.model.findings import Finding
from reportgen.model.grouping import grouped_by
from reportgen.model.names import suite_title
from reportgen.model.schema import Row
from reportgen.model.summary import Item, Tone
from reportgen.model.units import count_of
from reportgen.model.words import in_lower_case, listed, speed_in_words

_MESSAGE_CHARS = 100
_SUBJECT_CHARS = 50
_NAMING_COLUMNS = 2


class Status(NamedTuple):
    """What a finding's kind and state come to, for a reader."""

    label: str
    tone: Tone


REGRESSION = Status("Regression", "bad")
SUSPECT = Status("Suspect", "warning")
FAILED = Status("Failed", "bad")
MISSING = Status("Missing", "bad")
NOT_RERUN = Status("Not rerun", "bad")
FLAKY = Status("Flaky", "warning")
RECOVERED = Status("Recovered", "good")
IMPROVED = Status("Improved", "good")
MAY_HAVE_IMPROVED = Status("Improved?", "neutral")
NEW = Status("New test", "neutral")
KNOWN_FAILURE = Status("Known failure", "neutral")
ACCEPTED = Status("Accepted", "neutral")
_BY_KIND = {
    "regression": REGRESSION,
    "improvement": IMPROVED,
    "failed": FAILED,
    "missing": MISSING,
    "flaky": FLAKY,
    "new": NEW,
}
_LOSSES = {
    "absent": "no results",
    "skipped": "skipped",
    "stale": "no new results",
    "sizes": "lost some sizes",
    "places": "ran in fewer places than usual",
}
_KNOWN = {REGRESSION: "Still slow", FAILED: "Still failing", MISSING: "Still missing"}


def status_of(finding: Finding) -> Status:
    if finding.state == "accepted":
        return KNOWN_FAILURE if finding.kind in ("failed", "flaky") else ACCEPTED
    if finding.state == "suspect":
        return SUSPECT if finding.kind == "regression" else MAY_HAVE_IMPROVED
    if finding.state == "recovered":
        return RECOVERED
    return NOT_RERUN if finding.failure == "stale" else _BY_KIND[finding.kind]


def anchor_of(finding: Finding) -> str:
    return f"finding {finding.id}"


def incidents_of(findings: Iterable[Finding]) -> list[list[Finding]]:
    """In the order of their first findings. A suspect goes with the regressions of its incident."""

    def key(finding: Finding) -> tuple[str, Status]:
        status = status_of(finding)
        return finding.incident, REGRESSION if status is SUSPECT else status

    found = grouped_by(findings, key)
    return [same for (_, status), same in found.items() if status is not MAY_HAVE_IMPROVED]


def items_of(
    findings: Iterable[Finding], every: Sequence[SeriesInfo], tonight: str = "", name_sides: bool = False
) -> Iterator[Item]:
    """`every` has the report's series, and `tonight` the date of a night."""
    for incident in incidents_of(findings):
        first, (label, tone) = incident[0], status_of(incident[0])
        text = described(incident, every, name_sides)
        if first.failed_runs and first.trips:
            text += ", tonight too"
        if first.kind in ("failed", "flaky") and first.is_open and first.remark:
            text += f": {fitted(first.remark, _MESSAGE_CHARS).rstrip('.')}"
        if tonight and not any(finding.is_news for finding in incident):
            label = _KNOWN.get(status_of(first), label)
        text = ". ".join([text, *_background(incident, tonight)])
        yield Item("bad" if first.trips else tone, label, text, anchor_of(first))


def described(incident: Sequence[Finding], every: Sequence[SeriesInfo], name_sides: bool = False) -> str:
    """'RCCL all_reduce, all_gather (4 curves): bus bandwidth down 20% to 23% from 1 MiB to 1 GiB'."""
    first = incident[0]
    alike = [finding for finding in incident if status_of(finding) is status_of(first)]
    suspects = f", and {len(incident) - len(alike):,} more suspected" if len(alike) < len(incident) else ""
    side = f"{first.side}: " if name_sides else ""
    if len(alike) > 1:
        return side + _of_several(alike, every) + suspects
    if first.kind == "new":
        return side + first.name
    if first.failure == "absent" and first.state != "recovered":
        return f"{side}{first.name}: no results"
    return first.text + suspects


def in_brief(incident: Sequence[Finding], name_nodes: bool = False) -> str:
    """For a subject line: 'wgput bandwidth down 20% since ROCm 7.1.0'."""
    first = incident[0]
    alike = [finding for finding in incident if status_of(finding) is status_of(first)]
    ops = list(dict.fromkeys(str(finding.key.get("op", "")) for finding in alike))
    words = listed(ops, 2) if all(ops) else fitted(_names(alike) if alike[1:] else first.name, _SUBJECT_CHARS)
    if first.metric:
        amount = _amount(alike, name_metric=_metric_of(alike) not in words)
        words = f"{amount} in {words}" if ops[2:] else f"{words} {amount}"
    elif first.kind == "failed":
        words += f" ({first.failure})"
    nodes = {finding.node or "" for finding in alike}
    if name_nodes and first.metric and all(nodes):
        words += f" on {listed(sorted(nodes), 2)}"
    cause = next((finding.cause for finding in alike if finding.cause), "")
    return f"{words} since {cause}" if cause else words


def _of_several(findings: Sequence[Finding], every: Sequence[SeriesInfo]) -> str:
    first = findings[0]
    noun = "curve" if first.metric else "test"
    if any(finding.metric and not finding.size_range for finding in findings):
        noun = "result"
    names = f"{_names(findings)} ({'; '.join([count_of(len(findings), noun), *_shared(findings, every)])})"
    what = _change(findings) if first.metric else _outage(findings)
    return f"{names}: {what}" if what else names


def _names(findings: Sequence[Finding]) -> str:
    """By the first columns of their keys: 'RCCL all_reduce, all_gather'."""
    tests: dict[str, list[str]] = defaultdict(list)
    for finding in findings:
        family, *test = [value for _, value in _head(finding.key) if isinstance(value, str)] or [finding.name]
        family = suite_title(family) if "suite" in finding.key else family
        tests[fitted(family, 60)] += (fitted(name, 40) for name in test)
    if len(tests) == 1 and not any(tests.values()):
        return f"{next(iter(tests))} {in_lower_case(TABLES[findings[0].table].title)}"
    names = [f"{family} {listed(list(dict.fromkeys(own)))}".strip() for family, own in tests.items()]
    return first_three(names)


def _head(key: Row) -> tuple[tuple[str, object], ...]:
    return tuple((column, value) for column, value in key.items() if value is not None)[:_NAMING_COLUMNS]


def _shared(findings: Sequence[Finding], every: Sequence[SeriesInfo]) -> Iterator[str]:
    """What they have in common that other runs of the same tests do not."""
    first, heads = findings[0], {_head(finding.key) for finding in findings}
    kin = [series for series in every if series.table.name == first.table and _head(series.key) in heads]
    for column, value in list(first.key.items())[_NAMING_COLUMNS:]:
        if all(f.key.get(column) == value for f in findings) and any(s.key[column] != value for s in kin):
            yield f"{in_lower_case(kin[0].table[column].title)} {value}"
    nodes = [finding.node for finding in findings if finding.node]
    places = [series for series in kin if series.role in ("only", "place")]
    folders = {series.folder for series in places}
    share_a_node = len({series.node for series in places}) == 1 and len(folders) > 1
    if len(nodes) == len(findings) and len({(s.node, s.role) for s in every}) > 1 and not share_a_node:
        yield f"on {listed(list(dict.fromkeys(nodes)))}"
    elif all(f.folder == first.folder for f in findings) and first.folder in folders and len(folders) > 1:
        yield f"in {first.folder}"


def _amount(findings: Sequence[Finding], name_metric: bool = True) -> str:
    """'bandwidth down 20% to 23%'; or, of unlike metrics, '20% to 23% slower'."""
    changes = sorted((finding.change or 0 for finding in findings), key=abs)
    if len({change > 0 for change in changes}) == len({finding.metric for finding in findings}) == 1:
        ends = dict.fromkeys(map(unsigned_percent, (changes[0], changes[-1])))
        words = f"{'up' if changes[0] > 0 else 'down'} {' to '.join(ends)}"
        return f"{_metric_of(findings)} {words}" if name_metric else words
    factors = sorted(max(1 + change, 1 / (1 + change)) for change in changes)
    speeds = [
        1 / factor if findings[0].kind == "regression" else factor for factor in (factors[0], factors[-1])
    ]
    return " to ".join(dict.fromkeys(map(speed_in_words, speeds))).replace(" slower to", " to")


def _change(findings: Sequence[Finding]) -> str:
    first, words = findings[0], _amount(findings)
    ranges = [finding.size_range for finding in findings if finding.size_range]
    if len(ranges) == len(findings):
        words += " " + span_of([min(low for low, _ in ranges), max(high for _, high in ranges)])
    if first.state == "recovered":
        return f"{words}, now recovered"
    return f"{words}, on and off" if first.failed_runs else words


def _metric_of(findings: Sequence[Finding]) -> str:
    return listed(list(dict.fromkeys(in_lower_case(finding.metric_title) for finding in findings)))


def _outage(findings: Sequence[Finding]) -> str:
    first = findings[0]
    if first.kind == "new":
        return ""
    if first.state == "recovered" or first.kind == "improvement":
        return "no longer missing" if first.kind == "missing" else "no longer fail"
    if first.kind == "flaky":
        return _flakiness(findings)
    if first.kind == "failed":
        nodes = sorted({node for finding in findings for node in finding.failed_nodes})
        are_named = all(finding.node for finding in findings)
        return f"{first.failure} on {listed(nodes)}" if nodes and not are_named else first.failure
    if first.sizes and all(finding.sizes == first.sizes for finding in findings):
        return f"lost the sizes {first.sizes}"
    return _LOSSES[first.failure]


def _flakiness(findings: Sequence[Finding]) -> str:
    rates = {finding.failed_runs for finding in findings if finding.failed_runs}
    if not rates:
        return "fail on and off"
    failed, runs = max(rates, key=lambda rate: rate[0] / rate[1])
    return f"fail on and off, {'in up to' if len(rates) > 1 else 'in'} {failed} of {runs} runs"


def _background(incident: Sequence[Finding], tonight: str) -> Iterator[str]:
    """Sentences on when it began, what changed then, and what to do."""
    first = incident[0]
    if first.reason:
        yield f"Accepted: {first.reason}"
        return
    if first.since and first.kind != "new":
        yield from _course(incident, tonight)
    if first.state == "suspect":
        yield settling(max(finding.more_runs for finding in incident), bool(first.since))
    elif first.since and first.is_open:
        advice = "If that is intended, accept incident" if first.failure == "stale" else "Incident"
        yield f"{advice} {first.incident}"


def _course(incident: Sequence[Finding], tonight: str) -> Iterator[str]:
    first = incident[0]
    environment = next((finding.environment for finding in incident if finding.environment), "")
    if first.state != "recovered" and first.since != tonight:
        yield f"Since {first.since}" + (f", when this changed: {environment}" if environment else "")
    elif environment:
        yield f"Changed {'that night' if first.state == 'recovered' else 'tonight'}: {environment}"
    if any(finding.got_worse for finding in incident):
        yield "Worse again tonight"
    elif more := max((finding.more_runs for finding in incident if finding.trips), default=0):
        yield f"It seems to be worse tonight; {settling(more, by_night=True)}"
    if first.between and first.is_open and first.kind != "flaky":
        yield first.between


def settling(more_runs: int, by_night: bool) -> str:
    if by_night:
        return f"{count_of(more_runs, 'more night')} like this would confirm it"
    return f"Noise could explain it: repeat each side {count_of(more_runs, 'more time')}"
