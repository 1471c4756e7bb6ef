"""What the online classifiers share: their interface, their labels and their first training set."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import PIL.Image
import PIL.ImageFilter

from siamtrack.core.geometry import Array, Image, cell_offsets, linear_map


class OnlineClassifier(Protocol):
    """Learns one target against its surroundings. Features are (H, W, C), and labels and scores (H, W)."""

    def score(self, features: Array) -> Array:
        """Score each cell."""

    def learn(self, label: Array) -> None:
        """Learn from the features that were scored last."""


class TrainingView(NamedTuple):
    """One changed view of the first frame."""

    shift: tuple[float, float] = (0.0, 0.0)  # where the target is put, as a share of the crop's side
    angle: float = 0.0
    mirror: bool = False
    blur: tuple[float, float] | None = None  # sigma in x and y, in pixels of a crop of 255
    dropout: float = 0.0  # share of the feature channels that are zeroed


def first_views(count: int) -> list[TrainingView]:
    """SiamOT's 30 views, or the most varied `count` of them."""
    rng = np.random.default_rng(0)
    shifted = [TrainingView((x, y)) for x, y in ((0.3, 0.3), (-0.3, -0.3), (0.3, -0.3), (-0.3, 0.3))]
    turned = [TrainingView(angle=sign * angle) for angle in (10, 30, 5, 20, 45, 60) for sign in (1, -1)]
    blurred = [TrainingView(blur=sigma) for sigma in ((2, 2), (3, 1), (1, 3), (2, 0.2), (0.2, 2))]
    changed = [TrainingView(mirror=True), *turned[:4], *blurred[:3], *turned[4:], *blurred[3:]]
    shifts = rng.uniform(-1 / 6, 1 / 6, (len(changed), 2)).tolist()
    changed = [view._replace(shift=(x, y)) for view, (x, y) in zip(changed, shifts, strict=True)]
    return [TrainingView(), *shifted, *changed, *[TrainingView(dropout=0.2)] * 7][:count]


def gaussian_label(cells: int, stride: int, centre: Array, size: Array) -> Array:
    """A peak of 1 at `centre`, for a target of `size`. Both are in crop pixels, `centre` from the crop's centre."""
    sigma = 0.25 * np.sqrt(size[0] * size[1])
    across, down = np.exp(-0.5 * ((cell_offsets(cells, stride) - centre[:, None]) / max(sigma, 0.6 * stride)) ** 2)
    return np.outer(down, across).astype(np.float32)


def _augmented_crop(crop: Callable[[Array, int], Image], view: TrainingView, side: int) -> Image:
    offset = np.multiply(view.shift, side)
    pose = linear_map(view.angle, mirror=view.mirror)
    margin = side // 4 if view.angle else 0  # what turning brings into the corners
    image = PIL.Image.fromarray(crop(-np.linalg.solve(pose, offset), side + 2 * margin))
    if view.mirror:
        image = image.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT)
    if view.angle:
        image = image.rotate(-view.angle, PIL.Image.Resampling.BILINEAR)
        image = image.crop((margin, margin, margin + side, margin + side))
    if view.blur:
        image = image.filter(PIL.ImageFilter.GaussianBlur([sigma * side / 255 for sigma in view.blur]))
    return np.array(image)


def first_samples(
    crop: Callable[[Array, int], Image],
    extract: Callable[[Image], Array],
    count: int,
    side: int,
    stride: int,
    size: Array,
) -> tuple[Array, Array]:
    """Features (N, H, W, C) and labels (N, H, W) of `count` views.

    `crop` takes an offset from the target and a side, both in crop pixels. `extract` gives a search crop's features.
    """
    rng = np.random.default_rng(0)
    labels = []
    features: list[Array] = []
    for view in first_views(count):
        offset = np.multiply(view.shift, side)
        if view.dropout:
            kept = rng.random(features[0].shape[-1]) >= view.dropout
            features.append(features[0] * kept / np.float32(1 - view.dropout))
        else:
            features.append(extract(_augmented_crop(crop, view, side)))
        labels.append(gaussian_label(len(features[-1]), stride, offset, size))
    return np.stack(features), np.stack(labels)


@cache
def _neighbours(height: int, width: int) -> Array:
    """For each cell, the places of its 3x3 neighbours in a flat map. Those outside point one past its end."""
    places = np.pad(np.arange(height * width).reshape(height, width), 1, constant_values=height * width)
    return np.lib.stride_tricks.sliding_window_view(places, (3, 3)).ravel()


def patches(maps: Array) -> Array:
    """Each cell's 3x3 neighbourhood as a row: (..., H, W, C) becomes (cells, 9C)."""
    height, width, channels = maps.shape[-3:]
    flat = maps.reshape(-1, height * width, channels)
    padded = np.zeros((len(flat), height * width + 1, channels), maps.dtype)
    padded[:, :-1] = flat
    return padded.take(_neighbours(height, width), 1).reshape(-1, 9 * channels)


def conjugate_gradients(apply: Callable[[Array], Array], goal: Array, start: Array, iterations: int) -> Array:
    """Move `start` toward the solution of apply(x) = goal, for a symmetric positive definite `apply`."""
    solution = start
    residual = goal - apply(start)
    direction = residual
    error = residual @ residual
    for _ in range(iterations):
        image = apply(direction)
        curvature = direction @ image
        if curvature <= 1e-20:
            break
        solution = solution + error / curvature * direction
        residual = residual - error / curvature * image
        previous = error
        error = residual @ residual
        direction = residual + error / previous * direction
    return solution
