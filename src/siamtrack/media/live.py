"""Read cameras and network streams, and drop frames where that is the only way to keep up with them."""

import queue
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import NamedTuple

import av
from av.container import InputContainer

from siamtrack.core.errors import InputError
from siamtrack.media.decoding import Clock, decode, frame_rate, open_video, packets
from siamtrack.media.footage import DEFAULT_FPS, Footage, Frame, OnDamage, ignore, refuse
from siamtrack.media.originals import Decoded, Original
from siamtrack.media.presenting import Presenter

SCHEMES = ("http", "https", "rtmp", "rtmps", "rtp", "rtsp", "rtsps", "srt", "tcp", "udp")
SILENCE = 10.0  # seconds after which a stream is given up
MOST_LAG = 0.25  # seconds behind real time
_WAITING = 8  # frames


class Live(Footage):
    """Frames are numbered as they arrive, so those that were dropped leave gaps."""

    live = True
    _fps = DEFAULT_FPS
    _recorded = False  # a file on a server, which can wait
    _stored_size: tuple[int, int] | None = None

    @property
    def fps(self) -> float:
        """Known once a frame has come."""
        return self._fps

    @property
    def expected_frames(self) -> int:
        return 0

    @property
    def times(self) -> Sequence[float]:
        raise InputError(f"{self.name} is live, so it can be read only once, forwards")

    @property
    def stored_size(self) -> tuple[int, int]:
        return self._stored_size or self.size

    def _receive(self, on_damage: OnDamage) -> Iterator[Frame]:
        raise NotImplementedError

    def _decode(self, container: InputContainer, stream: av.VideoStream, on_break: OnDamage) -> Iterator[Frame]:
        self._fps = frame_rate(stream)
        stream.codec_context.thread_type = "SLICE"  # threads that each take a frame would hold the newest ones back
        clock = Clock(stream)
        presenter = None
        # A stream that is joined midway starts with packets that cannot be decoded.
        for number, frame in enumerate(decode(stream, packets(container, stream, on_break), ignore)):
            presenter = presenter or Presenter(stream, frame, self.name)
            self._stored_size = presenter.stored_size
            original = Original(number, clock(frame.pts), Decoded(frame, presenter))
            yield Frame(number, original.time, presenter(frame), original)
        if presenter is None:
            raise InputError(f"{self.name} sent no frames")

    def frames(self, start: int = 0, stop: int | None = None, on_damage: OnDamage = refuse) -> Iterator[Frame]:
        waiting: queue.Queue[Frame | Exception | None] = queue.Queue(_WAITING)
        done = threading.Event()

        def pump() -> None:
            try:
                for frame in self._receive(on_damage):
                    waiting.put(frame)
                    if done.is_set():
                        return
                waiting.put(None)
            except Exception as error:
                waiting.put(error)

        # A daemon, because a read from a silent network cannot be interrupted.
        reader = threading.Thread(target=pump, daemon=True)
        reader.start()
        began = 0.0  # when frame 0 was due
        caught_up = True
        try:
            while True:
                frame = waiting.get()
                if isinstance(frame, Exception):
                    raise frame
                if frame is None or (stop is not None and frame.number >= stop):
                    return
                self.size = frame.picture.size
                if frame.number < start:
                    continue
                if caught_up:  # a delay that had to be waited for is the source's own, as between a playlist's segments
                    began = time.monotonic() - frame.time
                lag = time.monotonic() - began - frame.time
                if self._recorded or lag <= MOST_LAG or waiting.qsize() < 2:
                    yield frame
                caught_up = waiting.empty()
        finally:
            done.set()
            with suppress(queue.Empty):
                while True:
                    waiting.get_nowait()
            reader.join(0.5)


def _host(rest: str) -> str:
    """The host in what follows an address's scheme, or nothing if it cannot be told from a secret.

    People paste passwords and keys with any character in them, so an @ may end a password or lie inside a key.
    """
    authority, *path = re.split(r"[/?#]", rest, maxsplit=1)
    host = authority.rpartition("@")[2]
    if path and "@" in path[0] and ":" in authority:
        # In me:12/34@host, what looks like a port is the start of a password, and in me:a@b/c@host so is the host.
        name, _, port = host.partition(":")
        return name if "@" not in authority and port.isdecimal() and "." in name else ""
    return host


class Stream(Live):
    def __init__(self, address: str) -> None:
        scheme, _, rest = address.partition("://")
        if scheme.lower() not in SCHEMES:
            raise InputError(f"a stream's address starts with one of {', '.join(SCHEMES)}, got {scheme!r}")
        self._address = f"{scheme.lower()}://{rest}"
        self.name = f"{scheme.lower()}://{_host(rest) or '...'}"

    def _receive(self, on_damage: OnDamage) -> Iterator[Frame]:
        def on_break(fault: str) -> None:
            if not self._address.startswith(("udp", "rtp")):  # these have no other way to end
                silent = re.search("exit|timed out", fault)  # PyAV's words for it differ between versions
                on_damage(f"{self.name} broke off: {'it fell silent' if silent else fault}")

        protocols = ",".join([*SCHEMES, "tls", "crypto"])
        with open_video(self._address, self.name, protocols, SILENCE) as (container, stream):
            self._recorded = (container.duration or 0) > 0
            yield from self._decode(container, stream, on_break)


class Device(NamedTuple):
    """How FFmpeg opens a camera."""

    driver: str
    address: str
    settings: dict[str, str]


def camera_device(camera: int | str, platform: str = sys.platform) -> Device | None:
    """The camera of a number or a device's path. None if Windows lists no such one."""
    if platform == "darwin":
        return Device("avfoundation", f"{camera}:none", {"framerate": "30"})  # few cameras offer FFmpeg's own 29.97
    if platform == "win32":
        names = [each.name for each in av.enumerate_input_devices("dshow") if "video" in each.media_types]
        return Device("dshow", f"video={names[int(camera)]}", {}) if int(camera) < len(names) else None
    return Device("v4l2", camera if isinstance(camera, str) else f"/dev/video{camera}", {})


class Camera(Live):
    def __init__(self, camera: int | str) -> None:
        self._camera = camera
        self.name = f"camera {camera}"

    def _open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        device = camera_device(self._camera)
        if device is None:
            raise InputError(f"there is no {self.name}")
        return open_video(device.address, self.name, "file", SILENCE, device.driver, device.settings)

    def _receive(self, on_damage: OnDamage) -> Iterator[Frame]:
        with ExitStack() as stack:
            try:
                container, stream = stack.enter_context(self._open())
            except InputError, av.FFmpegError:
                raise InputError(f"{self.name} is not there, is in use, or may not be used") from None
            for frame in self._decode(container, stream, ignore):
                yield frame
            on_damage(f"{self.name} stopped after frame {frame.number}")
