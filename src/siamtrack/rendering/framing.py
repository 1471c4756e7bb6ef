"""Virtual cameras that follow one target. They know its whole path, so they move smoothly and are never late."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from siamtrack.core.geometry import Array, Box, context_size
from siamtrack.formats.rows import Row
from siamtrack.media.originals import YuvFrame
from siamtrack.rendering.canvas import cut, zoom
from siamtrack.rendering.timeline import Timeline

PAN_SECONDS = 0.6  # over which the reframing camera evens its movement out, as a standard deviation
ZOOM_SECONDS = 0.7  # the same, for the stabilised clip's zoom
JITTER_FRAMES = 1.0  # and for a box's centre
STABILISED_VIEW = 1.75  # the shorter side, in units of the target with its context
_TIGHTEST_VIEW = 1.25  # of the target's longer side
_HEADROOM = 0.08  # of the window, between the target and the edge
_LEAST_SLACK = 0.15  # of the window, by which even a target that fills it may leave the middle


def _smooth(values: Array, frames: float) -> Array:
    return gaussian_filter1d(values, frames, 0, mode="nearest")


def largest_window(size: tuple[int, int], aspect: float) -> tuple[int, int]:
    """The even width and height of the largest window of a shape that fits in a picture."""
    width = min(size[0], size[1] * aspect)
    sides = width, width / aspect
    across, down = (max(min(2 * round(side / 2), most // 2 * 2), 2) for side, most in zip(sides, size, strict=True))
    return across, down


def pan(timeline: Timeline, size: tuple[int, int], window: tuple[int, int], fps: float) -> Array:
    """The window's left and top in each frame (N, 2). It moves as gently as it can without losing the target."""
    sides = np.array(window)
    room = np.maximum(size - sides, 0)
    centred = _smooth(timeline.centres, JITTER_FRAMES) - sides / 2
    slack = np.maximum((sides - _smooth(timeline.boxes[:, 2:], fps / 4)) / 2 - _HEADROOM * sides, _LEAST_SLACK * sides)
    low = np.clip(centred - slack, 0, room)
    high = np.clip(centred + slack, 0, room)
    frames = PAN_SECONDS * fps
    path = _smooth(np.clip(centred, 0, room), frames)
    # Where the target would get away, the path is pulled after it, first in long sweeps and then in ever shorter ones.
    while frames >= 1:
        for _ in range(4):
            path += _smooth(np.clip(path, low, high) - path, frames)
        frames /= 1.5
    return np.clip(path, low, high)


class Reframe:
    """A window of the full resolution, which stays inside the picture."""

    def __init__(self, timeline: Timeline, size: tuple[int, int], aspect: float, fps: float) -> None:
        self._first = timeline.frames.start
        self._window = largest_window(size, aspect)
        self._corners = np.rint(pan(timeline, size, self._window, fps)).astype(int)

    def __call__(self, number: int, picture: YuvFrame, rows: list[Row]) -> YuvFrame:
        left, top = self._corners[number - self._first].tolist()
        return cut(picture, left, top, self._window)


class Stabilise:
    """Holds the target in the middle, at a steady size."""

    def __init__(self, timeline: Timeline, picture: tuple[int, int], size: tuple[int, int], fps: float) -> None:
        self._first = timeline.frames.start
        self._size = size
        self._centres = _smooth(timeline.centres, JITTER_FRAMES)
        sides = timeline.boxes[:, 2:]
        extents = np.maximum(_smooth(context_size(*sides.T), ZOOM_SECONDS * fps), 1)
        # Round a large target the usual view would be mostly black, so it narrows to what the picture can fill.
        filled = min(np.divide(picture, size)) * min(size) / np.median(extents)
        tightest = _TIGHTEST_VIEW * np.quantile(sides.max(1) / extents, 0.9)
        view = min(max(filled, tightest), STABILISED_VIEW)
        self._windows = np.outer(view * extents, size) / min(size)

    def __call__(self, number: int, picture: YuvFrame, rows: list[Row]) -> YuvFrame:
        place = number - self._first
        return zoom(picture, Box.around(self._centres[place], self._windows[place]), self._size)
