"""Boxes, overlap and crops.

A box is left, top, width, height, in pixels from the picture's top left corner. Pixel i covers [i, i + 1).
"""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from siamtrack.core.errors import InputError

logger = logging.getLogger(__name__)
type Array = NDArray[Any]
type Image = NDArray[Any]  # height x width x 3, uint8


class Box(NamedTuple):
    """Left, top, width and height in pixels."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, centre: Iterable[float], size: Iterable[float]) -> Box:
        (cx, cy), (w, h) = map(float, centre), map(float, size)
        return cls(cx - w / 2, cy - h / 2, w, h)

    @property
    def centre(self) -> Array:
        return np.array([self.x + self.w / 2, self.y + self.h / 2])

    @property
    def size(self) -> Array:
        return np.array([self.w, self.h])

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


def checked_box(values: Iterable[float], width: int, height: int) -> Box:
    """Return `values` as a box that can be tracked in a frame of this size, or say why it cannot."""
    try:
        box = Box(*map(float, values))
    except TypeError, ValueError:
        raise InputError(f"a box is four numbers x, y, w, h, got {values!r}") from None
    if not all(map(math.isfinite, box)):
        raise InputError(f"box {box} is not finite")
    if box.w <= 0 or box.h <= 0:
        raise InputError(f"box {box} is empty: its width and height must be positive")
    if box.x >= width or box.y >= height or box.x + box.w <= 0 or box.y + box.h <= 0:
        raise InputError(f"box {box} is wholly outside the {width}x{height} frame")
    if max(box.w, box.h) > 10 * max(width, height):
        raise InputError(f"box {box} is over ten times the size of the {width}x{height} frame")
    return box


def checked_point(values: Iterable[float], width: int, height: int) -> tuple[float, float]:
    try:
        x, y = map(float, values)
    except TypeError, ValueError:
        raise InputError(f"a point is two numbers x, y, got {values!r}") from None
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f"point {x:g},{y:g} is outside the {width}x{height} frame")
    return x, y


def warn_if_mostly_outside(box: Box, width: int, height: int) -> None:
    inside = (min(box.x + box.w, width) - max(box.x, 0)) * (min(box.y + box.h, height) - max(box.y, 0))
    if inside < box.w * box.h / 2:
        logger.warning(
            "box %s is mostly outside the %dx%d frame. Is it x, y, w, h and not corners?", box, width, height
        )


def is_present(boxes: Array) -> Array:
    """Which of the boxes (..., 4) are finite and have an area."""
    return np.isfinite(boxes.sum(-1)) & (boxes[..., 2:].min(-1) > 0)


def bounds(points: Array) -> Box:
    return Box(*points.min(0).tolist(), *np.ptp(points, axis=0).tolist())


def iou(first: ArrayLike, second: ArrayLike) -> Array:
    """Intersection over union of boxes (..., 4); 0 where either is empty or NaN."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    x0, y0, w0, h0, x1, y1, w1, h1 = (boxes[..., column] for boxes in (first, second) for column in range(4))
    across = np.maximum(np.minimum(x0 + w0, x1 + w1) - np.maximum(x0, x1), 0)
    down = np.maximum(np.minimum(y0 + h0, y1 + h1) - np.maximum(y0, y1), 0)
    shared = across * down
    return np.minimum(np.divide(shared, w0 * h0 + w1 * h1 - shared, out=np.zeros_like(shared), where=shared > 0), 1)


def clamp(values: Array, low: ArrayLike, high: ArrayLike) -> Array:
    """`np.clip`, which takes several times as long on two numbers."""
    return np.minimum(np.maximum(values, low), high)


def edge_margin(box: Box, size: tuple[int, int]) -> float:
    """From a box to the nearest side of a frame of this size, in the box's own sizes. It is negative past that side."""
    x, y, w, h = box
    return min(x / w, y / h, (size[0] - x - w) / w, (size[1] - y - h) / h)


def carried(box: Box, before: Box, after: Box) -> Box:
    """`box`, moved and scaled by the share of its size by which `before` was to become `after`."""
    centre = box.centre + (after.centre - before.centre) / before.size * box.size
    return Box.around(centre, box.size * after.size / before.size)


def as_polygon(region: Sequence[float]) -> list[float]:
    """The eight numbers of four corners, from those or from a box."""
    if len(region) == 8:
        return list(region)
    x, y, w, h = region
    return [x, y, x + w, y, x + w, y + h, x, y + h]


def context_size(w: Any, h: Any) -> Any:
    """Side of the square that a template covers: the box with SiamRPN++'s margin of context."""
    margin = (w + h) / 2
    return ((w + margin) * (h + margin)) ** 0.5


def context_zoom(size: Array, side: int, longest_shape: float) -> Array:
    """Each axis's zoom, for a box with its context to fill `side` pixels. One that is too long is squashed to fit."""
    w, h = size.tolist()
    excess = math.sqrt(max(w / h / longest_shape, 1) / max(h / w / longest_shape, 1))
    zoom = side / context_size(w / excess, h * excess)
    return np.array([zoom / excess, zoom * excess])


def close_extent(size: Array) -> Array:
    """The width and height of the window that the refiner sees round a box."""
    return 1.25 * size + 0.5 * math.sqrt(size[0] * size[1])


def crop_window(centre: Array, zoom: Array | float, side: int) -> Box:
    """What a crop of `side` pixels about `centre` covers. `zoom` is one number, or one for each axis."""
    x, y = centre.tolist()
    across, down = zoom.tolist() if isinstance(zoom, np.ndarray) else (float(zoom), float(zoom))
    return Box(x - side / across / 2, y - side / down / 2, side / across, side / down)


def cell_offsets(cells: int, stride: int) -> Array:
    """Crop pixels from a crop's centre to each cell along one side of its map."""
    return ((np.arange(cells) - cells // 2) * stride).astype(np.float32)


def linear_map(angle: float = 0.0, stretch: float = 1.0, mirror: bool = False) -> Array:
    """A 2x2 map that keeps areas: mirror, multiply width over height by `stretch`, then turn by `angle` degrees."""
    cos, sin, root = math.cos(math.radians(angle)), math.sin(math.radians(angle)), math.sqrt(stretch)
    across = -root if mirror else root
    return np.array([[cos * across, -sin / root], [sin * across, cos / root]])


def placement(linear: Array | float, source: Array, destination: Array | float) -> Array:
    """The matrix for `cv2.warpAffine` that carries the point `source` to `destination`.

    `linear` is a 2x2 map, a zoom for each axis, or one zoom for both.
    """
    matrix = np.zeros((2, 3))
    if np.ndim(linear) == 2:
        matrix[:, :2] = linear
    else:
        matrix.flat[::4] = linear
    # OpenCV puts whole numbers at the centres of pixels, and boxes put them at the corners.
    matrix[:, 2] = destination - 0.5 - matrix[:, :2] @ (source - 0.5)
    return matrix


def mean_colour(image: Image) -> tuple[float, ...]:
    """The picture's mean colour, from a grid of pixels so that the cost does not depend on its size."""
    step = max(1, max(image.shape[:2]) // 48)
    return tuple(image[::step, ::step].mean(axis=(0, 1)).tolist())
