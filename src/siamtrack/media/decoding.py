"""Open and decode a video stream, carrying on past damage."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import av
from av.container import InputContainer
from av.format import Flags

from siamtrack.core.errors import InputError
from siamtrack.core.machine import cores
from siamtrack.imaging.picture import check_size
from siamtrack.media.footage import DEFAULT_FPS, OnDamage

# FFmpeg takes one more thread than there are cores, and so few mostly wait for each other's reference frames.
_THREADS = 6
_THREADED_PIXELS = 1280 * 720  # in smaller frames, switching between them costs more than that


@contextmanager
def open_video(
    address: str,
    name: object,
    protocols: str,
    timeout: float | None = None,
    driver: str | None = None,
    settings: dict[str, str] | None = None,
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """A container and its main video stream. A playlist in it can use only `protocols`. A camera has a `driver`."""
    # FFmpeg would give up on a transport stream after 64 kB of damage.
    options = {"protocol_whitelist": protocols, "resync_size": str(2**31 - 1), **(settings or {})}
    try:
        container = av.open(address, "r", driver, options=options, timeout=timeout)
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
    # A bare stream has no stamps to average, so FFmpeg says 25, whatever rate the codec states.
    bare = stream.container.format.flags & Flags.no_timestamps.value
    stated = stream.codec_context.framerate if bare else None
    return float(stated or stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def packets(container: InputContainer, stream: av.VideoStream | None, on_damage: OnDamage) -> Iterator[av.Packet]:
    """The packets of one stream or of all, as far as they can be read."""
    while True:
        try:
            yield from (packet for packet in container.demux(stream or list(container.streams)) if packet.size)
        except BlockingIOError:  # a camera on macOS says so until its next frame is there
            time.sleep(0.002)
            continue
        except av.FFmpegError as error:
            on_damage(error.strerror or "")
        return


def decode(stream: av.VideoStream, source: Iterable[av.Packet], on_damage: OnDamage) -> Iterator[av.VideoFrame]:
    """The frames of the packets that can be decoded."""
    for packet in chain(source, [None]):  # None drains the decoder
        try:
            yield from stream.codec_context.decode(packet)
        except av.FFmpegError as error:
            on_damage(error.strerror or "")


class Clock:
    """Seconds since the first frame. They always rise, even where a stream's own stamps are missing or out of order."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._tick = stream.time_base or 0
        self._period = 1 / frame_rate(stream)
        self._start: int | None = None
        self._time = -self._period

    def __call__(self, stamp: int | None) -> float:
        if self._start is None:
            self._start = stamp
        if stamp is not None and self._start is not None and stamp >= self._start:
            stated = float((stamp - self._start) * self._tick)
            if stated > self._time:
                self._time = stated
                return stated
        self._time += self._period
        return self._time
