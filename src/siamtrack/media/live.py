"""Read cameras and network streams, and drop frames where that is the only way to keep up with them."""

import queue
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

import cv2

from siamtrack.core.errors import InputError
from siamtrack.imaging.picture import Pictures
from siamtrack.media.decoding import Clock, decode, frame_rate, open_video, packets
from siamtrack.media.footage import DEFAULT_FPS, Footage, Frame, Report, ignore, refuse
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

    def _receive(self, report: Report) -> Iterator[Frame]:
        raise NotImplementedError

    def frames(self, start: int = 0, stop: int | None = None, report: Report = refuse) -> Iterator[Frame]:
        waiting: queue.Queue[Frame | Exception | None] = queue.Queue(_WAITING)
        done = threading.Event()

        def pump() -> None:
            try:
                for frame in self._receive(report):
                    waiting.put(frame)
                    if done.is_set():
                        return
                waiting.put(None)
            except Exception as error:
                waiting.put(error)

        # A daemon, because a read from a silent network cannot be interrupted.
        (reader := threading.Thread(target=pump, daemon=True)).start()
        began, caught_up = 0.0, True
        try:
            while isinstance(frame := waiting.get(), Frame) and (stop is None or frame.number < stop):
                self.size = frame.picture.size
                if frame.number < start:
                    continue
                # A delay that had to be waited for is the source's own, as between the segments of a playlist.
                began = time.monotonic() - frame.time if caught_up else began
                if self._recorded or time.monotonic() - began - frame.time <= MOST_LAG or waiting.qsize() < 2:
                    yield frame
                caught_up = waiting.empty()
            if isinstance(frame, Exception):
                raise frame
        finally:
            done.set()
            with suppress(queue.Empty):
                while True:
                    waiting.get_nowait()
            reader.join(0.5)


class Stream(Live):
    def __init__(self, address: str) -> None:
        scheme, _, rest = address.partition("://")
        if scheme.lower() not in SCHEMES:
            raise InputError(f"a stream's address starts with one of {', '.join(SCHEMES)}, got {scheme!r}")
        self._address = f"{scheme.lower()}://{rest}"
        host = re.split(r"[/?#]", rest.rpartition("@")[2])[0]
        self.name = f"{scheme.lower()}://{host}"  # the rest may hold a password or a key

    def _receive(self, report: Report) -> Iterator[Frame]:
        def broken(fault: str) -> None:
            if not self._address.startswith(("udp", "rtp")):  # these have no other way to end
                silent = re.search("exit|timed out", fault)  # PyAV's words for it differ between versions
                report(f"{self.name} broke off: {'it fell silent' if silent else fault}")

        with open_video(self._address, self.name, ",".join([*SCHEMES, "tls", "crypto"]), SILENCE) as (
            container,
            stream,
        ):
            self._fps, self._recorded = frame_rate(stream), (container.duration or 0) > 0
            stream.codec_context.thread_type = "SLICE"  # threads that each take a frame would hold the newest ones back
            clock, show = Clock(stream), None
            # A stream that is joined midway starts with packets that cannot be decoded.
            for number, frame in enumerate(decode(stream, packets(container, stream, broken), ignore)):
                show = show or Presenter(stream, frame, self.name)
                yield Frame(number, clock(frame.pts), show(frame))
            if show is None:
                raise InputError(f"{self.name} sent no frames")


class Camera(Live):
    def __init__(self, device: int | str) -> None:
        self._device, self.name = device, f"camera {device}"

    def _receive(self, report: Report) -> Iterator[Frame]:
        capture, pictures, began = cv2.VideoCapture(self._device), Pictures(bgr=True), None
        try:
            self._fps = max(capture.get(cv2.CAP_PROP_FPS), 0) or DEFAULT_FPS
            for number in count():
                found, array = capture.read()
                if not found and not number:
                    raise InputError(f"{self.name} is not there, is in use, or may not be used")
                if not found:
                    return report(f"{self.name} stopped after frame {number - 1}")
                now = time.monotonic()
                began = began or now
                yield Frame(number, now - began, pictures(array))
        finally:
            capture.release()
