"""Fit a model's judge on its own runs, so that its score is the chance that the box is on the target."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from itertools import islice

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, Image, iou, is_present
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.studies.disturbances import Props
from siamtrack.evaluation.studies.episodes import episode
from siamtrack.evaluation.trackers.factories import TrackerFactory
from siamtrack.imaging.warps import resize
from siamtrack.tracker import Tracker
from siamtrack.tracking.evidence import EVIDENCE

MOST_FRAMES = 200  # of each video, which are held in memory
ROUNDS = 3  # of running and fitting. A judge changes the runs, so the later ones show it its own mistakes
_WIDTH = 420  # pixels. Wider frames only take longer to disturb
_SMALLEST_TARGET = 24  # pixels, under which they are not scaled down
_OFF, _ON = 0.1, 0.4  # the overlaps from which a box starts to count as on the target, and counts wholly
_PENALTY = 0.01  # on the squared weights. It is heavy, since real footage differs from the episodes
Weights = dict[str, float]


def _footage(sequence: Sequence, frames: int) -> tuple[list[Image], Array]:
    """Frames from the target's first on, and their boxes."""
    span = slice(sequence.start, sequence.start + frames)
    boxes = np.where(sequence.present[:, None], sequence.boxes, np.nan)[span]
    width, height = sequence.footage().size
    zoom = min(max(_WIDTH / width, _SMALLEST_TARGET / np.sqrt(sequence.boxes[sequence.start, 2:].prod())), 1)
    size = round(zoom * width), round(zoom * height)
    images = [resize(frame.image, size) for frame in islice(sequence.frames(), span.start, span.stop)]
    return images, boxes * np.tile(np.divide(size, (width, height)), 2)


def _views(images: list[Image], boxes: Array) -> list[tuple[Image, Box]]:
    return [(images[index], Box(*boxes[index].tolist())) for index in np.flatnonzero(is_present(boxes))]


def _cases(
    seed: int, episodes: dict[str, int], factory: TrackerFactory, sequence: Sequence, other: Sequence
) -> list[list[float]]:
    """A row for each pass of the network: its evidence, then how far its box was on the target."""
    tracker = factory.build()
    assert isinstance(tracker, Tracker)
    rng = np.random.default_rng([seed, *sequence.name.encode()])
    images, boxes = _footage(sequence, MOST_FRAMES)
    others, other_boxes = _footage(other, 6)
    cases = []
    for _ in range(episodes[sequence.name]):
        look_alikes = _views(images, boxes) if rng.random() < 0.6 else _views(others, other_boxes)
        shots = episode(rng, images, boxes, Props(others, look_alikes))
        image, box = next(shots)
        if box is None:
            continue
        tracker.init(image, box)
        for image, truth in shots:
            tracker.update(image)
            for candidate in tracker.candidates:
                if not candidate.new_scene:
                    overlap = float(iou(candidate.box, truth)) if truth else 0.0
                    cases.append([*candidate.evidence.values(), min(max((overlap - _OFF) / (_ON - _OFF), 0), 1)])
    return cases


def gather_cases(
    dataset: Dataset, factory: TrackerFactory, episodes: int, seed: int, pool: Executor | None = None
) -> Array:
    """Longer videos get more episodes."""
    sequences = [each for each in dataset.sequences if each.present.any()]
    if len({each.source for each in sequences}) < 2:
        raise InputError("calibration needs two videos or more")
    rng = np.random.default_rng(seed)
    lengths = np.minimum([each.present.sum() for each in sequences], MOST_FRAMES / 2)
    counts = rng.multinomial(episodes, lengths / lengths.sum()).tolist()
    wanted = {each.name: count for each, count in zip(sequences, counts, strict=True) if count}
    jobs = {}
    for each in sequences:
        if each.name in wanted:
            others = [other for other in sequences if other.source != each.source]
            jobs[each.name] = factory, each, others[rng.integers(len(others))]
    cases = dict(run_jobs(pool, jobs, partial(_cases, seed, wanted)))
    return np.array([case for name in jobs for case in cases[name]], np.float32).reshape(-1, len(EVIDENCE) + 1)


def fit_judge(evidence: Array, outcomes: Array, penalty: float = _PENALTY) -> Weights:
    """Logistic regression by Newton's method. Outcomes are from 0 to 1."""
    mean = evidence.mean(0, dtype=float)
    deviation = np.maximum(evidence.std(0, dtype=float), 1e-3)
    inputs = np.column_stack([np.ones(len(evidence)), (evidence - mean) / deviation])
    ridge = np.diag([1e-6, *[2 * penalty] * len(mean)])
    weights = np.zeros(len(ridge))
    for _ in range(15):
        chances = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs / len(inputs) + ridge
        weights += np.linalg.solve(curvature, inputs.T @ (outcomes - chances) / len(inputs) - ridge @ weights)
    slopes = weights[1:] / deviation
    values = np.array([weights[0] - slopes @ mean, *slopes]).round(3).tolist()
    return dict(zip(["constant", *EVIDENCE], values, strict=True))


def calibrate(
    dataset: Dataset,
    with_judge: Callable[[Weights], TrackerFactory],
    judge: Weights,
    episodes: int,
    pool: Executor | None = None,
) -> Weights:
    """The `judge` setting for a model that starts with `judge`."""
    gathered = []
    for seed in range(ROUNDS):
        gathered.append(gather_cases(dataset, with_judge(judge), -(-episodes // ROUNDS), seed, pool))
        cases = np.concatenate(gathered)
        if not len(cases):
            raise InputError("the network never ran on these videos, so there is nothing to calibrate on")
        judge = fit_judge(cases[:, :-1], cases[:, -1])
    return judge
