"""Join the Siamese branch and the segmenter, each of which corrects the other.

The Siamese branch runs on every frame and places the segmenter's crop. The segmenter knows where an object ends, so
when it is sure, it has the larger say in the box, and a Siamese branch that has strayed is put back on its mask.
"""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from siamtrack.core.geometry import Array, Box, carried, iou
from siamtrack.core.masks import Mask
from siamtrack.core.spec import Settings
from siamtrack.imaging.matching import normalised_correlation
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.memory import Memory
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.segment import Segment
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import Target


def _thumbnail(picture: Picture, box: Box) -> Array:
    return picture.sample_grey(box, (48, 48)).reshape(24, 2, 24, 2).mean((1, 3))


class MaskBranch:
    """One target of the segmenter."""

    def __init__(self, segmenter: Segmenter, settings: Settings, masks: bool) -> None:
        self._segmenter = segmenter
        self._settings = settings.segmenter
        self._masks = masks
        self._memory = Memory(self._settings.memory_crops)

    def prompt(self, scene: Scene, box: Box, crop: Crop, segment: Segment, mask: Mask | None) -> None:
        """Go on from a box that the user gave, and the object in it."""
        self._memory.add_prompted(self._segmenter.remember(crop, replace(segment, logits=20 * segment.logits)))
        self._given_box = box
        self._given_mask_box = segment.box or box
        self._box = box
        self._siamese_box = box
        self._thumbnail = _thumbnail(scene.picture, box)
        self._skipped = 0
        self._sure = True
        self._lessons = 0
        self.result = self._with_mask(Result(box, 1.0, False), segment, scene)
        if mask and self._masks:
            self.result = self.result.with_mask(partial(copy, mask))

    def update(self, scene: Scene, siamese: Target) -> None:
        """Call when the Siamese branch has finished its update."""
        settings = self._settings
        picture = scene.picture
        proposal = siamese.result
        expected = self._box if proposal.lost else carried(self._box, self._siamese_box, proposal.box)
        self._siamese_box = proposal.box
        if self._can_skip(picture, expected, proposal):
            self._skipped += 1
            self._box = expected
            self.result = Result(expected, proposal.score, proposal.lost)
            return
        self._skipped = 0
        crop = self._segmenter.encode(picture, self._segmenter.window(expected, picture.size))
        answer = self._segmenter.follow(crop, self._memory)
        segment = max(answer.segments[1:], key=lambda each: self._rank(each, expected))
        self._sure = bool(segment.box) and answer.presence > 0 and segment.quality > 0.4
        result = proposal
        if self._sure:
            box = self._as_given(segment)
            overlap = 0 if proposal.lost else iou(box, proposal.box)
            if overlap > 0.3:
                box = Box(*(0.7 * np.array(box) + 0.3 * np.array(proposal.box)).tolist())
            result = Result(box, max(proposal.score, segment.quality), False)
            if segment.quality > 0.6:
                entry = self._segmenter.remember(crop, segment)
                self._memory.add(entry, replace_latest=self._lessons % settings.memory_interval > 0)
                self._lessons += 1
                if overlap < 0.5:
                    siamese.correct(scene, box, prompted=False)
                    self._siamese_box = box
        elif proposal.lost:
            result = Result(self._box, proposal.score, True)
        self._box = result.box
        self._thumbnail = _thumbnail(picture, self._box)
        self.result = self._with_mask(result, segment, scene)

    def _can_skip(self, picture: Picture, expected: Box, proposal: Result) -> bool:
        if self._masks or self._skipped >= 7:
            return False
        if not self._sure:
            return self._skipped < 2
        return (
            proposal.score > 0.7 and normalised_correlation(_thumbnail(picture, expected), self._thumbnail)[0, 0] > 0.8
        )

    def _as_given(self, segment: Segment) -> Box:
        """Users' boxes are not tight, so the mask's box gets the offset and the size that theirs had."""
        assert segment.box
        return carried(segment.box, self._given_mask_box, self._given_box)

    def _rank(self, segment: Segment, expected: Box) -> float:
        return segment.quality + 0.3 * float(iou(self._as_given(segment), expected)) if segment.box else -1

    def _with_mask(self, result: Result, segment: Segment, scene: Scene) -> Result:
        if not self._masks:
            return result
        return result.with_mask(partial(Mask.empty if result.lost else segment.mask, scene.picture.size))
