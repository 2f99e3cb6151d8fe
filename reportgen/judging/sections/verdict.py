"""What a comparison or a night says in a subject line and in a sentence."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from reportgen.judging.changes.judgement import NOT_COMPARED, Judgement
from reportgen.judging.comparing import Comparison
from reportgen.judging.nights.history import History
from reportgen.judging.sections import lines
from reportgen.judging.sections.lines import in_brief, incidents_of, items_of, status_of
from reportgen.model.document import Section
from reportgen.model.findings import Finding
from reportgen.model.summary import Tone, Verdict
from reportgen.model.units import count_of
from reportgen.model.words import capital, in_a_row, speed_in_words

_TWOFOLD, _THREEFOLD = 1.001, 2.001
"""As extra time, clear of float error."""
_LARGE_SLOWDOWN = 0.25
"""If not even this much extra time would show, good news is in doubt."""
_NEWS = {
    lines.FAILED: "failed test",
    lines.MISSING: "missing test",
    lines.FLAKY: "flaky test",
    lines.NOT_RERUN: "test not rerun",
}
_KNOWN = {
    lines.FAILED: "test still failing",
    lines.MISSING: "test still missing",
    lines.NOT_RERUN: "test still not rerun",
}
_LESSER = {lines.IMPROVED: "improvement", lines.NEW: "new test", lines.KNOWN_FAILURE: "known failure"}
_ADVICE = {
    "stale": "Check that the benchmarks ran, and that they write their logs here.",
    "not_rerun": "Run the benchmarks again for this side.",
    "not_comparable": "Run both with the same sizes and the same version of the benchmark.",
    "no_baseline": "Tests are matched by op, configuration and device, so check that these agree;"
    " if only folder or file names differ, put the part that changes in history.ignore.",
}
"""What to do where nothing could be compared, by the first of these counts that there is."""


def verdict_of(result: Judgement, within: Sequence[Section] = ()) -> Verdict:
    """`within` has what was judged inside the run itself: its nodes, and its pass marks.

    The headline gives news first, and names the worst of it; then what is known, then what recovered. Lesser
    things, such as improvements, are in it only if nothing is wrong.
    """
    tonight = str(result.nights[-1].date) if isinstance(result, History) else ""
    news, known = _of_night(result) if tonight else (_of_comparison(result.findings), [])
    caveat, failing = too_little(result), result.counts.get("failed_on_both", 0)
    alarms = [section.alarm for section in within if section.alarm]
    doubts = [section.doubt for section in within if section.doubt]
    as_before = [s.result for s in within if s.result and any(map(_is_known, s.findings))]
    is_bad = bool(alarms or doubts or as_before or any(finding.is_open for finding in result.findings))
    if not (news or caveat):
        calm = "nothing beyond the noise" if result.counts.get("within_noise") else "no regressions"
        known = [", ".join(["no new regressions", *known]) if known else calm]
    parts = [*news, *alarms, *doubts, *known, *recoveries(result.findings), *as_before, caveat]
    lesser = _counted(result.findings, _LESSER)
    if failing:
        lesser.append(f"{count_of(failing, 'test')} failing on both sides")
    lead = _lead(result) if news else ""

    def in_a_line(parts: Sequence[str], against: str = "") -> str:
        first, *others = filter(None, parts)
        first = f"{first} {against}".strip()
        if lead:
            return "; ".join(filter(None, [f"{first}: {lead}", ", ".join(others)]))
        return ", ".join([first, *others])

    headline = in_a_line([*parts, *([] if is_bad else lesser)])
    sentence = f"{capital(in_a_line([*parts, *lesser], _against(result)))}. {_doubt(result, caveat)}".strip()
    tone: Tone = "good"
    if not is_bad and (result.counts.get("nights") == 1 or (failing and not caveat)):
        tone = "neutral"
    elif result.trips or alarms:
        tone = "bad"
    elif is_bad or caveat:
        tone = "warning"
    items = items_of(result.findings, result.series, tonight, len(result.contrasts) > 1)
    advice = [
        words for key, words in _ADVICE.items() if result.counts.get(key) and not result.counts["compared"]
    ]
    if result.counts.get("nights") == 1:
        advice = []
    return Verdict(headline, sentence, tone, tuple(items), " ".join([coverage(result), *advice[:1]]))


def _lead(result: Judgement) -> str:
    """The first of the news by name: 'wgput bandwidth down 20% since ROCm 7.1.0'."""
    is_night = isinstance(result, History)
    incidents = [same for same in incidents_of(result.findings) if same[0].is_open]
    for status in (lines.REGRESSION, *_NEWS, lines.SUSPECT):
        alike = [same for same in incidents if status_of(same[0]) is status]
        if is_night and status is not lines.SUSPECT:
            alike = [same for same in alike if any(f.is_news and status_of(f) is status for f in same)]
        if alike:
            has_groups = any(series.role == "group" for series in result.series)
            more = f", and {count_of(len(alike) - 1, 'other')}" if alike[1:] else ""
            return in_brief(alike[0], name_nodes=has_groups) + more
    return ""


def _doubt(result: Judgement, caveat: str) -> str:
    """What keeps the news from covering everything, if the caveat has not said it."""
    counts, doubts = result.counts, []
    told = ["no_result", "stale"] if _has_stale_findings(result) else ["no_result"]
    left = sum(counts.get(key, 0) for key in NOT_COMPARED if key not in told)
    if left and not caveat:
        doubts.append(
            f"{left:,} of {counts['series']:,} results were not compared"
            if left > 1
            else "1 result was not compared"
        )
    if slower := counts.get("within_noise"):
        doubts.append(f"{slower:,} ran slower, but no more than noise can explain")
    least = result.sensitivity.typical if result.sensitivity and counts["compared"] else 0
    if least > _LARGE_SLOWDOWN and not (
        caveat or any(finding.is_open and finding.metric for finding in result.findings)
    ):
        doubts.append(_would_show(least, "only what is "))
    return f"{capital('; '.join(doubts))}." if doubts else ""


def _has_stale_findings(result: Judgement) -> bool:
    return any(status_of(finding) is lines.NOT_RERUN for finding in result.findings)


def tests_counted(count: int, noun: str) -> str:
    """'2 failed tests', '2 tests not rerun'."""
    head, test, tail = noun.partition("test")
    return count_of(count, head + test) + tail


def _is_known(finding: Finding) -> bool:
    return (
        finding.state == "confirmed"
        and not finding.is_news
        and bool(finding.node or finding.kind != "outlier")
    )


def recoveries(findings: Sequence[Finding]) -> Iterator[str]:
    recovered = [finding for finding in findings if finding.state == "recovered"]
    if incidents := incidents_of(finding for finding in recovered if finding.metric):
        yield f"{len(incidents):,} recovered"
    if tests := sum(not finding.metric for finding in recovered):
        yield f"{count_of(tests, 'test')} recovered"


def _counted(findings: Sequence[Finding], nouns: dict[lines.Status, str]) -> list[str]:
    """'2 failed tests on 3 nodes'."""
    counted = []
    for status, noun in nouns.items():
        if same := [finding for finding in findings if status_of(finding) is status]:
            nodes = {node for finding in same for node in finding.failed_nodes if status is lines.FAILED}
            words = tests_counted(len(same), noun)
            if nodes:
                words += f" on {count_of(len(nodes), 'node') if len(nodes) > 1 else nodes.pop()}"
            counted.append(words)
    return counted


def _of_comparison(findings: Sequence[Finding]) -> list[str]:
    news = _counted(findings, {lines.REGRESSION: "regression", **_NEWS})
    if suspects := sum(status_of(finding) is lines.SUSPECT for finding in findings):
        news.append(f"{count_of(suspects, 'slowdown')} too noisy to judge")
    return news


def _of_night(result: Judgement) -> tuple[list[str], list[str]]:
    """What is news and what is known. Regressions are counted by incident."""
    findings, incidents = result.findings, incidents_of(result.findings)
    slower = [incident for incident in incidents if status_of(incident[0]) is lines.REGRESSION]
    fresh = [incident for incident in slower if any(f.is_news and f.trips for f in incident)]
    is_worse = all(f.got_worse for incident in fresh for f in incident if f.is_news and f.trips)
    words = (
        f"{count_of(len(fresh), 'regression')} got worse"
        if is_worse
        else count_of(len(fresh), "new regression")
    )
    news = [words] if fresh else []
    news += _counted([finding for finding in findings if finding.is_news], _NEWS)
    if suspects := sum(status_of(incident[0]) is lines.SUSPECT for incident in incidents):
        news.append(count_of(suspects, "suspected regression"))
    if worsening := sum(any(f.trips and f.more_runs for f in incident) for incident in slower):
        news.append(f"{count_of(worsening, 'regression')} may have got worse")
    known = []
    if count := len(slower) - len(fresh):
        # With no news, the subject has room to say which.
        is_alone, more = not (news or too_little(result)), ", and others" if count > 1 else ""
        known.append(
            f"{count:,} known ({in_brief(slower[0])}{more})"
            if is_alone
            else count_of(count, "known regression")
        )
    old = [finding for finding in findings if not finding.is_news]
    tally = Counter(map(status_of, old))
    known += [tests_counted(tally[status], noun) for status, noun in _KNOWN.items() if tally[status]]
    if again := sum(status_of(finding) is lines.FLAKY and finding.trips for finding in old):
        known.append(f"{count_of(again, 'flaky test')} failed again")
    return news, known


def coverage(result: Judgement, in_full: bool = False) -> str:
    """The counts that a verdict rests on, and how small a change it could have seen."""
    counts = result.counts
    if counts.get("nights") == 1:
        return f"This is the first night: {counts['series']:,} series, and nothing to compare them with yet."
    if _has_only_verdicts(result):
        return f"{count_of(counts['passed_unmeasured'], 'test')} passed; the logs hold no measurements."
    sentences = [f"{_compared(counts)}{_what_would_show(result, in_full)}."]
    if left := [f"{counts[key]:,} {meaning}" for key, meaning in NOT_COMPARED.items() if counts.get(key)]:
        sentences.append(f"Not compared: {', '.join(left)}.")
    return " ".join(sentences)


def _compared(counts: Mapping[str, int]) -> str:
    words = f"Compared {counts['compared']:,} of {counts['series']:,} series"
    if "nights" in counts:
        words += f" with {count_of(counts['nights'] - 1, 'earlier night')}"
    if single := counts.get("single_run"):
        words += (
            ", on one run a side"
            if single == counts["compared"]
            else f", {single:,} of them on one run a side"
        )
    return words


def _what_would_show(result: Judgement, in_full: bool) -> str:
    counts, sensitivity = result.counts, result.sensitivity
    if counts["disagreeing"]:
        return f"; the repeats of {counts['disagreeing']:,} disagree, so they give no number to judge"
    if not (sensitivity and counts["compared"]):
        return ""
    words = f"; {_would_show(sensitivity.typical)}"
    if "nights" in counts and sensitivity.typical <= _THREEFOLD:
        words += " in two nights"
    if in_full and sensitivity.noisy > 1.5 * sensitivity.typical:
        words += f", and in the noisiest series {_would_show(sensitivity.noisy)}"
    return words


def _has_only_verdicts(result: Judgement) -> bool:
    return not result.counts["series"] and result.counts["passed_unmeasured"] > 0


def _would_show(slowdown: float, lead_in: str = "") -> str:
    if slowdown > _THREEFOLD:
        return "the noise is too great to judge"
    return f"{lead_in}{speed_in_words(1 / (1 + slowdown))} would show"


def too_little(result: Judgement) -> str:
    """The words for a report that compared too little to be green, or ''."""
    counts = result.counts
    if counts.get("nights") == 1:
        return "first night, nothing to compare yet"
    if _has_only_verdicts(result):
        return ""
    if not counts["compared"]:
        whole = {"stale": "no new results", "not_rerun": "not rerun, so nothing was compared"}
        reasons = (words for key, words in whole.items() if counts.get(key) == counts["series"] > 0)
        return next(reasons, "nothing could be compared")
    is_under_half = 2 * counts["compared"] <= counts["series"]
    old = counts.get("stale", 0) + counts.get("not_rerun", 0)
    if 2 * counts["compared"] <= counts["series"] - old:
        return f"only {counts['compared']:,} of {counts['series']:,} tests compared"
    if counts["disagreeing"]:
        return f"{counts['disagreeing']:,} series whose repeats disagree"
    if counts.get("not_rerun") or (is_under_half and not _has_stale_findings(result)):
        return tests_counted(old, _NEWS[lines.NOT_RERUN])
    is_blind = result.sensitivity and result.sensitivity.typical > _TWOFOLD
    has_suspects = any(status_of(finding) is lines.SUSPECT for finding in result.findings)
    return "too noisy to judge" if is_blind and not has_suspects else ""


def _against(result: Judgement) -> str:
    if not isinstance(result, Comparison):
        return ""
    base, *others = (side.name for side in result.sides)
    named = {finding.side for finding in result.findings}
    return f"in {in_a_row([side for side in others if side in named] or others)} against {base}"
