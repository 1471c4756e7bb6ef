"""Where a target should be next, from the camera's motion and its own."""

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.imaging.matching import phase_correlation, phase_spectrum
from siamtrack.imaging.picture import LUMA, OVERVIEW, Picture
from siamtrack.tracking.colours import palette

LEAST_PEAK = 0.35  # of the phase correlation; under it, the two frames have too little in common
LEAST_LIKENESS = 0.95  # of their colours, if the peak is not clear
RATE = 0.4  # of the running averages
MOMENTUM = 0.7  # the share of its move across the picture that a target is expected to repeat
FADE = 0.9  # the share of its own velocity that it keeps in each frame while it is lost
SLACK = 1.5  # times the usual error and speed: how far out a prediction may go in each frame
_TAPER = np.outer(np.hanning(OVERVIEW[1]), np.hanning(OVERVIEW[0])).astype(np.float32) ** 0.25


class View:
    """What all targets want to know of a whole frame, worked out once, if one of them asks."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self._shifts: WeakKeyDictionary[View, Array | None] = WeakKeyDictionary()

    @cached_property
    def palette(self) -> Array:
        return palette(self.picture.overview[2::4, 2::4])

    @cached_property
    def _spectrum(self) -> Array:
        grey = self.picture.overview @ LUMA
        return phase_spectrum((grey - grey.mean()) * _TAPER)

    def shift_from(self, earlier: "View") -> Array | None:
        """How far the scene has moved in pixels, or None after a cut. A change of light is no cut."""
        if earlier not in self._shifts:
            shift, peak = phase_correlation(earlier._spectrum, self._spectrum)
            cut = peak < LEAST_PEAK or (peak < 2 * LEAST_PEAK and self.palette @ earlier.palette < LEAST_LIKENESS)
            self._shifts[earlier] = None if cut else np.divide(self.picture.size, OVERVIEW) * shift
        return self._shifts[earlier]


class Motion:
    """Predicts a target's place.

    Cameras follow targets, so one that is in sight is expected to hold its course in the picture, apart from the
    camera's jerks. One that is lost is expected to hold its course in the scene. All speeds are in pixels a frame.
    """

    def __init__(self, view: View, centre: Array) -> None:
        self._view, self._centre, self._expected, self._frames = view, centre, centre, 1
        self._step, self._pan, self._error = np.zeros(2), np.zeros(2), 0.0  # running averages
        self._drift: Array | None = None  # the velocity of a lost target
        self.camera: Array | None = np.zeros(2)  # its last shift, or None at a cut
        self.cut = False  # whether there has been one since the target was found
        self.slack = 0.0  # how far out the prediction may have gone since then

    def predict(self, view: View, frames: int) -> Array:
        """The target's centre in a view that comes `frames` after the last."""
        self.camera = view.shift_from(self._view)
        self.cut |= self.camera is None
        shift = self._pan * frames if self.camera is None else self.camera
        own = MOMENTUM * self._step - self._pan if self._drift is None else self._drift
        self._expected = self._centre + shift + frames * own
        self.slack += SLACK * (self._error + (math.hypot(*shift) + math.hypot(*own)) / 2)
        self._view, self._frames, self._pan = view, frames, self._pan + RATE * (shift / frames - self._pan)
        return self._expected

    def found(self, centre: Array) -> None:
        if self._drift is None and not self.cut:
            self._step = self._step + RATE * ((centre - self._centre) / self._frames - self._step)
            self._error += RATE * (math.dist(centre, self._expected) / self._frames - self._error)
        self._centre, self._drift, self.cut, self.slack = centre, None, False, 0.0

    def missed(self, centre: Array) -> None:
        """The search goes on from `centre`."""
        self._centre = centre
        self._drift = FADE * (self._step - self._pan if self._drift is None else self._drift)
        if self.cut:
            self._drift, self._pan = np.zeros(2), np.zeros(2)
