"""The closed-form online classifier: a 3x3 filter fitted by weighted ridge regression.

Only the normal equations are kept, as a running average, so memory and time do not grow with the video.
"""

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.spec import Settings
from siamtrack.tracking.online import conjugate_gradients, patches


class RidgeClassifier:
    views = 13

    def __init__(self, features: Array, labels: Array, settings: Settings) -> None:
        self._rate = settings.online_rate
        self._interval = settings.online_interval
        self._learning = settings.learning
        cells = features.reshape(-1, features.shape[-1])
        centred = cells - cells.mean(0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(cells))
        variances = variances[-settings.online_channels :]
        axes = axes[:, -settings.online_channels :]
        self._whiten = axes / np.sqrt(np.maximum(variances, 0) + 1e-3 * variances.mean() + 1e-8)
        self._mean = cells.mean(0) @ self._whiten

        gram, self._moment = self._equations(self._rows(features), labels, 1 / len(features))
        ridge = self._learning.ridge_penalty * np.eye(len(gram), dtype=np.float32)
        self._gram = gram + ridge
        # What each update adds back, so that the first frame keeps its share.
        share = self._learning.first_frame_share
        self._renewal = self._rate * (share * gram + ridge), self._rate * share * self._moment
        self._filter = np.linalg.solve(self._gram, self._moment)
        self._first_filter = self._filter
        self._frames = 0

    def _rows(self, features: Array) -> Array:
        reduced = features.reshape(-1, len(self._whiten)) @ self._whiten - self._mean
        reduced /= np.sqrt(np.einsum("...c,...c->...", reduced, reduced) + 1e-6)[:, None]
        return patches(reduced.reshape(*features.shape[:-1], -1))

    def _equations(self, rows: Array, labels: Array, weight: float) -> tuple[Array, Array]:
        root = np.sqrt(weight * (1 + self._learning.ridge_emphasis * labels.ravel()))
        weighted = rows * root[:, None]
        return weighted.T @ weighted, (root * labels.ravel()) @ weighted

    def score(self, features: Array) -> Array:
        self._last = self._rows(features)
        return (self._last @ self._filter).reshape(features.shape[:2])

    def first_score(self, cell: int) -> float:
        """What the filter from the first frame makes of a cell that was scored last."""
        return float(self._last[cell] @ self._first_filter)

    def learn(self, label: Array) -> None:
        self._frames += 1
        if self._frames % self._interval:
            return
        gram, moment = self._equations(self._last, label, self._rate * (1 - self._learning.first_frame_share))
        for average, first, latest in zip((self._gram, self._moment), self._renewal, (gram, moment), strict=True):
            average *= 1 - self._rate
            average += first
            average += latest
        # The equations move little from frame to frame, so a few steps from the last solution stand in for a solve.
        self._filter = conjugate_gradients(self._gram.dot, self._moment, self._filter, self._learning.ridge_steps)
