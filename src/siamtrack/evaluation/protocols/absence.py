"""What the two tests of the lost signal share: does a tracker say when its target is gone, and find it again?"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image, iou
from siamtrack.evaluation.trackers.answers import read_answer
from siamtrack.evaluation.trackers.factories import AnyTracker

RECOVERED_OVERLAP = 0.5


class AbsenceScores(NamedTuple):
    """Shares from 0 to 1."""

    flagged: float  # of the frames without the target, those marked lost
    false_alarms: float  # of the early frames, which show the target, those marked lost
    recovered: float  # of the sequences, those where the box gets back on the target, and is not marked lost


def follow(tracker: AnyTracker, shots: Iterator[tuple[Image, Box]]) -> tuple[Array, Array]:
    """For each frame with its true box, whether it is marked lost, and whether the tracker has the target."""
    tracker.init(*next(shots))
    lost = [False]
    on_target = [True]
    for image, truth in shots:
        answer = read_answer(tracker.update(image))
        lost.append(answer.lost)
        on_target.append(not answer.lost and bool(iou(answer.box, truth) > RECOVERED_OVERLAP))
    return np.array(lost), np.array(on_target)


def mean_scores(by_sequence: Mapping[str, AbsenceScores]) -> AbsenceScores:
    return AbsenceScores(*np.mean([by_sequence[name] for name in sorted(by_sequence)], 0).tolist())
