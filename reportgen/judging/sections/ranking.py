"""The league table of `--by`, the winner of each test, and the curves behind them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reportgen.judging.points import label_of
from reportgen.judging.ranking.standings import Contest, Standings, standings_of
from reportgen.judging.sections.ranking_answer import PAGE, answer_of, figures_of, leads_in_words, remarks_on
from reportgen.judging.sections.ranking_charts import league_chart, overlay_charts, scaling_charts
from reportgen.model.blocks import Block, Charts, Heading, Heatmap, HeatmapPart, Listing, Prose
from reportgen.model.charts import fitted
from reportgen.model.cutting import PAGEFUL, SCREENFUL, cut
from reportgen.model.document import Page, Section
from reportgen.model.run import Run
from reportgen.model.schema import Row, real, share, text, whole
from reportgen.model.settings import Settings
from reportgen.model.summary import Item, Rank, Verdict
from reportgen.model.units import count_of
from reportgen.model.words import capital

_CONTESTS = (
    text("test", "Test"),
    text("sizes", "Sizes"),
    text("winner", "Fastest"),
    share("margin", "Faster by"),
    text("runner_up", "Than"),
    share("spread", "Spread of repeats"),
)


def ranking_section(run: Run, name: str, settings: Settings) -> Section:
    standings = standings_of(run, name, settings)
    if standings is None:
        why = f"no result has a number that can be ranked by {name}"
        answer = Verdict(f"no ranking by {name}", f"{capital(why)}.", "warning", ())
        return Section("ranking", attention=[Item("warning", "No ranking", why, "")], answer=answer)
    order = standings.scores.index.tolist() or standings.contenders
    scaling, overlays = scaling_charts(standings, name), overlay_charts(standings, order)
    league = [league_chart(standings, name)] if len(standings.scores) else []
    blocks = [
        *_league(standings, name),
        *(Prose(note, "remark") for note in standings.notes),
        Charts(league),
    ]
    blocks += [*_leads(standings), *_tests(standings, order)]
    for title, charts in (("Scaling", scaling), ("Curves, with the spread of repeats", overlays)):
        if charts:
            blocks += [Heading(title), Charts(charts)]
    remark = (
        "Only tests that every contender ran are scored; 1 means fastest in them all. "
        "A difference within the spread of repeats is a tie; "
        f"so is one under {standings.floor:.0%} where there are no repeats."
    )
    page = Page(PAGE, f"The fastest by {name}, and where it wins", blocks, f"Ranking by {name}", remark)
    return Section(
        "ranking",
        [page],
        figures=figures_of(standings, name),
        attention=list(remarks_on(standings, name)),
        charts=[*league, *(scaling or overlays)][:2],
        ranking=[Rank(str(contender), round(score, 6)) for contender, score in standings.scores.items()],
        answer=answer_of(standings, name),
    )


def _league(standings: Standings, name: str) -> Iterator[Block]:
    if (scores := standings.scores).empty:
        return
    wins = Counter(contest.winner for contest in standings.contests if not contest.is_tie)
    ties = Counter(one for c in standings.contests if c.is_tie for one in (c.winner, c.runner_up))
    tests_run = standings.speeds.count().to_dict()
    rows: list[Row] = [
        {
            "rank": rank,
            "name": one,
            "score": score,
            "tests": tests_run[one],
            "wins": wins[one],
            "ties": ties[one],
            "slower": float(1 - score / scores.iloc[0]) or None,
        }
        for rank, (one, score) in enumerate(zip(scores.index, scores, strict=True), start=1)
    ]
    columns = [
        text("name", capital(name)),
        whole("rank", "Rank"),
        real("score", "Score", number_format="0.000"),
        share("slower", "Slower than the first by"),
        whole("wins", "Wins"),
        whole("ties", "Ties"),
        whole("tests", "Tests run"),
    ]
    ends = cut(rows, PAGEFUL, "contenders, from both ends", "ends")
    shared = count_of(len(standings.scored), "test")
    yield Heading("League table")
    yield Listing(columns, ends.shown)
    yield from ends.remarks()
    yield Prose(
        f"Scores rest on {shared} of {len(standings.tests):,}. A win is one test over one range of sizes.",
        "remark",
    )


def _leads(standings: Standings) -> Iterator[Block]:
    changing = [test for test, leads in standings.leads.items() if len(leads) > 1]
    if not changing:
        return
    first = cut(changing, PAGEFUL, "tests")
    yield Heading("Where the lead changes")
    for test in first.shown:
        yield Prose(f"{standings.tests[test]}: {leads_in_words(standings.leads[test], SCREENFUL)}.")
    yield from first.remarks()


def _tests(standings: Standings, order: Sequence[str]) -> Iterator[Block]:
    contests = standings.contests
    if not contests:
        return
    yield Heading("The fastest in each test")
    by_margin = sorted(range(len(contests)), key=lambda at: -contests[at].margin)
    widest = cut(by_margin, PAGEFUL, "contests, those with the widest margins")
    yield Listing(_CONTESTS, [_contest_row(standings, contests[at]) for at in sorted(widest.shown)])
    yield from widest.remarks()
    if 2 < len(order) <= SCREENFUL:
        speeds = standings.speeds.dropna(how="all")[list(order)][:PAGEFUL]
        rows = [{"test": standings.tests[test]} for test in speeds.index]
        part = HeatmapPart("", [fitted(one, 24) for one in order], rows, speeds.to_numpy(), speeds.to_numpy())
        yield Heading("Speed against the best")
        yield Heatmap([text("test", "Test")], [part], deepest=4, number_format="0%")


def _contest_row(standings: Standings, contest: Contest) -> Row:
    sizes = " to ".join(filter(None, dict.fromkeys(map(label_of, contest.sizes))))
    row: Row = {
        "test": standings.tests[contest.test],
        "sizes": sizes or None,
        "spread": contest.spread,
    }
    if contest.is_tie:
        return row | {"winner": f"tie: {contest.winner} and {contest.runner_up}"}
    return row | {"winner": contest.winner, "margin": contest.margin, "runner_up": contest.runner_up}
