"""Remember look-alikes from frame to frame, so that they cannot take the target's place when it fades."""

import numpy as np

from siamtrack.geometry import Array

LEAST_SCORE = 0.3  # of a look-alike
APART = 0.7  # this and the next are in widths and heights of the target
SAME = 0.5
HANDICAP = 0.3  # times the scores of a look-alike
MEMORY = 3  # passes for which one that is not seen again is remembered


class Rivals:
    """Places are in the frame. Each pass gives the score and the predicted centre of every cell of the map."""

    def __init__(self) -> None:
        self._places, self._unseen = np.zeros((0, 2)), 0

    def shift(self, camera: Array) -> None:
        self._places = self._places + camera

    def known(self, centres: Array, expected: Array, size: Array) -> Array | None:
        """Which cells point at a look-alike, and clearly not at where the target is expected."""
        if not len(self._places):
            return None
        to_rival = np.abs((centres[..., None, :] - self._places) / size).max(-1).min(-1)
        return (to_rival < SAME) & (np.abs((centres - expected) / size).max(-1) > 2 * to_rival)

    def see(self, scores: Array, centres: Array, target: Array, size: Array) -> None:
        """Note whatever scores well away from the target."""
        strong = centres[scores > LEAST_SCORE]
        others = strong[np.abs((strong - target) / size).max(-1) > APART]
        self._unseen = 0 if len(others) else self._unseen + 1
        if len(others) or self._unseen > MEMORY:
            self._places = others
