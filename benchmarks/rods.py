"""The mean IoU on thin rods that drift and sway over a video's frames.

python benchmarks/rods.py VIDEO...
"""

import sys
from itertools import islice, product
from pathlib import Path

import numpy as np

from siamtrack import Box, Tracker
from siamtrack.core.geometry import iou
from siamtrack.media import open_footage

FRAMES = 50
THICKNESSES = 3, 4, 6


def with_rod(image, box, colour):
    """Pixels that the rod's edges cut are blended."""
    rows, columns = (np.arange(side) for side in image.shape[:2])
    down = np.clip(np.minimum(rows + 1, box.y + box.h) - np.maximum(rows, box.y), 0, 1)
    across = np.clip(np.minimum(columns + 1, box.x + box.w) - np.maximum(columns, box.x), 0, 1)
    covered = np.outer(down, across)[..., None].astype(np.float32)
    return (image + covered * (colour - image)).astype(np.uint8)


def overlap(tracker, images, thickness, upright, rng):
    size = np.array([rng.uniform(60, 140), thickness])[:: -1 if upright else 1]
    colour = rng.uniform(0, 255, 3).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, 2)
    middle = np.divide(images[0].shape[1::-1], 2)
    boxes = [Box.around(middle + 40 * np.sin(phases + step / np.array([12, 15])), size) for step in range(len(images))]
    shots = (with_rod(image, box, colour) for image, box in zip(images, boxes, strict=True))
    tracker.init(next(shots), boxes[0])
    return iou([tracker.update(shot).box for shot in shots], boxes[1:]).mean()


if __name__ == "__main__":
    videos = [[frame.image for frame in islice(open_footage(Path(path)), FRAMES)] for path in sys.argv[1:]]
    for name in "base", "nano":
        tracker = Tracker(name, threads=1)
        rng = np.random.default_rng(0)
        for thickness in THICKNESSES:
            runs = [overlap(tracker, images, thickness, up, rng) for images, up in product(videos, (False, True))]
            print(f"{name}, {thickness} pixels thick: {np.mean(runs):.2f}, and {min(runs):.2f} at worst")
