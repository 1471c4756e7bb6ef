"""Hide the targets. The less sure the tracker is, the more is hidden: the target, its surroundings, or everything."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from siamtrack.core.geometry import Array, Box
from siamtrack.core.masks import Mask
from siamtrack.core.runs import true_runs
from siamtrack.formats.annotation import SURE, Annotation
from siamtrack.formats.rle import decode_mask
from siamtrack.formats.rows import Row, State
from siamtrack.media.originals import YuvFrame
from siamtrack.rendering.canvas import Canvas
from siamtrack.rendering.timeline import Timeline

REACTION = 0.25  # seconds by which a tracker may notice late that it has slipped, or be sure too early
DOUBT_MARGIN = 1.0  # of the target's size, on each side, beyond the usual margin
CELLS = 4  # squares of one colour along the target's longer side. No face can be recognised from so few
NOTHING = "nothing"  # this and the next say in a review what is hidden
_WHOLE = "whole frame"
_FRAME_CELLS = 16  # the most along the longer side, when the whole frame is hidden
_SMALLEST_CELL = 8  # pixels
_GRID = 64  # steps along a mask's longer side, in which its margin is measured


class ReviewItem(NamedTuple):
    """Frames that a person should look at."""

    first: int
    last: int
    id: int
    reason: str
    hidden: str


class _Cover(NamedTuple):
    """What is hidden of one target, in each frame of its timeline."""

    timeline: Timeline
    corners: Array  # (N, 4): left, top, right and bottom
    doubtful: Array


def _frame_ranges(flags: Array, first: int) -> list[tuple[int, int]]:
    """The first and last frame of each run, for flags that start at frame `first`."""
    return [(first + run.start, first + run.stop - 1) for run in true_runs(flags)]


def _widened(flags: Array, frames: int) -> Array:
    return ndimage.maximum_filter1d(flags, 2 * frames + 1)


def _corners(boxes: Array, margin: float, frames: int) -> Array:
    """Round the boxes with their margins, in some frames before and after too."""
    border = margin * boxes[:, 2:]
    low = ndimage.minimum_filter1d(boxes[:, :2] - border, 2 * frames + 1, 0)
    high = ndimage.maximum_filter1d(boxes[:, :2] + boxes[:, 2:] + border, 2 * frames + 1, 0)
    return np.hstack([low, high])


def _spans(bounds: Box, box: Box, margin: float) -> bool:
    """Whether a mask comes near all sides of its box. One that does not has missed a part, which may be the face."""
    return bool((np.abs(bounds.centre - box.centre) + (box.size - bounds.size) / 2 <= margin / 2 + 1).all())


def grown(mask: Mask, margin: float) -> tuple[Array, int, int]:
    """A mask's pixels and at least all within `margin` of them, with the left and top of that array."""
    step = max(1, round((max(mask.pixels.shape) + 2 * margin) / _GRID))
    reach = math.ceil(margin / step + math.sqrt(2))
    rows, columns = (np.arange(0, side, step) for side in mask.pixels.shape)
    coarse = np.logical_or.reduceat(np.logical_or.reduceat(mask.pixels, rows, 0), columns, 1)
    near = ndimage.distance_transform_edt(~np.pad(coarse, reach)) <= reach
    return near.repeat(step, 0).repeat(step, 1), mask.left - reach * step, mask.top - reach * step


class Blur:
    def __init__(self, annotation: Annotation, fps: float, margin: float, by_mask: bool, whole_if_lost: bool) -> None:
        self._margin = margin
        self._by_mask = by_mask
        self._whole_if_lost = whole_if_lost
        self._reaction = math.ceil(REACTION * fps)
        self._frames = range(annotation.rows[0].frame, annotation.rows[-1].frame + 1)
        self._covers: dict[int, list[_Cover]] = defaultdict(list)  # by frame
        self._whole = np.zeros(len(self._frames), bool)
        self._largest = 0.0  # side of a target
        self.review: list[ReviewItem] = []
        for target, rows in annotation.rows.by_target():
            timeline = Timeline.of(rows, annotation.footage.live)
            self._plan(target, timeline)
            # Even a file that claims to list every object may come from a tracker that lost one.
            if annotation.linked:
                self._plan_untracked(target, timeline, said_absent=annotation.exhaustive)
        self._whole = _widened(self._whole, self._reaction)
        self.review.sort()

    def _plan(self, target: int, timeline: Timeline) -> None:
        states = timeline.states
        first = timeline.frames.start
        lost = (states == State.LOST) | (states == State.UNTRACKED)
        unsure = (states == State.TRACKED) & (timeline.scores < SURE)
        doubtful = _widened(lost | unsure, self._reaction)
        # A moving target smears towards where it was and where it will be.
        corners = _corners(timeline.boxes, self._margin, 1)
        corners[doubtful] = _corners(timeline.boxes, self._margin + DOUBT_MARGIN, self._reaction)[doubtful]
        cover = _Cover(timeline, corners, doubtful)
        for number in (first + np.flatnonzero(states != State.OUT_OF_SIGHT)).tolist():
            self._covers[number].append(cover)
        if self._whole_if_lost and lost.any():
            self._hide_whole_frames(first + np.flatnonzero(lost), timeline)
        hidden = _WHOLE if self._whole_if_lost else "surroundings"
        self.review += [ReviewItem(*run, target, "lost", hidden) for run in _frame_ranges(lost, first)]
        in_doubt = _widened(unsure, self._reaction) & (states < State.LOST)
        self.review += [ReviewItem(*run, target, "in doubt", "surroundings") for run in _frame_ranges(in_doubt, first)]

    def _plan_untracked(self, target: int, timeline: Timeline, said_absent: bool) -> None:
        """Before its first row and after its last, a target could be anywhere, unless the file says it is absent."""
        gaps = [range(self._frames.start, timeline.frames.start)]
        if timeline.states[-1] != State.OUT_OF_SIGHT:
            gaps.append(range(timeline.frames.stop, self._frames.stop))
        hide = self._whole_if_lost and not said_absent
        for gap in filter(None, gaps):
            self.review.append(ReviewItem(gap[0], gap[-1], target, "not tracked", _WHOLE if hide else NOTHING))
            if hide:
                self._hide_whole_frames(np.array(gap), timeline)

    def _hide_whole_frames(self, numbers: Array, timeline: Timeline) -> None:
        self._whole[numbers - self._frames.start] = True
        self._largest = max(self._largest, float(timeline.boxes[:, 2:].max()))

    def __call__(self, number: int, picture: YuvFrame, rows: list[Row]) -> YuvFrame:
        canvas = Canvas.copy_of(picture)
        for cover in self._covers.get(number, ()):
            self._hide(canvas, cover, number - cover.timeline.frames.start)
        if self._whole[number - self._frames.start]:
            cell = max(self._largest / CELLS, max(canvas.width, canvas.height) / _FRAME_CELLS, _SMALLEST_CELL)
            canvas.blur(Box(0, 0, canvas.width, canvas.height), cell)
        return canvas.picture

    def _hide(self, canvas: Canvas, cover: _Cover, place: int) -> None:
        box = Box(*cover.timeline.boxes[place].tolist())
        cell = max(max(box.w, box.h) / CELLS, _SMALLEST_CELL)
        mask = decode_mask(cover.timeline.masks[place]) if self._by_mask and not cover.doubtful[place] else None
        margin = self._margin * math.sqrt(box.w * box.h)
        if mask and mask.box:
            canvas.blur_where(*grown(mask, margin), cell)
        if not (mask and mask.box and _spans(mask.box, box, margin)):
            left, top, right, bottom = cover.corners[place].tolist()
            canvas.blur(Box(left, top, right - left, bottom - top), cell)
