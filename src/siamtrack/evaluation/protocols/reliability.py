"""Check how well a tracker's score agrees with the chance that its box is on the target."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, iou
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.protocols.jobs import run_jobs
from siamtrack.evaluation.protocols.standard import run_once
from siamtrack.evaluation.trackers.factories import TrackerFactory

ON_TARGET = 0.3  # the least overlap with the true box
EDGES = 0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0  # of the bands of scores


def _scored_overlaps(factory: TrackerFactory, sequence: Sequence) -> Array:
    """A row for each update: its score, and its box's overlap with the truth."""
    run = run_once(factory.build(), sequence)
    if run.confidences is None:
        raise InputError("it gives no score")
    overlaps = np.where(sequence.present, iou(run.regions, sequence.boxes), 0)
    counted = sequence.labelled & (np.arange(len(overlaps)) > sequence.start)
    return np.column_stack([run.confidences, overlaps])[counted]


def reliability(dataset: Dataset, factory: TrackerFactory, pool: Executor | None = None) -> list[dict[str, Any]]:
    """For each band of scores that occurs, how often the box was on the target."""
    if any(each.first_only for each in dataset.sequences):
        raise InputError("checking the score needs a true box in every frame")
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
