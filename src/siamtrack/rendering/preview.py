"""Draw each target's box, mask outline, name and score."""

from collections.abc import Mapping

import numpy as np

from siamtrack.core.geometry import Array, Box
from siamtrack.formats.rows import Row, State
from siamtrack.imaging.drawing import Colour, digits_coverage, name_coverage
from siamtrack.media.originals import YuvFrame
from siamtrack.rendering.canvas import Canvas

COLOURS = (40, 230, 70), (60, 170, 255), (255, 210, 40), (230, 110, 255), (40, 230, 220), (255, 150, 50)
LOST = 255, 90, 80
_LONGEST_NAME = 40  # characters that are shown


def outline(pixels: Array, weight: int) -> Array:
    """The pixels of a mask that are within `weight` of its edge."""
    inner = pixels
    for _ in range(weight):
        padded = np.pad(inner, 1)
        inner = inner & padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return pixels & ~inner


class Preview:
    def __init__(self, labels: Mapping[int, str]) -> None:
        """`labels` has every target, with an empty label if it has none."""
        self._labels = labels

    def __call__(self, number: int, picture: YuvFrame, rows: list[Row]) -> YuvFrame:
        canvas = Canvas.copy_of(picture)
        weight = max(1, round(max(canvas.width, canvas.height) / 640))
        for row in rows:
            if row.state > State.LOST:
                continue
            colour = LOST if row.lost else COLOURS[row.id % len(COLOURS)]
            mask = None if row.lost else row.mask
            if mask and mask.pixels.size:
                canvas.stamp(outline(mask.pixels, weight + 1), mask.left, mask.top, colour)
            box = Box(*map(round, row.box))
            _draw_box(canvas, box, weight if mask else weight + 1, colour)
            self._draw_caption(canvas, row, box, 6 + 6 * weight, colour)
        return canvas.picture

    def _draw_caption(self, canvas: Canvas, row: Row, box: Box, size: int, colour: Colour) -> None:
        parts = [digits_coverage(f" {row.id} " if len(self._labels) > 1 else " ", size)]
        label = self._labels.get(row.id)
        if label:
            parts.append(name_coverage(label[:_LONGEST_NAME], size))
        parts.append(digits_coverage("lost " if row.lost else f"{row.score:.2f} ", size))
        coverage = np.hstack(parts)
        height, width = coverage.shape
        left = max(min(int(box.x), canvas.width - width), 0)
        top = max(min(int(box.y), canvas.height) - height, 0)
        canvas.fill(Box(left, top, width, height), colour)
        canvas.darken(coverage, left, top)


def _draw_box(canvas: Canvas, box: Box, weight: int, colour: Colour) -> None:
    x, y, w, h = box
    canvas.fill(Box(x, y, w, weight), colour)
    canvas.fill(Box(x, y + h - weight, w, weight), colour)
    canvas.fill(Box(x, y, weight, h), colour)
    canvas.fill(Box(x + w - weight, y, weight, h), colour)
