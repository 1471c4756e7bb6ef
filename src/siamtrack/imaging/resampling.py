"""Resize a window of an array, at a cost that does not depend on the array's size.

The work is done by ONNX Runtime's Resize, which reads eight-bit pixels in place and takes fractional positions.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from siamtrack.core.geometry import Array, Box
from siamtrack.core.runtime import open_session, session_options

GRAPH = files(__package__) / "resize.onnx"  # tests/test_resampling.py has its source
_INSET = 2e-3  # pixels. Rounding must not carry a sample over the edge, where Resize gives 0


@cache
def _session() -> Any:
    return open_session(GRAPH.read_bytes(), session_options(threads=1))


class _Axis(NamedTuple):
    """The samples along one axis that fall inside the array. Pixel i is at position i."""

    outputs: slice
    first: float
    step: float
    samples: int

    @classmethod
    def of(cls, start: float, extent: float, samples: int, length: int) -> _Axis:
        step = extent / samples
        first = start + step / 2 - 0.5
        begin = max(math.ceil((-_INSET - first) / step), 0)
        end = min(math.floor((length - 1 + _INSET - first) / step) + 1, samples)
        return cls(slice(begin, end), first + begin * step, step, end - begin)

    def inputs(self) -> slice:
        """The pixels that the samples lie between."""
        return slice(max(int(self.first), 0), int(self.first + (self.samples - 1) * self.step) + 2)

    def request(self, offset: int, length: int) -> tuple[float, float, int]:
        """Resize's start, end and size, for `length` pixels from `offset` on."""
        span = max(length - 1, 1)
        start = min(max(self.first - offset, 0), span - _INSET)
        end = min(max(self.first - offset + (self.samples - 1) * self.step, 0), span - _INSET)
        if self.samples == length:  # Resize would take this for a copy, so it is asked for one sample more
            return start / span, (end + self.step) / span, self.samples + 1
        return start / span, end / span, self.samples


def resample(array: Array, window: Box, size: tuple[int, int], fill: Sequence[float]) -> Array:
    """A window of a uint8 array (H, W, C), resized bilinearly to the width and height `size`, padded with `fill`."""
    height, width, channels = array.shape
    across = _Axis.of(window.x, window.w, size[0], width)
    down = _Axis.of(window.y, window.h, size[1], height)
    if (across.samples, down.samples) == size:
        return _resize(array, across, down)
    padded = np.empty((size[1], size[0], channels), np.uint8)
    padded[0] = fill
    padded[1:] = padded[0]  # far faster than filling pixel by pixel
    if across.samples > 0 and down.samples > 0:
        padded[down.outputs, across.outputs] = _resize(array, across, down)
    return padded


def _resize(array: Array, across: _Axis, down: _Axis) -> Array:
    rows = down.inputs()
    band = np.ascontiguousarray(array[rows])  # which copies only if the pixels are not packed
    y0, y1, height = down.request(rows.start, band.shape[0])
    x0, x1, width = across.request(0, band.shape[1])
    inputs = {
        "image": band[None],
        "roi": np.array([0, y0, x0, 0, 1, y1, x1, 1], np.float32),
        "sizes": np.array([1, height, width, array.shape[2]], np.int64),
    }
    return _session().run(["resized"], inputs)[0][0, : down.samples, : across.samples]


def halve(array: Array) -> Array:
    """A uint8 array (H, W, C) at half its size, each pixel the mean of four."""
    height, width, channels = array.shape
    return resample(array, Box(0, 0, width, height), (width // 2, height // 2), (0,) * channels)


def shrink(array: Array, size: tuple[int, int], mode: str) -> Array:
    """A whole uint8 picture at a smaller size without aliasing, in one of Pillow's modes."""
    picture = PIL.Image.fromarray(array).convert(mode)
    return np.asarray(picture.resize(size, PIL.Image.Resampling.BILINEAR, reducing_gap=1))


@lru_cache(8)
def _thumbnail_places(shape: tuple[int, ...], size: tuple[int, int]) -> Array:
    """(4, h, w, C): where the four samples of each of a thumbnail's values lie in a flat array."""
    height, width, channels = shape
    rows = ((np.arange(2 * size[1]) + 0.5) * height / (2 * size[1])).astype(np.intp)
    columns = ((np.arange(2 * size[0]) + 0.5) * width / (2 * size[0])).astype(np.intp)
    places = (rows[:, None] * width + columns)[..., None] * channels + np.arange(channels)
    return np.stack([places[down::2, across::2] for down in (0, 1) for across in (0, 1)])


def thumbnail(array: Array, size: tuple[int, int]) -> Array:
    """A whole uint8 array (H, W, C) at a small size. Each pixel is the mean of four, with no interpolation."""
    sums = array.take(_thumbnail_places(array.shape, size)).sum(0, dtype=np.uint16)
    return ((sums + 2) // 4).astype(np.uint8)
