"""One module per input format. A module that defines `FORMAT` is found without being registered."""

import pkgutil
import re
from importlib import import_module
from importlib.metadata import entry_points
from traceback import format_exc

from reportgen.formats import lab_tables, patterns
from reportgen.model.settings import Settings
from reportgen.parsing.contract import Format

ENTRY_POINT_GROUP = "reportgen.formats"


def formats_for(settings: Settings) -> tuple[list[Format], dict[str, str]]:
    """The built-in formats, other packages' and the config's; and a warning for each broken plug-in."""
    formats, broken = built_in_formats(), {}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name, point.value)):
        try:
            if not isinstance(format := point.load(), Format):
                raise TypeError(f"{point.value} is not a Format")
            if format.name in (known.name for known in formats):
                raise ValueError(f"there is already a format called '{format.name}'")
            # They become parts of larger expressions.
            if re.compile(f"(?:{format.programs})|(?:{format.banner})").groupindex:
                raise ValueError("its programs and banner may have no named groups")
            formats.append(format)
        except (Exception, SystemExit) as error:
            reason = format_exc().rstrip() if settings.traceback else f"{type(error).__name__}: {error}"
            broken[point.name] = f"the plug-in {point.name} did not load: {reason}"
    formats += [format for mapping in settings.csv for format in lab_tables.formats_of(mapping, "csv")]
    formats += [format for mapping in settings.json for format in lab_tables.formats_of(mapping, "json")]
    return [*formats, *map(patterns.format_of, settings.patterns)], broken


def built_in_formats() -> list[Format]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [module.FORMAT for module in modules if hasattr(module, "FORMAT")]
