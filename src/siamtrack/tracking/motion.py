"""Where a target should be next, from the camera's motion and its own."""

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from siamtrack.geometry import Array
from siamtrack.picture import OVERVIEW, Picture
from siamtrack.tracking.colours import palette

LEAST_PEAK = 0.35  # of the phase correlation; under it, the two frames have too little in common
LEAST_LIKENESS = 0.95  # of their colours, if the peak is not clear
VELOCITY_RATE = 0.4
MOMENTUM = 0.8  # the share of its velocity that a target is expected to keep
FADE = 0.85  # and in each frame while it is lost
SLACK = 1.5
_TAPER = np.sqrt(cv2.createHanningWindow(OVERVIEW, cv2.CV_32F))


class View:
    """What all targets want to know of a whole frame, worked out once, if one of them asks."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self._shifts: WeakKeyDictionary[View, Array | None] = WeakKeyDictionary()

    @cached_property
    def palette(self) -> Array:
        return palette(self.picture.overview[2::4, 2::4])

    @cached_property
    def _grey(self) -> Array:
        grey = cv2.cvtColor(self.picture.overview, cv2.COLOR_RGB2GRAY)
        return (grey - np.float32(cv2.mean(grey)[0])) * _TAPER

    def shift_from(self, earlier: "View") -> Array | None:
        """How far the scene has moved in pixels, or None after a cut. A change of light is no cut."""
        if earlier not in self._shifts:
            shift, peak = cv2.phaseCorrelate(earlier._grey, self._grey)
            cut = peak < LEAST_PEAK or (peak < 2 * LEAST_PEAK and self.palette @ earlier.palette < LEAST_LIKENESS)
            self._shifts[earlier] = None if cut else np.divide(self.picture.size, OVERVIEW) * shift
        return self._shifts[earlier]


class Motion:
    """One target's velocity against the scene, which holds when the camera jerks and when it follows."""

    def __init__(self, view: View, centre: Array) -> None:
        self._view, self._centre, self._velocity, self._frames = view, centre, np.zeros(2), 1
        self._error = 0.0  # of late, in pixels a frame
        self.camera: Array | None = np.zeros(2)  # its last shift, or None at a cut
        self.cut = False  # whether there has been one since the target was found
        self.slack = 0.0  # how far out the prediction may have gone since then

    def predict(self, view: View, frames: int) -> Array:
        """The target's centre in a view that comes `frames` after the last."""
        self.camera = view.shift_from(self._view)
        shift = np.zeros(2) if self.camera is None else self.camera
        self.cut |= self.camera is None
        self.slack += SLACK * (self._error + math.hypot(*shift) / 2 + math.hypot(*self._velocity) / 2)
        self._centre = self._centre + shift + frames * MOMENTUM * self._velocity
        self._view, self._frames = view, frames
        return self._centre

    def found(self, centre: Array, was_lost: bool) -> None:
        if not was_lost and not self.cut:
            surprise = (centre - self._centre) / self._frames
            self._velocity = self._velocity + VELOCITY_RATE * (surprise - (1 - MOMENTUM) * self._velocity)
            self._error += VELOCITY_RATE * (math.hypot(*surprise) - self._error)
        self._centre, self.cut, self.slack = centre, False, 0.0

    def missed(self, centre: Array) -> None:
        self._centre, self._velocity = centre, FADE * self._velocity
