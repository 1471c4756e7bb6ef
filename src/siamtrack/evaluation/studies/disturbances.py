"""Ways to make a video hard: the target changes its looks, is hidden, meets a look-alike, or leaves the picture."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFilter

from siamtrack.core.geometry import Array, Box, Image, bounds, linear_map
from siamtrack.imaging.warps import resize, warp

_CUT_LENGTH = 10  # frames
_LEAST_SEEN = 0.15  # the share of a target that must be in the picture


class Shot(NamedTuple):
    image: Image
    box: Box | None  # without one, the target cannot be seen


class Props(NamedTuple):
    """What disturbances are made from."""

    others: list[Image]  # frames of another video
    look_alikes: list[tuple[Image, Box]]  # the target at other times, and other targets


# It is also given the number of frames since it began, which is negative until then.
Disturbance = Callable[[Image, Box, int], Shot]


def _progress(age: int, frames: float) -> float:
    return min(max((age + 1) / frames, 0), 1)


def _shifted(image: Image, shift: Array) -> Image:
    """What leaves by one edge comes in by the other."""
    across, down = np.rint(shift).astype(int)
    return np.roll(image, (down, across), (0, 1))


def _patch(image: Image, box: Box, size: Array | None = None) -> PIL.Image.Image:
    width, height = np.maximum(np.rint(box.size if size is None else size), 1).astype(int).tolist()
    corners = box.x, box.y, box.x + box.w, box.y + box.h
    return PIL.Image.fromarray(image).transform((width, height), PIL.Image.Transform.EXTENT, corners)


def _pasted(patch: PIL.Image.Image, image: Image, centre: Array, opacity: float = 1.0) -> Image:
    """`image` with a soft ellipse of `patch` on it."""
    mask = PIL.Image.new("L", patch.size)
    PIL.ImageDraw.Draw(mask).ellipse((0, 0, *patch.size), round(255 * opacity))
    left, top = np.rint(centre - np.divide(patch.size, 2)).astype(int).tolist()
    background = PIL.Image.fromarray(image)
    background.paste(patch, (left, top), mask.filter(PIL.ImageFilter.BoxBlur(min(patch.size) / 20)))
    return np.asarray(background)


def _tinted(picture: PIL.Image.Image, gains: Array) -> PIL.Image.Image:
    """Each channel multiplied by its gain."""
    table = np.clip(np.rint(gains[:, None] * np.arange(256)), 0, 255).astype(int)
    return picture.point(table.ravel().tolist())


def nothing(rng: np.random.Generator, props: Props) -> Disturbance:
    return lambda image, box, age: Shot(image, box)


def new_light(rng: np.random.Generator, props: Props) -> Disturbance:
    log_gains = rng.normal(0, 0.45) + rng.normal(0, 0.1, 3)
    frames = int(rng.choice([1, 6, 25]))

    def disturb(image: Image, box: Box, age: int) -> Shot:
        if age < 0:
            return Shot(image, box)
        return Shot(np.asarray(_tinted(PIL.Image.fromarray(image), np.exp(log_gains * _progress(age, frames)))), box)

    return disturb


def new_pose(rng: np.random.Generator, props: Props) -> Disturbance:
    """The target turns, changes shape and blurs, as one that is hard to follow does."""
    angle = rng.normal(0, 30)
    log_stretch = rng.normal(0, 0.5)
    zoom = np.exp(rng.normal(0, 0.3))
    blur = max(rng.normal(0, 0.05), 0)
    frames = rng.uniform(5, 30)

    def disturb(image: Image, box: Box, age: int) -> Shot:
        if age < 0:
            return Shot(image, box)
        progress = _progress(age, frames)
        linear = linear_map(angle * progress, np.exp(log_stretch * progress)) * zoom**progress
        image = warp(image, linear, box.centre)
        if blur:
            blurring = PIL.ImageFilter.BoxBlur(float(blur * progress * np.sqrt(box.w * box.h)))
            image = np.asarray(PIL.Image.fromarray(image).filter(blurring))
        return Shot(image, Box.around(box.centre, np.hypot(*(linear * box.size).T)))

    return disturb


def new_side(rng: np.random.Generator, props: Props) -> Disturbance:
    """The target shows a side in other colours."""
    gains = np.exp(rng.normal(0, 0.4) + rng.normal(0, 0.2, 3))
    frames = rng.uniform(3, 30)

    def disturb(image: Image, box: Box, age: int) -> Shot:
        if age < 0:
            return Shot(image, box)
        return Shot(_pasted(_tinted(_patch(image, box), gains), image, box.centre, _progress(age, frames)), box)

    return disturb


def cut_away(rng: np.random.Generator, props: Props) -> Disturbance:
    """Another scene, after which the target is back somewhere else."""
    jump = rng.normal(0, 1.5, 2)

    def disturb(image: Image, box: Box, age: int) -> Shot:
        size = image.shape[1], image.shape[0]
        if age < 0:
            return Shot(image, box)
        if age < _CUT_LENGTH:
            return Shot(resize(props.others[age % len(props.others)], size), None)
        centre = (box.centre + jump * min(box.w, box.h)) % size
        return Shot(_shifted(image, centre - box.centre), Box.around(centre, box.size))

    return disturb


def occlusion(rng: np.random.Generator, props: Props) -> Disturbance:
    """A piece of the same scene slides over the target, hides it for a while, and slides on."""
    sliding = int(rng.integers(1, 7))
    hiding = int(rng.integers(2, 20))
    origin = linear_map(rng.uniform(0, 360))[0] * rng.uniform(1.5, 3)  # of the piece, in box sizes from the target
    course = linear_map(rng.uniform(0, 360))[0] * 1.3

    def disturb(image: Image, box: Box, age: int) -> Shot:
        along = _progress(age, sliding) - 1 + _progress(age - sliding - hiding, sliding)
        if abs(along) == 1:
            return Shot(image, box)
        source = (box.centre + origin * box.size) % image.shape[1::-1]
        piece = _patch(image, Box.around(source, 1.5 * box.size))
        return Shot(_pasted(piece, image, box.centre + along * course * box.size), box if abs(along) > 0.25 else None)

    return disturb


def look_alike(rng: np.random.Generator, props: Props) -> Disturbance:
    """Something much like the target passes in front of it, slowly enough to lead a tracker off."""
    source, source_box = props.look_alikes[rng.integers(len(props.look_alikes))]
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.12, 3))
    course = linear_map(rng.choice([0, 180]) + rng.normal(0, 30))[0]
    speed = rng.uniform(0.1, 0.35)  # in sizes of the target
    meeting = rng.integers(4, 12)
    scale = 1.15 * np.exp(rng.normal(0, 0.1, 2))

    def disturb(image: Image, box: Box, age: int) -> Shot:
        piece = _tinted(_patch(source[:, ::-1], _mirrored(source_box, source, 1.15), box.size * scale), gains)
        along = np.clip(speed * (age - meeting), -3, 3)
        return Shot(_pasted(piece, image, box.centre + along * course * box.size), box)

    return disturb


def _mirrored(box: Box, image: Image, scale: float) -> Box:
    return Box.around((image.shape[1] - box.centre[0], box.centre[1]), box.size * scale)


class _Window:
    """A part of each frame, narrower along one axis."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.axis = int(rng.random() < 0.25)
        self._share = rng.uniform(0.25, 0.6)
        self.length = 0

    def fit(self, image: Image, box: Box) -> int:
        """Take a size from the first frame. Return the room that is left to move in."""
        whole = image.shape[1 - self.axis]
        self.length = self.length or min(round(max(self._share * whole, 1.2 * box.size[self.axis], 32)), whole)
        return whole - self.length

    def shot(self, image: Image, box: Box, start: float) -> Shot:
        first = round(start)
        corners = np.array([box[:2], box[:2] + box.size])
        corners[:, self.axis] = np.clip(corners[:, self.axis] - first, 0, self.length)
        seen = bounds(corners)
        image = image[:, first : first + self.length] if self.axis == 0 else image[first : first + self.length]
        return Shot(image, seen if seen.w * seen.h > _LEAST_SEEN * box.w * box.h else None)


def looking_away(rng: np.random.Generator, props: Props) -> Disturbance:
    """A camera that followed the target turns away from it, and may turn back."""
    window = _Window(rng)
    turning = rng.uniform(4, 25)
    away = rng.uniform(5, 45)
    ends: list[int] = []  # where it turns to, once the first frame has been seen

    def disturb(image: Image, box: Box, age: int) -> Shot:
        room = window.fit(image, box)
        following = np.clip(box.centre[window.axis] - window.length / 2, 0, room)
        if not ends:
            ends.append(0 if following > room / 2 else room)
        share = np.interp(age, [0, turning, turning + away, 2 * turning + away], [0, 1, 1, 0])
        return window.shot(image, box, following + share * (ends[0] - following))

    return disturb


def walking_out(rng: np.random.Generator, props: Props) -> Disturbance:
    """A fixed, narrow view, which a target that moves will leave."""
    window = _Window(rng)
    place = rng.choice([0.02, 0.98, rng.random()])  # of the target in the view, at first
    starts: list[float] = []

    def disturb(image: Image, box: Box, age: int) -> Shot:
        room = window.fit(image, box)
        if not starts:
            starts.append(np.clip(box[window.axis] - place * (window.length - box.size[window.axis]), 0, room))
        return window.shot(image, box, starts[0])

    return disturb
