"""What the user asks to see: `[[views]]`, `--where` and `[names]`."""

from reportgen.views.viewer import Viewer

__all__ = ["Viewer"]
