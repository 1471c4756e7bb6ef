"""How often a tracker is sure of its box, and how often it is wrong then."""

import numpy as np

from siamtrack.core.geometry import Array, iou
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import Run, ratio

SURE = 0.75  # the least score
WRONG = 0.1  # an overlap under this


class Sureness:
    """Shares of the pooled frames of all runs."""

    size = 3

    def tally(self, sequence: Sequence, run: Run) -> Array:
        if run.confidences is None:
            return np.full(self.size, np.nan)  # a share of only some runs' frames would mislead
        counted = np.isfinite(run.confidences) & sequence.labelled
        sure = counted & (run.confidences >= SURE)
        wrong = ~sequence.present | (iou(run.regions, sequence.boxes) < WRONG)
        return np.array([np.count_nonzero(each) for each in (counted, sure, sure & wrong)])

    def scores(self, tally: Array) -> dict[str, Array]:
        return {"sure": ratio(tally[..., 1], tally[..., 0]), "wrong_among_sure": ratio(tally[..., 2], tally[..., 1])}
