"""Draw shapes and text."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from siamtrack.core.geometry import Array, Image

Colour = tuple[int, int, int]
_SAMPLES = 4  # along each side of a pixel, for smooth edges


def fill_polygons(image: Image, polygons: Sequence[tuple[Array, Colour]]) -> None:
    """Paint polygons with smooth edges, in order and in place. Each is its corners (n, 2) and its colour."""
    corners = np.vstack([points for points, _ in polygons])
    size = image.shape[1::-1]
    left, top = np.clip(np.floor(corners.min(0)), 0, size).astype(int).tolist()
    right, bottom = np.clip(np.ceil(corners.max(0)), 0, size).astype(int).tolist()
    window = image[top:bottom, left:right]
    if not window.size:
        return
    fine = PIL.Image.fromarray(window).resize((_SAMPLES * (right - left), _SAMPLES * (bottom - top)), 0)
    pen = PIL.ImageDraw.Draw(fine)
    for points, colour in polygons:
        pen.polygon((_SAMPLES * (points - [left, top])).ravel().tolist(), colour)
    window[:] = np.asarray(fine.reduce(_SAMPLES))


def _line_height(size: int) -> int:
    return round(1.5 * size)


@lru_cache(4096)
def digits_coverage(text: str, size: int) -> Array:
    """How much of each pixel a line of ASCII covers, from 0 to 255. `size` is the font's, in pixels."""
    font = PIL.ImageFont.load_default(size)
    line = PIL.Image.new("L", (round(font.getlength(text)) + 1, _line_height(size)))
    PIL.ImageDraw.Draw(line).text((0, round(1.1 * size)), text, 255, font, "ls")
    return np.asarray(line)


@lru_cache(1024)
def name_coverage(text: str, size: int) -> Array:
    """The same for text in any script.

    matplotlib sets it, because Pillow cannot take each letter from the font that has it, and joins and reorders
    letters only where the system has FriBiDi.
    """
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.font_manager import FontProperties

    from siamtrack.imaging.fonts import families_for, missing_glyphs_ignored

    font = FontProperties(family=families_for(text), size=size)
    with missing_glyphs_ignored():
        width, _, _ = RendererAgg(1, 1, 72).get_text_width_height_descent(text, font, False)
        renderer = RendererAgg(round(width) + size // 4 + 1, _line_height(size), 72)
        renderer.draw_text(renderer.new_gc(), 0, round(1.1 * size), text, font, 0)
    return np.asarray(renderer.buffer_rgba())[..., 3].copy()
