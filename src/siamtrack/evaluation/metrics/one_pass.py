"""Success, precision and normalised precision, under each toolkit's rule."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from siamtrack.core.geometry import Array, iou, is_present
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import OVERALL, Curve, Run, count_within, ratio

OVERLAPS = np.linspace(0, 1, 21)  # the thresholds of the three curves
DISTANCES = np.arange(51)
SHARES = np.arange(51) / 100
_PARTS = np.cumsum([1, len(OVERLAPS), len(DISTANCES), len(SHARES)])


def _carry_forward(boxes: Array, usable: Array) -> Array:
    """Replace each unusable box with the last usable one."""
    return boxes if usable.all() else boxes[np.maximum.accumulate(np.where(usable, np.arange(len(boxes)), 0))]


@dataclass(frozen=True)
class OnePass:
    """Curves are made for each sequence and then averaged. The rules differ in the frames without a usable truth."""

    name: str
    description: str
    first_is_truth: bool = True
    valid: Literal["present", "positive", "sized", "finite"] = "positive"
    omit_invalid: bool = False  # otherwise such a frame is a miss for success and a hit for precision
    invalid_misses_precision: bool = False
    absent_misses: bool = False
    mean_normalised: bool = False  # the mean of the curve, and not its value at 0.2
    repair: bool = False  # an empty prediction stands for the one before it

    def _validity(self, sequence: Sequence) -> tuple[Array, Array]:
        """The frames that are valid for overlap, and those that are valid for distance."""
        truth = sequence.boxes
        if self.valid == "sized":
            return is_present(truth), (truth[:, :2] + (truth[:, 2:] - 1) / 2).min(1) > 0
        if self.valid == "finite":
            valid = np.isfinite(truth.sum(1))
        elif self.valid == "present":
            valid = sequence.present
        else:
            valid = truth.min(1) > 0
        return valid, valid

    def _curves(self, sequence: Sequence, boxes: Array) -> Array:
        truth = sequence.boxes
        if self.first_is_truth:
            boxes = boxes.copy("F")
            boxes[0] = truth[0]
        if self.repair:
            boxes = _carry_forward(boxes, is_present(boxes))
        overlaps = iou(boxes, truth)
        across, down = (boxes[:, i] - truth[:, i] + (boxes[:, i + 2] - truth[:, i + 2]) / 2 for i in (0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            distances = np.sqrt(across**2 + down**2)
            shares = np.sqrt((across / truth[:, 2]) ** 2 + (down / truth[:, 3]) ** 2)
        for_overlap, for_distance = self._validity(sequence)
        if self.omit_invalid:
            overlaps = overlaps[for_overlap]
            distances = distances[for_overlap]
            shares = shares[for_overlap]
        else:
            overlaps[~for_overlap] = 0
            shares[~for_distance] = 0
            distances[~for_distance] = np.inf if self.invalid_misses_precision else 0
            absent = sequence.absent
            if self.absent_misses and absent is not None:
                overlaps[absent] = 0
                distances[absent] = np.inf
                shares[absent] = np.inf
        frames = len(overlaps)
        success = frames - count_within(overlaps, OVERLAPS)
        counts = [np.array([frames]), success, count_within(distances, DISTANCES), count_within(shares, SHARES)]
        return np.concatenate(counts) / max(frames, 1)

    def tally(self, sequence: Sequence, runs: list[Run]) -> dict[str, Array]:
        curves: Array = np.mean([self._curves(sequence, run.regions) for run in runs], 0)
        return dict.fromkeys([OVERALL, *sequence.attributes], curves)

    @staticmethod
    def _means(tally: Array) -> list[Array]:
        means = ratio(tally, tally[..., :1])
        return [means[..., start:end] for start, end in pairwise(_PARTS)]

    def scores(self, tally: Array) -> dict[str, Array]:
        success, precision, normalised = self._means(tally)
        return {
            "auc": success.mean(-1),
            "precision": precision[..., 20],
            "norm_precision": normalised.mean(-1) if self.mean_normalised else normalised[..., 20],
        }

    def curves(self, tally: Array) -> dict[str, Curve]:
        success, precision, normalised = self._means(tally)
        share = "Share of frames"
        return {
            "success": Curve("Success", "Overlap threshold", share, OVERLAPS, success, "auc"),
            "precision": Curve(
                "Precision", "Centre error threshold (pixels)", share, DISTANCES, precision, "precision"
            ),
            "norm-precision": Curve(
                "Normalised precision",
                "Centre error threshold (box sizes)",
                share,
                SHARES,
                normalised,
                "norm_precision",
            ),
        }


RULES = {
    rule.name: rule
    for rule in (
        OnePass("present", "frames without the target are left out", valid="present", omit_invalid=True),
        OnePass("matlab", "the official MATLAB kits", absent_misses=True, repair=True),
        OnePass("pysot", "PySOT's toolkit", first_is_truth=False, valid="sized", absent_misses=True),
        OnePass("got10k", "the got10k package", valid="finite", omit_invalid=True, mean_normalised=True),
        OnePass("pytracking", "pytracking's analysis", invalid_misses_precision=True, absent_misses=True, repair=True),
    )
}


def one_pass_rule(name: str, benchmark: str) -> OnePass:
    # pytracking makes an exception of UAV123.
    return replace(RULES[name], invalid_misses_precision=False) if benchmark == "uav123" else RULES[name]
