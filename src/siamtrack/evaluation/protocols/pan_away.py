"""The pan-away protocol: a window on the video leaves the target and comes back, with no cut to give that away."""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import islice
from typing import NamedTuple

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, Image
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.absence import AbsenceScores, follow
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.trackers.factories import TrackerFactory

FRAMES = 150
WIDTH = 0.4  # of the frame's
LEAVES, AWAY, RETURNS, BACK = 30, 50, 100, 120  # the frames at which the window starts and stops gliding
FEWEST_OUTSIDE = 30  # frames with the target wholly outside the window, for a sequence to take part


class Pan(NamedTuple):
    """The window's course. It has the frame's full height."""

    lefts: Array  # (FRAMES,) whole pixels
    width: int
    boxes: Array  # (FRAMES, 4) the true boxes, from the window's corner

    @property
    def outside(self) -> Array:
        """The frames whose target is wholly outside the window."""
        return (self.boxes[:, 0] >= self.width) | (self.boxes[:, 0] + self.boxes[:, 2] <= 0)


def plan_pan(sequence: Sequence) -> Pan | None:
    """None if the sequence takes no part."""
    if len(sequence.boxes) < FRAMES or not sequence.present[:FRAMES].all():
        return None
    frame_width = sequence.footage().size[0]
    width = round(WIDTH * frame_width)
    boxes = sequence.boxes[:FRAMES].copy()
    centres = boxes[:, 0] + boxes[:, 2] / 2
    following = np.clip(centres - width / 2, 0, frame_width - width)
    far_side = 0 if centres[(AWAY + RETURNS) // 2] > frame_width / 2 else frame_width - width
    away = np.interp(np.arange(FRAMES), [LEAVES, AWAY, RETURNS, BACK], [0, 1, 1, 0])
    lefts = np.rint((1 - away) * following + away * far_side).astype(int)
    boxes[:, 0] -= lefts
    pan = Pan(lefts, width, boxes)
    return pan if np.count_nonzero(pan.outside) >= FEWEST_OUTSIDE else None


def pan_shots(sequence: Sequence, pan: Pan) -> Iterator[tuple[Image, Box]]:
    """What the window shows in each frame, and the true box there."""
    for frame, left, box in zip(islice(sequence.frames(), FRAMES), pan.lefts, pan.boxes.tolist(), strict=True):
        yield np.ascontiguousarray(frame.image[:, left : left + pan.width]), Box(*box)


def _pan_away(factory: TrackerFactory, sequence: Sequence) -> AbsenceScores:
    pan = plan_pan(sequence)
    assert pan is not None
    lost, on_target = follow(factory.build(), pan_shots(sequence, pan))
    return AbsenceScores(float(lost[pan.outside].mean()), float(lost[:LEAVES].mean()), float(on_target[BACK:].any()))


def pan_away(dataset: Dataset, factory: TrackerFactory, pool: Executor | None = None) -> dict[str, AbsenceScores]:
    """The scores of each sequence that takes part."""
    jobs = {each.name: (factory, each) for each in dataset.sequences if plan_pan(each)}
    if not jobs:
        raise InputError(
            f"the pan-away protocol needs a target that is present in the first {FRAMES} frames, "
            f"and small enough to be outside the window in {FEWEST_OUTSIDE} of them"
        )
    return dict(run_jobs(pool, jobs, _pan_away))
