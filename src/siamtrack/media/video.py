"""Read video files and folders of frames as RGB pictures, the way up and the shape that a player shows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from siamtrack.errors import InputError
from siamtrack.geometry import Image

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
DEFAULT_FPS = 30.0

_OPEN_OPTIONS: dict[str, Any] = {"options": {"protocol_whitelist": "file"}}  # a playlist must not reach the network
if int(av.__version__.partition(".")[0]) < 19:  # these versions refuse a file whose tags are not UTF-8
    _OPEN_OPTIONS["metadata_errors"] = "ignore"


class Frame(NamedTuple):
    time: float  # seconds since the first frame
    image: Image


def natural_key(name: str) -> list[tuple[int, str]]:
    """Sorts frame2 before frame10, whatever the padding and letter case."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", name.lower())]


def list_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """A folder's files of some kinds in natural order, without hidden ones such as macOS's `._` copies."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(found, key=lambda path: (natural_key(path.stem), path.name))


def decode_image(data: bytes, origin: object) -> Image:
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if image is None:
        raise InputError(f"{origin} is not a readable picture")
    return image


@dataclass(frozen=True)
class ImageFiles:
    """Frames that are each a file."""

    paths: Sequence[Path]
    fps: float = DEFAULT_FPS

    @property
    def expected_frames(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Frame]:
        shape = None
        for index, path in enumerate(self.paths):
            image = decode_image(path.read_bytes(), path)
            shape = shape or image.shape
            if image.shape != shape:
                raise InputError(
                    f"{path} is {image.shape[1]}x{image.shape[0]}, but the frames before it are {shape[1]}x{shape[0]}"
                )
            yield Frame(index / self.fps, image)


@dataclass(frozen=True)
class VideoFile:
    """The main video stream of a file."""

    path: Path

    @property
    def paths(self) -> Sequence[Path]:
        return [self.path]

    @property
    def expected_frames(self) -> int:
        """The header's count, which is only a hint and may be 0."""
        with self._open() as (_, stream):
            return stream.frames

    @property
    def fps(self) -> float:
        with self._open() as (_, stream):
            return _rate(stream)

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        try:
            with av.open(str(self.path.absolute()), "r", **_OPEN_OPTIONS) as container:
                stream = container.streams.best("video")
                # FFmpeg would show a text file as a video of a terminal.
                if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
                    raise InputError(f"{self.path} has no video stream")
                yield container, stream
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is not a readable video: {error.strerror}") from None

    def __iter__(self) -> Iterator[Frame]:
        with self._open() as (container, stream):
            period = 1 / _rate(stream)
            show, start, time = None, None, -period
            for frame in container.decode(stream):
                if show is None:
                    show, start = _presenter(stream, frame), frame.time
                time = time + period if frame.time is None or start is None else frame.time - start
                yield Frame(time, show(frame))
            if show is None:
                raise InputError(f"{self.path} has no frames")

    def frames_at(self, times: Iterable[float]) -> Iterator[Frame]:
        """The frame nearest to each time in seconds, found by seeking."""
        with self._open() as (container, stream):
            margin = 0.5 / _rate(stream)
            tick, start = stream.time_base or 1, stream.start_time or 0
            for time in times:
                container.seek(start + int(time / tick), stream=stream)
                frames = (
                    each for each in container.decode(stream) if ((each.pts or 0) - start) * tick >= time - margin
                )
                if (frame := next(frames, None)) is None:
                    raise InputError(f"{self.path} ends before {time:g} s")
                yield Frame(time, _presenter(stream, frame)(frame))


def _rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def _presenter(stream: av.VideoStream, first: av.VideoFrame) -> Callable[[av.VideoFrame], Image]:
    """Converts frames to RGB with square pixels, in the size and the rotation of the first."""
    width, height = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
    reformatter, turns = VideoReformatter(), round(first.rotation / 90)
    rotation = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}.get(turns % 4)

    def show(frame: av.VideoFrame) -> Image:
        image = reformatter.reformat(frame, width, height, "rgb24").to_ndarray()
        return np.ascontiguousarray(image) if rotation is None else cv2.rotate(image, rotation)

    return show


Footage = ImageFiles | VideoFile


def open_footage(path: Path, fps: float = DEFAULT_FPS) -> Footage:
    """A video file, or a folder of frames taken `fps` times a second."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return VideoFile(path)
    if not 1e-6 <= fps <= 1e6:
        raise InputError(f"a frame rate of {fps:g} is not between a millionth and a million")
    if paths := list_files(path, IMAGE_SUFFIXES):
        return ImageFiles(paths, fps)
    raise InputError(f"{path} holds no frames (looked for {', '.join(sorted(IMAGE_SUFFIXES))})")


def read_ahead(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The same frames, each decoded on another thread while the caller works on the one before."""
    source = iter(frames)
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, source, None)
        while (frame := coming.result()) is not None:
            coming = decoder.submit(next, source, None)
            yield frame
