"""Follow a target by its pixels alone for a few frames, which costs a tenth of a pass of the network."""

import numpy as np

from siamtrack.core.geometry import Array, crop_window
from siamtrack.imaging.matching import normalised_correlation
from siamtrack.imaging.picture import Picture

SIDE = 20  # pixels of the patch, whatever the box's shape
REACH = 4


def _grey(picture: Picture, centre: Array, scale: Array, side: int) -> Array:
    fine = picture.sample_grey(crop_window(centre, scale, side), (2 * side, 2 * side))
    rows = fine[::2] + fine[1::2]
    return rows[:, ::2] + rows[:, 1::2]


def _vertex(before: float, peak: float, after: float) -> float:
    return (before - after) / min(2 * (before - 2 * peak + after), -1e-6)


class Patch:
    def __init__(self, picture: Picture, centre: Array, size: Array, step: Array) -> None:
        """`step` is the target's last move."""
        self._scale, self._centre, self._step = SIDE / size, centre, step
        self._pixels = _grey(picture, centre, self._scale, SIDE)

    def follow(self, picture: Picture, least_match: float) -> Array | None:
        """The target's centre in the next frame, if it has kept its course and looks all but unchanged."""
        near = self._centre + self._step
        area = _grey(picture, near, self._scale, SIDE + 2 * REACH)
        matches = normalised_correlation(area, self._pixels)
        y, x = divmod(int(matches.argmax()), len(matches))
        if matches[y, x] < least_match or not (0 < x < 2 * REACH and 0 < y < 2 * REACH):
            return None
        fraction = _vertex(*matches[y, x - 1 : x + 2].tolist()), _vertex(*matches[y - 1 : y + 2, x].tolist())
        self._step = self._step + np.array([x - REACH + fraction[0], y - REACH + fraction[1]]) / self._scale
        self._centre = self._centre + self._step
        return self._centre
