"""Fit a model's score to the chance that its box is on the target, and check how well the two agree."""

from concurrent.futures import Executor
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, iou
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.reports.tables import Table
from siamtrack.evaluation.studies.episodes import episode
from siamtrack.evaluation.trackers.factories import TrackerFactory
from siamtrack.tracker import Tracker

ON_TARGET = 0.3  # the least overlap with the true box
MOST_FRAMES = 200  # of each video, which are held in memory
EDGES = 0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0


def _cases(episodes: int, factory: TrackerFactory, sequence: Sequence, other: Sequence) -> Array:
    """A row for each pass of the network: its evidence, then whether its box was on the target."""
    tracker, rng, cases = factory.build(), np.random.default_rng(list(sequence.name.encode())), []
    assert isinstance(tracker, Tracker)
    images = [frame.image for frame in islice(sequence.frames(), MOST_FRAMES)]
    others = [frame.image for frame in islice(other.frames(), 10)]
    boxes = np.where(sequence.present[:, None], sequence.boxes, np.nan)[: len(images)]
    for _ in range(episodes * int(np.isfinite(boxes).any())):
        shots = episode(rng, images, boxes, others)
        image, first = next(shots)
        tracker.init(image, first or ())
        for image, truth in shots:
            tracker.update(image)
            looks = (look for look in tracker.looks if not look.evidence.new_scene)
            cases += [[*look.evidence[:-1], bool(truth and iou(look.box, truth) > ON_TARGET)] for look in looks]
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
    rng, jobs = np.random.default_rng(0), {}
    for each in sequences:
        others = [other for other in sequences if other.source != each.source]
        jobs[each.name] = factory, each, others[rng.integers(len(others))]
    cases = dict(run_jobs(pool, jobs, partial(_cases, -(-episodes // len(sequences)))))
    return np.concatenate([cases[name] for name in jobs if len(cases[name])])


def calibrate(dataset: Dataset, factory: TrackerFactory, episodes: int, pool: Executor | None = None) -> list[float]:
    """The `calibration` setting for a model."""
    cases = gather_cases(dataset, factory, episodes, pool)
    return fit_logistic(cases[:, :-1], cases[:, -1]).round(3).tolist()


def _scored_overlaps(factory: TrackerFactory, sequence: Sequence) -> Array:
    tracker, start, rows = factory.build(), int(sequence.present.argmax()), []
    for frame, truth, present in islice(
        zip(sequence.frames(), sequence.boxes, sequence.present, strict=False), start, None
    ):
        if frame.number == start:
            tracker.init(frame.image, Box(*truth.tolist()))
        elif not hasattr(result := tracker.update(frame.image), "score"):
            raise InputError("it gives no score")
        else:
            rows.append((result.score, iou(result.box, truth) * present))
    return np.array(rows).reshape(-1, 2)


def reliability(dataset: Dataset, factory: TrackerFactory, pool: Executor | None = None) -> list[dict[str, Any]]:
    """For each band of scores that occurs, how often the box was on the target."""
    runs = dict(run_jobs(pool, {each.name: (factory, each) for each in dataset.sequences}, _scored_overlaps))
    scores, overlaps = np.concatenate([runs[each.name] for each in dataset.sequences]).T
    bands = np.digitize(scores, EDGES[1:-1])
    return [
        {
            "scores": EDGES[band : band + 2],
            "frames": int((bands == band).sum()),
            "mean_score": float(scores[bands == band].mean()),
            "on_target": float((overlaps[bands == band] > ON_TARGET).mean()),
            "mean_iou": float(overlaps[bands == band].mean()),
        }
        for band in np.unique(bands)
    ]


def reliability_table(name: str, bands: list[dict[str, Any]]) -> Table:
    rows = [
        ["{:g} to {:g}".format(*band["scores"]), str(band["frames"])]
        + [f"{band[key]:.2f}" for key in ("mean_score", "on_target", "mean_iou")]
        for band in bands
    ]
    return Table(f"Reliability of {name}", ["Score", "Frames", "Mean score", "On target", "Mean IoU"], rows)
