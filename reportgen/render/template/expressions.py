"""A cell's text as a Jinja template, run in the sandbox."""

import datetime as dt
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reportgen.model.errors import ReportgenError, nearest
from reportgen.render.template.workbook import Value

NO_RESULT = "no result"

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_AS_TYPED = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0", '"""\'\' ')
"""Undoes a spreadsheet's curling of quotes."""


class Spill(NamedTuple):
    """A view, as the cells that it fills."""

    header: Sequence[Value]
    rows: Sequence[Sequence[Value]]
    keys: int
    """How many of the first columns say what a row is."""
    why_empty: str = ""


class _NoResult(Exception):
    pass


class Absent(StrictUndefined):
    """A result that is not there. Whatever is worked out from it is not there either, but `default` works."""

    def __init__(self, why: str) -> None:
        super().__init__(hint=why, exc=_NoResult)  # type: ignore[arg-type]

    __round__ = __abs__ = __format__ = __index__ = StrictUndefined._fail_with_undefined_error


class Filled(NamedTuple):
    value: Value | Spill
    why_absent: str = ""
    """If it says "no result" somewhere."""


def has_expression(text: str) -> bool:
    return "{{" in text or "{%" in text


def is_whole(text: str) -> bool:
    """Whether a piece of a cell's text can be filled without the other pieces."""
    return "{%" not in text and not has_expression(_TAG.sub("", text))


class Expressions:
    def __init__(self, names: Mapping[str, object]) -> None:
        self._names = names
        self._jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=as_text)
        self._jinja.keep_trailing_newline = True

    def value(self, text: str) -> Filled:
        """A text that is one expression has that expression's type."""
        try:
            parts = self._parts(text)
            shown = [part for part in parts if not (isinstance(part.value, str) and part.value.isspace())]
            if len(shown) == 1 and not isinstance(shown[0].value, str):
                return shown[0]
            joined = "".join(as_text(part.value) for part in parts)
            return Filled(joined, next(filter(None, (part.why_absent for part in parts)), ""))
        except ReportgenError:
            raise
        except TemplateSyntaxError as error:
            raise ReportgenError(f"the expression cannot be read: {error.message}") from error
        except Exception as error:  # An expression can raise anything.
            raise ReportgenError(f"the expression failed: {error}") from error

    def text(self, text: str) -> str:
        """For a piece of a text that `value` has accepted."""
        return "".join(as_text(part.value) for part in self._parts(text))

    def _parts(self, text: str) -> list[Filled]:
        """Each expression is run by itself, so that an absent result does not cost the words around it."""
        tree = self._jinja.parse(_TAG.sub(lambda tag: tag[0].translate(_AS_TYPED), text))
        self._check_names(tree)
        if not all(isinstance(statement, nodes.Output) for statement in tree.body):
            return [self._run([nodes.AssignBlock(nodes.Name("cell", "store"), None, tree.body)])]
        return [
            self._run([nodes.Assign(nodes.Name("cell", "store"), expression)])
            for statement in tree.body
            for expression in statement.iter_child_nodes()
        ]

    def _run(self, body: list[nodes.Stmt]) -> Filled:
        tree = nodes.Template(body).set_lineno(1).set_environment(self._jinja)
        assert isinstance(tree, nodes.Template)
        try:
            return Filled(
                _checked(vars(self._jinja.from_string(tree).make_module(dict(self._names)))["cell"])
            )
        except _NoResult as why:
            return Filled(NO_RESULT, str(why))

    def _check_names(self, tree: nodes.Template) -> None:
        for used in tree.find_all(nodes.Filter):
            if used.name not in self._jinja.filters:
                hint = nearest(used.name, self._jinja.filters)
                raise ReportgenError(f"there is no filter '{used.name}'; {hint}")
        if unknown := sorted(meta.find_undeclared_variables(tree) - self._names.keys()):
            is_argument = any(
                given.value == nodes.Name(unknown[0], "load") for given in tree.find_all(nodes.Keyword)
            )
            hint = "put text in quotes" if is_argument else nearest(unknown[0], self._names)
            raise ReportgenError(f"there is no name '{unknown[0]}'; {hint}")


def _checked(value: Any) -> Value | Spill:
    if value is None or isinstance(value, str | bool | int | dt.date | Spill):
        return value
    if isinstance(value, Real):
        if not math.isfinite(value):
            raise _NoResult("it is not a finite number")
        return float(value)
    str(value)  # What is undefined raises its own error.
    raise ReportgenError("the expression gives no text, number, date or view")


def as_text(value: Any) -> str:
    value = _checked(value)
    if isinstance(value, Spill):
        raise ReportgenError("a view must be alone in its cell")
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)
