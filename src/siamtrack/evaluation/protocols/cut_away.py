"""The cut-away protocol: 60 frames of a video, 30 of another, and then the first again, mirrored, from its frame 90."""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import islice

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, Image
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.absence import AbsenceScores, follow
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.trackers.factories import TrackerFactory
from siamtrack.imaging.warps import resize

CUT = 60
RETURN = 90
DEADLINE = 120
SHORTEST = 150  # frames, for a video to take part


def _shots(sequence: Sequence, other: Sequence) -> Iterator[tuple[Image, Box]]:
    strangers = other.frames()
    for index, frame in enumerate(islice(sequence.frames(), DEADLINE)):
        truth = Box(*sequence.boxes[index].tolist())
        width, height = frame.picture.size
        if index < CUT:
            yield frame.image, truth
        elif index < RETURN:
            yield resize(next(strangers).image, (width, height)), truth
        else:
            yield np.ascontiguousarray(frame.image[:, ::-1]), truth._replace(x=width - truth.x - truth.w)


def _cut_away(factory: TrackerFactory, sequence: Sequence, other: Sequence) -> AbsenceScores:
    lost, on_target = follow(factory.build(), _shots(sequence, other))
    early = lost[:CUT][sequence.present[:CUT]]
    return AbsenceScores(float(lost[CUT:RETURN].mean()), float(early.mean()), float(on_target[RETURN:].any()))


def cut_away(dataset: Dataset, factory: TrackerFactory, pool: Executor | None = None) -> dict[str, AbsenceScores]:
    """Each sequence's scores. It cuts to the one that is half the list further on, by name."""
    videos = [each for each in dataset.sequences if len(each.boxes) >= SHORTEST and each.present[0]]
    if len(videos) < 2:
        raise InputError(f"the cut-away protocol needs two videos of {SHORTEST} frames or more")
    videos.sort(key=lambda each: each.name)
    others = videos[len(videos) // 2 :] + videos[: len(videos) // 2]
    jobs = {each.name: (factory, each, other) for each, other in zip(videos, others, strict=True)}
    return dict(run_jobs(pool, jobs, _cut_away))
