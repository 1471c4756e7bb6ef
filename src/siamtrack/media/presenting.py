"""Show decoded video frames as a player does: upright, with square pixels and true colours."""

import struct
from functools import cached_property, lru_cache

import av
import numpy as np
import PIL.Image
from av.video.reformatter import VideoReformatter

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, Image
from siamtrack.imaging.picture import BLACK, OVERVIEW, ArrayPicture, Colour, Picture, Pictures, check_size
from siamtrack.imaging.resampling import resample, shrink, thumbnail
from siamtrack.media.colour import ColourTags, rgb_to_yuv, tone_map, yuv_to_rgb
from siamtrack.media.planes import frame_from_planes, padded_planes

# Up to this size a frame is converted whole, at little cost, so its boxes are those that any program's frames give.
WHOLE_PIXELS = 1280 * 720
_PLANAR = {f"{family}{sampling}p" for family in ("yuv", "yuvj") for sampling in (420, 422, 444)}
_FINE_COLOUR = 64  # pixels a side. A larger crop has one colour sample for four pixels, as video itself has
_fill_values = lru_cache(1024)(rgb_to_yuv)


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


def _unturned(window: Box, turn: Array, size: tuple[int, int]) -> Box:
    """Where a window of the upright picture of `size` lies before the turn."""
    x, y, w, h = window
    across, down = turn.sum(1).tolist()
    if across < 0:
        x = size[0] - x - w
    if down < 0:
        y = size[1] - y - h
    return Box(x, y, w, h) if turn[0, 0] else Box(y, x, h, w)


class PlanarPicture(Picture):
    """A decoder's own Y, U and V planes, of eight bits."""

    def __init__(self, frame: av.VideoFrame, tags: ColourTags, square: tuple[int, int], turn: Array) -> None:
        self._planes = padded_planes(frame)
        self._widths = [plane.width for plane in frame.planes]
        self._layout = frame.format.name
        self._tags = tags
        self._square = square  # the size with square pixels, before the turn
        self._turn = turn
        self.size = square if turn[0, 0] else square[::-1]

    def _before_turn(self, size: tuple[int, int]) -> tuple[int, int]:
        return size if self._turn[0, 0] else size[::-1]

    def _sample_plane(self, number: int, window: Box, size: tuple[int, int], fill: Colour) -> Array:
        plane = self._planes[number]
        width = self._widths[number]
        x, y, w, h = _unturned(window, self._turn, self.size)
        across = width / self._square[0]
        down = len(plane) / self._square[1]
        if (x + w) * across > width - 1:  # cutting the unused pixels off costs a copy, so only where they would be read
            plane = plane[:, :width]
        within = Box(x * across, y * down, w * across, h * down)
        padding = _fill_values(self._tags, fill)[number]
        sampled = resample(plane[..., None], within, self._before_turn(size), (padding,))
        return _orient(sampled[..., 0], self._turn)

    def _sample_colour(self, number: int, window: Box, size: tuple[int, int], fill: Colour) -> PIL.Image.Image:
        if min(size) <= _FINE_COLOUR:
            return PIL.Image.fromarray(self._sample_plane(number, window, size, fill))
        width, height = size
        half = (width + 1) // 2, (height + 1) // 2
        even = Box(window.x, window.y, window.w * 2 * half[0] / width, window.h * 2 * half[1] / height)
        coarse = PIL.Image.fromarray(self._sample_plane(number, even, half, fill))
        return coarse.resize(size, PIL.Image.Resampling.NEAREST, (0, 0, width / 2, height / 2))

    def _to_rgb(self, planes: list[PIL.Image.Image]) -> Image:
        return np.asarray(PIL.Image.merge("RGB", planes).convert("RGB", tuple(yuv_to_rgb(self._tags).flat)))

    def sample(self, window: Box, size: tuple[int, int], fill: Colour) -> Image:
        brightness = PIL.Image.fromarray(self._sample_plane(0, window, size, fill))
        return self._to_rgb([brightness, *(self._sample_colour(number, window, size, fill) for number in (1, 2))])

    def _visible_planes(self) -> list[Array]:
        return [plane[:, :width] for plane, width in zip(self._planes, self._widths, strict=True)]

    @cached_property
    def overview(self) -> Image:
        size = self._before_turn(OVERVIEW)
        planes = [thumbnail(plane[..., None], size)[..., 0] for plane in self._visible_planes()]
        return self._to_rgb([PIL.Image.fromarray(_orient(plane, self._turn)) for plane in planes])

    def sample_grey(self, window: Box, size: tuple[int, int]) -> Array:
        return self._sample_plane(0, window, size, BLACK).astype(np.float32)

    def shrunk_grey(self, size: tuple[int, int]) -> Array:
        return _orient(shrink(self._visible_planes()[0], self._before_turn(size), "L"), self._turn)

    def rgb(self) -> Image:
        return self.shrunk(self.size)

    def shrunk(self, size: tuple[int, int]) -> Image:
        frame = frame_from_planes(self._visible_planes(), self._layout)
        frame.colorspace = self._tags.matrix
        frame.color_range = self._tags.range
        return _upright_array(frame.reformat(*self._before_turn(size), "rgb24"), self._turn)


class HdrPicture(Picture):
    """The tracker's crops are of the signal as it is coded. The whole picture, which people see, is tone-mapped."""

    def __init__(self, coded: Picture, tags: ColourTags) -> None:
        self._coded = coded
        self._tags = tags
        self.size = coded.size

    def sample(self, window: Box, size: tuple[int, int], fill: Colour) -> Image:
        return self._coded.sample(window, size, fill)

    def sample_grey(self, window: Box, size: tuple[int, int]) -> Array:
        return self._coded.sample_grey(window, size)

    def shrunk_grey(self, size: tuple[int, int]) -> Array:
        return self._coded.shrunk_grey(size)

    def shrunk(self, size: tuple[int, int]) -> Image:
        return tone_map(self._coded.shrunk(size), self._tags)

    @cached_property
    def overview(self) -> Image:
        return self._coded.overview

    def scaled(self, size: tuple[int, int]) -> Image:
        return tone_map(self._coded.scaled(size), self._tags)

    def rgb(self) -> Image:
        return tone_map(self._coded.rgb(), self._tags)


def _upright_array(frame: av.VideoFrame, turn: Array) -> Array:
    array = frame.to_ndarray()
    if turn[0, 0] == turn[1, 1] == 1:
        return array
    # Whole pixels are moved many times faster than their channels one by one.
    pixel = np.dtype((np.void, array[0, 0].nbytes))
    pixels = array.reshape(frame.height, -1).view(pixel)
    turned = np.ascontiguousarray(_orient(pixels, turn))
    return turned.view(array.dtype).reshape(*turned.shape, *array.shape[2:])


class Presenter:
    """Gives every frame of a stream the size, the rotation and the grey levels of its first."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame, origin: object) -> None:
        width = max(1, round(first.width * (stream.sample_aspect_ratio or 1)))
        check_size(width, first.height, origin)
        self.square = width, first.height  # the size with square pixels, before the turn
        self.turn = _display_turn(first)
        self.tags = ColourTags.of(first, origin)
        self.stored_size = (first.width, first.height) if self.turn[0, 0] else (first.height, first.width)
        self._origin = origin
        self._levels = Pictures()
        self._reformatter = VideoReformatter()
        self(first)

    def __call__(self, frame: av.VideoFrame) -> Picture:
        try:
            picture = self._coded(frame)
        except av.FFmpegError as error:
            raise InputError(f"{self._origin} has a colour space that cannot be read: {error.strerror}") from None
        return HdrPicture(picture, self.tags) if self.tags.is_hdr else picture

    def _coded(self, frame: av.VideoFrame) -> Picture:
        tags = ColourTags.of(frame, self._origin)
        layout = frame.format
        if not layout.is_rgb:
            frame.colorspace = tags.matrix
        if layout.name.startswith("gray") and layout.components[0].bits > 8:
            return self._levels(_upright_array(self._reformatter.reformat(frame, *self.square, "gray16le"), self.turn))
        if frame.width * frame.height > WHOLE_PIXELS:
            if layout.name in _PLANAR:
                return PlanarPicture(frame, tags, self.square, self.turn)
            if layout.name.startswith("yuv"):  # of more bits
                return PlanarPicture(self._reformatter.reformat(frame, format="yuv420p"), tags, self.square, self.turn)
        return ArrayPicture(_upright_array(self._reformatter.reformat(frame, *self.square, "rgb24"), self.turn))
