"""Give decoded frames their numbers and times, and notice those that are missing."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av

from siamtrack.media.decoding import Clock, frame_rate
from siamtrack.media.footage import OnDamage
from siamtrack.media.index import Index


class FrameCounter:
    """Follows one reading of a file, which wants the frames from `start` to just before `stop`.

    Counting gives the numbers until there is a sign that frames are missing. Only then, or after a seek, is the index
    needed, which costs a pass over the file.
    """

    def __init__(
        self,
        path: Path,
        stream: av.VideoStream,
        get_index: Callable[[], Index],
        start: int,
        stop: int | None,
        on_damage: OnDamage,
    ) -> None:
        self.number = -1  # of the latest frame
        self.time = 0.0
        self.faults: list[str] = []  # of the demuxer and the decoder, which the caller adds
        self._path = path
        self._get_index = get_index
        self._index: Index | None = None
        self._start = start
        self._stop = stop
        self._on_damage = on_damage
        self._clock = Clock(stream)
        self._period = 1 / frame_rate(stream)
        self._packets = 0

    def use_index(self) -> None:
        self._index = self._get_index()

    def counting(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            self._packets += 1
            yield packet

    def advance(self, stamp: int | None) -> None:
        """Move on to the next frame that was decoded."""
        earlier = self.time
        self.number += 1
        self.time = self._clock(stamp)
        if self.faults or self.time - earlier > 1.5 * self._period:
            self.use_index()
        if self._index and self._index.stamps and stamp is not None:
            self._look_up(self._index, stamp, earlier)
        elif self.faults and self.number >= self._start:
            self._damaged(f"is damaged near frame {self.number}, so later frames may be numbered too low")
            self.faults.clear()

    def _look_up(self, index: Index, stamp: int, earlier: float) -> None:
        expected = max(self.number, self._start)
        if index.stamps[self.number : self.number + 1] != [stamp]:  # two frames may share a stamp
            self.number = min(bisect_left(index.stamps, stamp), len(index.times) - 1)
        self.time = index.times[self.number]
        stop = self._stop or len(index.times)
        missing = min(self.number, stop) - expected
        if missing > 0:
            self._damaged(f"is damaged: {missing} frames from frame {expected} on cannot be decoded")
        if self.number in index.breaks and self._start < self.number < stop:
            self._damaged(f"is damaged: frames between {earlier:g} and {self.time:g} s are missing")

    def _damaged(self, how: str) -> None:
        self._on_damage(f"{self._path} {how}")

    def fell_short(self) -> bool:
        """After the last frame, whether the packets promised more."""
        if self._packets > self.number + 1:  # PyAV hides an error among the last few frames, so only this shows it
            self.use_index()
        index = self._index
        if index and self.number + 1 < len(index.stamps):
            return True
        vouched = index and index.whole and index.stamps
        return bool(self.faults) and not vouched
