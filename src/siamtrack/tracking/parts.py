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
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.outliner import Outliner
from siamtrack.segmenter.segment import Segment
from siamtrack.tracking.masking import MaskBranch
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.target import SiameseTarget


@dataclass(frozen=True)
class Parts:
    spec: ModelSpec
    engine: Engine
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
    ) -> "Prompt":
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
    """One target in the Siamese branch and, if the model has one, in the segmenter."""

    def __init__(self, parts: Parts, scene: Scene, prompt: Prompt) -> None:
        self.siamese = SiameseTarget(parts.engine, parts.spec, scene, prompt.box)
        self._branch = MaskBranch(parts.segmenter, parts.masks) if parts.segmenter else None
        self._take_prompt(scene, prompt)

    @property
    def result(self) -> Result:
        return (self._branch or self.siamese).result

    def correct(self, scene: Scene, prompt: Prompt) -> None:
        self.siamese.correct(scene, prompt.box)
        self._take_prompt(scene, prompt)

    def refine(self, scene: Scene) -> Result:
        """The frame's result, once the Siamese branch has finished its update."""
        if self._branch:
            self._branch.update(scene, self.siamese)
        return self.result

    def _take_prompt(self, scene: Scene, prompt: Prompt) -> None:
        if self._branch and prompt.outline:
            self._branch.prompt(scene, prompt.box, *prompt.outline, prompt.mask)
