"""A mask over a window of the frame, at the resolution of the network that made it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from siamtrack.core.geometry import Array, Box
from siamtrack.core.masks import Mask
from siamtrack.imaging.resampling import resample

_SPECK = 0.05  # a separate piece is dropped if it is smaller than this share of the largest
_LEVELS = 16  # for each unit of a logit, when logits are resized as bytes


@dataclass(frozen=True, eq=False)
class Segment:
    window: Box
    logits: Array  # (side, side), over the window
    quality: float = 1.0  # the IoU with the true mask that the network predicts
    pointer: Array = field(default_factory=lambda: np.zeros(0))  # the object as one vector, for the segmenter's memory

    @cached_property
    def clean_logits(self) -> Array:
        """Without specks, each of which would stretch the box."""
        from scipy import ndimage  # on demand, since it would double the time that any model takes to start

        pieces, count = ndimage.label(self.logits > 0, np.ones((3, 3)))
        if count < 2:
            return self.logits
        areas = np.bincount(pieces.ravel())
        areas[0] = 0
        specks = (areas < _SPECK * areas.max())[pieces]
        return np.where(specks, -np.abs(self.logits), self.logits)

    @cached_property
    def box(self) -> Box | None:
        """The mask's bounds in the frame, to a fraction of a cell. None if it is empty."""
        logits = self.clean_logits
        if logits.max() <= 0:
            return None
        left, right = _positive_span(logits.max(0))
        top, bottom = _positive_span(logits.max(1))
        x, y, w, h = self.window
        return Box(x + left * w, y + top * h, (right - left) * w, (bottom - top) * h)

    @property
    def area(self) -> float:
        """In pixels of the frame."""
        return float((self.clean_logits > 0).mean()) * self.window.w * self.window.h

    @property
    def stability(self) -> float:
        """The share of the mask that stays when its threshold goes from -1 to 1."""
        return int((self.logits > 1).sum()) / max(int((self.logits > -1).sum()), 1)

    def covers(self, point: tuple[float, float]) -> bool:
        column, row = (np.subtract(point, self.window[:2]) / self.window.size * len(self.logits)).astype(int)
        return bool(self.logits[min(row, len(self.logits) - 1), min(column, len(self.logits) - 1)] > 0)

    def cut_off(self, size: tuple[int, int]) -> bool:
        """Whether the mask runs into a side of the window that is not a side of a frame of this size."""
        x, y, w, h = self.window
        rims = self.clean_logits[:, 0], self.clean_logits[0], self.clean_logits[:, -1], self.clean_logits[-1]
        gaps = x, y, size[0] - x - w, size[1] - y - h
        return any(gap > 1 and rim.max() > 0 for rim, gap in zip(rims, gaps, strict=True))

    def binary(self) -> Segment:
        """With no doubt about any pixel, which is how SAM 2 remembers a mask that was prompted."""
        return replace(self, logits=self.logits * 1000)

    def moved(self, before: Box, after: Box) -> Segment:
        """Shifted and zoomed as a box was."""
        zoom = after.size / before.size
        centre = after.centre + (self.window.centre - before.centre) * zoom
        return replace(self, window=Box.around(centre, self.window.size * zoom))

    def within(self, box: Box, scale: float = 1.0) -> Segment:
        """Without what lies outside a box that is enlarged by `scale`."""
        shares = (np.arange(len(self.logits)) + 0.5) / len(self.logits)
        columns = np.abs(self.window.x + shares * self.window.w - box.centre[0]) < scale * box.w / 2
        rows = np.abs(self.window.y + shares * self.window.h - box.centre[1]) < scale * box.h / 2
        return replace(self, logits=np.where(np.outer(rows, columns), self.logits, -np.abs(self.logits)))

    def mask(self, size: tuple[int, int]) -> Mask:
        """In a frame of this width and height."""
        if self.box is None:
            return Mask.empty(size)
        left = max(math.floor(self.box.x), 0)
        top = max(math.floor(self.box.y), 0)
        width = min(math.ceil(self.box.x + self.box.w), size[0]) - left
        height = min(math.ceil(self.box.y + self.box.h), size[1]) - top
        if min(width, height) < 1:
            return Mask.empty(size)
        levels = np.clip(np.pad(self.clean_logits, 1, "edge") * _LEVELS + 128.5, 0, 255).astype(np.uint8)
        across = len(self.logits) / self.window.w
        down = len(self.logits) / self.window.h
        within = Box(
            (left - self.window.x) * across + 1, (top - self.window.y) * down + 1, width * across, height * down
        )
        pixels = resample(levels[..., None], within, (width, height), (0,))[..., 0] >= 128
        return Mask.from_window(pixels, left, top, size)


def coverage(mask: Mask, window: Box, side: int) -> Array:
    """(side, side): the share of each cell of a window that a mask covers."""
    within = window._replace(x=window.x - mask.left + 1, y=window.y - mask.top + 1)
    pixels = np.pad(mask.pixels, 1).astype(np.uint8)[..., None] * 255
    fine = resample(pixels, within, (4 * side, 4 * side), (0,))
    return fine.reshape(side, 4, side, 4).mean((1, 3), dtype=np.float32) / 255


def _positive_span(values: Array) -> tuple[float, float]:
    """Where a row of values first rises through 0 and last falls through it, as shares of its length."""
    positive = np.flatnonzero(values > 0)
    first, last = int(positive[0]), int(positive[-1])
    before = 0.5 if first == 0 else values[first] / (values[first] - values[first - 1])
    after = 0.5 if last == len(values) - 1 else values[last] / (values[last] - values[last + 1])
    return float(first + 0.5 - before) / len(values), float(last + 0.5 + after) / len(values)
