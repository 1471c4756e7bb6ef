"""GOT-10k's average overlap and success rates, over the pooled frames of all videos and runs."""

import numpy as np

from siamtrack.core.geometry import Array, iou
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import OVERALL, Curve, Run, count_within, ratio

OVERLAPS = np.arange(101) / 100


def _clip(boxes: Array, size: Array) -> Array:
    """The official clipping, in which a box that starts outside the frame is moved and not trimmed."""
    corner = np.clip(boxes[:, :2], 0, size)
    return np.hstack([corner, np.clip(boxes[:, 2:], 0, size - corner)])


class Pooled:
    name = "got10k"
    description = "GOT-10k's: frames pooled, without the first and the fully covered"

    def tally(self, sequence: Sequence, runs: list[Run]) -> dict[str, Array]:
        assert sequence.absent is not None
        size = np.array(sequence.size)
        scored = ~sequence.absent
        scored[0] = False
        overlaps = np.concatenate([iou(_clip(run.regions, size), _clip(sequence.boxes, size))[scored] for run in runs])
        tally = np.concatenate([[len(overlaps), overlaps.sum()], len(overlaps) - count_within(overlaps, OVERLAPS)])
        return dict.fromkeys([OVERALL, *sequence.attributes], tally)

    def scores(self, tally: Array) -> dict[str, Array]:
        means = ratio(tally[..., 1:], tally[..., :1])
        return {"ao": means[..., 0], "sr50": means[..., 1 + 50], "sr75": means[..., 1 + 75]}

    def curves(self, tally: Array) -> dict[str, Curve]:
        success = ratio(tally[2:], tally[0])
        return {"success": Curve("Success", "Overlap threshold", "Share of frames", OVERLAPS, success, "ao")}
