"""Join the Siamese branch and the segmenter, each of which corrects the other.

The Siamese branch runs on every frame and places the segmenter's crop. The segmenter knows where an object ends, so
when it is sure, it has the larger say in the box, and a Siamese branch that has strayed is put back on its mask.
"""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, carried, clamp, iou
from siamtrack.core.masks import Mask
from siamtrack.imaging.matching import Pattern
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.memory import Memory
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.segment import Segment
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import Target


def _thumbnail(picture: Picture, box: Box) -> Array:
    return picture.smooth_grey(box, (24, 24))


def _moved_with(window: Box, before: Box, after: Box) -> Box:
    zoom = after.size / before.size
    return Box.around(after.centre + (window.centre - before.centre) * zoom, window.size * zoom)


def _margins_only(box: Box, mask_box: Box, largest_offset: float) -> Box:
    """A box round a first mask, without a gap on one side alone. That is a part which the mask missed."""
    offset = box.centre - mask_box.centre
    kept = clamp(offset, -largest_offset * mask_box.size, largest_offset * mask_box.size)
    size = np.maximum(box.size - 2 * np.abs(offset - kept), np.minimum(mask_box.size, box.size))
    return Box.around(mask_box.centre + kept, size)


class Observation(NamedTuple):
    """One pass of the segmenter."""

    crop: Crop
    segment: Segment
    presence: float
    sure: bool


class MaskBranch:
    """One target of the segmenter."""

    def __init__(self, segmenter: Segmenter, masks: bool) -> None:
        self._segmenter = segmenter
        self._settings = segmenter.settings
        self._masks = masks
        self._memory = Memory(self._settings.memory_crops)

    def prompt(self, scene: Scene, box: Box, crop: Crop, segment: Segment, mask: Mask | None) -> None:
        """Go on from a box that the user gave, and the object in it."""
        self._memory.add_prompted(self._segmenter.remember(crop, segment.binary()))
        self._given_mask_box = segment.box or box
        self._given_box = _margins_only(box, self._given_mask_box, self._settings.largest_offset)
        self._siamese_box = box
        self._pattern = Pattern(_thumbnail(scene.picture, box))
        self._skipped = 0
        self._sure = True
        self._remembered = 0
        self._segment = segment
        self.result = self._with_mask(Result(box, 1.0, False), scene)
        if mask and self._masks:
            self.result = self.result.with_mask(partial(copy, mask))

    def update(self, scene: Scene, siamese: Target) -> None:
        """Call when the Siamese branch has finished its update."""
        settings = self._settings
        proposal = siamese.result
        last = self.result.box
        expected = last if proposal.lost else carried(last, self._siamese_box, proposal.box)
        self._siamese_box = proposal.box
        if siamese.held and self._sure:  # nothing has changed, so the mask only moves with the box
            self._segment = replace(self._segment, window=_moved_with(self._segment.window, last, expected))
            self.result = self._with_mask(Result(expected, self.result.score, False), scene)
            return
        if self._can_skip(scene.picture, expected, proposal):
            self._skipped += 1
            self.result = Result(expected, proposal.score, proposal.lost)
            return
        seen = self._observe(scene.picture, last, expected, proposal)
        if seen.sure:
            box = self._as_given(seen.segment)
            overlap = 0.0 if proposal.lost else float(iou(box, proposal.box))
            if overlap > settings.agreement:
                weight = settings.box_weight * seen.segment.quality
                box = Box(*np.average([box, proposal.box], 0, [weight, 1 - weight]).tolist())
            result = Result(box, max(proposal.score, seen.segment.quality), False)
            if seen.segment.quality > settings.learn_quality:
                self._remember(seen)
                if overlap < settings.correction_overlap:
                    siamese.correct(scene, box, prompted=False)
                    self._siamese_box = box
        else:
            result = Result(last, proposal.score, True) if proposal.lost else proposal
        self._skipped = 0
        self._sure = seen.sure
        self._pattern = Pattern(_thumbnail(scene.picture, result.box))
        self._segment = seen.segment
        self.result = self._with_mask(result, scene)

    def _can_skip(self, picture: Picture, expected: Box, proposal: Result) -> bool:
        settings = self._settings
        if self._masks or self._skipped >= settings.longest_skip:
            return False
        if not self._sure:
            return self._skipped < settings.unsure_skip
        if proposal.score < settings.steady_score:
            return False
        match = self._pattern.correlations(_thumbnail(picture, expected)).item()
        return match > (settings.steady_match if self._skipped else settings.sudden_match)

    def _observe(self, picture: Picture, last: Box, expected: Box, proposal: Result) -> Observation:
        """One pass or, where the first may have been in the wrong place, two."""
        settings = self._settings
        if not self._sure:
            first = self._follow(picture, expected, settings.search_context)
        elif iou(last, expected) > 0:
            first = self._follow(picture, expected, settings.context)
        else:  # the Siamese branch has jumped, perhaps to a look-alike
            first = self._follow(picture, last, settings.context)
            if not first.sure:
                return self._follow(picture, expected, settings.context)
        if proposal.score > settings.steady_score and self._has_spilled(first, expected):
            return self._outline(first, expected)
        if first.sure and first.segment.cut_off(picture.size):
            return self._follow(picture, self._as_given(first.segment), settings.context)
        return first

    def _has_spilled(self, seen: Observation, expected: Box) -> bool:
        """Whether the mask has suddenly taken in much more, as when that of a head runs on to the body."""
        if not seen.sure:
            return False
        box = self._as_given(seen.segment)
        return box.w * box.h > self._settings.largest_growth * expected.w * expected.h

    def _outline(self, seen: Observation, box: Box) -> Observation:
        """What is in the Siamese branch's box, in place of what the segmenter made of the crop."""
        mask_box = carried(box, self._given_box, self._given_mask_box)
        segment = self._segmenter.prompt(seen.crop, mask_box).segments[0].within(mask_box)
        return seen._replace(segment=segment, sure=segment.box is not None)

    def _follow(self, picture: Picture, expected: Box, context: float) -> Observation:
        mask_box = carried(expected, self._given_box, self._given_mask_box)
        crop = self._segmenter.encode(picture, self._segmenter.window(mask_box, context, picture.size))
        answer = self._segmenter.follow(crop, self._memory)
        segment = max(answer.segments[1:], key=lambda each: self._rank(each, expected))
        sure = segment.box is not None and answer.presence > 0 and segment.quality > self._settings.sure_quality
        return Observation(crop, segment, answer.presence, sure)

    def _rank(self, segment: Segment, expected: Box) -> float:
        if segment.box is None:
            return -1
        return segment.quality + self._settings.continuity * float(iou(self._as_given(segment), expected))

    def _as_given(self, segment: Segment) -> Box:
        """Users' boxes are not tight, so the mask's box gets the offset and the size that theirs had."""
        assert segment.box
        return carried(segment.box, self._given_mask_box, self._given_box)

    def _remember(self, seen: Observation) -> None:
        entry = self._segmenter.remember(seen.crop, seen.segment)
        self._memory.add(entry, replace_latest=self._remembered % self._settings.memory_interval > 0)
        self._remembered += 1

    def _with_mask(self, result: Result, scene: Scene) -> Result:
        if not self._masks:
            return result
        return result.with_mask(partial(Mask.empty if result.lost else self._segment.mask, scene.picture.size))
