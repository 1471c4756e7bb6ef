"""One target in the segmenter: its memory, and how the user's kind of box relates to its mask."""

from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Box, carried, clamp, iou
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.memory import Memory
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.segment import Segment


class Observation(NamedTuple):
    """One pass of the segmenter."""

    crop: Crop
    segment: Segment
    presence: float
    box: Box | None  # as the user would have drawn it. None if the segmenter is unsure


def _margins_only(box: Box, mask_box: Box, largest_offset: float) -> Box:
    """A box round a first mask, without a gap on one side alone. That is a part which the mask missed."""
    offset = box.centre - mask_box.centre
    kept = clamp(offset, -largest_offset * mask_box.size, largest_offset * mask_box.size)
    size = np.maximum(box.size - 2 * np.abs(offset - kept), np.minimum(mask_box.size, box.size))
    return Box.around(mask_box.centre + kept, size)


class Follower:
    """Users' boxes are not tight, so each mask's box gets the margins that theirs had round the first mask."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._settings = segmenter.settings
        self._memory = Memory(self._settings.memory_crops, self._settings.memory_spacing)

    def prompt(self, box: Box, crop: Crop, segment: Segment) -> None:
        """Take a box that the user gave, and the object in it."""
        self._memory.add_prompted(self._segmenter.remember(crop, segment.binary()))
        self._mask_box = segment.box or box
        self._user_box = _margins_only(box, self._mask_box, self._settings.largest_offset)

    def follow(self, picture: Picture, expected: Box, context: float) -> Observation:
        window = self._segmenter.window(self._without_margins(expected), context, picture.size)
        crop = self._segmenter.encode(picture, window)
        answer = self._segmenter.follow(crop, self._memory)
        segment = max(answer.segments[1:], key=lambda each: self._rank(each, expected))
        sure = answer.presence > 0 and segment.quality > self._settings.sure_quality
        return Observation(crop, segment, answer.presence, self._with_margins(segment) if sure else None)

    def outline(self, seen: Observation, box: Box) -> Observation:
        """What is in a box, in place of what the memory made of the crop."""
        mask_box = self._without_margins(box)
        segment = self._segmenter.prompt(seen.crop, mask_box).segments[0].within(mask_box)
        return seen._replace(segment=segment, box=self._with_margins(segment))

    def remember(self, seen: Observation) -> None:
        self._memory.add(self._segmenter.remember(seen.crop, seen.segment))

    def _rank(self, segment: Segment, expected: Box) -> float:
        box = self._with_margins(segment)
        return segment.quality + self._settings.continuity * float(iou(box, expected)) if box else -1

    def _with_margins(self, segment: Segment) -> Box | None:
        return carried(segment.box, self._mask_box, self._user_box) if segment.box else None

    def _without_margins(self, box: Box) -> Box:
        return carried(box, self._user_box, self._mask_box)
