"""Filling the templates of the page, the Markdown and the mail."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from reportgen.model.bundled import bundled
from reportgen.model.charts import fitted
from reportgen.model.environment import fact_title
from reportgen.model.markers import OUTPUT_MARKER
from reportgen.model.words import change_in_words
from reportgen.render import look


def templates(folders: Sequence[Path] = ()) -> jinja2.Environment:
    """A template in one of `folders` takes the place of the bundled one."""
    environment = SandboxedEnvironment(
        loader=jinja2.FileSystemLoader([*folders, bundled("templates")]),
        autoescape=lambda name: not (name or "").endswith((".txt", ".md")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "fact_title": fact_title,
        "fitted": fitted,
        "in_words": change_in_words,
        "heading": look.attention_heading,
        "by_heading": look.by_heading,
    }
    environment.globals |= {"marker": OUTPUT_MARKER, "tone_ink": look.TONE_INK, "tone_fill": look.TONE_FILL}
    return environment
