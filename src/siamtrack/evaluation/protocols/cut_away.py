"""The cut-away protocol: does a tracker say when its target is gone, and find it again afterwards?

Each video plays for 60 frames, cuts to 30 frames of another, and comes back mirrored at its own frame 90.
"""

from concurrent.futures import Executor
from itertools import islice
from typing import Any, NamedTuple

import cv2
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, iou
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.protocols.standard import read_answer
from siamtrack.evaluation.reports.tables import Table
from siamtrack.evaluation.trackers.factories import TrackerFactory

CUT, RETURN, DEADLINE = 60, 90, 120
SHORTEST = 150  # frames, for a video to take part


class CutAway(NamedTuple):
    """Shares from 0 to 1."""

    flagged: float  # of the other video's frames, those marked lost
    false_alarms: float  # of the frames before the cut that show the target, those marked lost
    recovered: float  # of the videos, those where the box is back on the target, and not lost, before the deadline


def _cut_away(factory: TrackerFactory, sequence: Sequence, other: Sequence) -> CutAway:
    tracker, strangers = factory.build(), other.frames()
    lost, found = np.zeros(DEADLINE, bool), False
    for index, image in enumerate(frame.image for frame in islice(sequence.frames(), DEADLINE)):
        truth = Box(*sequence.boxes[index].tolist())
        if index == 0:
            tracker.init(image, truth)
            continue
        if index >= RETURN:
            image, truth = cv2.flip(image, 1), truth._replace(x=image.shape[1] - truth.x - truth.w)
        elif index >= CUT:
            image = cv2.resize(next(strangers).image, image.shape[1::-1])
        box, lost[index] = read_answer(tracker.update(image))
        found |= index >= RETURN and not lost[index] and bool(iou(box, truth) > 0.5)
    return CutAway(lost[CUT:RETURN].mean(), lost[:CUT][sequence.present[:CUT]].mean(), found)


def cut_away(dataset: Dataset, factory: TrackerFactory, pool: Executor | None = None) -> CutAway:
    """The means over the videos. Each cuts to the one that is half the list further on, by name."""
    videos = [each for each in dataset.sequences if len(each.boxes) >= SHORTEST and each.present[0]]
    if len(videos) < 2:
        raise InputError(f"the cut-away protocol needs two videos of {SHORTEST} frames or more")
    videos.sort(key=lambda each: each.name)
    others = videos[len(videos) // 2 :] + videos[: len(videos) // 2]
    jobs = {each.name: (factory, each, other) for each, other in zip(videos, others, strict=True)}
    results = dict(run_jobs(pool, jobs, _cut_away))
    return CutAway(*np.mean([results[name] for name in jobs], 0).tolist())


def cut_away_dict(results: dict[str, CutAway]) -> dict[str, Any]:
    return {"version": 1, "trackers": {name: result._asdict() for name, result in results.items()}}


def cut_away_table(results: dict[str, CutAway]) -> Table:
    rows = [[name, *(f"{share:.1%}" for share in result)] for name, result in results.items()]
    return Table("Cut-away", ["Tracker", "Flagged", "False alarms", "Recovered"], rows)
