"""Works out which GPU each result ran on."""

import re

from reportgen.model.devices import Catalogue, Clues, Device, DeviceMatch, is_generic
from reportgen.model.environment import Facts
from reportgen.model.frames import rows_of
from reportgen.model.run import Run
from reportgen.model.schema import Row


class DeviceFinder:
    """In order: `--device`, the name in the result's own file, then the environment of its folder."""

    def __init__(self, catalogue: Catalogue, run: Run, chosen: Device | None) -> None:
        self._catalogue, self._chosen = catalogue, chosen
        facts = rows_of(run.environment)
        self._facts = Facts(facts)
        # A roofline log speaks for itself only: the one beside it may be of another GPU, or of a CPU.
        own = {source for table in (run.kernels, run.ceilings) for source in table["source"].unique()}
        self._surroundings = Facts(fact for fact in facts if fact["source"] not in own)
        self._found: dict[tuple[object, ...], tuple[str | None, DeviceMatch]] = {}

    def find(self, row: Row) -> tuple[str | None, DeviceMatch]:
        """The name to show for the row's device, and the catalogue's entry for it."""
        key = (row["device"], row.get("device_type"), row["source"], row["folder"])
        if key not in self._found:
            self._found[key] = self._find(*key)
        return self._found[key]

    def _find(
        self, name: str | None, kind: str | None, source: str, folder: str
    ) -> tuple[str | None, DeviceMatch]:
        if kind == "cpu":
            # A Mac's CPU has the same name as its GPU.
            device = self._catalogue.identify(Clues(name)).device
            if device and device.configured and not device.arch:
                return name, DeviceMatch(device)
            return name or kind, DeviceMatch(None, "the catalogue has no CPUs")
        shown, logged = self._logged(name, kind, source, folder)
        if not self._chosen:
            return shown, logged
        if logged.device:
            fits = logged.device is self._chosen
        else:
            shown, fits = name or self._chosen.name, _could_be(self._chosen, kind, self._own(name, source))
        overruled = f"the files show another GPU, but --device gives it the roof of {self._chosen.id}"
        return shown, DeviceMatch(self._chosen, "" if fits else overruled)

    def _own(self, name: str | None, source: str) -> dict[str, list[str]]:
        """What the result's own file says of its GPU. A name such as 'gfx942 304 CUs' is of one row."""
        if counted := re.fullmatch(r"(?:(gfx\w+) )?(\d+) CUs", name or ""):
            return {"gpu_cus": [counted[2]]} | ({"gpu_arch": [counted[1]]} if counted[1] else {})
        return self._facts.of_file(source)

    def _logged(
        self, name: str | None, kind: str | None, source: str, folder: str
    ) -> tuple[str | None, DeviceMatch]:
        own, around = self._facts.of_file(source), self._surroundings.of_folder(folder)
        described = own if "gpu" in own or around.get("gpu") != [name] else {**around, **own}
        identity = self._catalogue.identify(_clues(name, described))
        if identity.device or (name and not is_generic(name)):
            return name or (identity.device.name if identity.device else None), identity
        nearby = [(gpu, self._catalogue.identify(_clues(gpu, around))) for gpu in around.get("gpu", [])]
        if len({match.device.id if match.device else gpu for gpu, match in nearby}) == 1:
            gpu, match = nearby[0]
            if _could_be(match.device, kind, self._own(name, source)) and (match.device or not name):
                return name or gpu, match
        return name or kind, identity


def _clues(name: str | None, facts: dict[str, list[str]]) -> Clues:
    only = {key: values[0] for key, values in facts.items() if len(values) == 1}
    units = only.get("gpu_cus", "")
    return Clues(
        name, only.get("gpu_pci_id"), int(units) if units.isdecimal() else None, only.get("gpu_partition")
    )


def _could_be(device: Device | None, kind: str | None, own: dict[str, list[str]]) -> bool:
    """Whether nothing in the result's own file rules the device out."""
    if device is None:
        return not own.keys() & {"gpu_arch", "gpu_cus"}
    if kind and device.arch and (kind == "metal") != (device.arch == "apple"):
        return False
    said = (("gpu_arch", device.arch), ("gpu_cus", device.compute_units))
    return all(not value or str(value) in own.get(key, [str(value)]) for key, value in said)
