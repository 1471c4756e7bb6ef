"""Make the refiner's training pairs: two close crops of one object, each of which is the other's memory."""

from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from siamtrack.core.geometry import Array, close_extent
from siamtrack.core.spec import RefinerSpec
from siamtrack.training.corpus import Corpus
from siamtrack.training.recipe import Augmentation
from siamtrack.training.staging import Shot, Stage, Take


class CloseUps(NamedTuple):
    """Two views as arrays (2, ...), or a batch of them as tensors. Sizes and boxes are in shares of a crop's side."""

    crops: Any  # (2, side, side, 3) uint8
    sizes: Any  # the width and height that each crop was made for
    boxes: Any  # left, top, right, bottom, from the crop's centre
    masks: Any  # (2, side / 2, side / 2), from 0 to 1
    outlined: Any  # whether each mask is known
    same: Any  # whether the two show one object


class CloseUpMaker:
    def __init__(self, corpus: Corpus, spec: RefinerSpec, options: Augmentation, rng: np.random.Generator) -> None:
        self._stage = Stage(corpus, options, rng, masks=True)
        self._side = spec.side
        self._options = options
        self._rng = rng

    def make(self) -> CloseUps:
        stage = self._stage
        before, after = stage.takes()
        other = self._other(after) if stage.chance(self._options.negative) else None
        first, first_size = self._shoot(before, harshness=0.5)
        second, second_size = self._shoot(other or after, harshness=1)
        if stage.chance(self._options.leaving):
            second = stage.leave(second, self._rng.uniform(0.5, 1.2))
        shots = first, second
        return CloseUps(
            np.stack(stage.photograph(first.canvas.pixels, second.canvas.pixels, first_harshness=0.6)),
            np.array([first_size, second_size], np.float32),
            np.array([self._edges(shot) for shot in shots], np.float32),
            np.stack([self._mask(shot) for shot in shots]),
            np.array([shot.canvas.mask is not None for shot in shots]),
            other is None,
        )

    def _other(self, take: Take) -> Take | None:
        """What a tracker may be on in error: a neighbour, the background, or a stranger."""
        stage = self._stage
        if stage.chance(0.3):
            return replace(take, subject=stage.elsewhere(take.subject), style="whole")
        other = stage.neighbour(take) or stage.corpus.distractor(self._rng, take.drawn.track)
        return replace(take, subject=other) if other else None

    def _shoot(self, take: Take, harshness: float) -> tuple[Shot, Array]:
        """The crop is made for a box that is off by about as much as the Siamese network's are."""
        rng = self._rng
        options = self._options
        error = 0.35 if self._stage.chance(options.centred) else 1
        expected = np.zeros(2)

        def framing(size: Array) -> tuple[Array, Array]:
            factors = [self._stage.spread(error * options.scale) for _ in range(3)]
            believed = size * factors[:2] * factors[2] ** 0.7
            zoom = self._side / close_extent(believed)
            expected[:] = believed * zoom / self._side
            offset = np.clip(rng.normal(0, 1, 2), -2.5, 2.5) * error * options.shift
            return zoom, self._side / 2 + offset * zoom * np.sqrt(size * np.sqrt(size.prod()))

        return self._stage.shoot(take, self._side, framing, harshness), expected

    def _edges(self, shot: Shot) -> Array:
        assert shot.box
        corner = np.array(shot.box[:2])
        return np.concatenate([corner, corner + np.maximum(shot.box.size, 1)]) / self._side - 0.5

    def _mask(self, shot: Shot) -> Array:
        side = self._side // 2
        if shot.canvas.mask is None:
            return np.zeros((side, side), np.float32)
        return cv2.resize(shot.canvas.mask, (side, side), interpolation=cv2.INTER_AREA)
