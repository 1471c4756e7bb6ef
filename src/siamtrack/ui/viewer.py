"""Any frame of the footage, quickly. A step in either direction is served from memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from siamtrack.errors import InputError
from siamtrack.media.footage import Footage, Frame, ignore

CACHE_PIXELS = 200_000_000
BEHIND = 40  # frames before the one that is shown, which are decoded while the person looks at it
PAUSE = 0.1  # seconds before that starts, so that it does not slow down someone who is scrubbing


class Viewer:
    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self._most = min(max(CACHE_PIXELS // (footage.size[0] * footage.size[1]), 4), 500)
        self._behind = min(BEHIND, self._most // 3)
        self._cache: OrderedDict[int, Frame] = OrderedDict()
        self._changed, self._reading = threading.Condition(), threading.Lock()
        self._reader: Iterator[Frame] = iter(())
        self._next = -1  # the number that the reader is at
        self._helper = ThreadPoolExecutor(1)
        self._filling: Future[None] | None = None
        self._wanted, self._cancel = range(0), threading.Event()

    def keep(self, frame: Frame) -> None:
        with self._changed:
            self._cache[frame.number] = frame
            self._cache.move_to_end(frame.number)
            if len(self._cache) > self._most:
                self._cache.popitem(last=False)
            self._changed.notify_all()

    def frame(self, number: int, look_back: bool = True) -> Frame:
        with self._reading:
            if not self._wanted.start <= number < self._wanted.stop + self._behind:
                self._cancel.set()
            with self._changed:
                self._changed.wait_for(lambda: number in self._cache or number not in self._wanted, 5)
                frame = self._cache.get(number)
            self.keep(frame := frame or self._read(number))
            if look_back:
                self._look_back(number)
            return frame

    def _read(self, number: int) -> Frame:
        if not 0 <= number < len(self._footage.times):
            raise InputError(f"there is no frame {number}")
        if not 0 <= self._next <= number or number - self._next > 12:
            self._reader = self._footage.frames(max(self._footage.entry(number), number - 10), report=ignore)
        self._next = -1
        for frame in self._reader:
            self.keep(frame)
            self._next = frame.number + 1
            if frame.number == number:
                return frame
            if frame.number > number:
                break
        raise InputError(f"frame {number} is damaged")

    def _look_back(self, number: int) -> None:
        earlier = range(number - 1, max(number - self._behind, 0) - 1, -1)
        gap = next((each for each in earlier if each not in self._cache), None)
        if gap is not None and (not self._filling or self._filling.done() or self._cancel.is_set()):
            self._cancel = threading.Event()
            self._filling = self._helper.submit(self._fill, range(max(gap - self._behind, 0), gap + 1), self._cancel)

    def _fill(self, numbers: range, cancel: threading.Event) -> None:
        if cancel.wait(PAUSE):
            return
        self._wanted = numbers
        try:
            with suppress(InputError):  # it is met again, and shown, if the person goes there
                # Starting at a key frame lets each frame on the way be a chance to give up.
                for frame in self._footage.frames(self._footage.entry(numbers.start), numbers.stop, ignore):
                    if cancel.is_set():
                        break
                    if frame.number in numbers:
                        self.keep(frame)
        finally:
            with self._changed:
                self._wanted = range(0)
                self._changed.notify_all()

    def close(self) -> None:
        self._cancel.set()
        self._helper.shutdown()
