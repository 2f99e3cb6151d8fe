"""The ROCm Validation Suite: each action's verdict, and the numbers of gst, babel, pbqt, pebb and iet."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from reportgen.parsing.console import Dialect, Output, outputs_in
from reportgen.parsing.contract import Format, Head, InputFile
from reportgen.parsing.failures import Failure, RunError
from reportgen.parsing.numbers import NUMBER
from reportgen.parsing.readings import Link, Reading, add_readings, link_readings, not_a_result
from reportgen.parsing.results import NO_NUMBERS, Results, TestStatus

_STAMP = r"\[(?:RESULT|INFO|ERROR|DEBUG) *\] ?\[ *\d+\.\d+ *\]"
_BARE_ACTION = r"([\w-]{1,100})(?= +(?:gst|iet|pebb|pbqt|mem|smqt|peqt|rcqt) )"
"""Early releases put no brackets around an action's name."""
_SUMMARY = "ROCm Validation Suite (RVS) Summary"
_ERROR = r"RVS-(?:ERROR \[|[A-Z]+: internal error)"
_DIALECT = Dialect(
    "rvs",
    rf"(?P<row>{_STAMP}|{_ERROR})|(?P<summary>\| +ROCm Validation Suite)",
    r"\[RESULT|RVS-|[|+][ =-]|\d+ +[A-Z]",
)
_GPU = r"(?:\[GPU:: *|\b(?:gst|perf|edp|iet|babel|mem) +)(\d+)\]?"
_GEMM_RATE = rf"{_GPU} +GFLOPS +({NUMBER}) +Target (?:GFLOPS|stress) *: *({NUMBER}) +met *: *(TRUE|FALSE)"
"""gst's result is the line with the target. The rates during its ramp and intervals are not results."""
_LINK = (
    r"(p2p|pcie)-bandwidth *(?:\[ *\d+/ *\d+\])?(.{1,200}?)(bidirectional: *\w+|h2d:+ *\w+ +d2h:+ *\w+) +"
    rf"({NUMBER}) GBps +duration"
)
_ALL_TO_ALL_LINK = rf"a2a-(p2p)-bandwidth *(?:\[ *\d+/ *\d+\])?(.{{1,200}}?)() ({NUMBER}) GBps"
_AGGREGATE = (
    rf"a2a-(?:gpu-)?bandwidth (?:\[GPU:: *\d+ - +(\d+) )?.*Aggregate (?:peer )?bandwidth: *({NUMBER}) GBps"
)
_KERNEL = rf"(?<!\d)(\d+) +(Read|Write|Copy|Mul|Add|Triad|Dot) +({NUMBER}) +{NUMBER} "
_VERDICT = r"(?i)(?:\bpass *: *|peqt +|smqt +|mem Test \d+ *: *)(TRUE|FALSE|PASS|FAIL)"
_HEADLINES = ("triad_bandwidth", "aggregate_bandwidth")
_GIVES_NUMBERS = ("gst", "perf", "edp", "babel", "pbqt", "pebb")
_FAILURES: dict[str, Failure] = {"gst": "too slow", "iet": "too slow", "gm": "too slow", "mem": "wrong data"}
_SPINNER_ROW = r"\| (\S[^|]*?) *\| (\w+) *\| [-|/\\]{4} "
"""With -q the box comes first, and this row is redrawn until its action ends."""
_FACTS = {"RVS version": "rvs", "ROCm version": "rocm", "amdgpu version": "amdgpu", "Operating System": "os"}


@dataclass
class _Action:
    line: int
    module: str = ""
    readings: list[Reading] = field(default_factory=list)
    links: dict[str, list[Link]] = field(default_factory=lambda: defaultdict(list))
    """Under the metric's name."""
    peak_watts: dict[str, Reading] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)
    """The GPUs that have begun and not ended."""
    has_gap: bool = False
    """A link was not measured, as happens when the action is too short."""
    needs_no_numbers: bool = False
    """It lists which GPUs are peers, was not logged, or prints a table that another format reads."""
    is_running: bool = False
    passed: bool | None = None
    error: RunError | None = None

    def fail(self, line: int, failure: Failure, message: str) -> None:
        self.error = self.error or RunError(failure, message, line=line)

    def judge(self, has_passed: bool) -> None:
        """One verdict of several, as for each GPU. It passes only if all say so."""
        self.passed = has_passed and self.passed is not False


def _recognises(head: Head) -> bool:
    stamped = rf"{_STAMP} *(?:\[|Action|{_BARE_ACTION})"
    return _SUMMARY in head.text or head.shows({"[RESULT]": stamped, "RVS-": f"^{_ERROR}"})


def _read(file: InputFile, results: Results) -> None:
    for output in outputs_in(file, _DIALECT, results):
        session = _Session(output)
        key = {"suite": "rvs", **output.launch.place()}
        error = output.error(has_results=bool(session.actions))
        results.note_rows(session.messages)
        for line, name, value in session.facts:
            results.fact(file, line, name, value)
        if session.unindexed:
            results.remark(file, f"its GPUs from #1 on have the ids {', '.join(session.unindexed)}")
        for position, (name, action) in enumerate(session.actions.items(), start=1):
            benchmark = name if name.startswith(action.module) else f"{action.module} {name}"
            readings = sorted(action.readings, key=lambda reading: reading.metric not in _HEADLINES)
            for metric, links in action.links.items():
                readings += link_readings(links, metric)
            readings += action.peak_watts.values()
            add_readings(results, file, key | {"benchmark": benchmark, "device": session.device}, readings)
            is_last = position == len(session.actions) and not session.has_summary
            ending = error if is_last or action.is_running else None
            status, failure = _outcome(action, readings, ending, session.has_summary)
            test = key | {"op": action.module, "label": name}
            if action.module in _GIVES_NUMBERS and not (readings or action.needs_no_numbers or failure):
                results.test(file, action.line, test, "unknown", None, NO_NUMBERS)
            else:
                results.ended(file, action.line, test, failure, status, gives_numbers=False)
            results.used(file)
        if error and not session.actions:
            results.ended(file, output.line, key, error)


def _outcome(
    action: _Action, readings: list[Reading], ending: RunError | None, has_summary: bool
) -> tuple[TestStatus, RunError | None]:
    failure = action.error or not_a_result(readings) or ending
    if not failure and action.passed is False:
        # An action that gave up before its numbers was not too slow.
        kind = None if action.unfinished else _FAILURES.get(action.module)
        failure = RunError(kind or "check failed", "RVS reported FAIL", line=action.line)
    has_verdict = has_summary and action.passed
    if not failure and (action.is_running or (action.unfinished and not has_verdict)):
        failure = RunError("cut short", "the action ends before its results", line=action.line)
    has_evidence = action.passed or (readings and action.module in _GIVES_NUMBERS and not action.has_gap)
    return "passed" if has_evidence else "unknown", failure


class _Session:
    """One run of rvs: its actions, and the box that closes it in newer versions."""

    def __init__(self, output: Output) -> None:
        self.actions: dict[str, _Action] = {}
        self.facts: list[tuple[int, str, str]] = []
        self.messages: set[int] = set()
        """The lines that RVS stamped. Of an action's many readings, most only show its progress."""
        self.has_summary = _SUMMARY in output.text
        self._latest: _Action | None = None
        self._unit = "MB/s"
        # GPU ids differ from node to node, so a GPU goes by its index wherever the box gives that.
        box = output.text.partition(_SUMMARY)[2]
        named = re.findall(r"\| ([A-Za-z][^|\n]{1,60}?) - +(\d+) +(?=\|)", box)
        indices = re.findall(r"\| +(\d+) - +\d+ - +\w{4}:", box)
        self._indices: dict[str, str] = {gpu: index for (_, gpu), index in zip(named, indices, strict=False)}
        self.unindexed: list[str] = []
        """The ids of the other GPUs, which go by their rank in this list."""
        self.device = ", ".join(sorted({name for name, _ in named})) or None
        self._read(output)
        # The ids are known only now.
        if self.unindexed:
            self.unindexed.sort(key=int)
            self._indices |= {gpu: f"#{rank}" for rank, gpu in enumerate(self.unindexed, start=1)}
            self._read(output)

    def _read(self, output: Output) -> None:
        self.actions, self.facts, self._latest = {}, [], None
        for line, text in enumerate(output.text.split("\n"), start=output.line):
            self._see(line, text.strip())

    def _gpu(self, gpu: str) -> str:
        if gpu not in self._indices and gpu not in self.unindexed:
            self.unindexed.append(gpu)
        return self._indices.get(gpu, gpu)

    def _action(self, name: str, line: int, module: str = "") -> _Action:
        action = self._latest = self.actions.setdefault(name, _Action(line))
        action.module = action.module or module.lower()
        return action

    def _see(self, line: int, text: str) -> None:
        if match := re.match(_SPINNER_ROW, text):
            self._boxed_action(match[1], line, match[2]).is_running = True
        elif text.startswith("|"):
            self._see_box(line, [cell.strip() for cell in text.strip("|").split("|")])
        elif match := re.search(rf"{_STAMP} *(?:\[([^\]]{{1,100}})\]|{_BARE_ACTION}) *(.*)", text):
            self.messages.add(line)
            name, message = match[1] or match[2], match[3]
            if not self._see_result(line, name, message):
                self._see_progress(line, name, message)
        elif match := re.search(r"Action name *: *(\S.{0,100})", text):
            self._action(match[1], line)
        elif re.match(rf"{_ERROR}|Validation failed on", text):
            named = re.match(r"RVS-ERROR \[(\w+)\] \[([\w-]{1,100})\]", text)
            action = self._action(named[2], line, named[1]) if named else self._latest
            action = action or self._action("rvs", line)
            # RVS says this of every action whose verdict is FAIL.
            if "Action failed to run successfully" in text:
                action.judge(False)
            else:
                failure: Failure = "crashed" if text.startswith("RVS") else "wrong data"
                action.fail(line, failure, "RVS reported an error")
        elif self._latest:
            self._see_detail(line, self._latest, text)

    def _see_detail(self, line: int, action: _Action, text: str) -> None:
        if match := re.search(r"Module name *: *(\w+)", text):
            action.module = match[1].lower()
            # pbqt may be asked only which GPUs are peers, so nothing is missing if it gives no numbers.
            if action.module in ("gst", "babel", "pebb"):
                action.unfinished.add("all")
        elif match := re.search(r"Function +(Mi?B)ytes/sec", text):
            self._unit = f"{match[1]}/s"
            # Older versions print BabelStream's own table, which does not say whose it is.
            action.needs_no_numbers = "GPU Id" not in text
            action.unfinished -= {"all"} if "GPU Id" in text else set(action.unfinished)
        elif match := re.search(_KERNEL, text):
            on_gpu = {"gpu": self._gpu(match[1])}
            reading = Reading(line, f"{match[2].lower()}_bandwidth", match[3], on_gpu, self._unit, "GPU")
            action.readings.append(reading)
            action.unfinished -= {match[1]}

    def _see_box(self, line: int, cells: list[str]) -> None:
        if len(cells) == 2 and cells[0] in _FACTS:
            self.facts.append((line, _FACTS[cells[0]], cells[1]))
        elif len(cells) == 3 and cells[2] in ("PASS", "FAIL"):
            action = self._boxed_action(cells[0], line, cells[1])
            action.is_running = False
            action.judge(cells[2] == "PASS")

    def _boxed_action(self, name: str, line: int, module: str) -> _Action:
        # The box cuts long names short.
        if name not in self.actions and len(name) > 28:
            name = next((known for known in self.actions if known.startswith(name.rstrip("."))), name)
        action = self._action(name, line, module)
        # With -q, or in an excerpt, the box is all there is.
        action.needs_no_numbers |= action.line == line
        return action

    def _see_result(self, line: int, name: str, text: str) -> bool:
        if match := re.search(_GEMM_RATE, text):
            action, gpu = self._action(name, line, "gst"), self._gpu(match[1])
            action.readings.append(Reading(line, "gemm_rate", match[2], {"gpu": gpu}, "GFLOP/s", "GPU"))
            action.unfinished -= {match[1], "all"}
            if match[4] == "FALSE":
                missed = f"GPU {gpu} reached {float(match[2]):,.0f} of {float(match[3]):,.0f} GFLOP/s"
                action.fail(line, "too slow", missed)
        elif match := re.match(_LINK, text) or re.match(_ALL_TO_ALL_LINK, text):
            self._see_link(line, self._action(name, line, "pbqt" if match[1] == "p2p" else "pebb"), match)
        elif match := re.match(_AGGREGATE, text):
            # A GPU's total is not set against the others', since a slow link would then be named twice.
            metric = "gpu_bandwidth" if match[1] else "aggregate_bandwidth"
            on_gpu = {"gpu": match[1] and self._gpu(match[1])}
            self._action(name, line, "pbqt").readings.append(Reading(line, metric, match[2], on_gpu))
        elif match := re.search(rf"{_GPU} +Power\(W\) +(\d+\.?\d*)", text):
            action, (gpu, watts) = self._action(name, line, "iet"), match.groups()
            peaks = action.peak_watts
            if gpu not in peaks:
                action.unfinished.add(gpu)
            if gpu not in peaks or float(watts) > float(peaks[gpu].number):
                peaks[gpu] = Reading(line, "peak_power", watts, {"gpu": self._gpu(gpu)}, "W", better=None)
        else:
            return False
        return True

    def _see_progress(self, line: int, name: str, text: str) -> None:
        if match := re.search(r"\b(?:(?:self|accu)-check error(?= +\d*\.?\d*[1-9])|mem ERROR)", text):
            self._action(name, line, "mem" if "mem" in match[0] else "gst").fail(line, "wrong data", match[0])
        elif "(not measured)" in text:
            self._action(name, line).has_gap = True
        elif match := re.search(rf"{_GPU} +(?:(GFLOPS|Start of GPU ramp)|Starting the Babel)", text):
            self._action(name, line, "gst" if match[2] else "babel").unfinished.add(match[1])
        elif " peers:" in text or "GBps" in text:
            self._action(name, line).needs_no_numbers = " peers:" in text
        elif match := re.search(_VERDICT, text):
            module = re.search(r"\b(?:gst|iet|mem|peqt|rcqt|smqt)\b", text)
            action = self._action(name, line, module[0] if module else "")
            action.judge(match[1].upper() in ("TRUE", "PASS"))
            judged = re.search(_GPU, text)
            action.unfinished -= {judged[1], "all"} if judged else set(action.unfinished)
        elif re.match(r"mem Test \d+: (?!elapsed)", text):
            self._action(name, line, "mem").unfinished.add("all")
        elif match := re.match(r"gm \d+ \w+ violations (\d+)", text):
            self._action(name, line, "gm").judge(match[1] == "0")

    def _see_link(self, line: int, action: _Action, match: re.Match[str]) -> None:
        """Each end is an id, or else a NUMA node, an id and a bus address."""
        numbers = re.findall(r"\d+", re.sub(r"\w{4}:\w\w:\w\w\.\w", "", match[2]))
        if len(numbers) < 2:
            return
        first = (
            f"GPU {self._gpu(numbers[len(numbers) // 2 - 1])}" if match[1] == "p2p" else f"CPU {numbers[0]}"
        )
        ends = [first, f"GPU {self._gpu(numbers[-1])}"]
        ways = re.findall(r"true|false", match[3].lower())
        source, destination = reversed(ends) if ways == ["false", "true"] else ends
        metric = "bandwidth_both_ways" if set(ways) == {"true"} else "bandwidth"
        if not float(match[4]):
            action.fail(line, "wrong data", f"nothing was copied from {source} to {destination}")
        action.links[metric].append(Link(line, source, destination, match[4]))
        action.unfinished -= {"all"}


FORMAT = Format("rvs", _recognises, _read, programs=_DIALECT.program, banner=r"\[RESULT\]")
