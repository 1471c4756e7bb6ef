"""A simulated annotator tracks from the first true box, and sets the true box three times where the page's D leads.

That is compared with three evenly spaced keyframes, tracked from both ends. From a frame without the target, the
annotator steps on to where it is back. Only tracks of 150 frames or more are taken.

python benchmarks/annotator.py VIDEOS...
"""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from siamtrack.core.geometry import iou
from siamtrack.core.pool import as_finished, open_pool
from siamtrack.datasets.videos import read_videos
from siamtrack.ui.edits import Add, Place, Remove
from siamtrack.ui.models import Models
from siamtrack.ui.session import Author, Session

STOPS = 3
SHORTEST = 150
HARM = 0.01
ANNOTATOR = Author("annotator", sys.maxsize)


def auc(session, sequence):
    session.worker.wait()
    overlaps = iou(session.project.annotation().rows.boxes, sequence.boxes)[sequence.present]
    return (overlaps[:, None] > np.linspace(0, 1, 21)).mean()


def annotate(sequence):
    """The AUC before and after each stop, and that with evenly spaced keyframes."""
    present = np.flatnonzero(sequence.present)
    evenly_spaced = np.linspace(0, len(sequence.boxes), STOPS + 2)[1:-1].astype(int)

    def set_true_box(target, frame):
        frame = present[min(np.searchsorted(present, frame), len(present) - 1)].item()
        session.edit(Place(target, frame, tuple(sequence.boxes[frame].tolist())), ANNOTATOR)

    models = Models("base", threads=1)
    with TemporaryDirectory() as folder, closing(Session(sequence.footage(), Path(folder, "work"), models)) as session:
        start = Add(0, tuple(sequence.boxes[0].tolist()))
        session.edit(start, ANNOTATOR)
        session.track(0)
        scores = [auc(session, sequence)]
        for _ in range(STOPS):
            if stops := session.stops():
                set_true_box(0, stops[0].frame)
            scores.append(auc(session, sequence))
        session.edit(Remove(0), ANNOTATOR)
        session.edit(start, ANNOTATOR)
        for frame in evenly_spaced:
            set_true_box(1, frame)
        session.track(0)
        return [*scores, auc(session, sequence)]


def summarise(table):
    led = (table[:, STOPS] - table[:, 0]).mean()
    even = (table[:, -1] - table[:, 0]).mean()
    steps = np.diff(table[:, : STOPS + 1])
    print(f"{len(table)} tracks: AUC {table[:, 0].mean():.3f} at first; one stop gains {steps[:, 0].mean():.3f}")
    print(f"  {STOPS} stops gain {led:.3f}, and evenly spaced keyframes {even:.3f}: a ratio of {led / even:.2f}")
    print(f"  {np.count_nonzero(steps <= -HARM)} of {steps.size} corrections lose {HARM} or more")


if __name__ == "__main__":
    sequences = [each for folder in sys.argv[1:] for each in read_videos(Path(folder)).sequences]
    jobs = {each.name: (each,) for each in sequences if len(each.boxes) >= SHORTEST}
    results = {}
    with open_pool() as pool:
        for name, scores in as_finished(pool, annotate, jobs):
            results[name] = scores
            print(name, *(f"{score:.3f}" for score in scores), flush=True)
    summarise(np.array(list(results.values())))
