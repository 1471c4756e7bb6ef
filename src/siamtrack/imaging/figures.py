"""What all figures share."""

import io
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from siamtrack.imaging.fonts import families_for, missing_glyphs_ignored

COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"  # safe for colour blindness
STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 10}


def render(figure: Figure, kind: str) -> bytes:
    """The figure as a file of a kind such as png or pdf. Each text gets fonts that have its letters."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily(families_for(text.get_text()))
    file = io.BytesIO()
    with missing_glyphs_ignored():
        figure.savefig(file, format=kind, dpi=150)
    return file.getvalue()
