"""Follow a target by its pixels alone for a few frames, which costs a tenth of a pass of the network."""

import numpy as np

from siamtrack.core.geometry import Array, crop_window
from siamtrack.core.spec import Settings
from siamtrack.imaging.matching import Pattern
from siamtrack.imaging.picture import Picture


def _grey(picture: Picture, centre: Array, scale: Array, side: int) -> Array:
    return picture.smooth_grey(crop_window(centre, scale, side), (side, side))


def _vertex(before: float, peak: float, after: float) -> float:
    """Where a parabola through three values peaks, from the middle one."""
    return (before - after) / min(2 * (before - 2 * peak + after), -1e-6)


class Patch:
    def __init__(self, picture: Picture, centre: Array, size: Array, step: Array, settings: Settings) -> None:
        """`step` is the target's last move."""
        self._settings = settings
        self._scale = settings.patch.side / size
        self._centre = centre
        self._step = step
        self._pattern = Pattern(_grey(picture, centre, self._scale, settings.patch.side))

    def follow(self, picture: Picture) -> Array | None:
        """The target's centre in the next frame, if it has kept its course and looks all but unchanged."""
        reach = self._settings.patch.reach
        area = _grey(picture, self._centre + self._step, self._scale, self._pattern.side + 2 * reach)
        matches = self._pattern.correlations(area)
        y, x = divmod(int(matches.argmax()), len(matches))
        on_rim = x in (0, 2 * reach) or y in (0, 2 * reach)
        if on_rim or matches[y, x] < self._settings.coast_match:
            return None
        across = x - reach + _vertex(*matches[y, x - 1 : x + 2].tolist())
        down = y - reach + _vertex(*matches[y - 1 : y + 2, x].tolist())
        self._step = self._step + np.array([across, down]) / self._scale
        self._centre = self._centre + self._step
        return self._centre
