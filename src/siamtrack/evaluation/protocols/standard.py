"""Run one tracker over one sequence: in one pass, or with VOT's resets. This is the job that workers do."""

import time
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, as_polygon, is_present
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import Run
from siamtrack.evaluation.metrics.reset import FAILURE, RESTART_DELAY, SKIPPED, START, TRACKED, raster_overlap
from siamtrack.evaluation.trackers.factories import AnyTracker, TrackerFactory


def read_answer(answer: Any) -> tuple[Box, bool]:
    """A tracker's box, and whether it says that the target is lost.

    The box is rounded as result files are, so that saved and unsaved runs score the same.
    """
    box, lost = getattr(answer, "box", answer), getattr(answer, "lost", False)
    try:
        if len(box) == 2:
            box, lost = box[1], not box[0]
        return Box(*(round(float(value), 3) for value in box)), bool(lost)
    except (TypeError, ValueError):
        raise InputError(f"update must return a box x, y, w, h, but returned {answer!r}") from None


def run_once(tracker: AnyTracker, sequence: Sequence) -> Run:
    """Start from the first frame that has a box, and never reset."""
    start = int(is_present(sequence.boxes).argmax())
    boxes, seconds = [], []
    for index, image in enumerate(frame.image for frame in sequence.frames()):
        began = time.perf_counter()
        if index == start:
            tracker.init(image, Box(*sequence.boxes[start].tolist()))
        boxes.append(read_answer(tracker.update(image) if index > start else sequence.boxes[start])[0])
        seconds.append(time.perf_counter() - began)
    return Run(np.array(boxes), None, np.array(seconds))


def run_with_resets(tracker: AnyTracker, sequence: Sequence) -> Run:
    """When the overlap falls to zero, start again from the truth a few frames later."""
    assert sequence.polygons is not None and sequence.size is not None
    count, start = len(sequence.boxes), 0
    regions, codes, seconds = np.full((count, 8), np.nan), np.full(count, SKIPPED), np.zeros(count)
    for index, image in enumerate(frame.image for frame in sequence.frames()):
        began = time.perf_counter()
        if index == start:
            tracker.init(image, Box(*sequence.boxes[index].tolist()))
        region = as_polygon(read_answer(tracker.update(image))[0]) if index > start else None
        seconds[index] = time.perf_counter() - began
        if region is None:
            codes[index] = START if index == start else SKIPPED
        elif raster_overlap(np.array([region]), sequence.polygons[index : index + 1], sequence.size)[0] > 0:
            codes[index], regions[index] = TRACKED, region
        else:
            codes[index], start = FAILURE, index + RESTART_DELAY
    return Run(regions, codes, seconds)


def run_job(factory: TrackerFactory, sequence: Sequence) -> Run:
    return (run_once if sequence.polygons is None else run_with_resets)(factory.build(), sequence)
