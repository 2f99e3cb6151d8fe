"""The look that every output shares: one accent, and red for bad news only."""

import io
import logging
from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
from msgspec import Struct

from reportgen.model.blocks import Heatmap
from reportgen.model.grouping import grouped_by
from reportgen.model.settings import LookSettings
from reportgen.model.summary import Item, Tone

log = logging.getLogger(__name__)

INK = "#1F2933"
MUTED = "#5A6673"
RULE = "#D9DEE3"
GRID = "#EBEEF1"
WHITE = "#FFFFFF"
BLACK = "#000000"
ACCENT = "#0B4F7C"

TONE_INK: dict[Tone, str] = {"bad": "#B71C1C", "warning": "#8A5A00", "neutral": MUTED, "good": "#00694D"}
TONE_FILL: dict[Tone, str] = {"bad": "#FDECEA", "warning": "#FFF4DC", "neutral": "#EEF1F4", "good": "#E6F4EF"}

STATUS_COLUMNS = ("status", "outcome")
"""In a marked row, these say why, and so take its colour."""
SHORT_HEADER_CHARS = 10
"""A longer header of a heatmap's column is wrapped."""

_MANY_COLUMNS = 12
_READABLE_CONTRAST = 4.5
"""What WCAG level AA asks of body text."""
_LOGO_PIXELS = (440, 88)
_SHADE_STEPS = 32
_AMBER, _RED, _BLUE = "#F0B04A", "#EF8A7F", "#74B3E0"


class Logo(Struct, frozen=True):
    png: bytes
    width: int
    height: int
    """As shown, in pixels. The picture has twice as many, for fine screens."""


class Look(Struct, frozen=True):
    accent: str = ACCENT
    logo: Logo | None = None

    @property
    def tint(self) -> str:
        """A pale background."""
        return blend(WHITE, self.accent, 0.08)

    @property
    def ink(self) -> str:
        """The accent as text: darkened until it can be read on white and on the tint."""
        darker = (blend(self.accent, BLACK, step / 20) for step in range(21))
        return next(colour for colour in darker if contrast(colour, self.tint) >= _READABLE_CONTRAST)

    @property
    def on_accent(self) -> str:
        """For text on the accent itself."""
        return text_on(self.accent)


def text_on(fill: str) -> str:
    return WHITE if contrast(WHITE, fill) >= _READABLE_CONTRAST else BLACK


def look_of(settings: LookSettings) -> Look:
    return Look(settings.accent or ACCENT, _logo(settings.logo) if settings.logo else None)


def _logo(path: str) -> Logo | None:
    """Drawn afresh at one size, which also leaves the file's metadata behind."""
    from PIL import Image, ImageOps

    try:
        with Image.open(Path(path).expanduser(), formats=("PNG", "JPEG", "GIF", "WEBP")) as original:
            upright = ImageOps.exif_transpose(original).convert("RGBA")
    # For a damaged file, Pillow also raises SyntaxError, struct.error and others.
    except Exception as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or not a PNG, JPEG, GIF or WebP picture"
        # A night's verdict matters more than its logo.
        log.warning("the report has no logo: cannot use %s as look.logo: %s", path, reason)
        return None
    scale = min(_LOGO_PIXELS[0] / upright.width, _LOGO_PIXELS[1] / upright.height)
    picture = upright.resize((max(1, round(upright.width * scale)), max(1, round(upright.height * scale))))
    picture.save(png := io.BytesIO(), "PNG", icc_profile=None)
    return Logo(png.getvalue(), ceil(picture.width / 2), ceil(picture.height / 2))


def attention_heading(items: Sequence[Item]) -> str:
    return "Needs attention" if any(item.tone in ("bad", "warning") for item in items) else "Worth knowing"


def by_heading(items: Sequence[Item]) -> list[list[Item]]:
    """Good news does not need attention."""
    return list(grouped_by(items, lambda item: attention_heading([item])).values())


def stand_upright(headers: Sequence[str]) -> bool:
    """Whether a heatmap's headers are many long words, such as host names, which cannot be wrapped."""
    are_words = not any(" " in header for header in headers)
    return len(headers) > _MANY_COLUMNS and are_words and max(map(len, headers)) > SHORT_HEADER_CHARS // 2


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


def blend(start: str, end: str, share: float) -> str:
    pairs = zip(_channels(start), _channels(end), strict=True)
    return "#" + "".join(f"{round(first + (last - first) * share):02X}" for first, last in pairs)


def contrast(one: str, other: str) -> float:
    """WCAG's ratio, from 1 to 21."""
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(colour: str) -> float:
    shares = (channel / 255 for channel in _channels(colour))
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


SHADES: tuple[tuple[str, str | None], ...] = (
    (INK, None),
    *(
        (INK, blend(WHITE, deepest, step / _SHADE_STEPS))
        for deepest in (_AMBER, _RED, _BLUE)
        for step in range(1, _SHADE_STEPS + 1)
    ),
    (MUTED, None),
)
"""The text colour and the fill that a heatmap's cell can have."""


def shades_of(heatmap: Heatmap, speeds: np.ndarray) -> np.ndarray:
    """Indexes into SHADES. The scale is logarithmic and fixed, so a colour means the same in every part."""
    slowest, fastest = 1 / heatmap.deepest, heatmap.deepest if heatmap.scale == "change" else 1
    depths = np.log(np.clip(np.nan_to_num(speeds, nan=1), slowest, fastest)) / np.log(heatmap.deepest)
    steps = np.abs(depths * _SHADE_STEPS).round().astype(int)
    hues = 0 if heatmap.scale == "best" else np.where(depths < 0, 1, 2)
    return np.where(np.isnan(speeds), len(SHADES) - 1, np.where(steps, hues * _SHADE_STEPS + steps, 0))
