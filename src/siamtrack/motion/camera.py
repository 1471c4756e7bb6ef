"""Follow the camera's own movement by the background."""

from collections.abc import Iterable

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.formats.rows import Rows
from siamtrack.media.footage import Footage, Frame, read_ahead
from siamtrack.motion.registration import LEAST_PATCHES, Match, Reference, View, similarity, transform

LONGEST_SIDE = 640  # of the pictures that are compared
_RENEWAL = 0.6  # the share of a reference's patches under which a new one is taken. Each renewal adds some drift
_LEAST_SHARE = 0.15  # under which a match is chance, as after a cut
_MARGIN = 0.25  # of a box, round it, that may belong to the target
_STILL = 0.01  # of the picture's longer side, that a still camera may shake
_GLANCES = 8  # frames that are compared with the first, to tell whether the camera is still
_MOST_STRETCH = 100  # in area. Beyond it the camera has turned so far that the first frame's plane means nothing


class _Viewer:
    """Makes frames small and grey."""

    def __init__(self, size: tuple[int, int], rows: Rows) -> None:
        self._rows = rows
        shrinking = max(max(size) / LONGEST_SIDE, 1)
        self._size = max(round(size[0] / shrinking), 1), max(round(size[1] / shrinking), 1)
        self._zoom = np.divide(self._size, size)
        self.to_view = similarity(1, -0.5 - 0.5j) @ np.diag([*self._zoom, 1])

    def __call__(self, frame: Frame) -> View:
        grey = frame.picture.shrunk_grey(self._size).astype(np.float32)
        own = self._rows.in_frame(frame.number)
        boxes = own.boxes[~own.lost] * np.tile(self._zoom, 2)
        corners = [boxes[:, :2] - _MARGIN * boxes[:, 2:], boxes[:, :2] + (1 + _MARGIN) * boxes[:, 2:]]
        return View(grey, np.hstack(corners))


def _best_match(reference: Reference, view: View, guesses: Iterable[Array]) -> Match | None:
    best = None
    for guess in guesses:
        match = reference.find(view, guess)
        if match and match.share > (best.share if best else _LEAST_SHARE):
            best = match
        if best and best.share > _RENEWAL:
            break
    return best


class CameraPath:
    """For each frame, the map from its pixels to those of the first.

    Where the background cannot be followed, a frame has none, and the path goes on from where it last was.
    """

    def __init__(self, frames: Iterable[Frame], size: tuple[int, int], rows: Rows) -> None:
        self._first = rows[0].frame
        self._maps = np.full((rows[-1].frame + 1 - self._first, 3, 3), np.nan)
        self.breaks = 0
        viewer = _Viewer(size, rows)
        from_view = np.linalg.inv(viewer.to_view)
        reference = None
        earlier = None
        reference_to_first = np.eye(3)
        to_latest = np.eye(3)  # from the reference
        for number, view in read_ahead((frame.number, viewer(frame)) for frame in frames):
            match = None
            if reference and earlier:
                match = _best_match(reference, view, [view.shift_from(earlier) @ to_latest, to_latest])
            if match:
                to_latest = match.matrix
            to_first = reference_to_first @ np.linalg.inv(to_latest)
            if match or not reference:
                self._maps[number - self._first] = from_view @ to_first @ viewer.to_view
            else:
                self.breaks += 1
            if not match or match.share < _RENEWAL:
                reference = Reference(view)
                reference_to_first = to_first
                to_latest = np.eye(3)
            earlier = view

    def undo(self, numbers: Array, points: Array) -> Array:
        """Points (N, 2) of some frames as the first frame would show them. NaN where that is not known."""
        maps = self._maps[numbers - self._first]
        with np.errstate(invalid="ignore"):
            moved = transform(maps, points @ [1, 1j])
            depth = (maps[:, 2, :2] * points).sum(1) + maps[:, 2, 2]
            stretch = np.linalg.det(maps) / depth**3
        known = (stretch > 0) & (stretch < _MOST_STRETCH)
        return np.where(known[:, None], np.column_stack([moved.real, moved.imag]), np.nan)


def stands_still(footage: Footage, rows: Rows) -> bool:
    """Whether some frames throughout the rows show the background where the first does."""
    numbers = np.unique(np.linspace(rows[0].frame, rows[-1].frame, _GLANCES + 1).astype(int)).tolist()
    views = map(_Viewer(footage.size, rows), footage.frames_numbered(numbers))
    first = next(views, None)
    if first is None:
        return False
    reference = Reference(first)
    if len(reference.points) < LEAST_PATCHES:  # a plain background, on which a path cannot mislead
        return True
    for view in views:
        match = _best_match(reference, view, [np.eye(3), view.shift_from(first)])
        if match is None:
            return False
        if np.abs(transform(match.matrix, reference.points) - reference.points).max() > _STILL * max(first.grey.shape):
            return False
    return True
