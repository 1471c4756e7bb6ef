"""Frames on their way from footage to a clip. A video's stay in YUV, with their colour tags."""

from typing import NamedTuple

import av
import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter

from siamtrack.core.geometry import Image
from siamtrack.imaging.picture import Picture
from siamtrack.media.colour import ColourTags
from siamtrack.media.presenting import Presenter

_MIRRORS = {(-1, 1): ["hflip"], (1, -1): ["vflip"], (-1, -1): ["hflip", "vflip"]}
_TRANSPOSES = {(1, 1): "cclock_flip", (-1, 1): "clock", (1, -1): "cclock", (-1, -1): "clock_flip"}


class Decoded(NamedTuple):
    frame: av.VideoFrame
    presenter: Presenter


class Original(NamedTuple):
    number: int
    time: float  # at which a player shows it, which need not be when it was taken
    pixels: Decoded | Picture


class YuvFrame(NamedTuple):
    """Upright, with square pixels and even sides, in 4:2:0. It may share its memory with the decoder."""

    frame: av.VideoFrame
    tags: ColourTags


class YuvConverter:
    """Converts the frames of one sequence, which for most video is no work at all. `deep` keeps HDR in ten bits."""

    def __init__(self, deep: bool = False) -> None:
        self._deep = deep
        self._reformatter = VideoReformatter()
        self._graph: av.filter.Graph | None = None

    def __call__(self, pixels: Decoded | Picture) -> YuvFrame:
        if isinstance(pixels, Picture):
            return self.from_rgb(pixels.rgb())
        frame, presenter = pixels
        if not frame.format.name.startswith(("yuv", "nv", "p0", "yuy", "uyvy")):
            return self.from_rgb(presenter(frame).rgb())
        tags = presenter.tags
        layout = "yuv420p10le" if self._deep and tags.is_hdr else "yuv420p"
        if frame.format.name == "yuvj420p" and layout == "yuv420p":  # the same planes, by an older name
            layout = "yuvj420p"
        width, height = (side + side % 2 for side in presenter.square)
        frame = self._reformatter.reformat(
            frame, width, height, layout, src_color_range=tags.range, dst_color_range=tags.range
        )
        return YuvFrame(self._upright(frame, presenter), tags)

    def from_rgb(self, image: Image) -> YuvFrame:
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        tags = ColourTags()
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image))
        frame = self._reformatter.reformat(frame, format="yuv420p", dst_colorspace="ITU601", dst_color_range=tags.range)
        return YuvFrame(frame, tags)

    def _upright(self, frame: av.VideoFrame, presenter: Presenter) -> av.VideoFrame:
        across, down = presenter.turn.sum(1).tolist()
        if presenter.turn[0, 0] and (across, down) not in _MIRRORS:
            return frame
        if self._graph is None:
            self._graph = av.filter.Graph()
            layout = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
            nodes = [self._graph.add("buffer", layout)]
            if presenter.turn[0, 0]:
                # A vertical flip alone would only turn the order of the rows round, which `copy` makes real.
                nodes += [self._graph.add(name) for name in [*_MIRRORS[across, down], "copy"]]
            else:
                nodes.append(self._graph.add("transpose", _TRANSPOSES[across, down]))
            self._graph.link_nodes(*nodes, self._graph.add("buffersink")).configure()
        self._graph.vpush(frame)
        return self._graph.vpull()
