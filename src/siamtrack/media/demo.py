"""A generated scene with known boxes, for the demo: a fish swims past others and behind weed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image

from siamtrack.core.geometry import Array, Box, Image, linear_map
from siamtrack.imaging.drawing import Colour, fill_polygons
from siamtrack.media.footage import DEFAULT_FPS
from siamtrack.media.writing import video_writer

WIDTH, HEIGHT = 640, 360
_TURN = np.linspace(0, 2 * np.pi, 40)
_BODY = np.column_stack([np.cos(_TURN), 0.58 * np.sin(_TURN)])
_OTHERS: list[Colour] = [(90, 170, 240), (240, 225, 80), (190, 120, 220), (150, 220, 200)]


def _fish(image: Image, centre: Array, size: float, angle: float, beat: float, colour: Colour) -> Box:
    pose = linear_map(angle).T * size
    sway = 0.15 * np.sin(beat)
    tail = np.array([[-0.8, 0], [-1.45, 0.48 + sway], [-1.3, sway], [-1.45, -0.48 + sway]])
    stripes = [(_BODY * [0.1, 0.9] + [x, 0], (250, 250, 245)) for x in (-0.35, 0.25)]
    eye = _BODY * [0.09, 0.15] + [0.65, -0.12]
    shapes = [(tail, colour), (_BODY, colour), *stripes, (eye, (15, 15, 25))]
    fill_polygons(image, [(shape @ pose + centre, paint) for shape, paint in shapes])
    outline = np.vstack([tail, _BODY]) @ pose + centre
    return Box(*outline.min(0).tolist(), *np.ptp(outline, axis=0).tolist())


def _weed(image: Image, root: float, phase: float) -> None:
    heights = np.linspace(HEIGHT, 60, 24)
    stem = np.column_stack([root + 12 * np.sin(heights / 35 + phase), heights])
    half_width = np.array([6, 0])
    fill_polygons(image, [(np.vstack([stem - half_width, stem[::-1] + half_width]), (35, 125, 60))])


def _water(rng: np.random.Generator) -> Image:
    """Twice as wide as a frame, for the camera to pan over."""
    ripples = np.zeros((HEIGHT, 2 * WIDTH))
    for rows in (5, 20, 80):
        noise = PIL.Image.fromarray(rng.normal(0, 90 / rows**0.8, (rows, 3 * rows)).astype(np.float32))
        ripples += np.asarray(noise.resize((2 * WIDTH, HEIGHT), PIL.Image.Resampling.BILINEAR))
    depth = np.linspace([45, 135, 170], [15, 55, 85], HEIGHT)[:, None]
    return np.clip(depth + ripples[..., None] * [0.3, 0.6, 0.6], 0, 255).astype(np.uint8)


def generate_scene(frames: int = 150, seed: int = 0) -> Iterator[tuple[Image, Box]]:
    """Each frame, and the orange fish's true box in it."""
    rng = np.random.default_rng(seed)
    water = _water(rng)
    others = rng.uniform([0, 40, -1.5, 16], [WIDTH, 320, -0.6, 30], (len(_OTHERS), 4))
    phase = rng.uniform(0, 6)
    for index in range(frames):
        t = index / 150
        pan = int(WIDTH / 2 * (1 - np.cos(t)))
        image = water[:, pan : pan + WIDTH].copy()
        for (x, y, speed, size), colour in zip(others, _OTHERS, strict=True):
            place = np.array([(x + 2 * speed * index) % (WIDTH + 100) - 50, y + 12 * np.sin(9 * t + x)])
            _fish(image, place, size, 180, index / 2 + x, colour)
        centre = np.array([320 - 220 * np.cos(np.pi * t), 180 + 80 * np.sin(7 * t + phase)])
        box = _fish(image, centre, 30 + 9 * np.sin(5 * t), 22 * np.cos(7 * t + phase), index / 2, (250, 120, 30))
        for root in (330, 520):
            _weed(image, root - pan / 2, 8 * t)
        yield image, box


def write_scene(path: Path, frames: int = 150, seed: int = 0) -> list[Box]:
    """Save the scene as a video, and return its true boxes."""
    boxes = []
    with video_writer(path, DEFAULT_FPS) as write:
        for number, (image, box) in enumerate(generate_scene(frames, seed)):
            write(number / DEFAULT_FPS, image)
            boxes.append(box)
    return boxes
