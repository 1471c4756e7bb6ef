"""Frames in and out."""

import re
from os import PathLike
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.media.folders import TIFF_SUFFIXES, list_frames
from siamtrack.media.footage import Footage
from siamtrack.media.images import ImageFiles
from siamtrack.media.live import Camera, Stream
from siamtrack.media.video import VideoFile


def open_footage(source: str | PathLike[str], fps: float | None = None) -> Footage:
    """A video file, a folder of frames, a TIFF stack, `camera:N`, or a stream's address.

    `fps` is the rate at which the frames were taken, in place of the source's own.
    """
    if fps is not None and not 1e-6 <= fps <= 1e6:
        raise InputError(f"a frame rate of {fps:g} is not between a millionth and a million")
    try:
        footage = _open(source, fps)
    except OSError as error:  # such as a name that is too long, or a folder that may not be read
        raise InputError(f"{error.filename or source}: {error.strerror}") from None
    if footage.live and fps is not None:
        raise InputError(f"{footage.name} is live and keeps its own time, so it takes no frame rate")
    return footage


def _open(source: str | PathLike[str], fps: float | None) -> Footage:
    if isinstance(source, str) and re.match(r"\w{2,}://", source):
        return Stream(source)
    path = Path(source)
    if not path.exists():
        camera = re.fullmatch(r"(?:camera:)?(\d{1,2})", source, re.IGNORECASE) if isinstance(source, str) else None
        if camera:
            return Camera(int(camera[1]))
        raise InputError(f"{path} does not exist")
    if path.is_char_device() and path.resolve().name.startswith("video"):
        return Camera(str(path))
    if path.is_dir():
        return ImageFiles(list_frames(path), fps)
    if path.suffix.lower() in TIFF_SUFFIXES:
        return ImageFiles([path], fps, path.name)
    return VideoFile(path, fps)
