"""Changes of colour and sharpness that imitate other cameras and other light."""

import cv2
import numpy as np

from siamtrack.core.geometry import Array, Image, linear_map

_GREY = np.tile([0.299, 0.587, 0.114], (3, 1))


def random_colours(rng: np.random.Generator, strength: float, grey: bool = False) -> Array:
    """A 4x4 map of homogeneous RGB: saturation, contrast, white balance and brightness."""
    saturation, contrast, brightness = np.exp(rng.normal(0, [0.3 * strength, 0.2 * strength, 0.2 * strength]))
    balance = np.exp(rng.normal(0, 0.06 * strength, (3, 1)))
    mix = _GREY if grey else balance * (saturation * np.eye(3) + (1 - saturation) * _GREY)
    colours = np.eye(4)
    colours[:3, :3] = brightness * contrast * mix
    colours[:3, 3] = brightness * (1 - contrast) * 110
    return colours


def recolour(image: Image, colours: Array) -> Image:
    return cv2.transform(image, colours[:3])


def disguise(rng: np.random.Generator, image: Image) -> Image:
    """The same picture in clearly different colours: the closest look-alike that an object can have."""
    order = [[1, 2, 0], [2, 0, 1], [2, 1, 0]][rng.integers(3)]
    gain = np.exp(rng.choice([-1, 1]) * rng.uniform(0.3, 0.7) + rng.normal(0, 0.15, (3, 1)))
    return cv2.transform(image, gain * np.eye(3)[order])


def shade(rng: np.random.Generator, image: Image) -> Image:
    """Light that changes across the crop, as at the edge of a shadow."""
    knots = int(rng.integers(3, 8))
    gain = np.clip(100 * np.exp(rng.normal(0, 0.35, (knots, knots, 1))), 0, 255).astype(np.uint8).repeat(3, 2)
    return cv2.multiply(image, cv2.resize(gain, image.shape[1::-1]), scale=0.01)


def motion_blur(rng: np.random.Generator, image: Image) -> Image:
    reach = int(rng.integers(2, 6))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    x, y = np.rint(linear_map(rng.uniform(0, 180))[0] * reach).astype(int).tolist()
    cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), (1.0,))
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def coarsen(rng: np.random.Generator, image: Image, factor: float) -> Image:
    """The crop as it would be had the target been `factor` times smaller in a compressed video."""
    side = max(8, round(image.shape[0] / max(factor, 1)))
    small = cv2.resize(cv2.blur(image, (3, 3)) if factor > 2 else image, (side, side))
    if rng.random() < 0.5:
        data = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        small = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    return cv2.resize(small, image.shape[1::-1])
