"""Draw objects into a crop, each as a whole picture, a patch of it, or a cut-out along its outline."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from siamtrack.core.geometry import Array, Box, Image, linear_map, placement
from siamtrack.training.corpus import Subject

Style = Literal["whole", "patch", "cutout"]

# Without an outline, a shape between a box and its ellipse predicts how the box changes when the object turns.
_TURN = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_ROUNDED = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.8 / 2
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


class Place(NamedTuple):
    """Where a picture lies in a crop."""

    linear: Array
    source: Array  # a point of the picture
    anchor: Array  # and where that is in the crop

    def of(self, points: Array) -> Array:
        return (points - self.source) @ self.linear.T + self.anchor

    @property
    def matrix(self) -> Array:
        return placement(self.linear, self.source, self.anchor)


def contour_of(subject: Subject) -> Array:
    """Points in the subject's picture whose bounds are its box, however it is turned."""
    box = subject.box
    shape = _ROUNDED
    if subject.outline is not None:
        low = subject.outline.min(0)
        shape = (subject.outline - low) / np.maximum(subject.outline.max(0) - low, 1e-3) - 0.5
    if subject.drawn is not None:
        shape = shape * (subject.drawn[1] - subject.drawn[0]) + subject.drawn.mean(0)
    return box.centre + shape * box.size


def _filled(polygon: Array, shape: tuple[int, ...]) -> Array:
    mask = np.zeros(shape, np.float32)
    cv2.fillPoly(mask, [((polygon - 0.5) * 16).astype(np.int32)], (1.0,), shift=4)
    return mask


class Canvas:
    """A crop that is being drawn. Once its target is marked, it keeps track of which pixels still show that."""

    def __init__(self, pixels: Image) -> None:
        self.pixels = pixels
        self.side = len(pixels)
        self.mask: Array | None = None

    @classmethod
    def backdrop(cls, image: Image, linear: Array, centre: Array, side: int) -> Canvas:
        """Filled with a picture, mirrored at its edges."""
        matrix = placement(linear, centre, side / 2)
        return cls(cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REFLECT))

    def mark(self, outline: Array) -> None:
        """Polygons are drawn with their rim, which at twice the size adds little."""
        fine = _filled(2 * outline, (2 * self.side, 2 * self.side))
        self.mask = cv2.resize(fine, (self.side, self.side), interpolation=cv2.INTER_AREA)

    def paint(self, rng: np.random.Generator, subject: Subject, place: Place, style: Style) -> None:
        box = subject.box
        if style == "whole":
            size = self.side, self.side
            cv2.warpAffine(subject.image, place.matrix, size, self.pixels, borderMode=cv2.BORDER_TRANSPARENT)
        elif style == "cutout" and subject.outline is not None:
            self._blend(subject.image, place.matrix, place.of(subject.outline), softness=3)
        else:
            # Margins that vary on each side keep the patch's edge from giving the box away.
            margins = rng.uniform(0.05, 0.5, (2, 2)) * np.sqrt(box.w * box.h)
            start = np.maximum(np.array(box[:2]) - margins[0], 0)
            end = np.minimum(np.array(box[:2]) + box.size + margins[1], subject.image.shape[1::-1])
            self._blend(subject.image, place.matrix, place.of(start + CORNERS * (end - start)), softness=7)

    def _blend(self, image: Image, matrix: Array, polygon: Array, softness: int) -> None:
        start = np.maximum(polygon.min(0).astype(int) - softness, 0)
        end = np.minimum(polygon.max(0).astype(int) + softness, self.side)
        if (end <= start).any():
            return
        window = np.s_[start[1] : end[1], start[0] : end[0]]
        region = self.pixels[window]
        shifted = np.column_stack([matrix[:, :2], matrix[:, 2] - start])
        layer = cv2.warpAffine(image, shifted, region.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        alpha = cv2.blur(_filled(polygon - start, region.shape[:2]), (softness, softness))
        region[:] = cv2.blendLinear(layer, region, alpha, 1 - alpha)
        if self.mask is not None:
            self.mask[window] *= 1 - alpha

    def draw_bars(self, rng: np.random.Generator, image: Image, box: Box) -> None:
        """Cover part of a box with one to three parallel strips of `image`."""
        count = int(rng.integers(1, 4))
        turn = linear_map(rng.choice([0, 0, 90]) + rng.normal(0, 12))
        extent = np.abs(turn[:, 0]) @ box.size
        matrix = placement(np.eye(2), rng.uniform(0.2, 0.8, 2) * image.shape[1::-1], box.centre)
        for _ in range(count):
            strip = (CORNERS - 0.5) * (extent * rng.uniform(0.15, 0.55) / count, 2 * self.side)
            strip = strip + np.array([extent * rng.uniform(-0.5, 0.5), 0])
            self._blend(image, matrix, strip @ turn.T + box.centre, softness=3)

    def cover(self, rng: np.random.Generator, image: Image, box: Box) -> None:
        """Hide all that lies in a box behind a piece of `image`."""
        matrix = placement(np.eye(2) * 2, rng.uniform(0.3, 0.7, 2) * image.shape[1::-1], box.centre)
        self._blend(image, matrix, box.centre + _ROUNDED * box.size * rng.uniform(1.2, 1.8, 2), softness=5)

    def end_frame(self, axis: int, edge: int, beyond: bool, colour: Array) -> None:
        """Pad as the tracker does outside a frame: from `edge` on if `beyond`, and otherwise up to it."""
        span = slice(max(edge, 0), None) if beyond else slice(0, max(edge, 0))
        window = np.s_[:, span] if axis == 0 else np.s_[span, :]
        self.pixels[window] = colour
        if self.mask is not None:
            self.mask[window] = 0

    def bend(self, rng: np.random.Generator, contour: Array) -> Array:
        """Warp smoothly, as a stand-in for a change of pose. Return where a contour has gone."""
        side = self.side
        knots = int(rng.integers(6, 11))
        coarse = rng.normal(0, side / knots * rng.uniform(0.05, 0.17), (knots, knots, 2)).astype(np.float32)
        field = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
        moved = contour
        for _ in range(3):  # the field says where each pixel comes from, so the way forward is its fixed point
            column, row = np.clip(moved, 0, side - 1).astype(int).T
            moved = contour - field[row, column]
        steps = np.arange(side, dtype=np.float32)
        across = field[..., 0] + steps
        down = field[..., 1] + steps[:, None]
        self.pixels = cv2.remap(self.pixels, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if self.mask is not None:
            self.mask = cv2.remap(self.mask, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return moved
