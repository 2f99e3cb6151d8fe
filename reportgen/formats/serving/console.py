"""Results as the benchmarks print them, perhaps several in a job's console, and runs that died first."""

import re
from collections import deque
from typing import Literal

from reportgen.formats.serving.result import ServingResult
from reportgen.parsing.contract import Damage, Head, InputFile
from reportgen.parsing.failures import REFUSED, RunError, cause_of, errors_in, is_a_refusal
from reportgen.parsing.results import UNREAD_ROW, Results
from reportgen.parsing.surroundings import Surroundings

_TITLE = r"=+ ?(Serving|Offline Throughput) Benchmark Result ?=+"
_STARTING = (
    r"Starting (?:initial single prompt test run\.\.\.|warmup with \d+ sequences|main benchmark run\.\.\.)"
)
_THROUGHPUT = r"Throughput: ([\d.]+) requests/s, ([\d.]+) (?:total )?tokens/s(?:, ([\d.]+) output tokens/s)?"
_LATENCY = r"(Avg|Std|[\d.]+% percentile) latency: ([\d.e-]+) seconds"
_OPENING = rf"(?m)^[ \t]*+(?:{_TITLE}|{_STARTING}|{_THROUGHPUT}|Avg latency: [\d.e-]+ seconds)"
_CLUES = ("Benchmark Result", "Starting ", " requests/s, ", "Avg latency: ")
_COMMAND = r"(?:vllm bench \w+|benchmark_(?:serving|latency|throughput)\.py|sglang\.bench\S+) +(?:--|\\$)"
_ARGUMENTS = r"\b[A-Z]\w*\(\w+=[^=]*, \w+="
"""How Python prints an object of settings, whatever its class is called."""
_PROGRESS_BAR = r" *\d+%\|[^|]*\| *(\d+)/\1 \["
PROGRAM = r"vllm(?= bench)|benchmark_\w+\.py|sglang\.bench_\w+"
_LINES_KEPT = 2_000
_LINES_OF_A_HEADING = 5

BANNER = r"=+ ?(?:Serving|Offline Throughput) Benchmark Result"

_LABELS = {
    "successful requests": "completed",
    "failed requests": "failed",
    "benchmark duration (s)": "duration",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "request throughput (req/s)": "request_throughput",
    "request goodput (req/s)": "request_goodput",
    "input token throughput (tok/s)": "input_throughput",
    "output token throughput (tok/s)": "output_throughput",
    "peak output token throughput (tok/s)": "max_output_tokens_per_s",
    "total token throughput (tok/s)": "total_token_throughput",
    "latency mean (s)": "avg_latency",
}
_RUN_INTO = rf"[^\w\s](?:{'|'.join(map(re.escape, _LABELS))}|mean|median|p99)"
"""A figure's label that other output has run into."""
_LOAD = {
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",  # As SGLang spelt it until early 2025.
}


def recognises(head: Head) -> bool:
    return head.shows(dict.fromkeys(_CLUES, _OPENING))


def read(file: InputFile, results: Results) -> list[ServingResult]:
    reader = _Reader()
    results.each_line(file, reader.read)
    reader.end_run()
    return reader.found


class _Reader:
    def __init__(self) -> None:
        self.found: list[ServingResult] = []
        self._arguments: dict[str, str] = {}
        """Those of the run that is about to print its result."""
        self._started: ServingResult | None = None
        self._last_sign: Literal["command", "arguments", "start"] | None = None
        """How far that run has got. A command alone may be only the text of a script."""
        self._since_start: deque[str] = deque(maxlen=_LINES_KEPT)
        """The last lines of a run say why it died, if it did."""
        self._surroundings = Surroundings(PROGRAM)
        self._before_start: deque[str] = deque(maxlen=_LINES_KEPT)
        self._block: ServingResult | None = None
        self._command_goes_on = False
        self._sent: int | None = None
        """The length of the last progress bar that ran to its end."""

    def read(self, line: int, printed: str) -> None:
        text, is_whole = printed.strip(), printed.endswith("\n")
        if "%|" in text and (bar := re.match(_PROGRESS_BAR, text)):
            self._sent = int(bar[1])
        if ("num_prompts=" in text or "num_iters_warmup=" in text) and _are_arguments(text):
            self._read_arguments(line, text)
        elif self._command_goes_on or ("bench" in text and re.search(_COMMAND, text)):
            self._read_command(line, text)
        elif "Benchmark Result" in text and (title := re.search(_TITLE, text)):
            self._end_block()
            self._block = self._new_result(line, "serving" if title[1] == "Serving" else "throughput")
        elif text.startswith("Starting ") and re.match(_STARTING, text):
            # The main run follows its own warm-up; any other start means that the run before it died.
            if self._block or (self._last_sign == "start" and "main" not in text):
                self.end_run()
            started, self._last_sign = self._start(line, "serving"), "start"
            started.suite = "sglang" if "sequences" in text else started.suite
        elif self._block and text.startswith("=" * 10):
            self._block = None
        elif not (":" in text and self._read_figures(line, text, is_whole)) and not self._block:
            (self._since_start if self._started else self._before_start).append(text[:2_000])

    def _start(self, line: int, benchmark: str) -> ServingResult:
        """The run that is under way. What the console said before it began is about this run."""
        if not self._started:
            self._surroundings.see("\n".join(self._before_start))
            self._before_start.clear()
            self._started = ServingResult(line, benchmark=benchmark, launch=self._surroundings.take(""))
        return self._started

    def end_run(self) -> None:
        self._end_block()
        # A fork that starts in the same words may print a result of its own.
        if (dead := self._started) and not any("Benchmark Result" in text for text in self._since_start):
            dead.error = self._cause_of_death()
            dead.arguments, self._arguments = self._arguments, {}
            if dead.error:
                self.found.append(dead)
            # Its last lines may be the next run's heading.
            self._before_start += list(self._since_start)[-_LINES_OF_A_HEADING:]
        self._forget_start()

    def _cause_of_death(self) -> RunError | None:
        """Until a run says that it has started, silence is no evidence: its output may be in a file."""
        lines, has_started = list(self._since_start), self._last_sign == "start"
        errors = [e for e in errors_in("\n".join(lines)) if has_started or not e.is_a_scripts_kill]
        if error := cause_of(errors):
            return error._replace(line=0)
        if self._last_sign == "command" and is_a_refusal("\n".join(lines)):
            return RunError("setup failed", REFUSED)
        return RunError("cut short", "no result was printed") if has_started else None

    def _forget_start(self) -> None:
        self._started = self._last_sign = None
        self._since_start.clear()

    def _end_block(self) -> None:
        """A block is printed in one go, so one that lacks only some of its last lines is an excerpt."""
        if self._block and not self._block.values.keys() & {"output_throughput", "total_token_throughput"}:
            self._block.error = RunError("cut short", "the result ends before its throughput")
        self._block = None

    def _new_result(self, line: int, benchmark: str) -> ServingResult:
        result = ServingResult(line, benchmark=benchmark, launch=self._start(line, benchmark).launch)
        result.arguments, result.sent = self._arguments, self._sent
        self._arguments, self._sent = {}, None
        self._forget_start()
        self.found.append(result)
        return result

    def _read_arguments(self, line: int, text: str) -> None:
        if self._block or self._last_sign in ("arguments", "start"):
            self.end_run()
        offline = "latency" if "num_iters_warmup=" in text else "throughput"
        self._start(line, "serving" if "request_rate=" in text else offline)
        pairs = re.findall(r"(\w+)=('[^']*'|[^,)]*)", text)
        self._arguments = {name: value.strip("'") for name, value in pairs}
        # SGLang prints them twice, and the first time under this name.
        self._last_sign = "command" if "benchmark_args=" in text else "arguments"

    def _read_command(self, line: int, text: str) -> None:
        if not self._command_goes_on:
            self.end_run()
            self._arguments = {}
            self._before_start.append(text[:2_000])
            named = re.search(r"(?:bench |benchmark_|offline_)(latency|throughput)", text)
            started, self._last_sign = self._start(line, named[1] if named else "serving"), "command"
            started.suite = "sglang" if "sglang.b" in text else "vllm"
        options = re.findall(r"(?:--|-(?=tp\b))([a-z][\w-]*)[ =]+['\"]?([^\s'\"\\$-][^\s'\"]*)", text)
        self._arguments |= {name.replace("-", "_"): value for name, value in options}
        self._command_goes_on = text.endswith("\\")

    def _read_figures(self, line: int, text: str, is_whole: bool) -> bool:
        label, _, value = map(str.strip, text.lower().partition(":"))
        if label in _LOAD:
            arguments = self._block.arguments if self._block else self._arguments
            arguments.setdefault(_LOAD[label], re.sub(r"^none$|(?<=\.\d)0$", "", value))
        elif self._block and _read_into_block(self._block, line, label, value, is_whole):
            return True
        elif label == "throughput" and (rates := re.match(_THROUGHPUT, text)):
            result = self._new_result(line, "throughput")
            names = ("request_throughput", "total_token_throughput", "output_throughput")
            for name, rate in zip(names, rates.groups(), strict=True):
                _set(result, name, rate or "", line)
        elif label.endswith(" latency") and (latency := re.match(_LATENCY, text)):
            if latency[1] == "Avg":
                self._new_result(line, "latency")
            if self.found and self.found[-1].benchmark == "latency":
                statistic = "p" + latency[1].partition("%")[0] if "%" in latency[1] else latency[1].lower()
                _set(self.found[-1], f"{statistic}_latency", latency[2], line)
        else:
            return False
        return True


def _are_arguments(text: str) -> bool:
    """A traceback may quote a call that looks the same, but for its values."""
    return bool(re.search(_ARGUMENTS, text) and re.search(r"num_(?:prompts|iters_warmup)=(?:\d|None)", text))


def _read_into_block(block: ServingResult, line: int, label: str, value: str, is_whole: bool) -> bool:
    if label == "backend":
        block.suite, block.arguments["backend"] = "sglang", value
    elif name := _LABELS.get(label) or _latency_name(label):
        # Every figure but a count has two decimals, so a last line that has them is whole.
        if not (is_whole or re.fullmatch(r"\d+\.\d\d", value)):
            block.error = RunError("cut short", "the file ends within the result")
        elif not _set(block, name, value, line):
            raise Damage(UNREAD_ROW)
    elif re.search(_RUN_INTO, label):
        raise Damage(UNREAD_ROW)
    else:
        return False
    return True


def _latency_name(label: str) -> str | None:
    """'p99 e2e latency (ms)' gives 'p99_e2el_ms'."""
    match = re.fullmatch(r"([\w.]+) (ttft|tpot|itl|e2el|e2e latency) \(ms\)", label)
    return match and f"{match[1]}_{match[2].replace(' latency', 'l')}_ms"


def _set(result: ServingResult, name: str, value: str, line: int) -> bool:
    try:
        result.values[name], result.lines[name] = float(value), line
    except ValueError:
        return False
    return True
