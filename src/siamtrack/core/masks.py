"""A target's pixels in one frame, stored within their bounds, so that the cost follows the target's size."""

from dataclasses import dataclass

import numpy as np

from siamtrack.core.geometry import Array, Box

_ANGLES = np.radians(np.arange(0, 90, 0.25))  # tried for the smallest rotated box


@dataclass(frozen=True, eq=False)
class Mask:
    pixels: Array  # bool, cut to the bounds of the true ones. An empty mask's are 0 x 0
    left: int
    top: int
    size: tuple[int, int]  # the frame's width and height

    @classmethod
    def empty(cls, size: tuple[int, int]) -> Mask:
        return cls(np.zeros((0, 0), bool), 0, 0, size)

    @classmethod
    def from_window(cls, window: Array, left: int, top: int, size: tuple[int, int]) -> Mask:
        """From a bool array that lies inside a frame of `size`, with its corner at `left` and `top`."""
        rows = np.flatnonzero(window.any(1))
        if not len(rows):
            return cls.empty(size)
        columns = np.flatnonzero(window.any(0))
        pixels = window[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(pixels.copy(), left + int(columns[0]), top + int(rows[0]), size)

    @classmethod
    def from_array(cls, array: Array) -> Mask:
        """From a bool array of the frame's height x width."""
        height, width = array.shape
        return cls.from_window(array, 0, 0, (width, height))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mask):
            return NotImplemented
        same_place = (self.left, self.top, self.size) == (other.left, other.top, other.size)
        return same_place and np.array_equal(self.pixels, other.pixels)

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the frame that `pixels` covers."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def box(self) -> Box | None:
        """The bounds, unless the mask is empty."""
        height, width = self.pixels.shape
        return Box(float(self.left), float(self.top), float(width), float(height)) if width else None

    def to_array(self) -> Array:
        """Bool, of the frame's height x width."""
        array = np.zeros(self.size[::-1], bool)
        array[self.window] = self.pixels
        return array

    def rotated_box(self) -> Array | None:
        """The corners (4, 2) of the smallest rectangle round the pixels, clockwise as seen. None if there are none."""
        if not self.pixels.size:
            return None
        points = self._row_ends()
        along = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
        across = np.stack([-np.sin(_ANGLES), np.cos(_ANGLES)], 1)
        areas = np.ptp(points @ along.T, axis=0) * np.ptp(points @ across.T, axis=0)
        axes = np.stack([along[areas.argmin()], across[areas.argmin()]])
        turned = points @ axes.T
        x0, y0 = turned.min(0)
        x1, y1 = turned.max(0)
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]) @ axes

    def _row_ends(self) -> Array:
        """The outer corners of each row's first and last pixel, which include those of the convex hull."""
        rows = np.flatnonzero(self.pixels.any(1))
        starts = self.pixels[rows].argmax(1)
        stops = self.pixels.shape[1] - self.pixels[rows, ::-1].argmax(1)
        corners = [np.stack([x, y], 1) for x in (starts, stops) for y in (rows, rows + 1)]
        return np.concatenate(corners) + np.array([self.left, self.top], float)
