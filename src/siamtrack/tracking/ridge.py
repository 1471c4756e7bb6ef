"""The closed-form online classifier: a 3x3 filter fitted by weighted ridge regression.

Only the normal equations are kept, as a running average, so memory and time do not grow with the video.
"""

import numpy as np

from siamtrack.geometry import Array
from siamtrack.spec import Settings
from siamtrack.tracking.online import conjugate_gradients, patches

FIRST_FRAME_SHARE = 0.25  # of the normal equations, for ever: it limits drift
RIDGE = 0.05
TARGET_EMPHASIS = 6.0  # the extra weight of cells on the target, which are few
SOLVER_STEPS = 6


class RidgeClassifier:
    views = 13

    def __init__(self, features: Array, labels: Array, settings: Settings) -> None:
        self._rate, self._interval = settings.online_rate, settings.online_interval
        cells = features.reshape(-1, features.shape[-1])
        self._mean = cells.mean(0)
        centred = cells - self._mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(cells))
        variances, axes = variances[-settings.online_channels :], axes[:, -settings.online_channels :]
        self._whiten = axes / np.sqrt(np.maximum(variances, 0) + 1e-3 * variances.mean() + 1e-8)

        gram, moment = self._equations(self._rows(features), labels)
        gram, moment = gram / len(features), moment / len(features)
        self._gram, self._moment = gram, moment
        self._first_gram = FIRST_FRAME_SHARE * gram + RIDGE * np.eye(len(gram), dtype=np.float32)
        self._first_moment = FIRST_FRAME_SHARE * moment
        self._filter = np.linalg.solve(self._first_gram + (1 - FIRST_FRAME_SHARE) * gram, moment)
        self._frames = 0

    def _rows(self, features: Array) -> Array:
        reduced = (features - self._mean) @ self._whiten
        return patches(reduced / np.sqrt(np.square(reduced).sum(-1, keepdims=True) + 1e-6))

    @staticmethod
    def _equations(rows: Array, labels: Array) -> tuple[Array, Array]:
        root = np.sqrt(1 + TARGET_EMPHASIS * labels.ravel())
        weighted = rows * root[:, None]
        return weighted.T @ weighted, (root * labels.ravel()) @ weighted

    def score(self, features: Array) -> Array:
        self._last = self._rows(features)
        return (self._last @ self._filter).reshape(features.shape[:2])

    def learn(self, label: Array) -> None:
        self._frames += 1
        if self._frames % self._interval:
            return
        for average, latest in zip((self._gram, self._moment), self._equations(self._last, label), strict=True):
            latest -= average
            latest *= self._rate
            average += latest
        # The equations move little from frame to frame, so a few steps from the last solution stand in for a solve.
        rest = 1 - FIRST_FRAME_SHARE
        system = self._first_gram + rest * self._gram
        self._filter = conjugate_gradients(
            system.dot, self._first_moment + rest * self._moment, self._filter, SOLVER_STEPS
        )
