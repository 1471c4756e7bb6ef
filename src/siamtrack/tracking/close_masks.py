"""The masks of a model that has a refiner and no segmenter. They never change its boxes."""

from copy import copy
from dataclasses import replace
from functools import partial

from siamtrack.core.masks import Mask
from siamtrack.core.part_settings import RefinerSettings
from siamtrack.segmenter.segment import Segment
from siamtrack.tracking.close_up import CloseUp, Look
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import SiameseTarget


class CloseMasks:
    result: Result
    _segment: Segment  # the latest

    def __init__(self, close_up: CloseUp, settings: RefinerSettings) -> None:
        self._close_up = close_up
        self._settings = settings

    def prompt(self, scene: Scene, result: Result, look: Look, mask: Mask | None) -> None:
        """`mask` is one that the user gave."""
        self._take(look)
        self.result = result.with_mask(partial(copy, mask) if mask else partial(self._segment.mask, scene.picture.size))

    def update(self, scene: Scene, siamese: SiameseTarget) -> None:
        """Call when the Siamese branch has finished its update."""
        result = siamese.result
        if result.lost:
            self.result = result.with_mask(partial(Mask.empty, scene.picture.size))
            return
        if siamese.look:
            self._take(siamese.look)
        elif siamese.held:  # nothing has changed, so the mask only moves with the box
            self._segment = self._segment.moved(self.result.box, result.box)
        else:
            self._take(self._close_up.look(scene.picture, siamese.searched_box))
        self.result = result.with_mask(partial(self._segment.mask, scene.picture.size))

    def _take(self, look: Look) -> None:
        self._segment = replace(look.segment, logits=look.refinement.mask + self._settings.mask_bias)
