"""Run one tracker over one sequence: in one pass, or with VOT's resets."""

import math
import time

import numpy as np

from siamtrack.core.geometry import Box, as_polygon
from siamtrack.core.masks import Mask
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.metrics.measure import Run
from siamtrack.evaluation.metrics.reset import FAILURE, RESTART_DELAY, SKIPPED, START, TRACKED, raster_overlap
from siamtrack.evaluation.trackers.answers import read_answer, read_mask
from siamtrack.evaluation.trackers.factories import AnyTracker, TrackerFactory


def run_once(tracker: AnyTracker, sequence: Sequence, with_masks: bool = False) -> Run:
    """Start from the first frame that has a box, and never reset."""
    start = sequence.start
    first = Box(*sequence.boxes[start].tolist())
    boxes = []
    confidences = []
    masks = []
    seconds = []
    for index, frame in enumerate(sequence.frames()):
        image = frame.image
        size = image.shape[1], image.shape[0]
        began = time.perf_counter()
        if index > start:
            returned = tracker.update(image)
            answer = read_answer(returned)
            mask = read_mask(returned, size) if with_masks else Mask.empty(size)
        else:
            if index == start:
                tracker.init(image, first)
            answer = read_answer(first)._replace(score=1.0 if index == start else math.nan)
            mask = Mask.empty(size)
        seconds.append(time.perf_counter() - began)
        boxes.append(answer.box)
        confidences.append(answer.score)
        masks.append(mask)
    return Run(
        np.array(boxes),
        seconds=np.array(seconds),
        confidences=None if None in confidences else np.array(confidences),
        masks=masks if with_masks else None,
    )


def run_with_resets(tracker: AnyTracker, sequence: Sequence) -> Run:
    """When the overlap falls to zero, start again from the truth a few frames later."""
    assert sequence.polygons is not None and sequence.size is not None
    count = len(sequence.boxes)
    regions = np.full((count, 8), np.nan)
    codes = np.full(count, SKIPPED)
    seconds = np.zeros(count)
    start = 0
    for index, image in enumerate(frame.image for frame in sequence.frames()):
        if index < start:
            continue
        began = time.perf_counter()
        if index == start:
            tracker.init(image, Box(*sequence.boxes[index].tolist()))
            seconds[index] = time.perf_counter() - began
            codes[index] = START
            continue
        region = as_polygon(read_answer(tracker.update(image)).box)
        seconds[index] = time.perf_counter() - began
        if raster_overlap(np.array([region]), sequence.polygons[index : index + 1], sequence.size)[0] > 0:
            codes[index] = TRACKED
            regions[index] = region
        else:
            codes[index] = FAILURE
            start = index + RESTART_DELAY
    return Run(regions, codes, seconds)


def run_job(factory: TrackerFactory, sequence: Sequence, masks: bool = False) -> Run:
    """A run under the sequence's own protocol. Masks are kept only where there are true ones to score them by."""
    if sequence.polygons is not None:
        return run_with_resets(factory.build(), sequence)
    return run_once(factory.build(), sequence, masks and sequence.masks is not None)
