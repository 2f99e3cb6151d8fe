"""Turns GPU benchmark logs into tables and a report. docs/api.md describes this interface."""

from importlib import import_module
from typing import Any

from reportgen.model.errors import ReportgenError
from reportgen.model.version import __version__

# Imported on first use, so that `reportgen --help` does not wait for pandas.
_API = {
    "config": ("load_settings", "devices", "init", "init_template"),
    "host": ("env", "env_script"),
    "loading": ("load", "inspect"),
    "reports": ("build",),
    "outputs": ("export", "plot"),
    "mailing": ("mail",),
    "comparing": ("compare",),
    "nights": ("nightly",),
    "history": ("archive_report", "archive_accept", "digest"),
    "tickets": ("archive_ticket",),
    "archiving": (
        "archive_add",
        "archive_list",
        "archive_restore",
        "archive_verify",
        "archive_prune",
        "archive_load",
    ),
}
_MODULE_OF = {name: module for module, names in _API.items() for name in names}

__all__ = ["ReportgenError", "__version__", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'reportgen' has no attribute '{name}'")
    return getattr(import_module(f"reportgen.api.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
