"""Any frame of the footage, quickly.

One thread decodes, and chooses again after each frame: first what was asked for, then the frames around that, so that
a step comes from memory, and when the person rests, the previews, so that a jump has something to show at once.
"""

import copy
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable

from siamtrack.core.errors import InputError
from siamtrack.media.footage import Footage, Frame
from siamtrack.ui.cursor import Cursor
from siamtrack.ui.previews import Previews

CACHE_PIXELS = 84_000_000  # 40 frames of 1080p
BEHIND, AHEAD = 40, 8  # frames around the one that is shown, which are decoded while the person looks at it
MOST_HOLD = 0.2  # seconds for each tracked frame, so that tracking can still be stopped at once
REST = 0.25  # seconds after a request in which only urgent work is done, since the browser needs the cores to draw

AWAY = 1.0  # seconds after a request from which the person is taken to be waiting for the other work


class Viewer:
    """While `busy` says that the cores have other work, it decodes only what is asked for."""

    def __init__(self, footage: Footage, previews: Previews, busy: Callable[[], bool]) -> None:
        self._count = len(footage.times)
        self._previews = previews
        self._busy = busy
        self._most = min(max(CACHE_PIXELS // (footage.size[0] * footage.size[1]), 4), 500)
        self._behind = min(BEHIND, self._most // 3)
        self._ahead = min(AHEAD, self._most // 6)
        self._cache: OrderedDict[int, Frame] = OrderedDict()
        self._faults: dict[int, Exception] = {}
        self._forward = Cursor(footage)
        self._backward = Cursor(footage)
        self._sweep = Cursor(footage)  # makes the previews
        self._shown = 0
        self._asked_at = time.monotonic()
        self._awaited: list[int] = []
        self._filling = range(0)  # what the backward cursor is to give
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._decode, daemon=True)
        self._thread.start()

    def keep(self, frame: Frame) -> None:
        # A decoder never gives back a buffer that it once needed, so each would grow to the size of the cache.
        frame = copy.deepcopy(frame._replace(original=None))
        with self._changed:
            self._cache[frame.number] = frame
            self._cache.move_to_end(frame.number)
            if len(self._cache) > self._most:
                self._cache.popitem(last=False)
            self._changed.notify_all()

    def tracked(self, frame: Frame) -> None:
        """Make a preview of a frame that tracking has decoded anyway, and hold tracking up while the person waits."""
        self._previews.add(frame)
        with self._changed:
            self._changed.wait_for(lambda: self._lacking(self._awaited) is None, MOST_HOLD)

    def preview(self, number: int) -> bytes | None:
        """A small JPEG of a frame that `frame` would be slow to give, if there is one. Its decoding starts at once."""
        with self._changed:
            self._turn_to(number)
            quick = number in self._cache or self._cursor(number).is_near(number)
        return None if quick else self._previews.get(number)

    def frame(self, number: int, given_up: Callable[[], bool] = lambda: False) -> Frame | None:
        """Wait for a frame. None if `given_up` comes true first."""
        with self._changed:
            self._turn_to(number)
            self._awaited.append(number)
            try:
                while number not in self._cache:
                    if number in self._faults:
                        raise self._faults[number]
                    if self._closed or given_up():
                        return None
                    self._changed.wait(0.02)
                self._cache.move_to_end(number)
                return self._cache[number]
            finally:
                self._awaited.remove(number)
                self._asked_at = time.monotonic()

    def _turn_to(self, number: int) -> None:
        if not 0 <= number < self._count:
            raise InputError(f"there is no frame {number}")
        self._faults.pop(number, None)  # a drive may have been plugged in again
        self._shown = number
        self._asked_at = time.monotonic()
        self._changed.notify_all()

    def _cursor(self, number: int) -> Cursor:
        return self._backward if number in self._filling else self._forward

    def _lacking(self, numbers: Iterable[int]) -> int | None:
        """The first that is still to be decoded."""
        real = (each for each in numbers if 0 <= each < self._count)
        return next((each for each in real if each not in self._cache and each not in self._faults), None)

    def _gap_behind(self, reach: int) -> int | None:
        """A video decodes only forwards, so a gap behind the frame on show is filled as a run, from its far end."""
        if (gap := self._lacking(range(self._shown - 1, self._shown - reach - 1, -1))) is None:
            return None
        if gap not in self._filling:
            self._filling = range(gap - self._behind, gap + 1)
        return self._lacking(self._filling)

    def _choose(self) -> tuple[Cursor, int, int] | None:
        """Which cursor to move, towards which frame, and with what lead."""
        spare = not self._busy()
        resting = time.monotonic() - self._asked_at > REST
        onward = range(self._shown, self._shown + self._ahead + 1) if spare else ()
        if (number := self._lacking([*reversed(self._awaited), *onward])) is not None:
            return self._cursor(number), number, self._behind
        reach = self._behind if resting else self._behind * 3 // 4
        if spare and (number := self._gap_behind(reach)) is not None:
            return self._backward, number, 0
        # A decoder of 1080p holds over 100 MB, and tracking has one of its own.
        away = not spare and time.monotonic() - self._asked_at > AWAY
        if away:
            self._forward.drop()
        if away or self._lacking(self._filling) is None:
            self._backward.drop()
            self._filling = range(0)
        number = self._previews.first_lacking()
        if number is None or not spare:
            self._sweep.drop()
        elif resting:
            return self._sweep, number, 0
        return None

    def _decode(self) -> None:
        while not self._closed:
            with self._changed:
                if not (choice := self._choose()):
                    self._changed.wait(REST)
                    continue
            cursor, number, lead = choice
            try:
                frame = cursor.advance(number, lead)
                if frame and cursor is self._sweep:
                    self._previews.add(frame)
                elif frame:
                    self.keep(frame)
            except Exception as error:  # it is raised in the request that waits for this frame
                self._previews.pass_over(number)
                with self._changed:
                    self._faults[number] = error
                    self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()
