"""Join the Siamese branch and the segmenter, each of which corrects the other.

The Siamese branch runs on every frame, places the segmenter's crop and searches for a lost target. The segmenter knows
where an object ends. When it is sure, it has the larger say in the box, and puts a Siamese branch that has strayed back
on the target. The two decide together whether the target is there at all.
"""

import math
from copy import copy
from functools import partial

import numpy as np

from siamtrack.core.geometry import Array, Box, carried, edge_margin, iou
from siamtrack.core.masks import Mask
from siamtrack.imaging.matching import Pattern
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.follower import Follower, Observation
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.segment import Segment
from siamtrack.tracking.confidence import logistic
from siamtrack.tracking.evidence import log_odds
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import SiameseTarget

_CERTAIN = 8.0  # the segmenter's log odds count up to here


def _thumbnail(picture: Picture, box: Box) -> Array:
    return picture.smooth_grey(box, (24, 24))


class MaskBranch:
    result: Result
    _segment: Segment  # the latest
    _skipped: int  # frames since then

    def __init__(self, segmenter: Segmenter, masks: bool) -> None:
        self._follower = Follower(segmenter)
        self._settings = segmenter.settings
        self._masks = masks

    def prompt(self, scene: Scene, box: Box, crop: Crop, segment: Segment, mask: Mask | None) -> None:
        """Go on from a box that the user gave, and the object in it. `mask` is one that they gave too."""
        self._follower.prompt(box, crop, segment)
        self._siamese_box = box
        self._presence = _CERTAIN
        self._overlap = 1.0
        self._after_pass(scene, Result(box, 1.0, False), segment, sure=True)
        if mask and self._masks:
            self.result = self.result.with_mask(partial(copy, mask))

    def update(self, scene: Scene, siamese: SiameseTarget) -> None:
        """Call when the Siamese branch has finished its update."""
        proposal = siamese.result
        last = self.result
        expected = last.box if proposal.lost else carried(last.box, self._siamese_box, proposal.box)
        self._siamese_box = proposal.box
        if siamese.held and not last.lost:  # nothing has changed, so the mask only moves with the box
            self._segment = self._segment.moved(last.box, expected)
            self._report(scene, Result(expected, last.score, False))
        elif self._can_skip(scene.picture, expected, proposal):
            self._skipped += 1
            self._report(scene, self._scored(expected, proposal, proposal.lost))
        else:
            self._join(scene, siamese, self._observe(scene.picture, expected, proposal))

    def _can_skip(self, picture: Picture, expected: Box, proposal: Result) -> bool:
        settings = self._settings
        if self.result.lost and proposal.lost:
            return self._skipped < settings.unsure_skip and not self._masks
        if self._masks or self._skipped >= settings.longest_skip or self.result.lost or proposal.lost:
            return False
        if not self._sure:
            return self._skipped < settings.unsure_skip
        if proposal.score < settings.steady_score:
            return False
        match = self._pattern.correlations(_thumbnail(picture, expected)).item()
        return match > (settings.steady_match if self._skipped else settings.sudden_match)

    def _observe(self, picture: Picture, expected: Box, proposal: Result) -> Observation:
        """One pass of the segmenter or, where the first may have been in the wrong place, two."""
        settings = self._settings
        follow = partial(self._follower.follow, picture)
        if not self._sure:
            seen = follow(expected, settings.search_context if proposal.lost else settings.context)
        elif iou(self.result.box, expected) > 0:
            seen = follow(expected, settings.context)
        else:  # the Siamese branch has jumped, perhaps to a look-alike
            seen = follow(self.result.box, settings.context)
            if seen.box is None:
                return follow(expected, settings.context)
        if seen.box is None:
            return seen
        spilled = seen.box.size.prod() > settings.largest_growth * expected.size.prod()
        if spilled and proposal.score > settings.steady_score:  # as when a head's mask runs on to the body
            return self._follower.outline(seen, expected)
        return follow(seen.box, settings.context) if seen.segment.cut_off(picture.size) else seen

    def _join(self, scene: Scene, siamese: SiameseTarget, seen: Observation) -> None:
        settings = self._settings
        proposal = siamese.result
        self._presence = min(max(seen.presence, -_CERTAIN), _CERTAIN)
        self._overlap = float(iou(seen.box, proposal.box)) if seen.box and not proposal.lost else 0.0
        if not self._is_present(scene.picture, seen, proposal):
            if not proposal.lost:
                siamese.reject(self.result.box)
            self._siamese_box = siamese.result.box
            self._after_pass(scene, self._scored(self.result.box, proposal, lost=True), seen.segment, sure=False)
            return
        outvoted = self._presence < log_odds(proposal.score) + settings.override_odds
        if outvoted and self._overlap < settings.correction_overlap and not proposal.lost:
            seen = seen._replace(box=None)
        box = seen.box or proposal.box
        if self._overlap > settings.agreement:
            side = math.sqrt(box.w * box.h)
            weight = settings.box_weight * side / (side + settings.small_side)
            box = Box(*np.average([box, proposal.box], 0, [weight, 1 - weight]).tolist())
        if seen.box and seen.segment.quality > settings.learn_quality:
            self._follower.remember(seen)
            if self._overlap < settings.correction_overlap:
                siamese.correct(scene, box, prompted=False)
                self._siamese_box = box
        segment = seen.segment
        if self._masks and seen.box is None:
            segment = self._follower.outline(seen, box).segment
        self._after_pass(scene, self._scored(box, proposal, lost=False), segment, sure=seen.box is not None)

    def _is_present(self, picture: Picture, seen: Observation, proposal: Result) -> bool:
        """The two branches' log odds are added. It takes more to find a target again than to keep it."""
        if seen.box is None and proposal.lost:
            return False
        just_left = seen.box is None and self._sure and edge_margin(self.result.box, picture.size) <= 0.1
        needed = self._settings.resume_odds if self.result.lost or just_left else self._settings.keep_odds
        return self._presence + log_odds(proposal.score) > needed

    def _scored(self, box: Box, proposal: Result, lost: bool) -> Result:
        evidence = 1, self._presence, log_odds(proposal.score), self._overlap
        score = logistic(self._settings.calibration, evidence)
        border = self._settings.lost_score
        return Result(box, min(score, border) if lost else max(score, border), lost)

    def _after_pass(self, scene: Scene, result: Result, segment: Segment, sure: bool) -> None:
        self._segment = segment
        self._sure = sure
        self._skipped = 0
        if not self._masks:  # with masks, no frame is skipped
            self._pattern = Pattern(_thumbnail(scene.picture, result.box))
        self._report(scene, result)

    def _report(self, scene: Scene, result: Result) -> None:
        make_mask = partial(Mask.empty if result.lost else self._segment.mask, scene.picture.size)
        self.result = result.with_mask(make_mask) if self._masks else result
