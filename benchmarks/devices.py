"""Time the shipped models on a GPU beside the same machine's CPU, and compare their boxes.

python benchmarks/devices.py VIDEO X,Y,W,H [THREADS]

Each runs twice over the first 100 frames, and the second run is timed. Further targets are the box, moved a little.
"""

import sys
import time
from itertools import islice

import numpy as np

from siamtrack import MultiTracker
from siamtrack.core.geometry import iou
from siamtrack.formats.boxes import parse_box
from siamtrack.media import open_footage

CASES = [("nano", 1, False), ("base", 1, False), ("base", 16, False), ("large", 1, False), ("large", 1, True)]


def run(tracker, pictures, boxes):
    """Returns the seconds for a frame, and the first target's boxes."""
    tracker.init(pictures[0], boxes)
    found = []
    start = time.perf_counter()
    for picture in pictures[1:]:
        result = tracker.update(picture)[0]
        if tracker.masks:
            result.mask.any()
        found.append(result.box)
    return (time.perf_counter() - start) / len(found), found


def main(video, box, threads=2):
    print(f"{'':<24}{'CPU, ms':>10}{'GPU, ms':>10}{'IoU':>8}")
    for model, targets, masks in CASES:
        boxes = [np.add(parse_box(box), (shift, 0, 0, 0)) for shift in range(targets)]
        runs = []
        for device in "cpu", "cuda":
            tracker = MultiTracker(model, threads=int(threads), device=device, masks=masks)
            for _ in range(2):
                pictures = [frame.picture for frame in islice(open_footage(video), 100)]
                outcome = run(tracker, pictures, boxes)
            runs.append(outcome)
        (on_cpu, cpu_boxes), (on_gpu, gpu_boxes) = runs
        name = f"{model} x {targets}{', masks' * masks}"
        print(
            f"{name:<24}{1e3 * on_cpu:>10.1f}{1e3 * on_gpu:>10.1f}{iou(cpu_boxes, gpu_boxes).mean():>8.3f}", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
