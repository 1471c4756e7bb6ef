"""A loaded model, and a target that is followed by all of its parts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, checked_box, checked_point, warn_if_mostly_outside
from siamtrack.core.masks import Mask
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine
from siamtrack.engines.refiner import RefinerEngine
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.outliner import Outliner
from siamtrack.segmenter.segment import Segment
from siamtrack.tracking.close_masks import CloseMasks
from siamtrack.tracking.close_up import CloseUp
from siamtrack.tracking.masking import MaskBranch
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import SiameseTarget


@dataclass(frozen=True)
class Parts:
    spec: ModelSpec
    engine: Engine
    refiner: RefinerEngine | None
    segmenter: Segmenter | None
    masks: bool  # whether every result is to have one

    def outliner(self, picture: Picture) -> Outliner:
        if self.segmenter is None:
            raise InputError("this model cannot outline an object from a point: give a box, or use the model large")
        return Outliner(self.segmenter, picture)


@dataclass(frozen=True)
class Prompt:
    """How the user marked an object in a frame."""

    box: Box
    mask: Mask | None = None  # one that was given
    outline: tuple[Crop, Segment] | None = None  # the segmenter's reading

    @classmethod
    def read(
        cls, parts: Parts, picture: Picture, box: Iterable[float] | None, point: Iterable[float] | None, mask: Any
    ) -> Prompt:
        if [box is None, point is None, mask is None].count(False) != 1:
            raise InputError("give exactly one of a box, a point and a mask")
        if box is not None:
            checked = checked_box(box, *picture.size)
            warn_if_mostly_outside(checked, *picture.size)
            return cls(checked, outline=parts.outliner(picture).segment(checked) if parts.segmenter else None)
        if point is not None:
            x, y = checked_point(point, *picture.size)
            crop, segment = parts.outliner(picture).segment(None, [(x, y)])
            bounds = segment.mask(picture.size).box
            if bounds is None:
                raise InputError(f"no object was found at point {x:g},{y:g}: give another point, or a box")
            return cls(bounds, outline=(crop, segment))
        given = _checked_mask(mask, picture.size)
        assert given.box
        return cls(given.box, given, parts.outliner(picture).adopt(given) if parts.segmenter else None)


def _checked_mask(mask: Any, size: tuple[int, int]) -> Mask:
    if not isinstance(mask, Mask):
        array = np.asarray(mask)
        if array.ndim != 2 or array.dtype.kind not in "buif":
            raise InputError(f"a mask is an array of height x width, got {array.dtype} with shape {array.shape}")
        mask = Mask.from_array(array > 0.5)
    if mask.size != size:
        raise InputError("the mask is {}x{}, and the frame is {}x{}".format(*mask.size, *size))
    if mask.box is None:
        raise InputError("the mask is empty")
    return mask


class TrackedObject:
    """One target in the Siamese branch and, if the model has them, in the refiner and the segmenter."""

    def __init__(self, parts: Parts, scene: Scene, prompt: Prompt) -> None:
        settings = parts.spec.settings.refiner
        self._branch = MaskBranch(parts.segmenter, parts.masks) if parts.segmenter else None
        own_masks = parts.masks and not self._branch
        self._close_up = None
        if parts.refiner and (settings.boxes or own_masks):
            self._close_up = CloseUp(parts.refiner, scene.picture)
        self._masks = CloseMasks(self._close_up, settings) if self._close_up and own_masks else None
        checker = self._close_up if settings.boxes else None
        self.siamese = SiameseTarget(parts.engine, parts.spec, scene, prompt.box, checker)
        self._take_prompt(scene, prompt)

    @property
    def result(self) -> Result:
        return (self._branch or self._masks or self.siamese).result

    def correct(self, scene: Scene, prompt: Prompt) -> None:
        self.siamese.correct(scene, prompt.box)
        self._take_prompt(scene, prompt)

    def refine(self, scene: Scene) -> Result:
        """The frame's result, once the Siamese branch has finished its update."""
        if masker := self._branch or self._masks:
            masker.update(scene, self.siamese)
        return self.result

    def _take_prompt(self, scene: Scene, prompt: Prompt) -> None:
        if self._branch and prompt.outline:
            self._branch.prompt(scene, prompt.box, *prompt.outline, prompt.mask)
        if self._close_up:
            look = self._close_up.prompt(scene.picture, self.siamese.searched_box, prompt.mask)
            if self._masks:
                self._masks.prompt(scene, self.siamese.result, look, prompt.mask)
