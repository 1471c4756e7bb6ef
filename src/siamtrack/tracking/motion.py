"""Where a target should be next, from the camera's motion and its own."""

import math

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.part_settings import PredictionSettings
from siamtrack.tracking.scene import Scene


class MotionModel:
    """Predicts a target's place.

    Cameras follow targets, so one that is in sight is expected to hold its course in the picture, apart from the
    camera's jerks. One that is lost is expected to hold its course in the scene. All speeds are in pixels a frame.
    """

    def __init__(self, scene: Scene, centre: Array, settings: PredictionSettings) -> None:
        self._settings = settings
        self._thumbnail = scene.thumbnail
        self._centre = centre
        self._expected = centre
        self._frames = 1  # that the last prediction spanned
        self._velocity = np.zeros(2)  # this and the next two are running averages
        self._pan = np.zeros(2)
        self._error = 0.0
        self._drift: Array | None = None  # the velocity of a lost target
        self.camera: Array | None = np.zeros(2)  # its last shift, or None at a cut
        self.cut = False  # whether there has been one since the target was found
        self.slack = 0.0  # how far out the prediction may have gone since then

    def predict(self, scene: Scene, frames: int) -> Array:
        """The target's centre in a scene that comes `frames` after the last."""
        settings = self._settings
        self.camera = scene.shift_from(self._thumbnail, settings)
        if self.camera is None:
            self.cut = True
        shift = self._pan * frames if self.camera is None else self.camera
        own = settings.momentum * self._velocity - self._pan if self._drift is None else self._drift
        self._expected = self._centre + shift + frames * own
        self.slack += settings.slack * (self._error + (math.hypot(*shift) + math.hypot(*own)) / 2)
        self._pan = self._pan + settings.rate * (shift / frames - self._pan)
        self._thumbnail = scene.thumbnail
        self._frames = frames
        return self._expected

    def found(self, centre: Array) -> None:
        if self._drift is None and not self.cut:
            rate = self._settings.rate
            self._velocity = self._velocity + rate * ((centre - self._centre) / self._frames - self._velocity)
            self._error += rate * (math.dist(centre, self._expected) / self._frames - self._error)
        self._resume(centre)

    def missed(self, centre: Array) -> None:
        """The search goes on from `centre`."""
        self._centre = centre
        self._drift = self._settings.lost_momentum * (
            self._velocity - self._pan if self._drift is None else self._drift
        )
        if self.cut:
            self._drift = np.zeros(2)
            self._pan = np.zeros(2)

    def jumped(self, scene: Scene, centre: Array) -> None:
        """The target has turned up elsewhere, which says nothing of its speed."""
        if self.cut:
            self._pan = np.zeros(2)
        self._thumbnail = scene.thumbnail
        self._resume(centre)

    def held(self, scene: Scene, centre: Array) -> None:
        """The target has hardly moved in the picture."""
        self._velocity = centre - self._centre
        self._thumbnail = scene.thumbnail
        self._resume(centre)

    def _resume(self, centre: Array) -> None:
        self._centre = centre
        self._drift = None
        self.cut = False
        self.slack = 0.0
