"""Results go to standard output; progress, warnings and errors to standard error."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

import msgspec
import typer

from reportgen.model.summary import Summary
from reportgen.model.units import printable

_ITEMS_PRINTED = 10
_COLOURS = {"bad": "red", "warning": "yellow", "good": "green", "neutral": None}
_log = logging.getLogger("reportgen")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Under a spinner, rich stands in for standard error and prints this above it.
        print(f"warning: {printable(record.getMessage())}", file=sys.stderr)


@contextmanager
def _handling(handler: logging.Handler) -> Iterator[None]:
    _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    try:
        yield
    finally:
        _log.removeHandler(handler)


def messages() -> AbstractContextManager[None]:
    return _handling(_Warnings(logging.WARNING))


@contextmanager
def progress(wanted: bool = True) -> Iterator[None]:
    """On a terminal, a spinner with the latest step."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    # rich is slow to import, and a scheduler's run has no terminal.
    from rich.console import Console
    from rich.text import Text

    class Steps(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno < logging.WARNING:
                spinner.update(Text(printable(record.getMessage())))

    with Console(stderr=True).status("Working") as spinner, _handling(Steps()):
        yield


def error(text: str) -> None:
    typer.echo(f"error: {printable(' '.join(text.splitlines()))}", err=True)


def fail(text: str) -> NoReturn:
    """Ends a command that has printed what it did, but could not do everything."""
    error(text)
    raise typer.Exit(1)


def say(text: str = "", **style: Any) -> None:
    typer.secho(printable(text), **style)


def say_json(value: object) -> None:
    typer.echo(json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=2))


def say_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Plain columns that grep and a 20,000-row listing can both live with. Numbers are right-aligned."""
    texts = [["" if cell is None else printable(str(cell)) for cell in row] for row in (headers, *rows)]
    widths = [min(70, max(map(len, column))) for column in zip(*texts, strict=True)]
    numeric = [
        any(isinstance(cell, int | float) for cell in column) for column in zip(headers, *rows, strict=True)
    ]
    template = "  ".join(
        f"{{:{'>' if right else '<'}{width}}}" for width, right in zip(widths, numeric, strict=True)
    )
    typer.echo("\n".join(template.format(*row).rstrip() for row in texts))


def say_summary(summary: Summary) -> None:
    say(f"{summary.title} {summary.date}", bold=True)
    say(summary.verdict, fg=_COLOURS[summary.tone])
    if summary.method:
        say(summary.method)
    for figure in summary.figures:
        value = f"{figure.value}, {figure.change}" if figure.change else figure.value
        say(f"  {figure.label}: {value}" + (f" ({figure.detail})" if figure.detail else ""))
    for item in summary.attention[:_ITEMS_PRINTED]:
        say(f"  {item.label}: {item.text}", fg=_COLOURS[item.tone])
    if rest := summary.attention[_ITEMS_PRINTED:]:
        say(f"  and {len(rest):,} more in the report")
