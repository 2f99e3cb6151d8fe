"""GPUs and their peaks, and telling which one a log means."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from reportgen.model.errors import ReportgenError, nearest

# Words that do not change which part a name means.
_FILLER = frozenset(
    {"amd", "instinct", "nvidia", "tesla", "geforce", "radeon", "gpu", "oam", "vf", "hf", "a1"}
)
_ARCH = re.compile(r"\b(gfx[0-9a-f]+|sm_\d+)\S*")


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    aliases: tuple[str, ...]
    pci_ids: tuple[str, ...]
    arch: str | None
    compute_units: int | None
    clock_mhz: float | None
    bandwidth_gbs: float | None
    vector_tflops: Mapping[str, float]
    matrix_tflops: Mapping[str, float]
    packed_fp32_tflops: float | None
    source: str | None
    configured: Mapping[str, str]
    """The peaks that the user's config set ('bandwidth', 'fp32 vector'), each with its source."""


class Clues(NamedTuple):
    """What the logs say of a GPU."""

    name: str | None = None
    pci_id: str | None = None
    compute_units: int | None = None
    partition: str | None = None


class DeviceMatch(NamedTuple):
    device: Device | None
    doubt: str = ""
    """Why there is no device, or why it may be the wrong one."""


class Catalogue:
    def __init__(self, devices: Mapping[str, Device], chosen: Mapping[str, str] | None = None) -> None:
        """`chosen` has the names that a user gave to one device each, by its id."""
        self.devices = devices
        self._by_words: dict[frozenset[str], dict[str, Device]] = {}
        for device in devices.values():
            for name in (device.name, *device.aliases):
                self._by_words.setdefault(_words(name), {})[device.id] = device
        for name, device_id in (chosen or {}).items():
            self._by_words[_words(name)] = {device_id: devices[device_id]}

    def require(self, name: str) -> Device:
        """The device that a user named by its id, or by a name that only it has."""
        device, doubt = self.identify(Clues(name))
        if device is None:
            raise ReportgenError(f"{doubt}; {nearest(name, self.devices)} (see `reportgen devices`)")
        return device

    def identify(self, clues: Clues) -> DeviceMatch:
        """The one device that fits every clue. A near miss is no match: a wrong roof is worse than none."""
        name = clues.name or ""
        candidates = self._named(name) or self._with_pci_id(clues)
        if not candidates:
            if not name or is_generic(name):
                return DeviceMatch(None, "no file names the GPU's model")
            return DeviceMatch(None, f"'{name}' is not in the device catalogue")
        if name in self.devices and self.devices[name].configured:
            return DeviceMatch(self.devices[name])
        shown = name or candidates[0].name
        if clues.partition and clues.partition.upper() != "SPX":
            candidates = [device for device in candidates if device.configured]
            if not candidates:
                return DeviceMatch(None, f"'{shown}' is partitioned ({clues.partition})")
        if clues.compute_units:
            candidates = [d for d in candidates if d.compute_units in (None, clues.compute_units)]
            if not candidates:
                return DeviceMatch(
                    None, f"no '{shown}' in the catalogue has {clues.compute_units} compute units"
                )
        candidates = [d for d in candidates if clues.pci_id in d.pci_ids] or candidates
        candidates = [d for d in candidates if d.configured] or candidates
        if any(_peaks(device) != _peaks(candidates[0]) for device in candidates):
            return DeviceMatch(None, f"'{shown}' could be {' or '.join(device.id for device in candidates)}")
        return DeviceMatch(candidates[0])

    def _named(self, name: str) -> list[Device]:
        if name in self.devices:
            return [self.devices[name]]
        words = _words(name)
        by_name = list(self._by_words.get(words, {}).values()) if words else []
        return by_name or [device for device in self.devices.values() if device.id == name.lower()]

    def _with_pci_id(self, clues: Clues) -> list[Device]:
        in_name = re.fullmatch(r"(?:Device |0x)([0-9a-f]{4})", clues.name or "")
        pci_id = in_name[1] if in_name else clues.pci_id
        found = [device for device in self.devices.values() if pci_id in device.pci_ids]
        # Products can share an id, so the id never overrules a model number. 'MI300' is only a series.
        models = [] if in_name else [word for word in _words(clues.name or "") if re.search(r"\d{3}", word)]
        models = [re.sub(r"^(mi\d)00$", r"\1", model) for model in models]
        return [device for device in found if all(model in device.name.lower() for model in models)]


def is_generic(name: str) -> bool:
    """Whether a name fits many models, as 'AMD Radeon Graphics' and 'gfx942 304 CUs' do."""
    return bool(
        re.fullmatch(
            r"(?i)AMD Radeon Graphics|gfx\w+(?::.*)?|(?:gfx\w+ )?\d+ CUs|AMD|NVIDIA|GPU|unknown", name
        )
    )


def _peaks(device: Device) -> tuple[object, ...]:
    return device.bandwidth_gbs, device.vector_tflops, device.matrix_tflops, device.compute_units


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z0-9]+", _ARCH.sub("", name.lower()))) - _FILLER
