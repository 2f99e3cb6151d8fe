"""Settings from flags, REPORTGEN_* variables and reportgen.toml, in that order; and the device catalogue."""

import logging
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from reportgen.delivery.files import write_file
from reportgen.model.bundled import bundled
from reportgen.model.devices import Catalogue, Device
from reportgen.model.errors import ReportgenError, nearest
from reportgen.model.settings import DeviceSettings, Settings
from reportgen.model.units import PRECISIONS

log = logging.getLogger(__name__)

CONFIG_NAME = "reportgen.toml"
_PREFIX = "REPORTGEN_"
_OTHER_VARIABLES = {
    "REPORTGEN_CONFIG",
    "REPORTGEN_MAIL_PASSWORD",
    "REPORTGEN_MAIL_TOKEN",
    "REPORTGEN_INFLUX_TOKEN",
}
_PATH_SETTINGS = {
    "": ("template",),
    "history": ("archive",),
    "mail": ("ca_file", "password_file", "token_file", "templates"),
    "look": ("logo",),
    "influx": ("ca_file",),
}


def load_settings(
    config: str | Path | None = None, inputs: Sequence[str | Path] = (), **overrides: Any
) -> Settings:
    """`overrides` are settings by name, such as `title="..."` or `mail={"to": [...]}`; None means not given.

    With no `config`, ./reportgen.toml is read unless it lies inside one of the `inputs`.
    """
    path = _config_path(config, inputs)
    layers = [(_from_file(path), str(path))] if path else []
    layers += [*_from_variables(), (overrides, "the options")]
    merged: dict[str, Any] = {}
    for layer, where in layers:
        if given := _given(layer):
            merged = _merged(merged, _checked(given, inspect.type_info(Settings), where, ""))
            _convert(merged, where)
    return _convert(merged, "the settings")


def load_catalogue(settings: Settings) -> Catalogue:
    """The bundled devices, extended and overridden by the user's."""
    document = tomllib.loads((bundled("configs") / "devices.toml").read_text(encoding="utf-8"))
    listed = msgspec.convert(document["devices"], dict[str, DeviceSettings])
    nothing = DeviceSettings()
    ids = {**listed, **settings.devices}
    devices = {id: _device(id, listed.get(id, nothing), settings.devices.get(id, nothing)) for id in ids}
    named = ((id, name) for id, own in settings.devices.items() for name in (own.name, *(own.aliases or ())))
    return Catalogue(devices, {name: id for id, name in named if name})


def devices(settings: Settings | None = None) -> list[Device]:
    """The device catalogue, with the config's additions."""
    return list(load_catalogue(settings or load_settings()).devices.values())


def init(path: str | Path = CONFIG_NAME, logs: Sequence[str | Path] | str | Path = ()) -> Path:
    """Writes a config in which every setting is explained and none is changed.

    It ends with a commented draft of a mapping for each family of tables in `logs` that no format knows.
    """
    _check_is_new(path)
    text = (bundled("configs") / CONFIG_NAME).read_text(encoding="utf-8")
    if paths := [Path(logs)] if isinstance(logs, str | Path) else list(map(Path, logs)):
        from reportgen.ingest.drafts import drafts_for

        text += drafts_for(paths, load_settings(inputs=paths))
    write_file(Path(path), text.encode())
    return Path(path)


def init_template(path: str | Path) -> Path:
    """Writes a workbook that shows each kind of expression, to start a template from."""
    if Path(path).suffix.lower() != ".xlsx":
        raise ReportgenError(f"cannot write {path}: a template's name ends in .xlsx")
    _check_is_new(path)
    write_file(Path(path), (bundled("templates") / "starter.xlsx").read_bytes())
    return Path(path)


def _check_is_new(path: str | Path) -> None:
    if os.path.lexists(path):
        raise ReportgenError(f"{path} exists already; edit it, or name another file")


def _device(id: str, listed: DeviceSettings, own: DeviceSettings) -> Device:
    for precision in (*own.vector_tflops, *own.matrix_tflops):
        if precision not in PRECISIONS:
            raise ReportgenError(
                f"devices.{id} has no precision '{precision}'; {nearest(precision, PRECISIONS)}"
            )
    peaks = [f"{p} vector" for p in own.vector_tflops] + [f"{p} matrix" for p in own.matrix_tflops]
    if own.bandwidth_gbs:
        peaks.append("bandwidth")
    if own.packed_fp32_tflops:
        peaks.append("fp32 packed")
    return Device(
        id=id,
        name=own.name or listed.name or id,
        aliases=(*filter(None, [listed.name]), *(listed.aliases or ()), *(own.aliases or ())),
        pci_ids=own.pci_ids or listed.pci_ids or (),
        arch=own.arch or listed.arch,
        compute_units=own.compute_units or listed.compute_units,
        clock_mhz=own.clock_mhz or listed.clock_mhz,
        bandwidth_gbs=own.bandwidth_gbs or listed.bandwidth_gbs,
        vector_tflops=listed.vector_tflops | own.vector_tflops,
        matrix_tflops=listed.matrix_tflops | own.matrix_tflops,
        packed_fp32_tflops=own.packed_fp32_tflops or listed.packed_fp32_tflops,
        source=listed.source or own.source or CONFIG_NAME,
        configured=dict.fromkeys(peaks, own.source or CONFIG_NAME),
    )


def _config_path(config: str | Path | None, inputs: Sequence[str | Path]) -> Path | None:
    if named := config or os.environ.get("REPORTGEN_CONFIG"):
        return Path(named)
    path = Path(CONFIG_NAME)
    if not path.is_file():
        return None
    if any(Path.cwd().resolve().is_relative_to(Path(logs).resolve()) for logs in inputs):
        log.warning("%s lies inside the logs, so it is not used; pass --config %s to use it", path, path)
        return None
    return path


def _from_file(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ReportgenError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ReportgenError(f"{path} is not valid TOML in UTF-8: {error}") from error
    # A scheduler's working folder is seldom the config's.
    for section, keys in _PATH_SETTINGS.items():
        values = document.get(section) if section else document
        for key in keys:
            if isinstance(values, dict) and isinstance(values.get(key), str):
                values[key] = str(path.parent / os.path.expanduser(values[key]))
    return document


def _from_variables() -> Iterator[tuple[dict[str, Any], str]]:
    given = {name: value for name, value in os.environ.items() if name.startswith(_PREFIX) and value}
    for name in sorted(given.keys() - _OTHER_VARIABLES):
        known = dict(_variables(inspect.type_info(Settings), ()))
        if name not in known:
            hint = nearest(name, map(str.lower, {*known, *_OTHER_VARIABLES}))
            log.warning(
                "%s is not a setting; %s", name, re.sub(r"reportgen_\w+", lambda m: m[0].upper(), hint)
            )
            continue
        path, is_list = known[name]
        value: Any = [part.strip() for part in given[name].split(",")] if is_list else given[name]
        for key in reversed(path):
            value = {key: value}
        yield value, name


def _variables(
    kind: inspect.Type, path: tuple[str, ...]
) -> Iterator[tuple[str, tuple[tuple[str, ...], bool]]]:
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield from _variables(field.type, (*path, field.name))
    elif not isinstance(getattr(kind, "item_type", kind), inspect.DictType | inspect.StructType):
        yield _PREFIX + "_".join(path).upper(), (path, isinstance(kind, inspect.VarTupleType))


def _given(layer: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: _given(value) if isinstance(value, Mapping) else value for key, value in layer.items()}
    return {key: value for key, value in values.items() if value not in (None, [], (), {})}


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)]
    return {**below, **above, **{key: _merged(below[key], above[key]) for key in both}}


def _checked(value: Any, kind: inspect.Type, where: str, path: str) -> Any:
    """Names a wrong key or choice with the nearest right one. A lone text stands for a list of one."""
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields = {field.name: field.type for field in kind.fields}
        for key in value:
            if key not in fields:
                raise ReportgenError(
                    f"{where}: there is no setting '{path}{key}'; {_hint(path, key, fields)}"
                )
        return {key: _checked(inner, fields[key], where, f"{path}{key}.") for key, inner in value.items()}
    if isinstance(kind, inspect.DictType) and isinstance(value, dict):
        return {key: _checked(inner, kind.value_type, where, f"{path}{key}.") for key, inner in value.items()}
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, list | tuple | str):
        items = [value] if isinstance(value, str) else value
        return [_checked(item, kind.item_type, where, path) for item in items]
    if isinstance(kind, inspect.UnionType) and isinstance(kind.types[0], inspect.LiteralType):
        kind = kind.types[0]
    if isinstance(kind, inspect.LiteralType) and value not in kind.values:
        hint = nearest(str(value), map(str, kind.values))
        raise ReportgenError(f"{where}: {path[:-1]} cannot be '{value}'; {hint}")
    return str(value) if isinstance(value, Path) else value


def _hint(path: str, key: str, fields: Mapping[str, object]) -> str:
    special = {
        "mail.password": "set REPORTGEN_MAIL_PASSWORD or mail.password_file",
        "mail.token": "set REPORTGEN_MAIL_TOKEN or mail.token_file",
        "influx.token": "set REPORTGEN_INFLUX_TOKEN",
        "mail.from": "did you mean 'sender'?",
    }
    elsewhere = [".".join(p) for _, (p, _) in _variables(inspect.type_info(Settings), ()) if p[-1] == key]
    return special.get(path + key) or (
        f"did you mean '{elsewhere[0]}'?" if elsewhere else nearest(key, fields)
    )


def _convert(values: dict[str, Any], where: str) -> Settings:
    try:
        settings = msgspec.convert(values, Settings, strict=False)
        for pattern in settings.history.ignore:
            re.compile(pattern)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at $.")
        if place == "date":
            problem += "; write it as YYYY-MM-DD"
        elif "Expected str" in problem:
            problem += "; put it in quotes"
        raise ReportgenError(f"{where}: {place or 'a setting'} is wrong: {problem}") from error
    except re.error as error:
        raise ReportgenError(
            f"{where}: history.ignore has a wrong pattern, {error.pattern!r}: {error}"
        ) from error
    titles = [view.title for view in settings.views]
    if twice := [title for title in titles if titles.count(title) > 1]:
        raise ReportgenError(f"{where}: two views have the title '{twice[0]}'; give each its own")
    return settings
