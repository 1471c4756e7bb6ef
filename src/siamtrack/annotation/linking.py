"""Link a detector's boxes into tracks, by tracking each object from one of its boxes to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from siamtrack.annotation.results import Progress
from siamtrack.core.geometry import Box, iou
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Row
from siamtrack.media.footage import Frame, ignore, read_ahead
from siamtrack.tracker import MultiTracker

MATCH = 0.2  # the least overlap of a tracked box and a detection of the same object
ON_COURSE = 0.7  # the overlap above which the tracker goes on without starting again from the detection
# An object is given up when the detector has missed it in more than so many frames, and for more than so long.
MOST_MISSES = 1
MOST_SECONDS = 1.0


@dataclass
class _Followed:
    id: int
    label: str
    seen: float  # the time of its last detection
    misses: int = 0


class _Linker:
    def __init__(self, annotation: Annotation, tracker: MultiTracker) -> None:
        self._annotation = annotation
        self._tracker = tracker
        self._followed: dict[int, _Followed] = {}  # by their handles in the tracker
        self._count = 0
        self.ids: dict[int, int] = {}  # each detection's track

    def new_id(self) -> int:
        self._count += 1
        return self._count - 1

    def _matches(self, boxes: Mapping[int, Box], rows: list[Row]) -> dict[int, int]:
        """A handle for each detection that has one, by its id. Objects that were seen last choose first."""
        handles = list(boxes)
        overlaps = iou(np.reshape(list(boxes.values()), (-1, 1, 4)), [row.box for row in rows])
        pairs = sorted(
            (self._followed[handles[one]].misses, -overlaps[one, other], handles[one], rows[other].id)
            for one, other in np.argwhere(overlaps > MATCH)
        )
        matches: dict[int, int] = {}
        for _, _, handle, detection in pairs:
            free = detection not in matches and handle not in matches.values()
            if free and self._followed[handle].label == self._annotation.label(detection):
                matches[detection] = handle
        return matches

    def _drop(self, handle: int) -> None:
        self._tracker.remove(handle)
        del self._followed[handle]

    def step(self, frame: Frame, rows: list[Row]) -> None:
        boxes = {handle: result.box for handle, result in self._tracker.update(frame.picture).items()}
        rows = [row for row in rows if self._annotation.visible(row)]
        if not rows:
            return
        matches = self._matches(boxes, rows)
        for handle in set(boxes) - set(matches.values()):
            missed = self._followed[handle]
            missed.misses += 1
            if missed.misses > MOST_MISSES and frame.time - missed.seen > MOST_SECONDS:
                self._drop(handle)
        for row in rows:
            known = matches.get(row.id)
            self.ids[row.id] = self.new_id() if known is None else self._followed[known].id
            if known is not None and iou(boxes[known], row.box) <= ON_COURSE:
                self._drop(known)
                known = None
            if known is None:
                known = self._tracker.add(frame.picture, self._annotation.visible(row) or row.box)
            self._followed[known] = _Followed(self.ids[row.id], self._annotation.label(row.id), frame.time)


def link(annotation: Annotation, tracker: MultiTracker, progress: Progress | None = None) -> Annotation:
    """The same boxes, with one id for each object. Boxes of different labels are never linked."""
    if annotation.linked:
        return annotation
    linker = _Linker(annotation, tracker)
    first, last = annotation.rows[0].frame, annotation.rows[-1].frame
    total = last - first + 1
    frames = read_ahead(annotation.footage.frames(first, last + 1, ignore))
    numbers = annotation.rows.table["frame"].copy()
    tracker.clear()
    for frame in tqdm(frames, "linking", total, unit="frame", leave=False, disable=None):
        start, stop = np.searchsorted(numbers, [frame.number, frame.number + 1])
        linker.step(frame, list(annotation.rows.where(slice(start, stop))))
        if progress:
            progress(frame.number - first + 1, total)
    tracker.clear()
    # What lies outside the picture, or in a frame that cannot be read, stays on its own.
    ids = {each: linker.ids[each] if each in linker.ids else linker.new_id() for each in annotation.rows.ids}
    return replace(annotation.renumbered(ids), linked=True)
