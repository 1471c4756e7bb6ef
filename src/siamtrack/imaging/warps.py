"""Resize and warp whole pictures with Pillow, to make test footage. Tracking itself samples crops, far faster."""

import numpy as np
import PIL.Image

from siamtrack.core.geometry import Array, Image


def resize(image: Image, size: tuple[int, int]) -> Image:
    """To this width and height."""
    return np.array(PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.BILINEAR))


def warp(image: Image, linear: Array, centre: Array) -> Image:
    """Apply a 2x2 map about a point. The picture repeats beyond its edges."""
    height, width = image.shape[:2]
    inverse = np.linalg.inv(linear)
    offset = centre - inverse @ centre
    sources = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ inverse.T + offset
    left, top = np.floor(sources.min(0)).astype(int) - 1
    right, bottom = np.ceil(sources.max(0)).astype(int) + 1
    tiled = image.take(np.arange(top, bottom), 0, mode="wrap").take(np.arange(left, right), 1, mode="wrap")
    matrix = np.column_stack([inverse, offset - (left, top)]).ravel().tolist()
    picture = PIL.Image.fromarray(tiled)
    return np.array(
        picture.transform((width, height), PIL.Image.Transform.AFFINE, matrix, PIL.Image.Resampling.BILINEAR)
    )
