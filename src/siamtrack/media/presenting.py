"""Show decoded video frames as a player does: upright, with square pixels and true colours."""

import struct
from functools import cache, lru_cache
from typing import cast

import av
import cv2
import numpy as np
import PIL.Image
from av.video.reformatter import VideoReformatter

from siamtrack.core.geometry import Array, Box, Image
from siamtrack.imaging.picture import ArrayPicture, Colour, Picture, Pictures, check_size
from siamtrack.imaging.resampling import resample

# Up to this size a frame is converted whole, at little cost, so its boxes are those that any program's frames give.
WHOLE_PIXELS = 1280 * 720
_PLANAR = {f"{family}{sampling}p" for family in ("yuv", "yuvj") for sampling in (420, 422, 444)}
_RED_AND_BLUE = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}  # by FFmpeg's colour space; else BT.601


def _orient(image: Array, turn: Array) -> Array:
    """Apply a 2x2 map that only swaps and mirrors the axes."""
    if turn[0, 0] == 0:
        image = image.swapaxes(0, 1)
    across, down = turn.sum(1).tolist()
    return image[::down, ::across]


def _display_turn(frame: av.VideoFrame) -> Array:
    """The rotation and mirroring in a frame's display matrix, to the nearest quarter turn."""
    data = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = struct.unpack_from("=5i", bytes(data)) if data else (1, 0, 0, 0, 1)
    turn = np.sign([[a, 0], [0, d]] if abs(a) >= abs(b) else [[0, c], [b, 0]])
    return turn if np.abs(turn).sum() == 2 else np.eye(2, dtype=int)


@cache
def _to_rgb(space: int, full: bool) -> Array:
    """The 3x4 map from Y, U, V and 1 to RGB."""
    red, blue = _RED_AND_BLUE.get(space, (0.299, 0.114))
    green = 1 - red - blue
    mix = np.array([[1, 0, 1 - red], [1, -blue * (1 - blue) / green, -red * (1 - red) / green], [1, 1 - blue, 0]])
    mix *= [1, 2, 2] if full else [255 / 219, 510 / 224, 510 / 224]
    return np.column_stack([mix, -mix @ [0 if full else 16, 128, 128]])


@lru_cache(1024)
def _from_rgb(space: int, full: bool, colour: Colour) -> list[float]:
    matrix = _to_rgb(space, full)
    return np.linalg.solve(matrix[:, :3], colour - matrix[:, 3]).tolist()


class PlanarPicture(Picture):
    """A decoder's own Y, U and V planes."""

    def __init__(self, frame: av.VideoFrame, stored: tuple[int, int], turn: Array) -> None:
        self._planes = [
            np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
            for plane in frame.planes
        ]
        self._coding = frame.colorspace, frame.color_range == 2 or frame.format.name.startswith("yuvj")
        self._stored, self._turn = stored, turn
        self.size = stored if turn[0, 0] else stored[::-1]

    def _sample_plane(self, number: int, window: Box, size: tuple[int, int], fill: Colour) -> Array:
        plane = _orient(self._planes[number], self._turn)
        across = plane.shape[1] / self.size[0]
        down = plane.shape[0] / self.size[1]
        within = Box(window.x * across, window.y * down, window.w * across, window.h * down)
        padding = min(max(round(_from_rgb(*self._coding, fill)[number]), 0), 255)
        return resample(plane[..., None], within, size, (padding,))[..., 0]

    def _as_rgb(self, planes: list[Array]) -> Image:
        matrix = _to_rgb(*self._coding)
        merged = PIL.Image.merge("RGB", [PIL.Image.fromarray(plane) for plane in planes])
        return np.asarray(merged.convert("RGB", tuple(matrix.flat)))

    def sample(self, window: Box, size: tuple[int, int], fill: Colour) -> Image:
        return self._as_rgb([self._sample_plane(number, window, size, fill) for number in range(3)])

    def sample_grey(self, window: Box, size: tuple[int, int]) -> Array:
        return self._sample_plane(0, window, size, (0, 0, 0)).astype(np.float32)

    def rgb(self) -> Image:
        planes = [each if each.shape[::-1] == self._stored else cv2.resize(each, self._stored) for each in self._planes]
        return cv2.transform(cv2.merge([_orient(plane, self._turn) for plane in planes]), _to_rgb(*self._coding))


class Presenter:
    """Gives every frame of a stream the size, the rotation and the grey levels of its first."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame, origin: object) -> None:
        self._stored = max(1, round(first.width * (stream.sample_aspect_ratio or 1))), first.height
        check_size(*self._stored, origin)
        self._turn, self._deep, self._reformatter = _display_turn(first), Pictures(), VideoReformatter()
        self(first)

    def __call__(self, frame: av.VideoFrame) -> Picture:
        if frame.format.name in _PLANAR and frame.width * frame.height > WHOLE_PIXELS:
            return PlanarPicture(frame, self._stored, self._turn)
        deep = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
        array = self._reformatter.reformat(frame, *self._stored, "gray16le" if deep else "rgb24").to_ndarray()
        return (self._deep if deep else ArrayPicture)(_orient(array, self._turn))
