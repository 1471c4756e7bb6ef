"""Outputs that are made of the frames themselves: the preview, stabilised clips and pictures for a data set."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from siamtrack.annotation.outputs import Outputs
from siamtrack.core.files import Rename
from siamtrack.core.geometry import Image, context_size
from siamtrack.formats.rows import Row
from siamtrack.media.footage import Footage, Frame
from siamtrack.media.writing import video_writer

COLOURS = (40, 230, 70), (60, 170, 255), (255, 210, 40), (230, 110, 255), (40, 230, 220), (255, 150, 50)
LOST = 255, 60, 50
CLIP_SIDE = 480


def draw_rows(image: Image, rows: list[Row], captions: Mapping[int, str]) -> Image:
    """A copy of the picture with each box and its score on it."""
    drawn, weight = image.copy(), max(1, round(max(image.shape[:2]) / 500))
    for row in rows:
        colour, (x, y, w, h) = LOST if row.lost else COLOURS[row.id % len(COLOURS)], map(round, row.box)
        cv2.rectangle(drawn, (x, y, max(w, 1), max(h, 1)), colour, weight + 1)
        corner = max(x, 0), max(y - 4 * weight, 12 * weight)
        text = f"{captions.get(row.id, '')} {'lost' if row.lost else f'{row.score:.2f}'}".strip()
        cv2.putText(drawn, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * weight, colour, weight, cv2.LINE_AA)
    return drawn


class _Follower:
    """A camera that keeps a target in the middle. It zooms slowly, and smooths the box's jitter without lagging."""

    def __init__(self, first: Row) -> None:
        self._centre, self._velocity = first.box.centre, 0 * first.box.centre
        self._extent = context_size(first.box.w, first.box.h)

    def shoot(self, frame: Frame, row: Row) -> Image:
        surprise = row.box.centre - (self._centre + self._velocity)
        self._centre = self._centre + self._velocity + 0.7 * surprise
        self._velocity = self._velocity + 0.3 * surprise
        self._extent += 0.05 * (context_size(row.box.w, row.box.h) - self._extent)
        return frame.picture.crop(self._centre, CLIP_SIDE / (1.75 * self._extent), CLIP_SIDE, (0, 0, 0))


@contextmanager
def open_clips(
    outputs: Outputs, footage: Footage, labels: Mapping[int, str], rename: Rename | None = None
) -> Iterator[Callable[[Frame, list[Row]], None]]:
    """Yield a function that takes each frame, in order, with its rows."""
    several, clips = len(labels) > 1, outputs.stabilised_clips(list(labels))
    captions = {target: f"{target if several else ''} {label}" for target, label in labels.items()}
    writers: dict[Path, Callable[[float, Image], None]] = {}
    followers: dict[int, _Follower] = {}
    with ExitStack() as stack:

        def write(path: Path, frame: Frame, image: Image) -> None:
            if path not in writers:  # a live source's rate is known only now
                writers[path] = stack.enter_context(video_writer(path, footage.fps, rename))
            writers[path](frame.time, image)

        def add(frame: Frame, rows: list[Row]) -> None:
            if outputs.render:
                write(outputs.render, frame, draw_rows(frame.image, rows, captions))
            for row in rows if clips else ():
                write(clips[row.id], frame, followers.setdefault(row.id, _Follower(row)).shoot(frame, row))

        yield add
