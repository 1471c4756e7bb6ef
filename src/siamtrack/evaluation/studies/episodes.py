"""Short episodes cut from labelled videos and disturbed, so that a few clips show every way to lose a target."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from siamtrack.core.geometry import Array, Box, Image, is_present, linear_map, placement

LENGTH = 36  # frames
Shot = tuple[Image, Box | None]  # without a box, the target cannot be seen
Disturbance = Callable[[Image, Box, int], Shot]  # is also given the number of frames since it began


def _warped(image: Image, box: Box, linear: Array, shift: Array) -> Shot:
    size = image.shape[1::-1]
    moved = Box.around(box.centre + shift, box.size)
    seen = cv2.warpAffine(image, placement(linear, box.centre, moved.centre), size, borderMode=cv2.BORDER_WRAP)
    return seen, moved if ((moved.centre > 0) & (moved.centre < size)).all() else None


def _pasted(cover: Image, image: Image, box: Box, scale: float, share: float = 1.0) -> Image:
    """`image` with an ellipse of `cover` over the box."""
    mask: Array = np.zeros(image.shape[:2], np.float32)
    cv2.ellipse(mask, (box.centre.tolist(), (scale * box.size).tolist(), 0), (share,), -1)
    mask = cv2.blur(mask, (7, 7))
    return cv2.blendLinear(cover, image, mask, 1 - mask)


def _cut_away(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """Another scene, after which the target is back somewhere else."""
    jump, mirror = rng.normal(0, 1.5, 2), rng.random() < 0.5

    def disturbance(image: Image, box: Box, age: int) -> Shot:
        if age < 10:
            return cv2.resize(others[age % len(others)], image.shape[1::-1]), None
        return _warped(image, box, linear_map(mirror=mirror), jump * min(box.w, box.h))

    return disturbance


def _occlusion(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """A piece of the same scene hides the target for a while."""
    frames, (across, down) = rng.integers(4, 14), linear_map(rng.uniform(0, 360))[0] * rng.uniform(1.5, 3)

    def disturbance(image: Image, box: Box, age: int) -> Shot:
        if age >= frames:
            return image, box
        matrix = placement(1.0, box.centre + box.size * (across, down), box.centre)
        cover = cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_WRAP)
        return _pasted(cover, image, box, 1.5), None

    return disturbance


def _new_light(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    gain, pace = rng.normal(0, 0.45) + rng.normal(0, 0.1, 3), rng.choice([1, 6, 15])
    return lambda image, box, age: (cv2.transform(image, np.diag(np.exp(gain * min((age + 1) / pace, 1)))), box)


def _new_look(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """The target turns, changes shape and blurs, as one that is hard to follow does."""
    spin, stretch, blur, pace = rng.normal(0, 40), rng.normal(0, 0.7), rng.uniform(0, 0.12), rng.uniform(3, 20)

    def disturbance(image: Image, box: Box, age: int) -> Shot:
        along = min((age + 1) / pace, 1)
        linear = linear_map(spin * along, np.exp(stretch * along))
        image = _warped(image, box, linear, np.zeros(2))[0]
        reach = 1 + int(blur * along * np.sqrt(box.w * box.h) * 2)
        return cv2.blur(image, (reach, reach)), Box.around(box.centre, np.hypot(*(linear * box.size).T))

    return disturbance


def _new_side(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """The target shows a side in other colours."""
    colours, pace = np.diag(np.exp(rng.normal(0, 0.5) + rng.normal(0, 0.3, 3))), rng.uniform(2, 12)
    return lambda image, box, age: (_pasted(cv2.transform(image, colours), image, box, 0.9, min(age / pace, 1)), box)


_DISTURBANCES = _cut_away, _occlusion, _occlusion, _new_light, _new_look, _new_look, _new_side


def episode(rng: np.random.Generator, images: list[Image], boxes: Array, others: list[Image]) -> Iterator[Shot]:
    """Frames of one video at some speed, back and forth, with one disturbance. `others` are frames of another."""
    labelled = np.flatnonzero(is_present(boxes))
    course = np.concatenate([labelled, labelled[::-1]])
    start, speed, onset = rng.integers(len(course)), rng.integers(1, 5), rng.integers(6, 14)
    disturbance = _DISTURBANCES[rng.integers(len(_DISTURBANCES))](rng, others)
    for step in range(LENGTH):
        number = course[(start + speed * step) % len(course)]
        shot = images[number], Box(*boxes[number].tolist())
        yield shot if step < onset else disturbance(*shot, int(step - onset))
