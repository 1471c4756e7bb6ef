"""Fit a model's score to the chance that its box is on the target."""

import math
from concurrent.futures import Executor
from functools import partial
from itertools import islice

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, iou
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.protocols.reliability import ON_TARGET
from siamtrack.evaluation.studies.episodes import episode
from siamtrack.evaluation.trackers.factories import TrackerFactory
from siamtrack.tracker import Tracker

MOST_FRAMES = 200  # of each video, which are held in memory


def _cases(episodes: int, factory: TrackerFactory, sequence: Sequence, other: Sequence) -> Array:
    """A row for each pass of the network: its evidence, then whether its box was on the target."""
    if not sequence.present[:MOST_FRAMES].any():
        return np.array([])
    tracker = factory.build()
    assert isinstance(tracker, Tracker)
    rng = np.random.default_rng(list(sequence.name.encode()))
    images = [frame.image for frame in islice(sequence.frames(), MOST_FRAMES)]
    others = [frame.image for frame in islice(other.frames(), 10)]
    boxes = np.where(sequence.present[:, None], sequence.boxes, np.nan)[: len(images)]
    cases = []
    for _ in range(episodes):
        shots = episode(rng, images, boxes, others)
        tracker.init(*next(shots))
        for image, truth in shots:
            tracker.update(image)
            for candidate in tracker.candidates:
                if not candidate.evidence.new_scene:
                    on_target = truth is not None and iou(candidate.box, truth) > ON_TARGET
                    cases.append([*candidate.evidence[:-1], on_target])
    return np.array(cases, float)


def fit_logistic(evidence: Array, outcomes: Array, ridge: float = 1.0) -> Array:
    """Logistic regression by Newton's method."""
    weights = np.zeros(evidence.shape[1])
    for _ in range(30):
        chances = 0.5 + 0.5 * np.tanh(evidence @ weights / 2)
        curvature = (evidence.T * (chances * (1 - chances))) @ evidence + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, evidence.T @ (outcomes - chances) - ridge * weights)
    return weights


def gather_cases(dataset: Dataset, factory: TrackerFactory, episodes: int, pool: Executor | None = None) -> Array:
    sequences = dataset.sequences
    if len({each.source for each in sequences}) < 2:
        raise InputError("calibration needs two videos or more")
    rng = np.random.default_rng(0)
    jobs = {}
    for each in sequences:
        others = [other for other in sequences if other.source != each.source]
        jobs[each.name] = factory, each, others[rng.integers(len(others))]
    cases = dict(run_jobs(pool, jobs, partial(_cases, math.ceil(episodes / len(sequences)))))
    return np.concatenate([cases[name] for name in jobs if len(cases[name])])


def calibrate(dataset: Dataset, factory: TrackerFactory, episodes: int, pool: Executor | None = None) -> list[float]:
    """The `calibration` setting for a model."""
    cases = gather_cases(dataset, factory, episodes, pool)
    return fit_logistic(cases[:, :-1], cases[:, -1]).round(3).tolist()
