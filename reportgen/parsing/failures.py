"""How schedulers, launchers, libraries, shells and the kernel say that a program died or never started.

An error's line can hold a whole command, passwords included. So each pattern matches only fixed wording
or plain words, and only what it matched is ever quoted.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from reportgen.parsing.hosts import LAUNCHERS

Failure = Literal[
    "crashed",
    "hung",
    "cut short",
    "wrong data",
    "setup failed",
    "check failed",
    "no solution",
    "too slow",
    "requests failed",
]

REFUSED = "it printed a complaint and no results"
_LINES_TO_A_REFUSAL = 3
_MAX_LINE_CHARS = 2_000
_NODE = r"(?P<node>[A-Za-z][\w.-]{0,80})"
_PROGRAM = r"(?P<program>[\w.+-]{1,80})"
_PLAIN_WORD = r"[A-Za-z']{1,15}\d?:?(?![^ .,]|[.,]\S)"
"""Not a path, an option or an assignment."""
_SIGNAL = (
    r"(?:Segmentation fault|Bus error|Aborted|Abort|Killed|Terminated|Illegal instruction|Hangup|Alarm clock"
    r"|Floating point exception|Trace/breakpoint trap|(?:CPU time|File size) limit exceeded"
    r"|User defined signal [12]|Quit|Broken pipe)"
)
# Scripts kill these when the benchmark is over, and the shell reports that too.
_MONITOR = (
    r"(?! +(?:\( *)?(?:(?:sudo|nohup|python3?|bash|sh) )*(?:\S*/)?(?:\w+-smi|\w*stat|watch|tail|sleep|top|sar"
    r"|while|dmesg|[\w-]*(?:monitor|logger|sampler|poll|telemetry|exporter)\w*)\b)"
)
_JOB = r"(?:: line \d+|\[\d+\]): +\d+ |^\[\d+\][-+]? +(?:\d+ )?"
_SHELL_REPORT = rf"(?:{_JOB}|^(?={_SIGNAL}(?:$| {{3}}|(?: trap)?: \d+$)))(?P<words>{_SIGNAL})\b{_MONITOR}"
# A script's own `kill` gives "Terminated", so that is about the program shown, unless that runs others.
_RUNS_OTHERS = r"(?i)mpi|run|launch|flux|timeout|docker|ssh|job|bench|test|sweep"
_COMMAND_NAME = r"^ *(?:\w+=\S* )*([A-Za-z./(]\S*)(?: [A-Za-z./][^\s>]*)?"
"""A program, and its script or subcommand."""
_CANNOT_RUN = rf"(?:sh: |: line \d+: |execve\(\): )(?:\S*/)?{_PROGRAM}: "
_BAD_OPTION = (
    rf"^\[?(?:\S*/)?{_PROGRAM}[:@].{{0,80}}?"
    r"(?P<words>(?i:unrecogni[sz]ed|unknown|invalid) (?:option|argument))"
    r"""(?::? ['"]?(?P<more>--?[A-Za-z][\w-]{0,30}))?"""
)
_TIME_LIMIT = (
    r"DUE TO TIME LIMIT|TERM_(?:RUNLIMIT|DEADLINE)|killed: walltime|TIMED OUT"
    r"|its time limit|time limit for job|exception timeout|operation timeout"
)
_TROUBLE = (
    r"\^C|NCCL WARN|(?i:(?<!\bno )(?<!\b0 )(?<![\w/.=-])(?:error(?= ?[:(!\]]| (?:in|while|from|on|\w+ing)\b)"
    r"|fatal|fail(?:ed|ure)|abort(?:ed|ing)?|killed|terminat(?:ed|ing)|cancell?ed|interrupt(?:ed)?|timed out"
    r"|disconnect(?:ed)?|closed by|no route|refused|denied|cannot|could ?n[o']t|unable to)"
    r"(?![\w/=-]|\.\w| *: *(?:0|no|none)\b(?! such)))"
)

_REFUSAL = (
    r"(?im)^ *usage:|(?:invalid|unrecogni[sz]ed|unknown) (?:option|argument)|\bunsupported\b"
    r"|\bnot (?:enabled|supported)\b|\brequires (?:exactly|at least)\b"
)

# Under each clue, without which it is not tried, a pattern. Its group `words`, or else all of it, is quoted.
_WHILE_RUNNING = {
    # Slurm. The host in "JOB 7 ON host CANCELLED" only ran the job's script, so it is not blamed.
    " CANCELLED AT ": (
        r"(?P<words>CANCELLED) AT \S+(?P<more> DUE TO (?:TIME LIMIT|PREEMPTION|NODE FAILURE|JOB REQUEUE))?"
    ),
    "DUE TO TIME LIMIT": "DUE TO TIME LIMIT",
    "UNCORRECTABLE MEMORY": rf"ON {_NODE} (?P<words>UNCORRECTABLE MEMORY ERROR)",
    "STEPD TERMINATED": rf"(?P<words>STEPD TERMINATED) ON {_NODE}",
    "kill event": r"Detected \d+ oom[-_]kill event",
    "memory limit": r"Exceeded \w+ memory limit(?! at some)|exceeded (?:virtual )?memory limit(?= \()",
    "srun: ": (
        rf"srun: error: (?:{_NODE}|\S+): tasks? [\d,-]+: "
        rf"(?P<words>Exited with exit code \d+|Out Of Memory|{_SIGNAL})"
        r"|srun: (?:Job step aborted|Terminating (?:StepId|job step)|Force Terminated"
        r"|forcing job termination|sending Ctrl-C)"
    ),
    "exceeded its time": "has exceeded its time limit",
    "Node failure on ": rf"(?P<words>Node failure) on {_NODE}",
    # PBS and Torque, LSF, Flux
    "PBS: job killed": r"PBS: job killed(?:: (?:walltime|[pv]{0,2}mem|cput|ncpus|swap|node))?",
    "TERM_": r"^TERM_[A-Z_]{2,24}(?=: )",
    "Exited with ": r"^Exited with (?:exit code [1-9]\d*|signal termination)",
    "job.exception": r"(?P<words>job\.exception) (?:\S+ )?type=(?P<more>[a-z-]{1,20}) severity=0",
    "flux-job: task": rf"flux-job: task\(s\) (?:exited with exit code \d+|{_SIGNAL})",
    "]: FATAL: ": r"flux-shell\[\d+\]: FATAL",
    # Open MPI
    "killing job": r"^\w+: (?P<words>killing job)",
    "retry count between": "The InfiniBand retry count between two MPI processes",
    "time limit for job": "The user-provided time limit for job execution",
    "received signal": rf"(?:\[{_NODE}:\d+\] )?\*\*\* (?P<words>Process received signal) \*\*\*",
    "Signal: ": rf"(?:\[{_NODE}:\d+\] )?(?P<words>Signal: {_SIGNAL})",
    "exited on": rf"(?:on node {_NODE} )?(?P<words>exited on signal(?: \d+)?)",
    "noticed that": rf"(?P<words>noticed that process rank \d+) with PID \d+ on node {_NODE}",
    "has exited due to": r"has exited due to (?:a )?process",
    "non-zero ": r"non-zero exit code|exited with non-zero status",
    "MPI_ABORT was": "MPI_ABORT was invoked",
    "An error occurred in": rf"(?:\[{_NODE}:\d+\] )?\*\*\* (?P<words>An error occurred in MPI_\w{{1,40}})",
    "MPI_ERRORS_ARE_FATAL (": "MPI_ERRORS_ARE_FATAL",
    "has lost communication": r"P?O?RTE has lost communication with a remote daemon",
    "unexpectedly disc": "MPI communication peer process has unexpectedly disconnected",
    "abort is already": "abort is already in progress",
    "Forwarding signal": r"^(?:mpirun|mpiexec|prterun): Forwarding signal (?:10|12|15|24)\b",
    # MPICH and its kin: Intel MPI, MVAPICH, Cray's MPI and launchers
    "BAD TERMINATION": "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
    " RUNNING AT ": rf"^= +(?:RANK \d+ )?PID \d+ (?P<words>RUNNING AT) {_NODE}",
    "error waiting for": "process manager error waiting for completion",
    "Sending Ctrl-C": "Sending Ctrl-C to processes",
    "APPLICATION T": "APPLICATION (?:TERMINATED WITH THE EXIT STRING|TIMED OUT)",
    "Fatal error in ": r"Fatal error in (?:P?MPI|internal)_\w{1,40}",
    "called MPI_Abort": "application called MPI_Abort",
    "MPICH ERROR": r"MPICH ERROR(?= \[Rank)",
    "MPI process (rank": r"MPI process \(rank: .{1,30}\) (?P<words>terminated unexpectedly|exited with)",
    "application termination": "initiated application termination",
    "exit signal": rf"exit signals?:? {_SIGNAL}",
    ": rank ": rf"^{_NODE}: rank \d+ (?P<words>died from signal \d+|exited with code [1-9]\d*)",
    # UCX. Healthy runs print "UCX ERROR" too, so only what aborts the program counts.
    "Caught ": rf"(?:\[{_NODE} *:[\d :]+\] )?(?P<words>Caught (?:error: {_SIGNAL}|signal \d+))",
    "(synd 0x": (
        rf"(?:\[{_NODE} *:[\d :]+\] +\S+ +(?:UCX +ERROR )?)"
        r"(?P<words>(?:Transport|RNR|Receive-no-ready) retry count exceeded"
        r"|(?:Local|Remote) [A-Za-z ]{1,30}?(?= on ))"
    ),
    "Fatal: ": rf"\[{_NODE} *:[\d :]+\] +\S+:\d+ +(?P<words>Fatal): ",
    # GPU runtimes, C and C++
    "ssertion ": r"(?P<words>(?:Device-side a|: +A)ssertion) [`'].*(?P<more> failed)|Device-side assertion",
    "HSA_STATUS_ERROR": r"HSA_STATUS_ERROR(?:_[A-Z_]{1,40}|(?=:))",
    "' failed with ": r"(?P<words>(?:CUDA|ROCM) call) '.*'(?P<more> failed with \d+)",
    "status error: Exp": (
        r"(?P<words>(?:rocBLAS|hipBLASLt) status error): Expected \w+_(?:success|SUCCESS),"
        r" received(?P<more> (?:rocblas|HIPBLAS)_\w{1,40})"
    ),
    "Memory access fault": "Memory access fault by GPU",
    "HW Exception": "HW Exception by GPU",
    "terminate called": r"terminate called(?: after throwing(?: an instance of '[A-Za-z_:]{1,60}')?)?",
    "stack smashing": "stack smashing detected",
    "double free or": "double free or corruption",
    "(): ": r"^(?:free|malloc|realloc|munmap_chunk)\(\): (?:invalid|corrupted|double free)",
    ": Test ": (
        rf"^(?:\.\. )?(?:{_NODE}|\S+)(?: pid \d+)?: (?P<words>Test (?:NCCL |CUDA |HIP )?failure)"
        r"(?: \S+ (?P<more>'[A-Za-z][A-Za-z -]{2,70})(?=['(/]))?"
    ),
    # PyTorch
    "Watchdog caught": "Watchdog caught collective operation timeout",
    "OutOfMemoryError": r"^[\w.]*\b(?P<words>OutOfMemoryError): ",
    "(exitcode: ": r"(?P<words>failed \(exitcode: -?[1-9]\d*\)) local_rank",
    # Shells, GNU time and timeout, and the kernel
    "(core dumped)": rf"(?:{_SIGNAL} +)?\(core dumped\)",
    "egmentation fault": r"(?<!\ba )(?<!\b[Nn]o )(?<!\bany )(?<![\"'`])[Ss]egmentation fault\b",
    **dict.fromkeys(("Killed", "Terminated", "Quit", "Abort", "Bus error", "Illegal instr"), _SHELL_REPORT),
    **dict.fromkeys(("point exc", "limit exceeded", "defined signal", "Hangup", "Alarm c"), _SHELL_REPORT),
    " killed  ": rf"^\[\d+\][ +-]+\d+ (?P<words>killed) {_MONITOR}",
    "zsh: ": rf"^zsh: (?P<words>killed|terminated|abort|bus error) {_MONITOR}",
    "terminated ": r"terminated (?:(?:by|with) signal (?:\d+|SIG[A-Z]{3,4})|with exit code 1[34]\d)\b",
    "timeout: ": r"^timeout: (?:sending signal [A-Z]{1,6}|the monitored command dumped core)",
    "ut of memory: Kill": r"[Oo]ut of memory: Kill(?:ed)? process",
    "oom-kill": r"invoked oom-killer|oom-kill(?=:constraint)",
    "segfault at ": r"(?P<words>segfault) at [0-9a-f]+ ip",
    "Traceback (most": r"^Traceback \(most recent call last\)(?P<program>)",
}
_AT_LAUNCH = {
    "error while loading": (
        rf"(?:{_PROGRAM}: )?(?P<words>error while loading shared libraries(?:: lib[\w.+-]{{1,60}}(?=:))?)"
    ),
    "symbol lookup error": rf"{_PROGRAM}: (?P<words>symbol lookup error)",
    "ommand not found": rf"{_PROGRAM}: (?P<words>[Cc]ommand not found)",
    ": not found": rf": \d+: (?:\S*/)?{_PROGRAM}: (?P<words>not found)$",
    "' not found": rf"{_PROGRAM}: \S+: (?P<words>version `[A-Z_]{{1,12}}[\d.]{{1,12}}' not found)",
    "No such file or": rf"{_CANNOT_RUN}(?P<words>No such file or directory)",
    "Permission denied": rf"{_CANNOT_RUN}(?P<words>Permission denied)",
    "cannot execute": rf"{_CANNOT_RUN}(?P<words>cannot execute)",
    **dict.fromkeys(("nrecogni", "nknown option", "nvalid option"), _BAD_OPTION),
    "(publickey": r"Permission denied(?= \(publickey)",
    "from daemon": "docker: Error response from daemon",
    "Host key": "Host key verification failed",
    "init the socket": "Unable to init the socket connection",
    "get context for": "Couldn't get context for the device",
    "failed to run command": "failed to run command",
    "execvp error": "execvp error on file",
    "not enough slots": "There are not enough slots available",
    "more processes than": "requested more processes than the ppr",
    "are already filled": "All nodes which are allocated for this job are already filled",
    "job failed to map": "Your job failed to map",
    "attempt to run as root": "has detected an attempt to run as root",
    "was unable to ": (
        r"was unable to (?:(?:launch|start|find) the specified (?:application|executable)"
        r"|reliably start one or more daemons)"
    ),
    "daemon has unexpectedly": "daemon has unexpectedly failed after launch",
    "It looks like ": r"It looks like \w{1,20}_(?:INIT|init) failed",
    "srun: error: ": (
        r"srun: error: (?P<words>Unable to (?:allocate resources|create (?:job )?step|confirm allocation)"
        r"|Application launch failed|Task launch)"
    ),
    " failed on ": rf"^(?P<words>(?:launch|start) failed) on {_NODE}(?P<more>:(?: {_PLAIN_WORD}){{0,14}})",
    "ssh: ": rf"^ssh: (?P<words>connect to host|Could not resolve hostname) {_NODE}",
    "Invalid number of GPUs": r"Invalid number of GPUs: \d+ requested but only \d+ were found",
    "-capable device": r"no (?:ROCm|CUDA)-capable device is detected",
}


class RunError(NamedTuple):
    """Why a run failed. Every format says so with one of these, and `Results.ended` records it."""

    failure: Failure
    message: str
    """The recognised words alone, which are safe to quote."""
    node: str | None = None
    """The host that the error names."""
    line: int = 0
    """0 where the test's own line is to stand for it."""
    program: str | None = None
    """The program that the error is about, if it can be about no other. Empty for a Python script."""

    @property
    def is_a_traceback(self) -> bool:
        return self.program == ""

    @property
    def is_a_scripts_kill(self) -> bool:
        """A shell's report that the script has ended a program which runs no others, such as a server."""
        return self.message == "Terminated" and bool(self.program)

    def is_about(self, programs: str) -> bool:
        """Whether it can have ended one of these programs, or its launcher."""
        return self.program is None or bool(re.fullmatch(f"{programs}|{LAUNCHERS}", self.program))

    def can_follow_results_of(self, programs: str) -> bool:
        """Once a run has results, a failure to launch is another run's."""
        return self.failure != "setup failed" and self.is_about(programs)


NO_ROWS = RunError("cut short", "the run printed no rows")
HALF_A_ROW = RunError("cut short", "the log ends in the middle of a row")


def errors_in(text: str, first_line: int = 0) -> list[RunError]:
    """The first error of each wording in a line or a block of text, in the order of their lines."""
    found = dict(reversed(list(_unordered(text))))
    return [found[start]._replace(line=first_line + text.count("\n", 0, start)) for start in sorted(found)]


def launch_errors_in(text: str) -> list[RunError]:
    """Only those that name a program which could not be run. A few clues make this quick."""
    is_likely = any(clue in text for clue in ("error while loading", "not found", "No such file or"))
    return [error for error in errors_in(text) if error.program] if is_likely else []


def error_in(text: str, first_line: int = 0) -> RunError | None:
    """The first error, which is taken to be the cause of those after it."""
    return cause_of(errors_in(text, first_line))


def cause_of(errors: list[RunError]) -> RunError | None:
    """The first error. If it names no host, it gets the first host that a later one names."""
    node = next((error.node for error in errors if error.node), None)
    return errors[0]._replace(node=node) if errors else None


def speaks_of_trouble(text: str) -> bool:
    """Whether any words sound like an error. Healthy logs have those too, so this is never evidence alone."""
    # A shell's report that we do not know is of some monitor, and UCX complains in healthy runs.
    return bool(re.search(_TROUBLE, re.sub(rf"(?m)(?:(?:{_JOB}){_SIGNAL}|UCX  (?:ERROR|WARN)).*", "", text)))


def is_a_refusal(answer: str) -> bool:
    """Whether what follows a command begins with a complaint about how the program was run or built."""
    return bool(re.search(_REFUSAL, "\n".join(answer[:2_000].lstrip().split("\n")[:_LINES_TO_A_REFUSAL])))


def _unordered(text: str) -> Iterator[tuple[int, RunError]]:
    for wordings in (_AT_LAUNCH, _WHILE_RUNNING):
        for clue in filter(text.__contains__, wordings):
            for start, line in lines_with(clue, text):
                # A script that is shown as it runs may search its logs for these very words.
                if (match := re.search(wordings[clue], line)) and not re.search(r"\b(?:e?grep|echo) ", line):
                    yield start, _error_of(match, at_launch=wordings is _AT_LAUNCH)
                    break


def lines_with(clue: str, text: str) -> Iterator[tuple[int, str]]:
    """Where each line that holds `clue` starts, and the line without the space around it."""
    end = 0
    while (at := text.find(clue, end)) >= 0:
        start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
        yield start, text[start : min(end, start + _MAX_LINE_CHARS)].strip()


def _error_of(match: re.Match[str], at_launch: bool) -> RunError:
    parts = match.groupdict()
    words = " ".join(f"{parts.get('words') or match[0]} {parts.get('more') or ''}".strip(": ").split())
    words = words.replace(" : ", ": ")
    words = words.replace(" '", ": ") if words.count("'") == 1 else words
    failure: Failure = "setup failed" if at_launch else "hung" if re.search(_TIME_LIMIT, words) else "crashed"
    program = parts.get("program")
    command = re.search(_COMMAND_NAME, match.string[match.end() :]) if words == "Terminated" else None
    if command and not re.search(_RUNS_OTHERS, command[0]):
        program = command[1].rpartition("/")[2]
    return RunError(failure, words, parts.get("node"), program=program)
