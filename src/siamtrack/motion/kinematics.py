"""Each target's smoothed position, velocity, acceleration and distance travelled."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter

from siamtrack.core.geometry import Array
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Rows
from siamtrack.motion.camera import CameraPath
from siamtrack.motion.scale import Scale


class Motion(NamedTuple):
    """One value for each of a target's rows, which is NaN in a gap. x is to the right and y down."""

    rows: Rows
    position: Array  # (N, 2), of the box's centre
    velocity: Array  # (N, 2), a second
    acceleration: Array  # (N, 2)
    distance: Array  # since the first row. What happened in gaps is not counted

    @property
    def speed(self) -> Array:
        return np.hypot(*self.velocity.T)


def derivatives(times: Array, points: Array, window: int) -> Array:
    """Position, velocity and acceleration (3, N, 2), from a parabola through each `window` points (Savitzky-Golay)."""
    count = len(times)
    found = np.full((3, count, 2), np.nan)
    if count == 1:
        found[0] = points
        return found
    # The filter needs even steps, which a video's times need not have.
    grid, step = np.linspace(times[0], times[-1], count, retstep=True)
    even = CubicSpline(times, points)(grid)
    length = min(window, count if count % 2 else count - 1) if count > 2 else 2
    degree = min(length - 1, 2)
    for order in range(degree + 1):
        found[order] = CubicSpline(grid, savgol_filter(even, length, degree, order, step, axis=0))(times)
    return found


def _runs(frames: Array, known: Array, dropped: bool) -> Iterator[slice]:
    """The unbroken stretches of known rows. Rows for every fifth frame, say, are unbroken."""
    steps = np.diff(frames)
    skips = np.zeros(len(steps), bool) if dropped or not len(steps) else steps > np.median(steps)
    cuts = 1 + np.flatnonzero(skips | (known[1:] != known[:-1]))
    return (slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(frames)]) if known[start])


def measure(annotation: Annotation, window: int, scale: Scale, camera: CameraPath | None = None) -> dict[int, Motion]:
    """By target. With `camera`, positions are those in the first frame's picture, as if it went on beyond its edges."""
    motions = {}
    for target, rows in annotation.rows.by_target():
        frames = rows.table["frame"]
        centres = rows.boxes[:, :2] + rows.boxes[:, 2:] / 2
        if camera:
            centres = camera.undo(frames, centres)
        known = ~rows.lost & np.isfinite(centres).all(1)
        values = np.full((3, len(rows), 2), np.nan)
        steps = np.zeros(len(rows))
        for run in _runs(frames, known, annotation.footage.live):
            values[:, run] = derivatives(rows.table["time"][run], scale.per_pixel * centres[run], window)
            steps[run][1:] = np.hypot(*np.diff(values[0, run], axis=0).T)
        position, velocity, acceleration = values
        motions[target] = Motion(rows, position, velocity, acceleration, np.where(known, steps.cumsum(), np.nan))
    return motions
