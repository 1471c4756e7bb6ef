"""One of the segmenter's answers: a mask over a window of the frame, at the decoder's own resolution."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from siamtrack.core.geometry import Array, Box
from siamtrack.core.masks import Mask
from siamtrack.imaging.resampling import resample

_SPECK = 0.05  # a separate piece is dropped if it is smaller than this share of the largest
_LEVELS = 16  # for each unit of a logit, when logits are resized as bytes


@dataclass(frozen=True, eq=False)
class Segment:
    window: Box
    logits: Array  # (side, side), over the window
    quality: float  # the IoU with the true mask that the network predicts
    pointer: Array  # the object as one vector, for the memory

    @cached_property
    def clean_logits(self) -> Array:
        """Without specks, each of which would stretch the box."""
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
        return float((self.logits > 1).sum() / max((self.logits > -1).sum(), 1))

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
        within = Box((left - self.window.x) * across + 1, (top - self.window.y) * down + 1, width * across, height * down)
        pixels = resample(levels[..., None], within, (width, height), (0,))[..., 0] >= 128
        return Mask.from_window(pixels, left, top, size)


def _positive_span(values: Array) -> tuple[float, float]:
    """Where a row of values first rises through 0 and last falls through it, as shares of its length."""
    positive = np.flatnonzero(values > 0)
    first, last = int(positive[0]), int(positive[-1])
    before = 0.5 if first == 0 else values[first] / (values[first] - values[first - 1])
    after = 0.5 if last == len(values) - 1 else values[last] / (values[last] - values[last + 1])
    return float(first + 0.5 - before) / len(values), float(last + 0.5 + after) / len(values)
