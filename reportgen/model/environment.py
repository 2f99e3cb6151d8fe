"""The facts that describe a machine, and which of them hold for a folder."""

import posixpath
from collections.abc import Iterable, Iterator

from reportgen.model.schema import Row

FACT_TITLES = {
    "gpu": "GPU",
    "gpu_count": "GPUs",
    "gpu_arch": "GPU architecture",
    "gpu_cus": "Compute units",
    "gpu_pci_id": "GPU PCI id",
    "gpu_partition": "GPU partition",
    "gpu_memory_partition": "GPU memory partition",
    "rocm": "ROCm",
    "hip": "HIP",
    "rocshmem": "rocSHMEM",
    "rocshmem_commit": "rocSHMEM commit",
    "rocshmem_rocm": "ROCm (rocSHMEM built with)",
    "rocshmem_open_mpi": "Open MPI (rocSHMEM built with)",
    "hipblaslt": "hipBLASLt",
    "hipblaslt_commit": "hipBLASLt commit",
    "rocblas": "rocBLAS",
    "rccl": "RCCL",
    "rccl_commit": "RCCL commit",
    "nccl": "NCCL",
    "cuda": "CUDA",
    "pytorch": "PyTorch",
    "amdgpu": "amdgpu",
    "amdgpu_dkms": "amdgpu (installed)",
    "amd_smi": "AMD SMI",
    "nvidia_driver": "NVIDIA driver",
    "bkc": "BKC",
    "ifwi": "IFWI",
    "vbios": "VBIOS",
    "pldm_bundle": "PLDM bundle",
    "os": "OS",
    "os_kernel": "Kernel",
    "cpu": "CPU",
    "cpu_sockets": "CPU sockets",
    "cpu_threads": "CPU threads",
    "numa_nodes": "NUMA nodes",
    "nic_driver": "NIC driver",
    "nic_firmware": "NIC firmware",
    "nic_firmware_package": "NIC firmware package",
    "nic_board": "NIC board",
    "host": "Host",
    "project": "Project",
    "commit": "Commit",
}
"""In the order that reports list them. Other keys follow under their own names."""

_ORDER = {key: position for position, key in enumerate(FACT_TITLES)}


def fact_title(key: str) -> str:
    return FACT_TITLES.get(key, key)


def in_report_order(keys: Iterable[str]) -> list[str]:
    return sorted(set(keys), key=lambda key: (_ORDER.get(key, len(_ORDER)), key))


def folder_and_parents(folder: str) -> Iterator[str]:
    while folder != ".":
        yield folder
        folder = posixpath.dirname(folder) or "."
    yield "."


class Facts:
    """Look-ups in the rows of an `environment` table."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._values: dict[tuple[str, str], dict[str, dict[str, None]]] = {}
        for row in rows:
            for scope in ((row["origin"], row["folder"]), ("file", row["source"])):
                self._values.setdefault(scope, {}).setdefault(row["key"], {})[row["value"]] = None

    def of_file(self, source: str) -> dict[str, list[str]]:
        return {key: list(values) for key, values in self._values.get(("file", source), {}).items()}

    def of_folder(self, folder: str, origins: Iterable[str] = ("captured", "typed")) -> dict[str, list[str]]:
        """A fact covers its folder and those below. The nearest wins, and a typed one over any captured."""
        outermost_first = list(folder_and_parents(folder))[::-1]
        return {
            key: list(values)
            for origin in origins
            for scope in outermost_first
            for key, values in self._values.get((origin, scope), {}).items()
        }

    def inherited_by(self, folder: str) -> dict[str, str]:
        """The facts that it takes from a folder above it, each with that folder."""
        stated_in = {
            key: scope
            for origin in ("captured", "typed")
            for scope in reversed(list(folder_and_parents(folder)))
            for key in self._values.get((origin, scope), {})
        }
        return {key: scope for key, scope in stated_in.items() if scope != folder}
