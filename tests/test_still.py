"""A box stays where it was put while nothing changes, and still follows a slow change."""

import numpy as np
import pytest
from PIL import Image

from siamtrack import Box, Tracker
from siamtrack.core.geometry import iou

BOXES = {"the fish": None, "a strip": (200, 170, 200, 10), "plain water": (400, 20, 60, 40), "tiny": (80, 110, 6, 6)}


def noisy(image, rng, sigma=4):
    return (image + sigma * rng.standard_normal(image.shape, np.float32)).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", ["base", "nano"])
@pytest.mark.parametrize("sigma", [1, 5])
def test_a_box_on_a_still_picture_stays_whatever_it_holds(clip, name, sigma):
    rng, tracker = np.random.default_rng(0), Tracker(name)
    frames = [noisy(clip.frames[0], rng, sigma) for _ in range(40)]
    for box in BOXES.values():
        first = tracker.init(frames[0], box or clip.boxes[0]).box
        boxes = np.array([tracker.update(frame).box for frame in frames[1:]])
        assert iou(boxes, first).min() > 0.95 and np.abs(np.diff(boxes, axis=0)).mean() < 0.01, box


@pytest.mark.parametrize(("creep", "zoom"), [(0.1, 0), (0, 0.002)], ids=["creep", "zoom"])
def test_a_slow_change_is_followed(clip, creep, zoom):
    rng, tracker, still = np.random.default_rng(0), Tracker(), Image.fromarray(clip.frames[0][:240, :320])
    box = tracker.init(noisy(np.array(still), rng), clip.boxes[0]).box
    for number in range(1, 101):
        scale, shift = 1 + zoom * number, creep * number
        inverse = 1 / scale, 0, -shift / scale, 0, 1 / scale, 0
        result = tracker.update(
            noisy(np.array(still.transform(still.size, 0, inverse, Image.Resampling.BILINEAR)), rng)
        )
    assert iou(result.box, Box(box.x * scale + shift, box.y * scale, box.w * scale, box.h * scale)) > 0.95


def test_a_faint_target_that_leaves_is_not_held(clip):
    rng, tracker = np.random.default_rng(0), Tracker()
    frames = [noisy(frame // 10, rng, 1) for frame in (clip.frames[0], *clip.frames)]
    tracker.init(frames[0], clip.boxes[0])
    assert iou([tracker.update(frame).box for frame in frames[1:]][-1], clip.boxes[-1]) > 0.5


@pytest.mark.parametrize("grey", [20, 150])
def test_a_small_target_that_jumps_across_a_plain_sky_is_not_held(grey):
    rng, tracker, frames = np.random.default_rng(0), Tracker(), np.full((2, 200, 300, 3), 170, np.uint8)
    for frame, x in zip(frames, (100, 124), strict=True):
        frame[94:98, x : x + 20] = frame[90:102, x + 7 : x + 13] = grey
    tracker.init(noisy(frames[0], rng, 2), (100, 90, 20, 12))
    assert iou(tracker.update(noisy(frames[1], rng, 2)).box, (124, 90, 20, 12)) > 0.5
