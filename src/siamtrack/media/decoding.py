"""Open and decode a video stream, carrying on past damage."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import av
from av.container import InputContainer

from siamtrack.core.errors import InputError
from siamtrack.core.machine import cores
from siamtrack.imaging.picture import check_size
from siamtrack.media.footage import DEFAULT_FPS, Report

# These versions refuse a file whose tags are not UTF-8.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
# FFmpeg takes one more thread than there are cores, and so few mostly wait for each other's reference frames.
_THREADS, _THREADED_PIXELS = 6, 1280 * 720  # in smaller frames, switching between them costs more than that


@contextmanager
def open_video(
    address: str, name: object, protocols: str, timeout: float | None = None
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """A container and its main video stream. A playlist in it can use only `protocols`."""
    # FFmpeg would give up on a transport stream after 64 kB of damage.
    options = {"protocol_whitelist": protocols, "resync_size": str(2**31 - 1)}
    try:
        container = av.open(address, "r", options=options, timeout=timeout, **_LENIENT)
    except av.FFmpegError as error:
        raise InputError(f"{name} is not a readable video: {error.strerror}") from None
    with container:
        stream = container.streams.best("video")
        # FFmpeg would show a text file as a video of a terminal.
        if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
            raise InputError(f"{name} has no video stream")
        if stream.codec_context is None:
            raise InputError(f"{name} is not a readable video: FFmpeg has no decoder for it")
        width, height = stream.codec_context.width, stream.codec_context.height
        check_size(width, height, name)
        stream.codec_context.thread_type = "AUTO"
        if cores() < _THREADS and width * height >= _THREADED_PIXELS:
            stream.codec_context.thread_count = _THREADS
        yield container, stream


def frame_rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def packets(container: InputContainer, stream: av.VideoStream | None, report: Report) -> Iterator[av.Packet]:
    """The packets of one stream or of all, as far as they can be read."""
    try:
        yield from (packet for packet in container.demux(stream or list(container.streams)) if packet.size)
    except av.FFmpegError as error:
        report(error.strerror or "")


def decode(stream: av.VideoStream, source: Iterable[av.Packet], report: Report) -> Iterator[av.VideoFrame]:
    """The frames of the packets that can be decoded."""
    for packet in chain(source, [None]):  # None drains the decoder
        try:
            yield from stream.codec_context.decode(packet)
        except av.FFmpegError as error:
            report(error.strerror or "")


class Clock:
    """Seconds since the first frame. They always rise, even where a stream's own stamps are missing or out of order."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._tick, self._period = stream.time_base or 0, 1 / frame_rate(stream)
        self._start: int | None = None
        self._time = -self._period

    def __call__(self, stamp: int | None) -> float:
        self._start = stamp if self._start is None else self._start
        told = -1.0 if stamp is None or self._start is None else float((stamp - self._start) * self._tick)
        self._time = told if told > max(self._time, -1e-9) else self._time + self._period
        return self._time
