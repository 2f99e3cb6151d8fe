"""What each kernel and workload is estimated to do on other GPUs. Every estimate is shown as a range."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from reportgen.kinds.projection.estimate import FAR_FROM_ROOF_ERROR, NEAR_ROOF, NEAR_ROOF_ERROR
from reportgen.kinds.projection.table import PROJECTIONS
from reportgen.kinds.projection.totals import Total, totals
from reportgen.kinds.roofline.footnotes import footnotes_of
from reportgen.kinds.roofline.names import distinct_kernels, short_device
from reportgen.model.bar_charts import Bar, across_the_page, bar_chart
from reportgen.model.blocks import LINK, Block, Heading, Listing, Prose, index_of
from reportgen.model.charts import Axis, Chart, fitted
from reportgen.model.cutting import FEW, IN_THE_DATA, SCREENFUL, TOP, cut
from reportgen.model.data_pages import data_page
from reportgen.model.document import Page, Section
from reportgen.model.grouping import distinct_names
from reportgen.model.repeats import repeats_disagree
from reportgen.model.run import Run
from reportgen.model.schema import Row, share, text
from reportgen.model.settings import Settings
from reportgen.model.summary import Figure, Item
from reportgen.model.units import count_of, duration, percent, time_unit
from reportgen.model.words import capital

PAGE = "Projection"
_PLACES = (["folder"], ["source"], ["source", "node", "logged_settings", "device"])
_RANGE = ("speedup_low", "speedup", "speedup_high")
_TIMED = ("calls", "time_us", "roof_fraction", "predicted_us", *_RANGE, "bound", "wave_scaling_us")
_UNTIMED = ("gflops", "roof_fraction", "predicted_gflops", *_RANGE, "bound")
_REMARK = (
    "Estimates from data-sheet peaks, not measurements. About half of true values lie outside the range. "
    f"Kernels above {NEAR_ROOF:.0%} of their roof were typically {NEAR_ROOF_ERROR:.0%} off, and the rest "
    f"{FAR_FROM_ROOF_ERROR:.0%}. No MI300-class GPU was among those checked."
)


def sections(run: Run, settings: Settings) -> Iterator[Section]:
    found = sorted(totals(run.projections), key=lambda total: (not total.projected, -(total.total_us or 0)))
    if not found:
        return
    titled = _titled(found)
    overview = [
        total._asdict()
        | {"speedup_low": total.speedup_low, "speedup_high": total.speedup_high}
        | {"title": title, LINK: f"projection:{title}", "predicted_total_us": total.predicted_us}
        for title, total in titled.items()
        if total.speedup
    ]
    columns = [PROJECTIONS[name] for name in ("total_us", "predicted_total_us", *_RANGE)]
    blocks: list[Block] = [
        index_of([text("title", "Work"), *columns, share("coverage", "Share of time covered")], overview)
    ]
    in_full = cut(list(titled.items()), SCREENFUL, "pieces of work in full")
    blocks += in_full.remarks(IN_THE_DATA)
    for title, total in in_full.shown:
        blocks += [Heading(title, f"projection:{title}"), Prose(_account(total))]
        if chart := _chart(title, total):
            blocks.append(across_the_page(chart))
        blocks += _rows(total) if total.speedup else _reasons(total)
    answers = "Estimates of what each kernel would do on another GPU"
    yield Section(
        "projection",
        [Page(PAGE, answers, blocks, "Projection onto other GPUs", _REMARK)],
        data_page("Data - projections", "Every estimate", run, PROJECTIONS, run.projections, ["device_id"]),
        figures=list(_figures(found)),
        attention=list(_left_out(found)),
        charts=list(islice(filter(None, map(_chart, titled, found)), 1)),
    )


def _subject(total: Total) -> str:
    return str(total.rows[0]["workload"] or "Kernels")


def _origin(total: Total) -> str:
    return short_device(total.rows[0]["device"] or total.rows[0]["device_id"] or "unknown GPU")


def _target(total: Total) -> str:
    return short_device(total.rows[0]["target_name"])


def _noun(total: Total) -> str:
    return "GEMM" if total.rows[0]["workload"] else "kernel"


def _titled(found: list[Total]) -> dict[str, Total]:
    """'Kernels: MI300X to MI355X', with as much of its place as tells it from the others."""
    choices = []
    for total in found:
        plain = f"{_subject(total)}: {_origin(total)} to {_target(total)}"
        places = (", ".join(filter(None, map(total.rows[0].get, columns))) for columns in _PLACES)
        choices.append([plain, *(f"{plain} ({place})" for place in places)])
    return dict(zip(distinct_names(choices), found, strict=True))


def _speedup(total: Total) -> str:
    if total.speedup_low and total.speedup_high:
        return f"{total.speedup_low:.2f}x to {total.speedup_high:.2f}x"
    return f"about {total.speedup:.2f}x"


def _account(total: Total) -> str:
    count = count_of(len(total.rows), _noun(total))
    if not total.speedup:
        return f"No estimate for {count}."
    covered = count if total.projected == len(total.rows) else f"{total.projected:,} of {count}"
    error = f"typical error {total.typical_error:.0%}" if total.typical_error else "error not measured"
    if not (total.total_us and total.predicted_us):
        typical = f"The median estimated speed-up of {covered} is {_speedup(total)} ({error})."
        return f"{typical} There are no times to total."
    if total.coverage and total.coverage < 1:
        covered += f" ({percent(total.coverage)} of the time)"
    weights = "weighted by calls" if any(row["calls"] for row in total.rows) else "one call each"
    ends = filter(None, (total.speedup_high, total.speedup_low))
    there = " to ".join(map(duration, [total.total_us / speedup for speedup in ends] or [total.predicted_us]))
    scaled = f" Wave scaling estimates {duration(total.wave_scaling_us)}." if total.wave_scaling_us else ""
    return (
        f"{duration(total.total_us)} now, an estimated {there} there: a speed-up of {_speedup(total)} "
        f"({error}) for {covered}, {weights}.{scaled}"
    )


def _figures(found: list[Total]) -> Iterator[Figure]:
    """For each target, the longest piece of work."""
    longest = {_target(total): total for total in reversed(found) if total.speedup}
    for target, total in reversed(longest.items()):
        if any(repeats_disagree(row["spread"]) for row in total.rows):
            continue
        covered = f", {percent(total.coverage)} of the time" if total.coverage and total.coverage < 1 else ""
        likeliest = f"most likely {total.speedup:.2f}x" if total.typical_error else "error not measured"
        detail = f"{_subject(total)} from {_origin(total)}{covered}; {likeliest}"
        yield Figure(f"Estimated speed-up on {target}", _speedup(total), detail, PAGE)


def _left_out(found: list[Total]) -> Iterator[Item]:
    """One line for the measured work that has no estimate, with its commonest reason."""
    missing = [
        (_target(total), _noun(total), row["note"])
        for total in found
        for row in total.rows
        if not row["speedup"] and (row["time_us"] or row["gflops"])
    ]
    reasons = Counter(note for _, _, note in missing)
    if reasons:
        [(reason, _)] = reasons.most_common(1)
        first_target = next(target for target, _, note in missing if note == reason)
        nouns = [noun for target, noun, _ in missing if target == first_target]
        count = count_of(len(nouns), nouns[0] if len(set(nouns)) == 1 else "result")
        others = f" (and {count_of(len(reasons) - 1, 'other reason')})" if len(reasons) > 1 else ""
        yield Item("neutral", "No estimate", f"{count} {reason}{others}", PAGE)


def _names(rows: list[Row], width: int) -> list[str]:
    if rows[0]["workload"]:
        return [row["kernel"] for row in rows]
    kernels = distinct_kernels((row["kernel"] for row in rows), width)
    sizes = (None if row["problem_size"] is None else f"size {row['problem_size']:,}" for row in rows)
    return [
        ", ".join(filter(None, (kernels[row["kernel"]], row["precision"], size)))
        for row, size in zip(rows, sizes, strict=True)
    ]


def _chart(title: str, total: Total) -> Chart | None:
    """Time now and there, or speed-ups where there are no times. Whiskers show each estimate's range."""
    timed = [row for row in total.rows if row["predicted_total_us"]]
    rows = timed or [row for row in total.rows if row["speedup"]]
    if not rows:
        return None
    top = cut(rows, TOP)
    title, names = top.titled(f"{fitted(title, 60)}, estimated"), _names(top.shown, 32)
    named, names_title = zip(names, top.shown, strict=True), "m x n x k" if rows[0]["workload"] else "Kernel"
    if not timed:
        bars = [
            Bar(name, row["speedup"], low=row["speedup_low"], high=row["speedup_high"]) for name, row in named
        ]
        return bar_chart(title, names_title, Axis("Estimated speed-up (x)"), bars)
    unit, scale = time_unit(max(rows[0]["total_us"], rows[0]["predicted_total_us"]))
    bars = []
    for name, row in named:
        now = row["total_us"] * scale
        most, least = (row[end] and now / row[end] for end in ("speedup_low", "speedup_high"))
        bars.append(Bar(name, now / row["speedup"], before=now, low=least, high=most))
    legend = "Measured", f"Estimated on {_target(total)}"
    return bar_chart(title, names_title, Axis(f"Time of all calls ({unit})"), bars, legend)


def _reasons(total: Total) -> Iterator[Block]:
    for note, _ in Counter(row["note"] for row in total.rows if row["note"]).most_common(FEW):
        yield Prose(f"{capital(note)}.", "remark")


def _remarks(row: Row) -> list[str]:
    assumed = [f"assumed: {one}" for one in (row["assumed"] or "").split("; ") if one]
    return [row["note"], *assumed] if row["note"] else assumed


def _rows(total: Total) -> Iterator[Block]:
    longest = cut(total.rows, SCREENFUL, "rows, longest first")
    top = longest.shown
    marks, footnotes = footnotes_of([_remarks(row) for row in top])
    rows = [
        row | {"name": name, "notes": mark or None}
        for row, name, mark in zip(top, _names(top, 70), marks, strict=True)
    ]
    columns = [PROJECTIONS[name] for name in (_TIMED if any(row["time_us"] for row in top) else _UNTIMED)]
    first = text("name", "GEMM (m x n x k)" if top[0]["workload"] else "Kernel")
    yield Listing([first, *columns, text("notes", "Notes")], rows)
    yield from (Prose(footnote, "remark") for footnote in footnotes)
    yield from longest.remarks(IN_THE_DATA)
