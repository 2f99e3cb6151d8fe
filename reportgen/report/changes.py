"""What a comparison or a nightly says, in words."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from reportgen.analysis.comparison import Comparison
from reportgen.analysis.history import History
from reportgen.analysis.judgement import NOT_COMPARED, Judgement
from reportgen.analysis.wording import signed_words
from reportgen.model.findings import Finding
from reportgen.model.summary import Item, Tone
from reportgen.model.tables import TABLES
from reportgen.model.units import count_of

SHEET = "Changes"

_NAMES_QUOTED = 3


class Verdict(NamedTuple):
    headline: str
    sentence: str
    tone: Tone
    attention: tuple[Item, ...]


class Standing(NamedTuple):
    """What a finding's kind and state come to, for a reader."""

    label: str
    tone: Tone
    noun: str


_REGRESSION = Standing("Regression", "bad", "regression")
_SUSPECT = Standing("Suspect", "warning", "suspected regression")
_FAILED = Standing("Failed", "bad", "failed test")
_MISSING = Standing("Missing", "bad", "missing test")
_RECOVERED = Standing("Recovered", "good", "recovered test")
_IMPROVED = Standing("Improved", "good", "improvement")
_MAY_HAVE_IMPROVED = Standing("Improved?", "neutral", "possible improvement")
_NEW = Standing("New", "neutral", "new test")
_KNOWN = Standing("Known failure", "neutral", "known failure")
_ACCEPTED = Standing("Accepted", "neutral", "accepted change")
_BAD_NEWS = (_REGRESSION, _SUSPECT, _FAILED, _MISSING)
_OTHER_NEWS = (_RECOVERED, _IMPROVED, _NEW, _KNOWN)
_BY_KIND = {
    "regression": _REGRESSION,
    "improvement": _IMPROVED,
    "failed": _FAILED,
    "missing": _MISSING,
    "new": _NEW,
}


def standing(finding: Finding) -> Standing:
    if finding.state == "accepted":
        return _KNOWN if finding.kind == "failed" else _ACCEPTED
    if finding.state == "suspect":
        return _SUSPECT if finding.kind == "regression" else _MAY_HAVE_IMPROVED
    return _RECOVERED if finding.state == "recovered" else _BY_KIND[finding.kind]


def anchor_of(finding: Finding) -> str:
    return f"finding {finding.id}"


def verdict_of(result: Judgement) -> Verdict:
    tally = Counter(map(standing, result.findings))
    bad, other = ([count_of(tally[s], s.noun) for s in news if tally[s]] for news in (_BAD_NEWS, _OTHER_NEWS))
    failing = result.counts.get("failed_on_both", 0)
    other += [f"{count_of(failing, 'test')} failing on both sides"] if failing else []
    caveat = _too_little(result)
    parts = [*bad, *([caveat] if caveat else [])] or ["no regressions"]
    if not bad:
        parts += other
    headline = ", ".join(parts)
    found = _listed([*(bad or ([] if caveat else ["no regressions"])), *other])
    sentence = f"{found}{_against(result)}. " if found else ""
    tones = {s.tone for s in _BAD_NEWS if tally[s]}
    tone: Tone = "bad" if "bad" in tones or result.trips else "warning" if tones or caveat else "good"
    if not tones and (result.counts.get("nights") == 1 or (failing and not caveat)):
        tone = "neutral"
    return Verdict(_capital(headline), _capital(sentence + coverage(result)), tone, tuple(_folded(result)))


def coverage(result: Judgement) -> str:
    """The counts that a verdict rests on."""
    counts = result.counts
    if counts.get("nights") == 1:
        return f"This is the first night: {counts['series']:,} series, and nothing to compare them with yet."
    left = [f"{counts[key]:,} {meaning}" for key, meaning in NOT_COMPARED.items() if counts.get(key)]
    words = f"Compared {counts['compared']:,} of {counts['series']:,} series"
    words += f"; not compared: {', '.join(left)}." if left else "."
    if single := counts.get("single_run"):
        which = "This" if single == counts["compared"] else f"For {single:,} of them this"
        words += f" {which} rests on one run a side, with no repeats to show the noise."
    return words


def _too_little(result: Judgement) -> str:
    counts = result.counts
    if counts.get("nights") == 1:
        return "first night, nothing to compare yet"
    if not counts["compared"]:
        return (
            "no new results" if counts.get("stale") == counts["series"] > 0 else "nothing could be compared"
        )
    if 2 * counts["compared"] <= counts["series"]:
        return f"only {counts['compared']:,} of {counts['series']:,} series compared"
    return ""


def _against(result: Judgement) -> str:
    if isinstance(result, Comparison):
        base, *others = (side.name for side in result.sides)
        return f" in {_listed(others)} against {base}"
    if isinstance(result, History) and len(result.nights) > 1:
        return f" against {count_of(len(result.nights) - 1, 'earlier night')}"
    return ""


def _folded(result: Judgement) -> Iterator[Item]:
    """Findings with one evident cause share a line, which stands where the worst of them would."""
    findings = [f for f in result.findings if standing(f) is not _MAY_HAVE_IMPROVED]
    several_folders = len({curve.series.folder for curve in result.panel.curves}) > 1
    lines = {finding.id: [finding] for finding in findings}
    for cause in (_same_evidence, _same_night_or_folder):
        groups: dict[Hashable, list[Finding]] = defaultdict(list)
        for finding in findings:
            if len(lines[finding.id]) == 1:
                groups[standing(finding), finding.kind, finding.side, finding.since, cause(finding)].append(
                    finding
                )
        for group in groups.values():
            if cause is _same_evidence or len(group) > _NAMES_QUOTED:
                lines.update(dict.fromkeys((finding.id for finding in group), group))
    name_sides = isinstance(result, Comparison) and len(result.sides) > 2
    for finding in findings:
        if (group := lines[finding.id])[0] is finding:
            text = finding.text if len(group) == 1 else _together(group, several_folders, name_sides)
            label, tone, _ = standing(finding)
            yield Item(tone, label, text + _background(finding, result), anchor_of(finding))


def _same_evidence(finding: Finding) -> Hashable:
    if finding.metric:
        return (finding.metric, finding.sizes) if finding.sizes else finding.id
    return finding.failure or finding.folder


def _same_night_or_folder(finding: Finding) -> Hashable:
    return finding.table, finding.folder if finding.metric else None


def _together(group: Sequence[Finding], several_folders: bool, name_sides: bool) -> str:
    first = group[0]
    if not first.metric:
        ways = {f.text.rpartition(": ")[2] for f in group}
        way = ways.pop().replace("fails", "fail") if len(ways) == 1 else "failed"
        words = f"{len(group):,} new tests" if way == "new" else f"{len(group):,} tests {way}"
    elif len({(f.metric, (f.change or 0) > 0) for f in group}) > 1:
        words = f"{len(group):,} series {'worse' if first.kind == 'regression' else 'better'}"
        return f"{words}{_where(group, several_folders)}, led by {first.text}"
    else:
        least, *_, most = map(signed_words, sorted((f.change or 0 for f in group), key=abs))
        amount = least if least == most else f"{least} to {most.partition(' ')[2]}"
        sizes = f" {first.sizes}" if first.sizes and len({f.sizes for f in group}) == 1 else ""
        words = f"{TABLES[first.table][first.metric].title} {amount}{sizes} in {len(group):,} series"
        words += ", now recovered" if first.state == "recovered" else ""
    more = f"; and {len(group) - _NAMES_QUOTED:,} more" if len(group) > _NAMES_QUOTED else ""
    names = "; ".join(finding.name for finding in group[:_NAMES_QUOTED])
    side = f"{first.side}: " if name_sides else ""
    return f"{side}{words}{_where(group, several_folders)}: {names}{more}"


def _where(group: Sequence[Finding], several_folders: bool) -> str:
    folders = {finding.folder for finding in group}
    return f" under {group[0].folder}" if several_folders and len(folders) == 1 and folders != {"."} else ""


def _background(finding: Finding, result: Judgement) -> str:
    if finding.reason:
        return f". Accepted: {finding.reason}"
    if not isinstance(result, History) or not (finding.is_open or finding.environment):
        return ""
    if finding.state == "recovered" or finding.since == result.nights[-1].date.isoformat():
        return f". Changed tonight: {finding.environment}" if finding.environment else ". New tonight"
    return f". Since {finding.since}" + (
        f", when this changed: {finding.environment}" if finding.environment else ""
    )


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
