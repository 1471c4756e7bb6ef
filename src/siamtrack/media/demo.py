"""A generated scene with known boxes, for the demo: a fish swims past others and behind weed."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from siamtrack.core.geometry import Array, Box, Image, linear_map
from siamtrack.media.footage import DEFAULT_FPS
from siamtrack.media.writing import video_writer

WIDTH, HEIGHT = 640, 360
_TURN = np.linspace(0, 2 * np.pi, 40)
_BODY = np.column_stack([np.cos(_TURN), 0.58 * np.sin(_TURN)])
Colour = tuple[int, int, int]
_OTHERS: list[Colour] = [(90, 170, 240), (240, 225, 80), (190, 120, 220), (150, 220, 200)]


def _fill(image: Image, polygon: Array, colour: Colour) -> None:
    cv2.fillPoly(image, [np.rint(polygon * 16).astype(np.int32)], colour, cv2.LINE_AA, shift=4)


def _fish(image: Image, centre: Array, size: float, angle: float, beat: float, colour: Colour) -> Box:
    pose, sway = linear_map(angle).T * size, 0.15 * np.sin(beat)
    tail = np.array([[-0.8, 0], [-1.45, 0.48 + sway], [-1.3, sway], [-1.45, -0.48 + sway]])
    stripes = [(_BODY * [0.1, 0.9] + [x, 0], (250, 250, 245)) for x in (-0.35, 0.25)]
    eye = _BODY * [0.09, 0.15] + [0.65, -0.12]
    for shape, paint in [(tail, colour), (_BODY, colour), *stripes, (eye, (15, 15, 25))]:
        _fill(image, shape @ pose + centre, paint)
    outline = np.vstack([tail, _BODY]) @ pose + centre
    return Box(*outline.min(0).tolist(), *np.ptp(outline, axis=0).tolist())


def generate_scene(frames: int = 150, seed: int = 0) -> Iterator[tuple[Image, Box]]:
    """Each frame, and the orange fish's true box in it."""
    rng = np.random.default_rng(seed)
    ripples = [cv2.resize(rng.normal(0, 90 / n**0.8, (n, 3 * n)), (2 * WIDTH, HEIGHT)) for n in (5, 20, 80)]
    depth = np.linspace([45, 135, 170], [15, 55, 85], HEIGHT)[:, None]
    water = np.clip(depth + np.sum(ripples, 0)[..., None] * [0.3, 0.6, 0.6], 0, 255).astype(np.uint8)
    others, phase = rng.uniform([0, 40, -1.5, 16], [WIDTH, 320, -0.6, 30], (len(_OTHERS), 4)), rng.uniform(0, 6)
    for index in range(frames):
        t, pan = index / 150, int(WIDTH / 2 * (1 - np.cos(index / 150)))
        image = water[:, pan : pan + WIDTH].copy()
        for (x, y, speed, size), colour in zip(others, _OTHERS, strict=True):
            place = np.array([(x + 2 * speed * index) % (WIDTH + 100) - 50, y + 12 * np.sin(9 * t + x)])
            _fish(image, place, size, 180, index / 2 + x, colour)
        centre = np.array([320 - 220 * np.cos(np.pi * t), 180 + 80 * np.sin(7 * t + phase)])
        box = _fish(image, centre, 30 + 9 * np.sin(5 * t), 22 * np.cos(7 * t + phase), index / 2, (250, 120, 30))
        heights = np.linspace(HEIGHT, 60, 24)
        for root in (330, 520):
            stem = np.column_stack([root - pan / 2 + 12 * np.sin(heights / 35 + 8 * t), heights])
            cv2.polylines(image, [stem.astype(np.int32)], False, (35, 125, 60), 11, cv2.LINE_AA)
        yield image, box


def write_scene(path: Path, frames: int = 150, seed: int = 0) -> list[Box]:
    """Save the scene as a video, and return its true boxes."""
    boxes = []
    with video_writer(path, DEFAULT_FPS) as write:
        for number, (image, box) in enumerate(generate_scene(frames, seed)):
            write(number / DEFAULT_FPS, image)
            boxes.append(box)
    return boxes
