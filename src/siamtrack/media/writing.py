"""Write video that players and editors accept: H.264, or HEVC for ten bits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import OutputContainer

from siamtrack.core.errors import InputError
from siamtrack.core.files import Rename, replacing
from siamtrack.core.geometry import Image
from siamtrack.media.originals import YuvConverter, YuvFrame
from siamtrack.media.sound import Sound, SoundSource

_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICK = Fraction(1, 120_000)  # divides the period of every usual rate, NTSC's too


class Quality(NamedTuple):
    """In x264's and x265's terms."""

    preset: str
    crf: int


DRAFT = Quality("ultrafast", 23)
FINAL = Quality("veryfast", 18)


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in _CONTAINERS:
        raise InputError(f"{path}: a video's name must end in {', '.join(_CONTAINERS)}")


class VideoWriter:
    """The first frame sets the size, the depth and the colour tags, and its time becomes 0."""

    def __init__(self, container: OutputContainer, fps: float, quality: Quality, sound: SoundSource | None) -> None:
        self._container = container
        self._rate = Fraction(max(fps, 0.001)).limit_denominator(1001)
        self._quality = quality
        self._sound_source = sound
        self._sound: Sound | None = None
        self._stream: av.VideoStream | None = None
        self._start = 0.0
        self._stamp = -1
        self._count = 0

    def _add_stream(self, first: YuvFrame) -> av.VideoStream:
        frame, tags = first
        options = {"preset": self._quality.preset, "crf": str(self._quality.crf)}
        if frame.format.components[0].bits > 8:
            stream = self._container.add_stream("hevc", self._rate, {**options, "x265-params": "log-level=none"})
            stream.codec_context.pix_fmt = frame.format.name
            if self._container.format.name != "matroska":
                stream.codec_context.codec_tag = "hvc1"  # the only one that Apple's players take
        else:
            stream = self._container.add_stream("h264", self._rate, options)
            stream.codec_context.pix_fmt = frame.format.name
        codec = stream.codec_context
        codec.width = frame.width
        codec.height = frame.height
        codec.time_base = _TICK
        codec.thread_type = "FRAME"  # so that encoding goes on beside the caller's work
        codec.colorspace = tags.matrix
        codec.color_range = tags.range
        codec.color_primaries = tags.primaries
        codec.color_trc = tags.transfer
        return stream

    def write(self, time: float, picture: YuvFrame) -> None:
        """The frame must be the caller's own, since its stamp is set."""
        if self._stream is None:
            self._start = time
            self._stream = self._add_stream(picture)
            if self._sound_source:
                self._sound = Sound(self._sound_source, self._container)
        self._stamp = max(self._stamp + 1, round((time - self._start) / _TICK))
        self._count += 1
        picture.frame.pts = self._stamp
        picture.frame.time_base = _TICK
        self._mux(self._stream.encode(picture.frame))
        if self._sound:
            self._sound.write_until(time - self._start)

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = max(round(1 / self._rate / _TICK), 1)  # which counts only for the last
            self._container.mux(packet)

    def flush(self) -> None:
        if self._stream:
            packets = self._stream.encode()
            if self._count <= 2:  # x265 leaves the decoding stamps of so short a clip unset
                for packet in packets:
                    packet.dts = packet.pts
            self._mux(packets)
        if self._sound:
            self._sound.finish(float(self._stamp * _TICK + 1 / self._rate))


@contextmanager
def open_writer(
    path: Path, fps: float, quality: Quality, sound: SoundSource | None = None, rename: Rename | None = None
) -> Iterator[VideoWriter]:
    """The file appears when the block succeeds."""
    check_video_name(path)
    kind = _CONTAINERS[path.suffix.lower()]
    layout = {} if kind == "matroska" else {"movflags": "faststart"}  # a browser can play it while it loads
    with replacing(path, rename) as scratch, av.open(str(scratch), "w", kind, layout) as container:
        writer = VideoWriter(container, fps, quality, sound)
        yield writer
        writer.flush()


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[float, Image], None]]:
    """Yield a function that adds an RGB picture at its own time."""
    converter = YuvConverter()
    with open_writer(path, fps, DRAFT) as writer:
        yield lambda time, image: writer.write(time, converter.from_rgb(image))
