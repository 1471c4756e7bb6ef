"""Hold a box exactly where it is while its content does not change.

A network's box wavers from frame to frame, and tends toward its own idea of the object. So while the pixels in a box
stay those of one earlier frame, apart from noise, light and a slow shift or zoom, the box follows those pixels instead
(Lucas and Kanade's alignment). It is always the same earlier frame, so errors do not add up.
"""

import numpy as np

from siamtrack.core.geometry import Array, Box
from siamtrack.core.part_settings import AnchorSettings
from siamtrack.imaging.picture import Picture


def _roughness(values: Array) -> float:
    """Half the mean square of the steps between neighbours. For white noise, that is its variance."""
    return float(np.square(np.diff(values, axis=0)).mean() + np.square(np.diff(values, axis=1)).mean()) / 4


class Anchor:
    def __init__(self, picture: Picture, box: Box, settings: AnchorSettings) -> None:
        self._settings = settings
        self._box = box
        window = np.maximum(1.1 * box.size, settings.side)  # the box's edges belong to it, and noise needs many pixels
        self._extent = window / box.size
        width, height = np.minimum(window / 2, settings.side).astype(int).tolist()
        self._cells = width, height
        self._pixels = self._sample(picture)

        # How the pixels change with a shift across, a shift down, a zoom, and more contrast. Each has a mean of 0.
        down, across = np.gradient(self._pixels)
        zoom = across * (np.arange(width) - (width - 1) / 2) + down * (np.arange(height) - (height - 1) / 2)[:, None]
        changes = np.stack([across, down, zoom, self._pixels]).reshape(4, -1)
        self._changes = changes - changes.mean(1, keepdims=True)
        self._normal = self._changes @ self._changes.T
        self._inverse = np.linalg.inv(self._normal + np.diag(1e-3 * self._normal.diagonal() + 1))

        variance = self._normal[3, 3] / self._pixels.size
        self._tolerance = max(settings.tolerance * variance, 0.5)  # the latter allows for compression

    def _sample(self, picture: Picture) -> Array:
        return picture.smooth_grey(Box.around(self._box.centre, self._box.size * self._extent), self._cells)

    def follow(self, picture: Picture) -> Box | None:
        """The box in the next frame, or None if its content has changed."""
        difference = (self._sample(picture) - self._pixels).ravel()
        difference -= difference.sum() / len(difference)
        fit = self._inverse @ (self._changes @ difference)
        fit[3] = min(max(fit[3], -self._settings.largest_fade), self._settings.largest_fade)
        rest = difference - fit @ self._changes
        unexplained = float(rest @ rest) / len(rest)
        if unexplained > self._tolerance and not self._is_noise(rest, unexplained):
            return None
        explained_by_motion = fit[:3] @ self._normal[:3, :3] @ fit[:3]
        if explained_by_motion > self._settings.significance * max(unexplained, 0.05):
            if max(abs(fit[0]), abs(fit[1]), abs(fit[2]) * max(self._cells) / 2) > 1:  # the fit holds within a cell
                return None
            cell = self._box.size * self._extent / self._cells
            self._box = Box.around(self._box.centre - fit[:2] * cell, self._box.size * (1 - fit[2]))
        return self._box

    def _is_noise(self, difference: Array, variance: float) -> bool:
        """Noise is weak and has no shape, unlike the trace of a faint object that has moved."""
        if variance > 2 * self._settings.largest_noise**2:
            return False
        return _roughness(difference.reshape(self._pixels.shape)) > self._settings.whiteness * variance
