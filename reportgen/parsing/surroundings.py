"""What a job's console shows between its runs: commands, variables and other lines."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from reportgen.model.parameters import joined
from reportgen.model.privacy import is_shareable
from reportgen.model.schema import Row
from reportgen.parsing.failures import lines_with
from reportgen.parsing.hosts import LAUNCHERS, Allocation, in_command, in_rank_reports, in_slurm, node_of

VISIBLE_DEVICES = r"(?:HIP|ROCR|CUDA)_VISIBLE_DEVICES"
VALUE = r"""(?:=| = )["']?([^\s"';]{1,200})"""

_LAST_LINES_READ = 400
"""Of an application's output between two runs, only the end can be about the second."""
_ASSIGNMENT = rf"(?<![\w$/.:-])([A-Za-z_]\w{{0,60}}){VALUE}"
# Variables that describe the job or its logging, and cannot change a result.
_NO_SETTING = (
    r"(?i)^(?:SLURM|PBS|LSB|LSF|FLUX|PMIX?|SSH|CI|GITHUB)_|VISIBLE_DEV|^[ijk]$"
    r"|(?:^|_)(?:DEBUG|LOG|FILE|PATH|DIR|HOME|VERSION|COMMIT|P?ID|JOBID|DATE|TIME|PORT|ADDR|SEED|RUN|ITER|REP"
    r"|TRIAL|HOST(?:NAME|S)?|NODES?|RC)(?:_|$)"
)
_OPTION = r"\s(--?[A-Za-z][\w-]{0,30})(?:[ =]+([^\s-]\S*))?"
_LAUNCH_OPTION = r"\s--?(?:(map-by|bind-to|cpu-bind|gpu-bind|mpi)[ =]|mca (\w+) )(\S+)"
# 'Running osu_bw on alder' names the program, but is no command.
_SHELL_SYNTAX = rf"^[+$]|/| -\w|\b(?:{LAUNCHERS}) "
_PROMPT_OR_LOG = r"^.*?[$#+] |--?(?:o|e|output|error|J|job-name)[ =]\S+"


@dataclass
class Launch:
    """What the console says about one run."""

    program: str = ""
    arguments: str = ""
    setup: str = ""
    """The command as far as the program's name, and which library it found. It is never shown."""
    own: Allocation = field(default_factory=Allocation)
    """From the run's command, or its launcher's report."""
    job: Allocation = field(default_factory=Allocation)
    """From Slurm's variables. The run may use only a part of it."""
    values: dict[str, str] = field(default_factory=dict)
    """Options and variables. Most are settings only if runs of one test differ in them."""
    above: list[str] = field(default_factory=list)
    """The other lines since the run before it."""
    settings: dict[str, str] = field(default_factory=dict)
    """For the `logged_settings` column."""
    devices: str = ""
    """Such as 'HIP_VISIBLE_DEVICES=0,1'."""

    @property
    def operands(self) -> str:
        """The arguments that are no options."""
        return re.sub(_OPTION, "", self.arguments)

    def allocation(self, most_ranks: int | None = None) -> Allocation:
        """A run that is smaller than its job used only part of it, and nothing says which part."""
        most = self.own.ranks or most_ranks or inf
        hosts, ranks = self.job
        fitting = Allocation(hosts if len(hosts) <= most else (), ranks if ranks and ranks <= most else None)
        return self.own.completed_by(fitting)

    def node(self, most_ranks: int | None = None) -> str | None:
        return node_of(self.allocation(most_ranks).hosts)

    def place(self, printed: Mapping[str, object] = {}) -> Row:
        """The node and the settings of a test of one node, with the settings that it `printed` itself."""
        return {"node": self.node(1), "logged_settings": joined({**printed, **self.settings})}


class _Command(NamedTuple):
    program: str
    arguments: str
    launcher: str
    allocation: Allocation
    values: dict[str, str]


def command_in(line: str, programs: str) -> _Command | None:
    """What a line says, if it starts one of the programs. A backtrace or an error may name one too."""
    program = re.search(rf"(?<![\w.-])({programs})(?=[\"']?(?:\s|$))", line)
    if not program or re.match(r"\[?[\w.-]+:\d+[]:]|\S+: line \d+:|==", line):
        return None
    launcher, arguments = line[: program.start()], re.split(r" \d?[>|]| &&|;", line[program.end() :])[0]
    values = dict(re.findall(_ASSIGNMENT, line))
    values |= {name or mca: value for name, mca, value in re.findall(_LAUNCH_OPTION, launcher)}
    values |= {name: value or "on" for name, value in re.findall(_OPTION, arguments)}
    bare = re.sub(f"{_PROMPT_OR_LOG}|{_ASSIGNMENT}", "", launcher)
    return _Command(program[1], arguments, bare, in_command(launcher), values)


def launch_lines(lines: Iterable[str], programs: str) -> list[str]:
    """Those that show one of the programs being started."""
    return [line.strip() for line in lines if re.search(_SHELL_SYNTAX, line) and command_in(line, programs)]


class Surroundings:
    """Follows a console from run to run."""

    def __init__(self, programs: str) -> None:
        self._programs = programs
        self._next = Launch()
        self._lines: list[str] = []
        self._variables: dict[str, str] = {}
        self._exported: set[str] = set()

    def see(self, text: str) -> None:
        # Open MPI's warnings stand between two rules.
        remarks = re.sub(r"(?s)\n-{74}\n.{0,3000}?\n-{74}(?!-)", "", text)
        lines = list(filter(None, map(str.strip, remarks.split("\n"))))
        self._next.own = in_rank_reports(text).completed_by(self._next.own)
        for position, line in enumerate(lines, start=_LAST_LINES_READ - len(lines)):
            if position >= 0 or line.startswith(("export ", "+ ")):
                self._see_line(line)

    def see_other_program(self) -> None:
        """What was set for one command was that program's."""
        self._next = Launch()

    def _see_line(self, line: str) -> None:
        bare = line.lstrip("+$ ")
        if command := command_in(line, self._programs):
            self._next.program, self._next.arguments = command.program, command.arguments
            self._next.own = self._next.own.completed_by(command.allocation)
            self._next.values |= command.values
            if re.search(_SHELL_SYNTAX, line):
                self._next.setup = command.launcher
            else:
                self._lines.append(line)
        elif bare.startswith("unset "):
            self._variables = {name: value for name, value in self._variables.items() if name not in bare}
        elif bare.startswith(("export ", "declare -x ")):
            assigned = dict(re.findall(_ASSIGNMENT, line))
            self._variables |= assigned
            self._exported |= assigned.keys()
        elif line.startswith("+") and re.fullmatch(r"\w+=\S*", bare):
            # A shell's trace shows 'A=1 command' as two lines.
            for name, value in re.findall(_ASSIGNMENT, bare):
                (self._variables if name in self._exported else self._next.values)[name] = value
        else:
            if "=" in line and not line.startswith(("+", "#export")):
                assigned = dict(re.findall(_ASSIGNMENT, line))
                self._variables |= {name: value for name, value in assigned.items() if name.isupper()}
            self._lines.append(line)

    def take(self, output: str) -> Launch:
        """The launch of the run that printed `output`."""
        launch, self._next = self._next, Launch()
        launch.above, self._lines = self._lines, []
        values = self._variables | launch.values
        for _, line in lines_with(" set by environment to ", output):
            values |= dict(re.findall(r"(\w+) set by environment to (\S*[^\s.])", line))
        libraries = values.get("LD_LIBRARY_PATH", "").partition(":")[0]
        version = next(lines_with("CCL version", output[:4_000]), (0, ""))[1].partition("CCL version")[2]
        launch.setup = f"{libraries} {version} {launch.setup}"
        launch.job, launch.values = in_slurm(values), {}
        for name, value in values.items():
            if re.fullmatch(VISIBLE_DEVICES, name) and re.fullmatch(r"\d[\d,]*", value):
                if name in self._exported or self._variables.get(name) != value:
                    launch.devices = " ".join(sorted([*launch.devices.split(), f"{name}={value}"]))
                launch.values[name] = value
            elif name.startswith("-") or _may_change_results(name):
                launch.values[name] = value
                if is_setting(name):
                    launch.settings[name] = value
        return launch


def is_setting(variable: str) -> bool:
    """Whether a variable can change a result, and its name is safe to show."""
    return is_shareable(variable) and _may_change_results(variable)


def _may_change_results(variable: str) -> bool:
    return not re.search(_NO_SETTING, variable)
