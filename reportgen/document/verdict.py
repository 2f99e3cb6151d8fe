"""The verdict on one run. It is green only if the logs show finished, valid runs and all could be read."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from reportgen.document.trouble import Trouble
from reportgen.model.document import Section
from reportgen.model.names import sweep_name
from reportgen.model.summary import Item, Summary, Tone, Verdict
from reportgen.model.units import count_of
from reportgen.model.words import capital, in_a_row

_NODES_NAMED = 4
_FEW_UNKNOWN = 0.05
"""Up to this share of the files read, those of no known format get only a line below the verdict."""
_NO_MARKS = ' "Passed" means finished with valid results; no pass marks were set.'


def own_verdict(trouble: Trouble, sections: Sequence[Section], has_marks: bool) -> Verdict:
    """For a run that is not set against others. If it was asked a question, the answer comes first."""
    verdict = _of_the_logs(trouble, sections, has_marks)
    answer = next((section.answer for section in sections if section.answer), None)
    if answer is None:
        return verdict
    return verdict._replace(
        headline=f"{answer.headline}, {verdict.headline}",
        sentence=f"{answer.sentence} {verdict.sentence}",
    )


def _of_the_logs(trouble: Trouble, sections: Sequence[Section], has_marks: bool) -> Verdict:
    alarms = [section.alarm for section in sections if section.alarm]
    if trouble.failed:
        return _of_failures(trouble, alarms)
    if not alarms:
        return _without_bad_news(trouble, sections, has_marks)
    sentence = f"{capital(in_a_row(alarms))}{_slow_nodes(sections)}."
    if statuses := trouble.statuses:
        finished = f"{count_of(statuses['passed'], 'test')} finished with valid results"
        sentence += f" {', '.join([finished, *_undecided(statuses)])}."
    return Verdict(", ".join(alarms), sentence, "bad", ())


def _of_failures(trouble: Trouble, alarms: Sequence[str]) -> Verdict:
    failed, passed = trouble.failed, trouble.statuses["passed"]
    some = f"{len(failed):,} of {len(failed) + passed:,} tests" if passed else count_of(len(failed), "test")
    which = f": {sweep_name(failed[0])} ({failed[0]['failure']})" if len(failed) == 1 else ""
    sentence = "; ".join([f"{some} failed{which}", *alarms, *_undecided(trouble.statuses)])
    headline = ", ".join([count_of(len(failed), "failed test"), *alarms])
    return Verdict(headline, f"{sentence}.", "bad", tuple(trouble.failure_items()))


def _without_bad_news(trouble: Trouble, sections: Sequence[Section], has_marks: bool) -> Verdict:
    statuses, undecided = trouble.statuses, _undecided(trouble.statuses)
    passed = _passed(statuses, is_all=not (undecided or trouble.unread or trouble.has_many_unknown))
    doubts = [section.doubt for section in sections if section.doubt]
    headline = ", ".join([passed, *undecided, *doubts])
    clauses = [capital(headline), *(section.result for section in sections if section.result)]
    if not statuses and (read := [section.holds for section in sections if section.holds]):
        clauses[0] += f" in {in_a_row(read)}"
    items = [*trouble.layout_items(), *(item for section in sections for item in section.attention)]
    to_check = sum(item.tone in ("bad", "warning") for item in items)
    if to_check and not doubts:
        clauses.append(f"{count_of(to_check, 'thing')} to check")
    sentence = "; ".join(clauses) + "."
    if to_check or statuses["unknown"] or (undecided and not statuses["passed"]):
        return Verdict(headline, sentence, "warning", ())
    if undecided:
        return Verdict(headline, sentence, "neutral", ())
    if statuses["passed"] and not (has_marks or trouble.unread or any(one.ranking for one in sections)):
        sentence += _NO_MARKS
    return Verdict(headline, sentence, "good", ())


def with_doubt(verdict: Verdict, doubt: str) -> Verdict:
    if not doubt:
        return verdict
    tone: Tone = "bad" if verdict.tone == "bad" else "warning"
    headline, sentence = f"{verdict.headline}, {doubt}", f"{verdict.sentence} {capital(doubt)}."
    return verdict._replace(headline=headline, sentence=sentence, tone=tone)


def with_late_doubt(summary: Summary, doubt: str, items: Sequence[Item]) -> Summary:
    """For a doubt that arises once the report is made."""
    verdict = with_doubt(Verdict(summary.headline, summary.verdict, summary.tone, ()), doubt)
    attention = worst_first([*summary.attention, *items])
    return replace(
        summary, headline=verdict.headline, verdict=verdict.sentence, tone=verdict.tone, attention=attention
    )


def with_unread(verdict: Verdict, trouble: Trouble) -> Verdict:
    """Whatever else the verdict says, it counts what could not be read."""
    if trouble.has_many_unknown and len(trouble.unknown) > _FEW_UNKNOWN * trouble.files_read:
        # Green would speak for the whole folder.
        is_partial = verdict.tone == "good" and len(trouble.unknown) > trouble.files_read
        sentence = f"{verdict.sentence} {len(trouble.unknown):,} text files of no known format were not read."
        verdict = verdict._replace(sentence=sentence, tone="neutral" if is_partial else verdict.tone)
    if not (count := len(trouble.unread)):
        return verdict
    noun = "unread file" if any(file["status"] == "unread" for file in trouble.unread) else "damaged file"
    return verdict._replace(
        headline=f"{verdict.headline}, {count_of(count, noun)}",
        sentence=f"{verdict.sentence} {count_of(count, 'file')} could not be read in full.",
        tone="bad" if verdict.tone == "bad" else "warning",
    )


def worst_first(items: Sequence[Item]) -> tuple[Item, ...]:
    order: tuple[Tone, ...] = ("bad", "warning", "neutral", "good")
    return tuple(sorted(dict.fromkeys(items), key=lambda item: order.index(item.tone)))


def _slow_nodes(sections: Sequence[Section]) -> str:
    """Their names, if they are few and are all the bad news that there is."""
    troubled = [section for section in sections if section.alarm]
    nodes = troubled[0].culprits if len(troubled) == 1 else ()
    return f": {in_a_row(nodes)}" if 0 < len(nodes) <= _NODES_NAMED else ""


def _passed(statuses: Counter[str], is_all: bool) -> str:
    count = statuses["passed"]
    if not count:
        return "no test passed" if statuses else "no failures"
    if is_all:
        return f"all {count:,} tests passed" if count > 1 else "the test passed"
    return f"{count_of(count, 'test')} passed"


def _undecided(statuses: Counter[str]) -> list[str]:
    words = {"skipped": "skipped", "unknown": "with no verdict"}
    return [f"{statuses[status]:,} {word}" for status, word in words.items() if statuses[status]]
