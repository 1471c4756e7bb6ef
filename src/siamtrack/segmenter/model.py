"""The segmenter. It holds no target's state, so one serves many targets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, clamp
from siamtrack.core.part_settings import SegmenterSettings
from siamtrack.imaging.picture import BLACK, Picture
from siamtrack.imaging.resampling import halve
from siamtrack.segmenter.memory import Memory, MemoryEntry
from siamtrack.segmenter.segment import Segment
from siamtrack.segmenter.steps import Steps

Point = tuple[float, float]
_PADDING, _OUTSIDE, _INSIDE, _TOP_LEFT, _BOTTOM_RIGHT = range(-1, 4)  # SAM 2's labels for points


class Crop(NamedTuple):
    """A window of a frame, encoded. Nearly all of the segmenter's time goes into making it."""

    window: Box
    features: Array
    middle: Array
    fine: Array


class Readings(NamedTuple):
    segments: list[Segment]  # the one for an unambiguous prompt, then three readings from a part to the whole
    presence: float  # the log odds that the object is in the crop


class Segmenter:
    def __init__(self, steps: Steps, side: int, settings: SegmenterSettings) -> None:
        self._steps = steps
        self.settings = settings
        self.side = side

    def window(self, box: Box, context: float, bounds: tuple[int, int]) -> Box:
        """The part of a frame to crop for an object. SAM 2 learned on squashed frames, so it need not be square."""
        size = box.size + context * max(math.sqrt(box.w * box.h), box.size.max() / 2)
        size = clamp(size, max(size.max() / 2, self.settings.smallest_window), bounds)
        return Box.around(clamp(box.centre, size / 2, bounds - size / 2), size)

    def encode(self, picture: Picture, window: Box) -> Crop:
        if max(window.w, window.h) > 1.5 * self.side:
            pixels = halve(picture.sample(window, (2 * self.side, 2 * self.side), BLACK))
        else:
            pixels = picture.sample(window, (self.side, self.side), BLACK)
        return Crop(window, *self._steps.run("encode", crop=np.ascontiguousarray(pixels)))

    def prompt(
        self, crop: Crop, box: Box | None = None, inside: Sequence[Point] = (), outside: Sequence[Point] = ()
    ) -> Readings:
        """The object in a box, or under some points and not under others. All are in the frame."""
        marks = [(point, _INSIDE) for point in inside] + [(point, _OUTSIDE) for point in outside]
        if box:
            marks = [((box.x, box.y), _TOP_LEFT), ((box.x + box.w, box.y + box.h), _BOTTOM_RIGHT), *marks]
        return self._decode(crop, crop.features, marks, unconditioned=True)

    def follow(self, crop: Crop, memory: Memory) -> Readings:
        """The object that `memory` holds."""
        (conditioned,) = self._steps.run("attend", features=crop.features, **memory.inputs())
        return self._decode(crop, conditioned, [((0, 0), _PADDING)], unconditioned=False)

    def remember(self, crop: Crop, segment: Segment) -> MemoryEntry:
        logits = segment.clean_logits - self.settings.mask_bias  # or the mask would grow from crop to crop
        (values,) = self._steps.run("remember", features=crop.features, logits=logits)
        return MemoryEntry.thinned(values, segment.clean_logits, segment.pointer)

    def _decode(self, crop: Crop, features: Array, marks: list[tuple[Point, int]], unconditioned: bool) -> Readings:
        points, labels = zip(*marks, ((0, 0), _PADDING), strict=True)
        within = (np.array(points) - crop.window[:2]) * self.side / crop.window.size
        masks, qualities, pointers, presence = self._steps.run(
            "decode",
            features=features,
            middle=crop.middle,
            fine=crop.fine,
            points=within.astype(np.float32),
            labels=np.array(labels, np.int64),
            unconditioned=np.array([unconditioned], np.float32),
        )
        readings = zip(masks + self.settings.mask_bias, qualities.tolist(), pointers, strict=True)
        return Readings([Segment(crop.window, *reading) for reading in readings], float(presence[0]))
