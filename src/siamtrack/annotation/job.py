"""Track through a whole video, from file to files."""

import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from siamtrack.files import check_outputs, replacing
from siamtrack.formats.track_csv import HEADER, format_row
from siamtrack.media.reading import Footage, Frame, read_ahead
from siamtrack.media.writing import draw_box, video_writer
from siamtrack.tracker import Tracker


class Summary(NamedTuple):
    frames: int
    lost: int
    seconds: float

    def __str__(self) -> str:
        return f"{self.frames} frames at {self.frames / self.seconds:.0f} a second, {self.lost} of them lost"


def track_footage(
    tracker: Tracker, footage: Footage, box: Iterable[float], output: Path | None, render: Path | None = None
) -> Summary:
    """Write a CSV to `output`, or to standard output, and a preview to `render`. Neither appears on failure."""
    check_outputs([output, render], footage.paths)
    start, index, lost = time.perf_counter(), 0, 0
    with ExitStack() as stack:
        total = footage.expected_frames or None
        rows = (
            stack.enter_context(stack.enter_context(replacing(output)).open("w", newline="")) if output else sys.stdout
        )
        preview = stack.enter_context(video_writer(render, footage.fps)) if render else None
        frames = stack.enter_context(tqdm(read_ahead(footage), total=total, unit="frame", leave=False, disable=None))
        for index, frame in enumerate(frames):
            result = tracker.update(frame.image) if index else tracker.init(frame.image, box)
            rows.write(("" if index else HEADER) + format_row(index, frame.time, 0, *result))
            lost += result.lost
            if preview:
                preview(Frame(frame.time, draw_box(frame.image, *result)))
        rows.flush()
    return Summary(index + 1, lost, time.perf_counter() - start)
