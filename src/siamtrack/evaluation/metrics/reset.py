"""VOT's reset protocol: its rasterised overlap, and accuracy, robustness and expected average overlap (EAO)."""

from itertools import pairwise

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import OVERALL, Curve, Run, ratio

TRACKED, SKIPPED, START, FAILURE = -1, 0, 1, 2  # the last three are the codes of result files
RESTART_DELAY = 5
BURN_IN = 10
EAO_SPAN = 46, 291  # VOT2019's typical sequence lengths
CURVE_LENGTH = 400


def _spans(corners: Array, rows: Array, last_column: int) -> tuple[Array, Array]:
    """The first and last pixel that convex quadrilaterals (R, 4, 2) fill in one row each."""
    x0 = corners[..., 0]
    y0 = corners[..., 1]
    row = rows[:, None]
    x1 = np.roll(x0, 1, 1)
    y1 = np.roll(y0, 1, 1)
    crosses = (np.minimum(y0, y1) <= row) & (row <= np.maximum(y0, y1))
    crossing = np.floor(x0 + (row - y0) / np.where(y0 == y1, 1, y1 - y0) * (x1 - x0))
    left = np.where(crosses, crossing, np.inf).min(1)
    right = np.where(crosses, crossing, -np.inf).max(1)
    return np.where(left < right, np.maximum(left, 0), np.inf), np.minimum(right, last_column)


def raster_overlap(first: Array, second: Array, last_pixel: tuple[int, int]) -> Array:
    """The overlap in whole pixels of quadrilaterals (N, 8), cut after the column and row `last_pixel`."""
    corners = np.floor(np.nan_to_num(np.stack([first, second]), nan=-9).reshape(2, -1, 4, 2) + 0.5)
    top = np.maximum(corners[..., 1].min((0, 2)), 0).astype(int)
    heights = np.maximum(np.minimum(corners[..., 1].max((0, 2)), last_pixel[1]).astype(int) - top + 1, 0)
    frame = np.repeat(np.arange(len(top)), heights)
    rows = np.arange(len(frame)) + (top - np.cumsum(heights) + heights)[frame]
    (left0, right0), (left1, right1) = (_spans(each[frame], rows, last_pixel[0]) for each in corners)

    def area(left: Array, right: Array) -> Array:
        return np.bincount(frame, np.maximum(right - left + 1, 0), len(top))

    shared = area(np.maximum(left0, left1), np.minimum(right0, right1))
    return shared / np.maximum(area(left0, right0) + area(left1, right1) - shared, 1)


def _expected_overlaps(overlaps: Array, codes: Array, frames: Array) -> tuple[Array, Array]:
    """For each offset from a start, the sum of the fragments' mean overlaps so far, and the fragments' weight."""
    restarts = np.flatnonzero(codes == FAILURE) + RESTART_DELAY
    starts = [0, *restarts[restarts <= len(codes)], len(codes)]
    sums, weights = np.zeros((2, CURVE_LENGTH))
    for number, (start, end) in enumerate(pairwise(starts), 2):
        after = overlaps[start + 1 : end][:CURVE_LENGTH]
        if number < len(starts):  # it ended in a failure, and counts as zero for ever after
            after = np.pad(after, (0, CURVE_LENGTH - len(after)))
        weight = frames[start:end].sum() / max(end - start, 1)
        sums[: len(after)] += weight * np.cumsum(after) / np.arange(1, len(after) + 1)
        weights[: len(after)] += weight
    return sums, weights


class Reset:
    name = "vot"
    description = "VOT2019's: resets after failures, rasterised overlap, pooled frames"

    def tally(self, sequence: Sequence, runs: list[Run]) -> dict[str, Array]:
        assert sequence.size is not None and sequence.polygons is not None
        width, height = sequence.size
        subsets = {OVERALL: np.ones(len(sequence.boxes), bool), **sequence.tags}
        tallies = {name: np.zeros(4 + 2 * CURVE_LENGTH) for name, frames in subsets.items() if frames.any()}
        for run in runs:
            assert run.codes is not None
            # The published scores were made with frame bounds that differ by a pixel between the two measures.
            for_accuracy = raster_overlap(run.regions, sequence.polygons, (width, height))
            for_eao = raster_overlap(run.regions, sequence.polygons, (width - 1, height - 1))
            settled = run.codes == TRACKED
            for start in np.flatnonzero(run.codes == START):
                settled[start : start + BURN_IN] = False
            for name, tally in tallies.items():
                frames = subsets[name]
                counted = frames & settled
                failures = frames & (run.codes == FAILURE)
                totals = [for_accuracy[counted].sum(), counted.sum(), failures.sum(), frames.sum()]
                tally += np.concatenate([totals, *_expected_overlaps(for_eao, run.codes, frames)]) / len(runs)
        return tallies

    def scores(self, tally: Array) -> dict[str, Array]:
        # A fragment's length counts its start, and the curve's first value is that of the frame after the start.
        curve = ratio(*np.split(tally[..., 4:], 2, -1))[..., EAO_SPAN[0] - 2 : EAO_SPAN[1] - 1]
        return {
            "eao": ratio(np.nansum(curve, -1), np.isfinite(curve).sum(-1)),
            "accuracy": ratio(tally[..., 0], tally[..., 1]),
            "robustness": 100 * ratio(tally[..., 2], tally[..., 3]),
            "failures": tally[..., 2],
        }

    def curves(self, tally: Array) -> dict[str, Curve]:
        lengths = np.arange(CURVE_LENGTH) + 2
        curve = ratio(*np.split(tally[4:], 2))
        return {"eao": Curve("Expected overlap", "Sequence length", "Mean overlap", lengths, curve, "eao", EAO_SPAN)}
