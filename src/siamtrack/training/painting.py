"""Draw objects into a crop, each as a whole picture, a patch of it, or a cut-out along its outline."""

from typing import Literal

import cv2
import numpy as np

from siamtrack.core.geometry import Array, Image, context_size, linear_map, placement
from siamtrack.training.corpus import Subject

Style = Literal["whole", "patch", "cutout"]

# Without an outline, a shape between a box and its ellipse predicts how the box changes when the object turns.
_TURN = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_ROUNDED = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.8 / 2
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def paint(
    rng: np.random.Generator, canvas: Image, subject: Subject, pose: Array, context: float, centre: Array, style: Style
) -> Array:
    """Draw `subject` in `pose`, with its box about `centre` and a context size of `context`. Return its contour."""
    box = subject.box
    outline = contour = _ROUNDED * box.size if subject.outline is None else subject.outline - box.centre
    if subject.drawn is not None:
        contour = contour * np.ptp(subject.drawn, axis=0) + subject.drawn.mean(0) * box.size
    outline = outline @ pose.T
    contour = contour @ pose.T
    low = contour.min(0)
    high = contour.max(0)
    zoom = context / context_size(*(high - low))
    linear = pose * zoom
    anchor = centre - zoom * (low + high) / 2
    contour = contour * zoom + anchor
    matrix = placement(linear, box.centre, anchor)
    if style == "whole":
        cv2.warpAffine(subject.image, matrix, canvas.shape[1::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT)
    elif style == "cutout" and subject.outline is not None:
        _blend(canvas, subject.image, matrix, outline * zoom + anchor, softness=3)
    else:
        # Margins that vary on each side keep the patch's edge from giving the box away.
        margins = rng.uniform(0.05, 0.5, (2, 2)) * np.sqrt(box.w * box.h)
        start = np.maximum(np.array(box[:2]) - margins[0], 0)
        end = np.minimum(np.array(box[:2]) + box.size + margins[1], subject.image.shape[1::-1])
        _blend(canvas, subject.image, matrix, (start + _CORNERS * (end - start) - box.centre) @ linear.T + anchor, 7)
    return contour


def _blend(canvas: Image, image: Image, matrix: Array, polygon: Array, softness: int) -> None:
    start = np.maximum(polygon.min(0).astype(int) - softness, 0)
    end = np.minimum(polygon.max(0).astype(int) + softness, canvas.shape[0])
    if (end <= start).any():
        return
    region = canvas[start[1] : end[1], start[0] : end[0]]
    shifted = np.column_stack([matrix[:, :2], matrix[:, 2] - start])
    layer = cv2.warpAffine(image, shifted, region.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    mask = np.zeros(region.shape[:2], np.float32)
    cv2.fillPoly(mask, [((polygon - start - 0.5) * 16).astype(np.int32)], (1.0,), shift=4)
    alpha = cv2.blur(mask, (softness, softness))
    region[:] = cv2.blendLinear(layer, region, alpha, 1 - alpha)


def draw_bars(rng: np.random.Generator, canvas: Image, image: Image, centre: Array, size: Array) -> None:
    """Cover part of the box of `size` about `centre` with one to three parallel strips of `image`."""
    count = int(rng.integers(1, 4))
    side = canvas.shape[0]
    turn = linear_map(rng.choice([0, 0, 90]) + rng.normal(0, 12))
    extent = np.abs(turn[:, 0]) @ size
    matrix = placement(np.eye(2), rng.uniform(0.2, 0.8, 2) * image.shape[1::-1], centre)
    for _ in range(count):
        strip = (_CORNERS - 0.5) * (extent * rng.uniform(0.15, 0.55) / count, 2 * side)
        _blend(canvas, image, matrix, (strip + np.array([extent * rng.uniform(-0.5, 0.5), 0])) @ turn.T + centre, 3)


def cover(rng: np.random.Generator, canvas: Image, image: Image, contour: Array) -> None:
    """Hide all that lies within `contour` behind a piece of `image`."""
    centre = (contour.min(0) + contour.max(0)) / 2
    size = np.ptp(contour, axis=0)
    matrix = placement(np.eye(2) * 2, rng.uniform(0.3, 0.7, 2) * image.shape[1::-1], centre)
    _blend(canvas, image, matrix, centre + _ROUNDED * size * rng.uniform(1.2, 2, 2), 5)


def backdrop(image: Image, linear: Array, centre: Array, side: int) -> Image:
    """A canvas filled with a picture, mirrored at its edges."""
    return cv2.warpAffine(image, placement(linear, centre, side / 2), (side, side), borderMode=cv2.BORDER_REFLECT)


def bend(rng: np.random.Generator, canvas: Image, contour: Array) -> tuple[Image, Array]:
    """Warp a crop smoothly, as a stand-in for a change of pose, and carry the contour along."""
    side = canvas.shape[0]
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
    return cv2.remap(canvas, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), moved
