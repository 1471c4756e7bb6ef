"""Remember look-alikes from frame to frame, so that they cannot take the target's place when it fades."""

import numpy as np

from siamtrack.core.geometry import Array

LEAST_SCORE = 0.3  # of a look-alike
APART = 0.7  # this and the next are in widths and heights of the target
SAME = 0.5
HANDICAP = 0.05  # times the scores of a look-alike
MEMORY = 3  # passes for which one that is not seen again is remembered
_NONE = np.zeros((0, 2))


class Rivals:
    """Places are in the frame. Each pass gives the score and the predicted centre of every cell of the map."""

    def __init__(self) -> None:
        self._near, self._unseen = _NONE, 0
        self._far = _NONE  # those that were met while searching for the target

    def __len__(self) -> int:
        return len(self._near) + len(self._far)

    def shift(self, camera: Array) -> None:
        self._near, self._far = self._near + camera, self._far + camera

    def handicaps(self, centres: Array, expected: Array, size: Array) -> Array:
        """A factor for each cell: low if it points at a look-alike, and clearly not at where the target is expected."""
        to_rival = np.abs((centres[..., None, :] - np.vstack([self._near, self._far])) / size).max(-1).min(-1)
        known = (to_rival < SAME) & (np.abs((centres - expected) / size).max(-1) > np.maximum(2 * to_rival, APART))
        return np.where(known, np.float32(HANDICAP), np.float32(1))

    def see(self, scores: Array, centres: Array, target: Array, size: Array) -> None:
        """Note whatever scores well away from the target."""
        strong = centres[scores > LEAST_SCORE]
        others = strong[np.abs((strong - target) / size).max(-1) > APART]
        self._unseen = 0 if len(others) else self._unseen + 1
        if len(others) or self._unseen > MEMORY:
            self._near = others

    def add_far(self, centre: Array) -> None:
        self._far = np.vstack([self._far, centre])

    def forget_far(self) -> None:
        self._far = _NONE
