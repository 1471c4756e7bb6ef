"""DAVIS's two scores for a mask: the overlap of regions J, and the F-measure of boundaries."""

import math

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.core.masks import Mask
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import Run, ratio

TOLERANCE = 0.008  # of the frame's diagonal: how far apart two boundaries may be and still match


def _in_one_window(first: Mask, second: Mask) -> list[Array]:
    """Both masks' pixels, in the smallest part of the frame that holds them and a pixel round them."""
    windows = [mask.window for mask in (first, second)]
    shared = tuple(
        slice(max(min(one.start, other.start) - 1, 0), max(one.stop, other.stop) + 1)
        for one, other in zip(*windows, strict=True)
    )
    return [mask.to_array()[shared] for mask in (first, second)]


def _boundary(pixels: Array) -> Array:
    """The pixels that differ from the next one to the right, below or diagonally."""
    padded = np.pad(pixels, ((0, 1), (0, 1)), "edge")
    return (pixels ^ padded[:-1, 1:]) | (pixels ^ padded[1:, :-1]) | (pixels ^ padded[1:, 1:])


def _share_near(boundary: Array, other: Array, radius: int) -> float:
    """The share of `boundary`'s pixels that have one of `other`'s within `radius`."""
    rows, columns = np.nonzero(boundary)
    # Running counts along each row tell at once whether a chord of the disc holds a pixel.
    counts = np.pad(other, ((radius, radius), (radius + 1, radius))).cumsum(1, dtype=np.int32)
    near = np.zeros(len(rows), bool)
    for down in range(-radius, radius + 1):
        across = math.isqrt(radius**2 - down**2)
        row = rows + radius + down
        near |= counts[row, columns + radius + 1 + across] > counts[row, columns + radius - across]
    return float(near.mean())


def compare_masks(found: Mask, truth: Mask) -> tuple[float, float]:
    """J and F. Both are 1 where both masks are empty."""
    if not found.area or not truth.area:
        return (1.0, 1.0) if found.area == truth.area else (0.0, 0.0)
    first, second = _in_one_window(found, truth)
    overlap = np.count_nonzero(first & second) / np.count_nonzero(first | second)
    first = _boundary(first)
    second = _boundary(second)
    if not first.any() or not second.any():  # a mask that fills the frame has no boundary
        return overlap, 1.0 if first.any() == second.any() else 0.0
    radius = math.ceil(TOLERANCE * math.hypot(*truth.size))
    precision = _share_near(first, second, radius)
    recall = _share_near(second, first, radius)
    return overlap, 2 * precision * recall / (precision + recall) if precision + recall else 0.0


class MaskScores:
    """Means over the frames after the start, and then over the sequences that have true masks."""

    size = 3

    def tally(self, sequence: Sequence, run: Run) -> Array:
        later = [frame for frame in np.flatnonzero(sequence.labelled) if frame > sequence.start]
        if sequence.masks is None or not later:
            return np.zeros(self.size)
        assert run.masks is not None
        truths = sequence.true_masks()
        pairs = [(run.masks[frame], truths[frame]) for frame in later]
        for found, truth in pairs:
            if found.size != truth.size:
                sizes = "{}x{}, but the tracker's are {}x{}".format(*truth.size, *found.size)
                raise InputError(f"the masks in {sequence.masks.path} are {sizes}")
        return np.array([1, *np.mean([compare_masks(*pair) for pair in pairs], 0)])

    def scores(self, tally: Array) -> dict[str, Array]:
        return {"j": ratio(tally[..., 1], tally[..., 0]), "f": ratio(tally[..., 2], tally[..., 0])}
