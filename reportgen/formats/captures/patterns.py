"""The facts that a line or two give away. Each named group is the key of a fact."""

import re
from collections.abc import Iterator

from reportgen.formats.captures.values import Found
from reportgen.parsing.contract import Head

_VERSION = r"\d+\.\d+[\w.+~-]*"
_HOST = r"(?P<host>\w[\w.-]*)"
_TEXT = r"\S.{0,200}"
_PROMPT = r"(?:\(\S+\) )?(?:\[?[\w.-]+@[^\n$#]{1,200}[$#]|[$#+]|CMD:) (?:sudo )?"
_TOOLS = "amd-smi|rocm-smi|rocminfo|rocshmem_info|hipconfig|dkms|ethtool|ibv_devinfo|nvidia-smi|uname|lscpu"


def _answer(command: str, output: str) -> str:
    """Output that means something only under the command that a transcript shows."""
    return rf"{_PROMPT}{command}[ \t]*\n[ \t]*{output}[ \t]*$"


# Under each lower-case clue, without which they are not tried, patterns that start where a line's text does.
_PATTERNS = {
    "amdsmi tool:": (
        r"AMDSMI Tool: (?P<amd_smi>\S+) \|.{0,200}?ROCm version: (?P<rocm>\S+)"
        r"(?: \| Kernel version: [^|\n]{0,200}[^| \n])?"
        r"(?: \| (?:amdgpu|Driver) version: (?P<amdgpu>[^|\n]{1,200}))?",
    ),
    "rock module version": (rf"ROCk module version (?P<amdgpu>{_VERSION}) is loaded",),
    "hip version": (rf"HIP version *: *(?P<hip>{_VERSION})[ \t]*$",),
    "ccl version": (
        r"(?:.{0,200} NCCL INFO )?RCCL version[ :]+(?P<rccl>\d+\.\d+\.\d+)"
        r"(?:[-+][^:\n]{0,80}:(?P<rccl_commit>[0-9a-f]{7,40}))?(?:[-+]|[ \t]*$)",
        r"(?:.{0,200} NCCL INFO )?NCCL version (?P<nccl>\d+\.\d+\.\d+)\+cuda",
        r"(?:.{0,200} NCCL INFO )?NCCL version (?P<rccl>\d+\.\d+\.\d+)\+hip",
        rf"ROCm version *: *(?P<rocm>{_VERSION})[ \t]*$",
        rf"Hostname +: {_HOST}[ \t]*\n",
    ),
    "ccl-library=": (
        r"# [rn]ccl-tests version .{0,200} (?:rccl-library=(?P<rccl>\d+)|nccl-library=(?P<nccl>\d+))\s",
    ),
    "# using devices": (
        rf"# +Rank +\d+ .{{0,40}}?\bon +{_HOST} device +\d+ \[[\w:.]+\] ?(?P<gpu>.{{0,200}})\n",
    ),
    "rocshmem info": (
        rf"# Version +: (?P<rocshmem>{_VERSION}) +#",
        r"# Git Hash +: (?P<rocshmem_commit>[0-9a-f]{7,40})\S* +#",
        r"# System Arch +: (?P<gpu_arch>\S+) +#",
        rf"# ROCm +: (?P<rocshmem_rocm>{_VERSION}) +#",
        r"# Open MPI +: (?P<rocshmem_open_mpi>\d[\w.]*) +#",
    ),
    ": installed": (rf"amdgpu(?:/|, )(?P<amdgpu_dkms>{_VERSION}), .{{1,200}}: installed",),
    "hca_id:": (r"fw_ver:[ \t]+(?P<nic_firmware>\S+)[ \t]*\n", r"board_id:[ \t]+(?P<nic_board>\S+)[ \t]*\n"),
    "| nvidia-smi ": (
        rf"\| NVIDIA-SMI \S+ +(?:Driver|KMD) Version: (?P<nvidia_driver>{_VERSION}) "
        rf"(?: *CUDA (?:UMD )?Version: (?P<cuda>{_VERSION}) )?",
        r"\| +\d+ +(?P<gpu>\S[^|\n]{0,60}?) +(?:On|Off) *\| +[0-9A-F]{4,8}:",
    ),
    "<nvidia_smi_log>": (
        r"<(?:driver|kmd)_version>(?P<nvidia_driver>\d[\d.]*)[ <]",
        r"<cuda(?:_umd)?_version>(?P<cuda>\d[\d.]*)[ <]",
        r"<attached_gpus>(?P<gpu_count>\d+)<",
        r"<product_name>(?P<gpu>[^<\n]+)<",
        r"<vbios_version>(?P<vbios>[^<\n]+)<",
        r"<pci_device_id>(?P<gpu_pci_id>\w+)<",
    ),
    "linux ": (rf"Linux {_HOST} (?P<os_kernel>{_VERSION}) #\d",),
    "pretty_name=": (r"""PRETTY_NAME=(["']?)(?P<os>[^"'\n]{1,200})\1[ \t]*$""",),
    "cpu(s):": (
        rf"Model name:[ \t]+(?P<cpu>{_TEXT})",
        r"Socket\(s\):[ \t]+(?P<cpu_sockets>\d+)\s",
        r"CPU\(s\):[ \t]+(?P<cpu_threads>\d+)\s",
        r"NUMA node\(s\):[ \t]+(?P<numa_nodes>\d+)\s",
    ),
    "uname -r": (_answer("uname -r", f"(?P<os_kernel>{_VERSION})"),),
    " hostname": (_answer("hostname(?: -[sf])?", _HOST),),
    "hipconfig --version": (_answer(r"\S{0,200}hipconfig --version", f"(?P<hip>{_VERSION})"),),
    "/.info/version": (
        _answer(r"cat \S{0,200}/\.info/version", f"(?P<rocm>{_VERSION})"),
        rf"/\S{{0,200}}/\.info/version: *(?P<rocm>{_VERSION})",
    ),
    "/sys/module/amdgpu/version": (
        _answer("cat /sys/module/amdgpu/version", f"(?P<amdgpu>{_VERSION})"),
        rf"/sys/module/amdgpu/version: *(?P<amdgpu>{_VERSION})",
    ),
    "@": (rf"\[?[\w.-]+@{_HOST}[: ][^\n$#]{{0,200}}[$#] (?:sudo )?(?:{_TOOLS})\b",),
}


def _without_numbers(text: str) -> bytes:
    """Most of a log is numbers and the space between them, so a clue is first looked for in the rest."""
    return text.encode(errors="replace").translate(None, b"0123456789. ")


_SHORTENED = {clue: _without_numbers(clue) for clue in _PATTERNS}


def facts(head: Head) -> Iterator[Found]:
    words = _without_numbers(head.lower)
    for clue, patterns in _PATTERNS.items():
        if _SHORTENED[clue] in words and clue in head.lower:
            for pattern in patterns:
                yield from _facts_of(pattern, head.text)


def _facts_of(pattern: str, text: str) -> Iterator[Found]:
    seen = set()
    for match in at_line_starts(pattern, text):
        if match.groups() not in seen:
            seen.add(match.groups())
            yield from (
                (match.start(key) - 1, key, value) for key, value in match.groupdict().items() if value
            )


def at_line_starts(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Matches after any indentation, since captures get pasted into notes.

    Searching for a newline is far quicker than for `^`. So a match starts where its line does in `text`,
    but each group's offset is one too high.
    """
    return re.finditer(rf"\n(?=[ \t]*+{pattern})", f"\n{text}", re.MULTILINE)
