"""Compare colours, to which the network pays little attention, having been trained to bear changes of light."""

import math

import numpy as np

from siamtrack.core.geometry import Array, Image
from siamtrack.imaging.picture import Picture

# Each value is shared between the two nearest of five levels, so no bin has a hard edge.
_SHARES = np.maximum(1 - np.abs(np.arange(256)[:, None] * (4 / 255) - np.arange(5)), 0).astype(np.float32)


def palette(image: Image) -> Array:
    """A small image's colours as a unit vector. The dot product of two says how alike they are."""
    red, green, blue = _SHARES.take(image.reshape(-1, 3).T, 0)
    return np.sqrt(((red[:, :, None] * green[:, None]).reshape(-1, 25).T @ blue).ravel() / len(red))


def box_palette(picture: Picture, centre: Array, size: Array) -> Array:
    """The colours in the middle of a box."""
    return palette(picture.crop(centre, 20 / size, 12, (0, 0, 0)))


class ColourModel:
    """The palette of something as it first was, and as it has lately been."""

    def __init__(self, first: Array, rate: float) -> None:
        self._first = first
        self._recent = first
        self._rate = rate

    def distance(self, palette: Array) -> float:
        likeness = max(self._first @ palette, self._recent @ palette)
        return min(math.sqrt(max(1 - likeness, 0)), 0.9)

    def add(self, palette: Array) -> None:
        self._recent = ((1 - self._rate) * self._recent**2 + self._rate * palette**2) ** 0.5
