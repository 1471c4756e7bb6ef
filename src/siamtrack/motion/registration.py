"""Find where the background of one picture lies in another, to a fraction of a pixel.

Small patches round corners are followed by Lucas and Kanade's method, and one map is fitted to those that agree.
Points are complex numbers x + iy, at which pixel (0, 0) has its centre at 0. Maps are 3x3 homographies.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from siamtrack.core.geometry import Array

LEAST_PATCHES = 8
_RADIUS = 6  # of a patch
_CELLS = 14  # along the longer side. Each gives at most one patch, so that they are spread over the picture
_LEAST_TEXTURE = 0.15  # squared grey levels a pixel, in a patch's weaker direction
_STEPS = 8
_LEAST_LIKENESS = 0.8
_TOLERANCE = 1.0  # pixels by which a patch may disagree with the map
_TRIALS = 64
_SIDE = np.arange(-_RADIUS, _RADIUS + 1, 2)  # the picture is blurred, so the pixels between tell little more
_OFFSETS = (_SIDE + 1j * _SIDE[:, None]).ravel()


def transform(matrix: Array, points: Array) -> Array:
    """`matrix` is one map, or one for each point."""
    x, y, w = (
        matrix[..., row, 0] * points.real + matrix[..., row, 1] * points.imag + matrix[..., row, 2] for row in range(3)
    )
    return (x + 1j * y) / w


def similarity(factor: complex, shift: complex) -> Array:
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]])


def _fit_similarity(source: Array, target: Array) -> Array:
    centred = source - source.mean()
    factor = complex(np.vdot(centred, target) / np.vdot(centred, centred))
    return similarity(factor, target.mean() - factor * source.mean())


def _fit_homography(source: Array, target: Array) -> Array:
    norm = similarity(1 / source.std(), -source.mean() / source.std())
    before, after = transform(norm, source), transform(norm, target)
    plain = np.column_stack([before.real, before.imag, np.ones(len(before))])
    across = np.hstack([plain, 0 * plain, -after.real[:, None] * plain[:, :2]])
    down = np.hstack([0 * plain, plain, -after.imag[:, None] * plain[:, :2]])
    values = np.linalg.lstsq(np.vstack([across, down]), np.concatenate([after.real, after.imag]), rcond=None)[0]
    return np.linalg.inv(norm) @ np.append(values, 1).reshape(3, 3) @ norm


def _fit(source: Array, target: Array) -> Array:
    """A camera that turns needs a homography. One that is fitted to noise goes far wrong outside the picture."""
    simple = _fit_similarity(source, target)
    if len(source) < 2 * LEAST_PATCHES:
        return simple
    full = _fit_homography(source, target)
    simple_error, full_error = (np.abs(transform(each, source) - target).mean() for each in (simple, full))
    return full if full_error < 0.7 * simple_error else simple


def _consensus(source: Array, target: Array) -> Array:
    """Which points agree on one shift, turn and zoom."""
    rng = np.random.default_rng(0)
    one = rng.integers(len(source), size=_TRIALS)
    other = (one + rng.integers(1, len(source), size=_TRIALS)) % len(source)
    factors = (target[one] - target[other]) / (source[one] - source[other])
    errors = np.abs(target[one, None] + factors[:, None] * (source - source[one, None]) - target)
    best = np.minimum(errors, _TOLERANCE).sum(1).argmin()
    return errors[best] < _TOLERANCE


def _patches(grey: Array, points: Array) -> Array:
    """The values at points (N, pixels), less each patch's mean."""
    values = ndimage.map_coordinates(grey, [points.imag, points.real], order=1, mode="nearest")
    return values - values.mean(1, keepdims=True)


class View:
    """A grey picture, and the corners (N, 4) of the boxes in it that move by themselves."""

    def __init__(self, grey: Array, boxes: Array) -> None:
        self.grey = ndimage.gaussian_filter(grey, 1.2, truncate=2.5)
        self.usable: Array = np.zeros(grey.shape, bool)  # as the centre of a patch
        self.usable[_RADIUS + 1 : -_RADIUS - 1, _RADIUS + 1 : -_RADIUS - 1] = True
        reach = (_RADIUS + 2) * np.array([-1, -1, 1, 1])
        for left, top, right, bottom in np.maximum(boxes + reach, 0).astype(int).tolist():
            self.usable[top:bottom, left:right] = False
        half = self.grey[::2, ::2]
        taper = np.outer(*(np.hanning(side).astype(np.float32) for side in half.shape))
        self._half_shape = half.shape
        self._spectrum = fft.rfft2((half - half.mean()) * taper)

    def shift_from(self, earlier: View) -> Array:
        """The map of the strongest shift, roughly, by phase correlation."""
        cross = self._spectrum * earlier._spectrum.conj()
        strength = np.abs(cross)
        surface = fft.irfft2(cross / (strength + 0.01 * strength.mean() + 1e-9), self._half_shape)
        height, width = surface.shape
        down, across = divmod(int(fft.fftshift(surface).argmax()), width)
        return similarity(1, 2 * complex(across - width // 2, down - height // 2))

    def allows(self, points: Array) -> Array:
        height, width = self.usable.shape
        rows = np.clip(np.nan_to_num(points.imag), 0, height - 1).astype(int)
        columns = np.clip(np.nan_to_num(points.real), 0, width - 1).astype(int)
        return self.usable[rows, columns]

    def corners(self) -> Array:
        down, across = np.gradient(self.grey[::2, ::2], 2)
        xx, xy, yy = (ndimage.uniform_filter(each, len(_SIDE)) for each in (across**2, across * down, down**2))
        texture = ((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)) * self.usable[::2, ::2]
        cell = max(max(texture.shape) // _CELLS, 2)
        points = []
        for top in range(0, texture.shape[0], cell):
            for left in range(0, texture.shape[1], cell):
                part = texture[top : top + cell, left : left + cell]
                y, x = np.unravel_index(part.argmax(), part.shape)
                if part[y, x] > _LEAST_TEXTURE:
                    points.append(2 * complex(left + x, top + y))
        return np.array(points, complex)


class Match(NamedTuple):
    matrix: Array  # from the reference to the other picture
    share: float  # of the reference's patches that were found and agree


class Reference:
    """The patches of one picture, to be found in others."""

    def __init__(self, view: View) -> None:
        self.points = view.corners()
        places = self.points[:, None] + _OFFSETS
        self._templates = _patches(view.grey, places)
        slopes = [(_patches(view.grey, places + way) - _patches(view.grey, places - way)) / 2 for way in (1, 1j)]
        solvers = np.linalg.pinv(np.stack(slopes, -1))
        self._solvers = solvers[:, 0] + 1j * solvers[:, 1]  # from a patch's errors to its shift

    def _follow(self, view: View, guess: Array) -> tuple[Array, Array]:
        """The points that were found, and where they are once `guess` is undone."""
        chosen = np.flatnonzero(view.allows(transform(guess, self.points)))
        moved = self.points[chosen]
        templates = self._templates[chosen]
        likeness = np.zeros(len(chosen))
        active = np.arange(len(chosen))
        for _ in range(_STEPS):
            patches = _patches(view.grey, transform(guess, moved[active, None] + _OFFSETS))
            own = templates[active]
            patches *= own.std(1, keepdims=True) / (patches.std(1, keepdims=True) + 1e-6)  # the exposure may change
            likeness[active] = (patches * own).mean(1) / own.var(1)
            step = (self._solvers[chosen[active]] * (patches - own)).sum(1)
            moved[active] -= step
            active = active[np.abs(step) > 0.05]
            if not len(active):
                break
        found = likeness > _LEAST_LIKENESS
        return self.points[chosen[found]], moved[found]

    def find(self, view: View, guess: Array) -> Match | None:
        """`guess` must be right to a few pixels."""
        if len(self.points) < LEAST_PATCHES:
            return None
        source, moved = self._follow(view, guess)
        if len(source) < LEAST_PATCHES:
            return None
        target = transform(guess, moved)
        agreed = _consensus(source, moved)
        for _ in range(2):
            if agreed.sum() < LEAST_PATCHES:
                return None
            matrix = _fit(source[agreed], target[agreed])
            agreed = np.abs(transform(matrix, source) - target) < _TOLERANCE
        return Match(matrix, agreed.sum() / len(self.points))
