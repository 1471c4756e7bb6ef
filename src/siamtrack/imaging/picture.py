"""A frame as the tracker sees it. Only the pixels of a crop are converted to RGB, so a frame's size costs nothing."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Image, mean_colour, placement

LARGEST_SIDE = 16384
OVERVIEW = 64, 48
Colour = tuple[float, ...]


def check_size(width: int, height: int, origin: object = "a frame") -> None:
    if max(width, height) > LARGEST_SIDE:
        raise InputError(f"{origin} is {width}x{height}, over the limit of {LARGEST_SIDE} pixels a side")


class Picture:
    size: tuple[int, int]  # width and height

    def warp(self, matrix: Array, size: tuple[int, int], fill: Colour) -> Image:
        """RGB as `cv2.warpAffine` would give it, padded with the RGB colour `fill`."""
        raise NotImplementedError

    def warp_grey(self, matrix: Array, size: tuple[int, int]) -> Array:
        """Brightness alone, padded with black."""
        return cv2.cvtColor(self.warp(matrix, size, (0, 0, 0)), cv2.COLOR_RGB2GRAY)

    def rgb(self) -> Image:
        """The whole picture. It may be the caller's own array."""
        raise NotImplementedError

    def crop(self, centre: Array, linear: Array | float, side: int, fill: Colour) -> Image:
        """A square of `side` pixels about `centre`, seen through `linear`."""
        return self.warp(placement(linear, centre, side / 2), (side, side), fill)

    def smooth_crop(self, centre: Array, zoom: Array | float, side: int, fill: Colour) -> Image:
        """A crop with four samples for each pixel, for one that shrinks the picture a lot."""
        return cv2.resize(self.crop(centre, 2 * zoom, 2 * side, fill), (side, side), interpolation=cv2.INTER_AREA)

    def scaled(self, size: tuple[int, int]) -> Image:
        """The whole picture at another size, with one sample for each pixel."""
        across, down = size[0] / self.size[0], size[1] / self.size[1]
        return self.warp(np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]]), size, (0, 0, 0))

    @cached_property
    def overview(self) -> Image:
        """The whole picture at the size `OVERVIEW`, from a fixed number of its pixels."""
        return cv2.resize(self.scaled((2 * OVERVIEW[0], 2 * OVERVIEW[1])), OVERVIEW, interpolation=cv2.INTER_AREA)

    def mean_colour(self) -> Colour:
        return tuple(map(round, mean_colour(self.overview)))


class ArrayPicture(Picture):
    """Eight bits of grey, RGB or RGBA, or with `bgr`, of BGR or BGRA."""

    def __init__(self, array: Array, bgr: bool = False) -> None:
        if array.ndim == 3 and array.shape[2] == 3 and array.strides[2] < 0:  # the usual frame[..., ::-1]
            array, bgr = array[..., ::-1], not bgr
        channels = array.shape[2] if array.ndim == 3 else 1
        # OpenCV reads rows that lie apart in place, and would copy any other layout for each crop.
        packed = array[0].flags.c_contiguous and array.strides[0] >= array[0].nbytes
        self._array, self._bgr = array if packed else np.ascontiguousarray(array), bgr
        self._conversion = {
            1: cv2.COLOR_GRAY2RGB,
            3: cv2.COLOR_BGR2RGB if bgr else None,
            4: cv2.COLOR_BGRA2RGB if bgr else cv2.COLOR_RGBA2RGB,
        }[channels]
        self.size = array.shape[1], array.shape[0]

    def _as_rgb(self, array: Array) -> Image:
        return array if self._conversion is None else cv2.cvtColor(array, self._conversion)

    def warp(self, matrix: Array, size: tuple[int, int], fill: Colour) -> Image:
        return self._as_rgb(cv2.warpAffine(self._array, matrix, size, borderValue=fill[::-1] if self._bgr else fill))

    def rgb(self) -> Image:
        return self._as_rgb(self._array)


class Levels:
    """One mapping to eight bits for a whole sequence of deeper frames, chosen on its first.

    Pictures that use their type's range are scaled. Those that use a sliver of it, as a thermal camera's do, are
    stretched, and values beyond the first frame's are compressed into the ends rather than clipped.
    """

    _MARGIN = 24  # grey levels at each end, for those values

    def __init__(self, first: Array) -> None:
        values = first[np.isfinite(first)] if first.dtype.kind == "f" else first
        self._low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        self._span = high - self._low
        scales = [65535] if first.dtype == np.uint16 else [1, 255, 65535]
        fitting = [scale for scale in scales if self._low >= 0 and high <= scale]
        self._scale = fitting[0] if fitting and (self._span >= fitting[0] / 4 or not self._span) else None
        self._table = self._map(np.arange(65536))

    def _map(self, values: Array) -> Array:
        values = np.nan_to_num(values.astype(np.float32), nan=self._low, posinf=1e15, neginf=-1e15)
        if self._scale:
            return np.rint(np.clip(values * (255 / self._scale), 0, 255)).astype(np.uint8)
        linear = self._MARGIN + (values - self._low) * ((255 - 2 * self._MARGIN) / (self._span or 1))
        inner = np.clip(linear, self._MARGIN, 255 - self._MARGIN)
        beyond = linear - inner
        return np.rint(inner + self._MARGIN * beyond / (np.abs(beyond) + 4 * self._MARGIN)).astype(np.uint8)

    def __call__(self, frame: Array) -> Array:
        return self._table.take(frame) if frame.dtype == np.uint16 else self._map(frame)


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
