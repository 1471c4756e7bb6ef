"""Draw on, hide and cut out parts of a frame in its own Y, U and V planes."""

import math
from functools import lru_cache

import numpy as np
import PIL.Image

from siamtrack.core.geometry import Array, Box
from siamtrack.imaging.drawing import Colour
from siamtrack.media.colour import ColourTags, rgb_to_yuv, white_level
from siamtrack.media.originals import YuvFrame
from siamtrack.media.planes import frame_from_planes, planes_of

_STEPS = 1, 2, 2  # pixels of the picture along each side of a sample of Y, U and V


@lru_cache(256)
def _samples(tags: ColourTags, colour: Colour, deep: bool) -> list[int]:
    values = rgb_to_yuv(tags, tuple(white_level(tags) * each for each in colour))
    return [4 * value for value in values] if deep else values


def _blocks(array: Array, step: int) -> list[Array]:
    """For each place in a square of `step` pixels, that pixel of every square."""
    return [array[y::step, x::step] for y in range(step) for x in range(step)]


def _resized(plane: Array, size: tuple[int, int], window: Box | None = None) -> Array:
    corners = window and (window.x, window.y, window.x + window.w, window.y + window.h)
    return np.asarray(PIL.Image.fromarray(plane).resize(size, PIL.Image.Resampling.BILINEAR, corners))


def _blurred(plane: Array, cell: float) -> Array:
    """Only the mean of each square of `cell` pixels is left, so the detail cannot be sharpened back."""
    height, width = plane.shape
    cells = max(int(width / cell), 1), max(int(height / cell), 1)
    means = np.asarray(PIL.Image.fromarray(plane).resize(cells, PIL.Image.Resampling.BOX))
    return _resized(means, (width, height))


class Canvas:
    """A frame of its own. Positions are in the picture's pixels, and may lie outside it."""

    def __init__(self, planes: list[Array], like: YuvFrame) -> None:
        self.picture = YuvFrame(frame_from_planes(planes, like.frame.format.name), like.tags)
        self._planes = planes_of(self.picture.frame)
        self.height, self.width = planes[0].shape

    @classmethod
    def copy_of(cls, picture: YuvFrame) -> Canvas:
        return cls(planes_of(picture.frame), picture)

    def _colour(self, colour: Colour) -> list[int]:
        return _samples(self.picture.tags, colour, self._planes[0].dtype != np.uint8)

    def _windows(self, box: Box) -> list[Array]:
        """Each plane's samples that touch a box."""
        windows = []
        for plane, step in zip(self._planes, _STEPS, strict=True):
            left, top = (max(math.floor(each / step), 0) for each in (box.x, box.y))
            right, bottom = (max(math.ceil(each / step), 0) for each in (box.x + box.w, box.y + box.h))
            windows.append(plane[top:bottom, left:right])
        return windows

    def _placed(self, layer: Array, left: int, top: int) -> tuple[Box, Array]:
        """The part of a layer that is in the picture, padded with zeros to whole samples of U and V."""
        layer = layer[max(-top, 0) : max(self.height - top, 0), max(-left, 0) : max(self.width - left, 0)]
        left, top = max(left, 0), max(top, 0)
        height, width = layer.shape
        padded = np.zeros(((top % 2 + height + 1) // 2 * 2, (left % 2 + width + 1) // 2 * 2), layer.dtype)
        padded[top % 2 : top % 2 + height, left % 2 : left % 2 + width] = layer
        return Box(left - left % 2, top - top % 2, *padded.shape[::-1]), padded

    def fill(self, box: Box, colour: Colour) -> None:
        for window, value in zip(self._windows(box), self._colour(colour), strict=True):
            window[:] = value

    def stamp(self, where: Array, left: int, top: int, colour: Colour) -> None:
        """Colour the pixels at which a bool array is true."""
        box, where = self._placed(where, left, top)
        for window, step, value in zip(self._windows(box), _STEPS, self._colour(colour), strict=True):
            if window.size:
                np.copyto(window, value, "unsafe", np.logical_or.reduce(_blocks(where, step)))

    def darken(self, coverage: Array, left: int, top: int) -> None:
        """Write in black. `coverage` is from 0 to 255."""
        box, coverage = self._placed(coverage, left, top)
        window = self._windows(box)[0]
        if window.size:
            black = self._colour((0, 0, 0))[0]
            window[:] = window + (black - window.astype(np.float32)) * (coverage / np.float32(255))

    def blur(self, box: Box, cell: float) -> None:
        for window, step in zip(self._windows(box), _STEPS, strict=True):
            if window.size:
                window[:] = _blurred(window, cell / step)

    def blur_where(self, where: Array, left: int, top: int, cell: float) -> None:
        box, where = self._placed(where, left, top)
        for window, step in zip(self._windows(box), _STEPS, strict=True):
            if window.size:
                np.copyto(window, _blurred(window, cell / step), where=np.logical_or.reduce(_blocks(where, step)))


def cut(picture: YuvFrame, left: int, top: int, size: tuple[int, int]) -> YuvFrame:
    """A window inside the picture, pixel for pixel. Its sides are even."""
    width, height = size
    luma, *chroma = planes_of(picture.frame)
    planes = [luma[top : top + height, left : left + width]]
    for plane in chroma:
        # From an odd position, the window's samples of colour lie between the picture's.
        window = plane[top // 2 : (top + height + 1) // 2, left // 2 : (left + width + 1) // 2]
        if left % 2:
            window = (window[:, :-1].astype(np.uint16) + window[:, 1:] + 1) // 2
        if top % 2:
            window = (window[:-1].astype(np.uint16) + window[1:] + 1) // 2
        planes.append(window)
    return Canvas(planes, picture).picture


def zoom(picture: YuvFrame, window: Box, size: tuple[int, int]) -> YuvFrame:
    """A window at any position, resized to an even size. It is black where it leaves the picture."""
    sources = planes_of(picture.frame)
    black = _samples(picture.tags, (0, 0, 0), sources[0].dtype != np.uint8)
    planes = []
    for source, step, value in zip(sources, _STEPS, black, strict=True):
        plane = np.full((size[1] // step, size[0] // step), value, source.dtype)
        origin = np.array(window[:2]) / step
        scale = window.size / size  # the source's samples for each of the result's
        extent = np.array(source.shape[::-1])
        first = np.clip(np.ceil(-origin / scale), 0, plane.shape[::-1]).astype(int)
        last = np.clip(np.floor((extent - origin) / scale), 0, plane.shape[::-1]).astype(int)
        if (last > first).all():
            start, end = (np.clip(origin + each * scale, 0, extent) for each in (first, last))
            # Pillow copies all that it is given, so it gets the window and the reach of its filter.
            x, y = np.maximum(start - scale - 1, 0).astype(int)
            right, bottom = (end + scale + 2).astype(int)
            within = Box(*(start - [x, y]), *np.maximum(end - start - 1e-3, 1e-3))
            shape = tuple((last - first).tolist())
            plane[first[1] : last[1], first[0] : last[0]] = _resized(source[y:bottom, x:right], shape, within)
        planes.append(plane)
    return Canvas(planes, picture).picture
