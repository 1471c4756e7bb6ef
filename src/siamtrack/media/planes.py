"""The planes of FFmpeg's frames as arrays."""

from collections.abc import Sequence
from typing import cast

import av
import numpy as np

from siamtrack.core.geometry import Array


def padded_planes(frame: av.VideoFrame) -> list[Array]:
    """Views of a planar frame's planes, with the unused pixels that FFmpeg may keep at the end of each row."""
    kind = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    rows = [np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size) for plane in frame.planes]
    return [each[: plane.height].view(kind) for each, plane in zip(rows, frame.planes, strict=True)]


def planes_of(frame: av.VideoFrame) -> list[Array]:
    return [each[:, : plane.width] for each, plane in zip(padded_planes(frame), frame.planes, strict=True)]


def frame_from_planes(planes: Sequence[Array], layout: str) -> av.VideoFrame:
    """A new frame with a copy of the planes. `layout` is FFmpeg's name for the pixel format."""
    height, width = planes[0].shape
    frame = av.VideoFrame(width, height, layout)
    for own, given in zip(planes_of(frame), planes, strict=True):
        own[:] = given
    return frame
