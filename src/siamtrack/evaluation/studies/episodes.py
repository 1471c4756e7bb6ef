"""Short episodes cut from labelled videos and disturbed, so that a few clips show every way to lose a target."""

from collections.abc import Callable, Iterator

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFilter

from siamtrack.core.geometry import Array, Box, Image, is_present, linear_map
from siamtrack.imaging.warps import resize, warp

LENGTH = 36  # frames
CUT_LENGTH = 10
Shot = tuple[Image, Box | None]  # without a box, the target cannot be seen
Disturbance = Callable[[Image, Box, int], Shot]  # is also given the number of frames since it began


def _shifted(image: Image, shift: Array) -> Image:
    """What leaves by one edge comes in by the other."""
    across, down = np.rint(shift).astype(int)
    return np.roll(image, (down, across), (0, 1))


def _pasted(cover: Image, image: Image, box: Box, scale: float, opacity: float = 1.0) -> Image:
    """`image` with a soft ellipse of `cover` over the box."""
    background = PIL.Image.fromarray(image)
    x, y, w, h = Box.around(box.centre, scale * box.size)
    mask = PIL.Image.new("L", background.size)
    PIL.ImageDraw.Draw(mask).ellipse((x, y, x + w, y + h), round(255 * opacity))
    mask = mask.filter(PIL.ImageFilter.BoxBlur(3))
    return np.array(PIL.Image.composite(PIL.Image.fromarray(cover), background, mask))


def _tinted(image: Image, gains: Array) -> Image:
    """Each channel multiplied by its gain."""
    table = np.clip(np.rint(gains[:, None] * np.arange(256)), 0, 255).astype(int)
    return np.array(PIL.Image.fromarray(image).point(table.ravel().tolist()))


def _cut_away(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """Another scene, after which the target is back somewhere else."""
    jump = rng.normal(0, 1.5, 2)
    mirror = rng.random() < 0.5

    def disturb(image: Image, box: Box, age: int) -> Shot:
        size = image.shape[1], image.shape[0]
        if age < CUT_LENGTH:
            return resize(others[age % len(others)], size), None
        moved = Box.around(box.centre + jump * min(box.w, box.h), box.size)
        if mirror:
            image = image[:, ::-1]
            box = box._replace(x=size[0] - box.x - box.w)
        inside = ((moved.centre > 0) & (moved.centre < size)).all()
        return _shifted(image, moved.centre - box.centre), moved if inside else None

    return disturb


def _occlusion(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """A piece of the same scene hides the target for a while."""
    frames = rng.integers(4, 14)
    origin = linear_map(rng.uniform(0, 360))[0] * rng.uniform(1.5, 3)  # of the piece, in box sizes from the target

    def disturb(image: Image, box: Box, age: int) -> Shot:
        if age >= frames:
            return image, box
        return _pasted(_shifted(image, -origin * box.size), image, box, 1.5), None

    return disturb


def _new_light(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    log_gains = rng.normal(0, 0.45) + rng.normal(0, 0.1, 3)
    frames = rng.choice([1, 6, 15])

    def disturb(image: Image, box: Box, age: int) -> Shot:
        progress = min((age + 1) / frames, 1)
        return _tinted(image, np.exp(log_gains * progress)), box

    return disturb


def _new_pose(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """The target turns, changes shape and blurs, as one that is hard to follow does."""
    angle = rng.normal(0, 40)
    log_stretch = rng.normal(0, 0.7)
    blur = rng.uniform(0, 0.12)
    frames = rng.uniform(3, 20)

    def disturb(image: Image, box: Box, age: int) -> Shot:
        progress = min((age + 1) / frames, 1)
        linear = linear_map(angle * progress, np.exp(log_stretch * progress))
        blurring = PIL.ImageFilter.BoxBlur(float(blur * progress * np.sqrt(box.w * box.h)))
        blurred = PIL.Image.fromarray(warp(image, linear, box.centre)).filter(blurring)
        return np.array(blurred), Box.around(box.centre, np.hypot(*(linear * box.size).T))

    return disturb


def _new_side(rng: np.random.Generator, others: list[Image]) -> Disturbance:
    """The target shows a side in other colours."""
    gains = np.exp(rng.normal(0, 0.5) + rng.normal(0, 0.3, 3))
    frames = rng.uniform(2, 12)

    def disturb(image: Image, box: Box, age: int) -> Shot:
        return _pasted(_tinted(image, gains), image, box, 0.9, min(age / frames, 1)), box

    return disturb


_DISTURBANCES = _cut_away, _occlusion, _occlusion, _new_light, _new_pose, _new_pose, _new_side


def episode(rng: np.random.Generator, images: list[Image], boxes: Array, others: list[Image]) -> Iterator[Shot]:
    """Frames of one video at some speed, back and forth, with one disturbance. `others` are frames of another."""
    labelled = np.flatnonzero(is_present(boxes))
    course = np.concatenate([labelled, labelled[::-1]])
    start = rng.integers(len(course))
    speed = rng.integers(1, 5)
    onset = rng.integers(6, 14)
    disturbance = _DISTURBANCES[rng.integers(len(_DISTURBANCES))](rng, others)
    for step in range(LENGTH):
        number = course[(start + speed * step) % len(course)]
        shot = images[number], Box(*boxes[number].tolist())
        yield shot if step < onset else disturbance(*shot, int(step - onset))
