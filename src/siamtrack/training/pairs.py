"""Make the Siamese network's training pairs: a template crop and a search crop of one object."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image, bounds, context_zoom
from siamtrack.core.spec import NetworkSpec
from siamtrack.training.corpus import Corpus
from siamtrack.training.painting import CORNERS
from siamtrack.training.recipe import Augmentation
from siamtrack.training.staging import Shot, Stage, Take

NO_OBJECT = 0.0, 0.0, 0.5, 0.5  # a box smaller than any real one


class Pair(NamedTuple):
    """One pair as arrays, or a batch of them as tensors."""

    template: Any  # (side, side, 3) uint8
    size: Any  # the target's width and height in the template
    search: Any  # (side, side, 3) uint8
    box: Any  # centre x, centre y, width, height, from the search crop's centre
    present: Any  # if false, `box` is that of some other object, or `NO_OBJECT`


class PairMaker:
    def __init__(self, corpus: Corpus, spec: NetworkSpec, options: Augmentation, rng: np.random.Generator) -> None:
        self._stage = Stage(corpus, options, rng)
        self._spec = spec
        self._options = options
        self._rng = rng

    def make(self) -> Pair:
        stage = self._stage
        before, after = stage.takes()
        template = stage.shoot(before, self._spec.template_size, self._template_framing, harshness=0.2)
        assert template.box
        size = template.box.size * np.exp(self._rng.normal(0, 0.03, 2))
        present = False
        if stage.chance(self._options.empty):
            search = self._without(after)
            box = None
        elif stage.chance(self._options.negative) and (shot := self._impostor(after)):
            search = shot.canvas.pixels
            box = shot.box
        else:
            shot = self._search(after)
            if stage.chance(self._options.leaving):
                shot = stage.leave(shot, self._rng.uniform(-0.6, 1))
            search = shot.canvas.pixels
            box = shot.box
            present = box is not None
        crops = stage.photograph(template.canvas.pixels, search, first_harshness=1 / 3)
        return Pair(crops[0], size.astype(np.float32), crops[1], self._label(box), present)

    def _label(self, box: Box | None) -> Array:
        if box is None:
            return np.array(NO_OBJECT, np.float32)
        return np.concatenate([box.centre - self._spec.search_size / 2, np.maximum(box.size, 1)], dtype=np.float32)

    def _zoom(self, size: Array, spread: float) -> Array:
        side = self._spec.template_size
        return context_zoom(size, side, self._spec.longest_shape) * self._stage.spread(spread)

    def _template_framing(self, size: Array) -> tuple[Array, Array]:
        side = self._spec.template_size
        return self._zoom(size, 0.03), side / 2 + self._rng.uniform(-0.02, 0.02, 2) * side

    def _search_framing(self, size: Array) -> tuple[Array, Array]:
        rng = self._rng
        side = self._spec.search_size
        offset = rng.normal(0, 0.2, 2) if self._stage.chance(self._options.centred) else rng.uniform(-1, 1, 2)
        return self._zoom(size, self._options.scale), side / 2 + offset * self._options.shift * side

    def _search(self, take: Take, twins: bool = True) -> Shot:
        return self._stage.shoot(take, self._spec.search_size, self._search_framing, 1, twins)

    def _impostor(self, take: Take) -> Shot | None:
        """Another object in the target's place: one from its own picture, where the target is hidden, or a stranger."""
        stage = self._stage
        neighbour = stage.neighbour(take) if stage.chance(2 * self._options.neighbour) else None
        other = neighbour or stage.corpus.distractor(self._rng, take.drawn.track)
        if other is None:
            return None
        style = "whole" if neighbour and neighbour.outline is None else take.style
        shot = self._search(replace(take, subject=other, style=style), twins=False)
        if neighbour and style == "whole":
            box = take.subject.box
            stage.cover(shot.canvas, bounds(shot.place.of(box[:2] + CORNERS * box.size)))
        return shot

    def _without(self, take: Take) -> Image:
        """A search crop that does not show the target: it is hidden, or the scene has changed."""
        stage = self._stage
        if take.style != "whole" or stage.chance(0.3):
            zoom = np.exp(self._rng.uniform(-0.5, 1.2))
            return stage.backdrop(stage.corpus.any_subject(self._rng), self._spec.search_size, zoom).pixels
        canvas, box, _ = self._search(take)
        assert box
        stage.cover(canvas, box)
        return canvas.pixels
