"""Look at a target closely with the refiner, which gives its mask, a finer box, and a check of its identity."""

from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, close_extent
from siamtrack.core.masks import Mask
from siamtrack.engines.refiner import Refinement, RefinerEngine, Remembered
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.segment import Segment, coverage


class Look(NamedTuple):
    """One pass of the refiner."""

    window: Box
    refinement: Refinement

    @property
    def box(self) -> Box:
        left, top, right, bottom = self.refinement.box.tolist()
        x, y, w, h = self.window
        return Box(x + (left + 0.5) * w, y + (top + 0.5) * h, max(right - left, 0.02) * w, max(bottom - top, 0.02) * h)

    @property
    def spread(self) -> float:
        """How unsure the box's sides are, as a share of the window."""
        return sum(self.refinement.spread.tolist()) / 4

    @property
    def same(self) -> float:
        return float(self.refinement.same)

    @property
    def segment(self) -> Segment:
        return Segment(self.window, self.refinement.mask)


def _entry(look: Look, mask: Array, box: Box) -> Remembered:
    window = look.window
    corner = (np.array(box[:2]) - window.centre) / window.size
    edges = np.concatenate([corner, corner + box.size / window.size])
    return Remembered(*(each[None].astype(np.float32) for each in (look.refinement.keys, mask, edges)))


class CloseUp:
    """One target in the refiner. It remembers only the first crop and the latest that the user marked.

    With crops that it outlined itself in its memory too, it drifts.
    """

    def __init__(self, engine: RefinerEngine, picture: Picture) -> None:
        self._engine = engine
        self._fill = picture.mean_colour()
        self._prompted: list[Remembered] = []

    def prompt(self, picture: Picture, box: Box, mask: Mask | None) -> Look:
        """Take a box that the user gave. Without a mask, the crop is outlined with the box alone as its memory."""
        look = self._look(picture, box, self._engine.blank)
        if mask:
            known = 2 * coverage(mask, look.window, len(look.refinement.mask)) - 1
        else:
            look = self._look(picture, box, _entry(look, np.zeros_like(look.refinement.mask), box))
            known = np.tanh(look.refinement.mask / 2)
        self._prompted = [*self._prompted[:1], _entry(look, known, box)]
        self._memory = Remembered(*map(np.concatenate, zip(*self._prompted, strict=True)))
        return look

    def look(self, picture: Picture, box: Box) -> Look:
        return self._look(picture, box, self._memory)

    def _look(self, picture: Picture, box: Box, memory: Remembered) -> Look:
        extent = close_extent(box.size)
        window = Box.around(box.centre, extent)
        crop = picture.sample(window, (self._engine.side, self._engine.side), self._fill)
        return Look(window, self._engine.refine(crop, box.size / extent, memory))
