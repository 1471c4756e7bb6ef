"""Compare the ways to fill the frames between keyframes, by success AUC on those frames alone.

python benchmarks/keyframes.py VIDEOS [SPACING...]
"""

import sys
from pathlib import Path

import numpy as np

from siamtrack import Box, MultiTracker
from siamtrack.annotation.passes import follow
from siamtrack.annotation.plan import Plan
from siamtrack.core.geometry import iou
from siamtrack.core.pool import as_finished, open_pool
from siamtrack.datasets.videos import read_videos
from siamtrack.formats.rows import Rows
from siamtrack.formats.targets import Keyframe, Target

WAYS = "interpolated", "forwards from each keyframe", "from both ends"


def scores(sequence, spacing):
    present = np.flatnonzero(sequence.present)
    keys = np.unique([*present[::spacing], present[-1]])
    keyframes = tuple(Keyframe(frame, Box(*sequence.boxes[frame].tolist())) for frame in keys.tolist())
    plan = Plan({0: Target("", keyframes)}, last=keys[-1])
    steps = [(step.rows, step.revised) for step in follow(MultiTracker(threads=1), sequence.footage(), plan)]
    forwards = sorted(row for rows, _ in steps for row in rows)
    merged = Rows.of(forwards + [row for _, revised in steps for row in revised])
    between = np.setdiff1d(present, keys)
    paths = [np.column_stack([np.interp(between, keys, column) for column in sequence.boxes[keys].T])]
    paths += [np.array([row.box for row in rows])[between - keys[0]] for rows in (forwards, merged)]
    return [(iou(path, sequence.boxes[between])[:, None] > np.linspace(0, 1, 21)).mean() for path in paths]


if __name__ == "__main__":
    sequences = read_videos(Path(sys.argv[1])).sequences
    with open_pool() as pool:
        for spacing in map(int, sys.argv[2:] or [30, 100]):
            jobs = {each.name: (each, spacing) for each in sequences}
            table = np.array([values for _, values in as_finished(pool, scores, jobs)])
            print(
                f"Every {spacing} frames:",
                *(f"{way} {mean:.3f};" for way, mean in zip(WAYS, table.mean(0), strict=True)),
            )
            print("  videos in which both ends beat each of the others:", (table[:, 2:] > table[:, :2]).sum(0))
