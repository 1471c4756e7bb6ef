"""A frame as the tracker sees it. Only the pixels of a crop are converted to RGB, so a frame's size costs nothing."""

from functools import cached_property
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, Image, crop_window, mean_colour
from siamtrack.imaging.levels import Levels
from siamtrack.imaging.resampling import halve, resample, shrink, thumbnail

LARGEST_SIDE = 16384
OVERVIEW = 64, 48
Colour = tuple[float, ...]
BLACK = 0, 0, 0
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def check_size(width: int, height: int, origin: object = "a frame") -> None:
    if max(width, height) > LARGEST_SIDE:
        raise InputError(f"{origin} is {width}x{height}, over the limit of {LARGEST_SIDE} pixels a side")


class Picture:
    size: tuple[int, int]  # width and height

    def sample(self, window: Box, size: tuple[int, int], fill: Colour) -> Image:
        """A window of the picture in RGB, resized bilinearly to `size`, and padded with the RGB colour `fill`."""
        raise NotImplementedError

    def sample_grey(self, window: Box, size: tuple[int, int]) -> Array:
        """Brightness alone, in float32, padded with black."""
        return self.sample(window, size, BLACK) @ LUMA

    def rgb(self) -> Image:
        """The whole picture. It may be the caller's own array."""
        raise NotImplementedError

    def crop(self, centre: Array, zoom: Array | float, side: int, fill: Colour) -> Image:
        """A square of `side` pixels about `centre`. `zoom` is one number, or one for each axis."""
        return self.sample(crop_window(centre, zoom, side), (side, side), fill)

    def smooth_crop(self, centre: Array, zoom: Array | float, side: int, fill: Colour) -> Image:
        """A crop with four samples for each pixel, for one that shrinks the picture a lot."""
        return halve(self.crop(centre, 2 * zoom, 2 * side, fill))

    def smooth_grey(self, window: Box, size: tuple[int, int]) -> Array:
        """Brightness with four samples for each pixel."""
        fine = self.sample_grey(window, (2 * size[0], 2 * size[1]))
        rows = fine[::2] + fine[1::2]
        return (rows[:, ::2] + rows[:, 1::2]) / 4

    def shrunk(self, size: tuple[int, int]) -> Image:
        """The whole picture at a smaller size, to which every pixel contributes."""
        return shrink(self.rgb(), size, "RGB")

    def shrunk_grey(self, size: tuple[int, int]) -> Array:
        return shrink(self.rgb(), size, "L")

    def scaled(self, size: tuple[int, int]) -> Image:
        """The whole picture at another size, with one sample for each pixel."""
        return self.sample(Box(0, 0, *self.size), size, BLACK)

    @cached_property
    def overview(self) -> Image:
        """The whole picture at the size `OVERVIEW`, from a fixed number of its pixels."""
        return halve(self.scaled((2 * OVERVIEW[0], 2 * OVERVIEW[1])))

    def mean_colour(self) -> Colour:
        return tuple(map(round, mean_colour(self.overview)))


class ArrayPicture(Picture):
    """Eight bits of grey, RGB or RGBA, or with `bgr`, of BGR or BGRA."""

    def __init__(self, array: Array, bgr: bool = False) -> None:
        if array.ndim == 2:
            array = array[..., None]
        if array.shape[2] == 3 and array.strides[2] < 0:  # the usual frame[..., ::-1]
            array = array[..., ::-1]
            bgr = not bgr
        self._array = array
        self._bgr = bgr
        self.size = array.shape[1], array.shape[0]

    def _as_rgb(self, array: Array) -> Image:
        channels = array.shape[2]
        if channels == 3 and not self._bgr:
            return array
        order = (0, 0, 0) if channels == 1 else (2, 1, 0) if self._bgr else (0, 1, 2)
        return np.stack([array[..., channel] for channel in order], -1)

    def sample(self, window: Box, size: tuple[int, int], fill: Colour) -> Image:
        padding = (*(fill[::-1] if self._bgr else fill), 0)[: self._array.shape[2]]
        return self._as_rgb(resample(self._array, window, size, padding))

    @cached_property
    def overview(self) -> Image:
        return self._as_rgb(thumbnail(self._array, OVERVIEW))

    def rgb(self) -> Image:
        return self._as_rgb(self._array)


class Pictures:
    """Turns the frames of one sequence into pictures, and never changes them."""

    def __init__(self, bgr: bool = False) -> None:
        self._bgr = bgr
        self._levels: Levels | None = None

    def __call__(self, frame: Any) -> Picture:
        if isinstance(frame, Picture):
            return frame
        bgr = self._bgr
        if hasattr(frame, "getbands"):  # a PIL image, which knows its own channels
            from PIL import ImageOps

            check_size(*frame.size)
            frame, bgr = ImageOps.exif_transpose(frame) if frame.getexif() else frame, False
            frame = frame if frame.mode[0] in "IF" or frame.mode in ("L", "RGB") else frame.convert("RGB")
        array = np.asarray(frame)
        channels = array.shape[2] if array.ndim == 3 else 1
        if array.dtype.kind not in "uif" or array.ndim not in (2, 3) or channels not in (1, 3, 4) or not array.size:
            raise InputError(
                "a frame is an array of numbers of height x width x 1, 3 or 4 channels, or a PIL image, "
                f"got {type(frame).__name__} of {array.dtype} with shape {array.shape}"
            )
        check_size(array.shape[1], array.shape[0])
        if array.dtype != np.uint8:
            colours = (array[..., :3] if channels == 4 else array).astype(array.dtype.newbyteorder("="), copy=False)
            self._levels = self._levels or Levels(colours)
            array = self._levels(colours)
        return ArrayPicture(array, bgr)
