"""What the Summary says of a ranking: who wins, at which sizes, and what the score leaves out."""

from collections.abc import Iterator, Sequence

from reportgen.judging.points import span_of
from reportgen.judging.ranking.standings import Lead, Standings
from reportgen.model.charts import fitted
from reportgen.model.cutting import FEW, first_and_rest
from reportgen.model.grouping import grouped_by
from reportgen.model.summary import Figure, Item, Verdict
from reportgen.model.units import count_of
from reportgen.model.words import and_others, capital, listed, speed_in_words

PAGE = "Ranking"


def answer_of(standings: Standings, name: str) -> Verdict:
    if standings.scores.empty:
        sentence = f"No ranking by {name}: {_why_no_score(standings, name)}."
        return Verdict(f"no ranking by {name}", sentence, "warning", ())
    first, second = standings.scores.index[:2]
    if _is_tie(standings):
        headline = f"no {name} is clearly the fastest"
        sentence = f"{capital(headline)}: {first} and {second} are level."
    else:
        headline = f"{first} is the fastest {name}"
        sentence = f"By {name}, {first} leads and is {_margin(standings)} on average."
    if len(standings.scored) < len(standings.tests):
        headline += f" ({len(standings.scored):,} of {len(standings.tests):,} tests scored)"
    sentences = [sentence, _changes_of_lead(standings), *_limits(standings)]
    return Verdict(headline, " ".join(filter(None, sentences)), "neutral", ())


def figures_of(standings: Standings, name: str) -> list[Figure]:
    """The winner, and then who wins at which sizes. Tests with the same leads share a figure."""
    if standings.scores.empty:
        return []
    first, second = standings.scores.index[:2]
    label, over = f"Fastest {name}", f"over {count_of(len(standings.scored), 'test')}"
    if _is_tie(standings):
        figures = [Figure(label, "A tie", f"{first} and {second}, {over}", PAGE)]
    else:
        figures = [Figure(label, fitted(str(first), 24), f"{_margin(standings)}, {over}", PAGE)]
    for leads, tests in _tests_by_leads(standings)[:FEW]:
        value = ", then ".join(lead.winner for lead in leads) if len(leads) <= 2 else "It varies"
        figures.append(Figure(f"Fastest in {tests}", fitted(value, 24), leads_in_words(leads), PAGE))
    return figures


def leads_in_words(leads: Sequence[Lead], most: int = FEW) -> str:
    """'east from 8 B to 1 MiB, west at 4 MiB'."""
    return listed([f"{lead.winner} {span_of(lead.sizes)}" for lead in leads], most)


def remarks_on(standings: Standings, name: str) -> Iterator[Item]:
    if standings.scores.empty:
        yield Item("warning", "No ranking", _why_no_score(standings, name), PAGE)
    yield from _unlike_logs(standings)
    yield from _absent_tests(standings)
    usable = {*standings.cells["test"], *(one.test for one in standings.unlike)}
    if unusable := [name for test, name in standings.tests.items() if test not in usable]:
        why = "their units differ, or they have no valid number above zero"
        yield Item("warning", "Not ranked", f"{listed(unusable, 2)}: {why}", PAGE)
    if standings.unranked:
        said = f"{count_of(standings.unranked, 'file')} with results had no {name}"
        yield Item("neutral", "Not ranked", said, PAGE)
    if short := standings.lacking_sizes().to_dict():
        who = listed([f"{contender} in {count_of(count, 'test')}" for contender, count in short.items()])
        said = f"only the sizes that all ran are scored, and some are lacking for {who}"
        yield Item("neutral", "Ranked in part", said, PAGE)
    if standings.matched_across:
        said = f"tests are matched although these change with {name}: {', '.join(standings.matched_across)}"
        yield Item("neutral", "Not all alike", said, PAGE)
    if standings.entries:
        each = [f"{contender} ({listed(entries)})" for contender, entries in standings.entries.items()]
        yield Item("neutral", "Several set-ups", f"in each test the fastest counts for {listed(each)}", PAGE)


def _is_tie(standings: Standings) -> bool:
    (first, best), (_, next_best) = list(standings.scores.items())[:2]
    only_ties = all(contest.is_tie for contest in standings.contests if contest.winner == first)
    return only_ties and best / next_best - 1 < standings.floor


def _margin(standings: Standings) -> str:
    (_, best), (second, next_best) = list(standings.scores.items())[:2]
    return f"{speed_in_words(best / next_best)} than {second}"


def _why_no_score(standings: Standings, name: str) -> str:
    if len(standings.contenders) == 1:
        return f"every result has {name} = {standings.contenders[0]}"
    if standings.unlike:
        who = listed(list(dict.fromkeys(one.contender for one in standings.unlike)))
        return f"there are several unlike logs of one test for {who}"
    return f"no test has a result for every value of {name}"


def _tests_by_leads(standings: Standings) -> list[tuple[Sequence[Lead], str]]:
    """The scored tests, named together where their leads are the same. The largest groups come first."""
    tests = [test for test in standings.scored if test in standings.leads]
    alike = grouped_by(tests, lambda test: tuple(standings.leads[test]))
    in_order = sorted(alike.items(), key=lambda one: (-len(one[1]), len(one[0]) == 1, len(one[0])))
    return [
        (leads, and_others(standings.tests[own[0]], len(own) - 1, "other test")) for leads, own in in_order
    ]


def _changes_of_lead(standings: Standings) -> str:
    changing = [(leads, tests) for leads, tests in _tests_by_leads(standings) if len(leads) > 1]
    if len(changing) == 1 and len(changing[0][0]) <= FEW:
        [(leads, tests)] = changing
        return f"The lead changes in {tests}: {leads_in_words(leads)}."
    every = [leads for test in standings.scored if len(leads := standings.leads.get(test, [])) > 1]
    if not every:
        return ""
    (small, large), *others = {(leads[0].winner, leads[-1].winner) for leads in every}
    ends = "" if others or small == large else f": {small} wins the smaller, and {large} the larger"
    return f"The lead changes with size in {count_of(len(every), 'test')}{ends}."


def _limits(standings: Standings) -> Iterator[str]:
    """What the score does not rest on."""
    if len(standings.scored) < len(standings.tests):
        why = [f"{one} lacks {len(tests):,}" for one, tests in standings.lacking.items()]
        why = [listed(why)] if why else []
        if unlike := {one.test for one in standings.unlike}:
            whose = listed(list(dict.fromkeys(one.contender for one in standings.unlike)))
            why.append(f"the logs of {whose} disagree in {count_of(len(unlike), 'test')}")
        sentence = f"The score rests on {len(standings.scored):,} of {len(standings.tests):,} tests"
        yield f"{sentence}: {'; '.join(why)}." if why else f"{sentence}."
    if standings.without_results:
        yield f"Nothing could be ranked for {listed(standings.without_results)}."


def _absent_tests(standings: Standings) -> Iterator[Item]:
    named, rest = first_and_rest(list(standings.lacking.items()), FEW)
    for contender, tests in named:
        names = and_others(standings.tests[tests[0]], len(tests) - 1, "other test")
        yield Item("warning", "Not scored", f"{contender} has no result for {names}", PAGE)
    if rest:
        yield Item("warning", "Not scored", f"{listed([one for one, _ in rest])} lack tests too", PAGE)
    if standings.without_results:
        said = f"only failed tests were found for {listed(standings.without_results)}"
        yield Item("warning", "Not ranked", said, PAGE)


def _unlike_logs(standings: Standings) -> Iterator[Item]:
    """A line for each contender, with the logs of its first such test."""
    for contender, own in grouped_by(standings.unlike, lambda one: one.contender).items():
        tests = and_others(standings.tests[own[0].test], len(own) - 1, "other test")
        advice = ". --where picks one" if standings.scores.empty else ""
        logs = listed(own[0].logs, FEW if advice else 2)
        yield Item("warning", "Not scored", f"{contender} has unlike logs of {tests}: {logs}{advice}", PAGE)
