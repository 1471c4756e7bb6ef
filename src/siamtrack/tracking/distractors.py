"""Remember look-alikes from frame to frame, so that they cannot take the target's place when it fades."""

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.part_settings import DistractorSettings

_NONE = np.zeros((0, 2))


class Distractors:
    """Places are in the frame. Each pass gives the score and the predicted centre of every cell of the map."""

    def __init__(self, settings: DistractorSettings) -> None:
        self._settings = settings
        self.clear()

    def __len__(self) -> int:
        return len(self._near) + len(self._far) + len(self._rejected)

    def clear(self) -> None:
        self._near = _NONE
        self._far = _NONE  # those that were met while searching for the target
        self._rejected = _NONE  # those that another branch knows not to be the target
        self._rejected_ages = np.zeros(0)
        self._passes_unseen = 0

    def clear_far(self) -> None:
        self._far = _NONE

    def shift(self, camera: Array) -> None:
        """Call once a frame."""
        if not self:
            return
        self._near = self._near + camera
        self._far = self._far + camera
        kept = self._rejected_ages < self._settings.rejection_frames
        self._rejected = self._rejected[kept] + camera
        self._rejected_ages = self._rejected_ages[kept] + 1

    def factors(self, centres: Array, expected: Array, size: Array) -> Array:
        """One for each cell: low if it points at a look-alike, and clearly not at where the target is expected."""
        settings = self._settings
        places = np.vstack([self._near, self._far, self._rejected])
        to_distractor = np.abs((centres[..., None, :] - places) / size).max(-1).min(-1)
        to_expected = np.abs((centres - expected) / size).max(-1)
        known = (to_distractor < settings.radius) & (to_expected > np.maximum(2 * to_distractor, settings.distance))
        return np.where(known, np.float32(settings.factor), np.float32(1))

    def update(self, scores: Array, centres: Array, target: Array, size: Array) -> None:
        """Note whatever scores well away from the target."""
        strong = centres[scores > self._settings.threshold]
        others = strong[np.abs((strong - target) / size).max(-1) > self._settings.distance]
        self._passes_unseen = 0 if len(others) else self._passes_unseen + 1
        if len(others) or self._passes_unseen > self._settings.memory:
            self._near = others

    def add_far(self, centre: Array) -> None:
        self._far = np.vstack([self._far, centre])

    def add_rejected(self, centre: Array) -> None:
        self._rejected = np.vstack([self._rejected, centre])
        self._rejected_ages = np.append(self._rejected_ages, 0)
