"""Frames in and out."""

import re
from os import PathLike
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.media.footage import DEFAULT_FPS, Footage
from siamtrack.media.images import ImageFiles, TiffStack, list_frames
from siamtrack.media.live import Camera, Stream
from siamtrack.media.video import VideoFile


def open_footage(source: str | PathLike[str], fps: float = DEFAULT_FPS) -> Footage:
    """A video file, a folder or TIFF stack of `fps` frames a second, `camera:N`, or a stream's address."""
    if isinstance(source, str) and re.match(r"\w{2,}://", source):
        return Stream(source)
    path = Path(source)
    if not path.exists():
        if isinstance(source, str) and (camera := re.fullmatch(r"(?:camera:)?(\d{1,2})", source, re.IGNORECASE)):
            return Camera(int(camera[1]))
        raise InputError(f"{path} does not exist")
    if path.is_char_device() and path.resolve().name.startswith("video"):
        return Camera(str(path))
    if not path.is_dir() and path.suffix.lower() not in (".tif", ".tiff"):
        return VideoFile(path)
    if not 1e-6 <= fps <= 1e6:
        raise InputError(f"a frame rate of {fps:g} is not between a millionth and a million")
    return ImageFiles(list_frames(path), fps) if path.is_dir() else TiffStack(path, fps)
