"""What all sources of frames share."""

import tempfile
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Image
from siamtrack.imaging.picture import Picture
from siamtrack.media.originals import Original
from siamtrack.media.spill import Slot, Spill, spilled_size

DEFAULT_FPS = 30.0
WATCHABLE_FPS = 1, 240
SPILL_BYTES = 1_500_000_000  # on disk at a time, while a video is read backwards
_LEAST_GROUP = 32  # frames that are worth opening a video again for
OnDamage = Callable[[str], None]  # is called with a message about frames that cannot be read


def refuse(fault: str) -> NoReturn:
    raise InputError(fault)


def ignore(fault: str) -> None:
    pass


class Frame(NamedTuple):
    number: int  # from 0. Frames that cannot be read keep their numbers
    time: float  # seconds since frame 0
    picture: Picture  # the way up and the shape that a player shows
    original: Original | None = None  # of a video, for clips that are made on the way

    @property
    def image(self) -> Image:
        return self.picture.rgb()


class Footage:
    """Frames in order. Plain iteration refuses damaged footage."""

    name: str  # fit to be shown, and to be written into results
    paths: Sequence[Path] = ()
    live = False

    @property
    def fps(self) -> float:
        raise NotImplementedError

    @property
    def expected_frames(self) -> int:
        """A quick guess at the count, which may be 0."""
        return len(self.times)

    @property
    def times(self) -> Sequence[float]:
        """The time of every frame, which may take a pass over the file."""
        raise NotImplementedError

    def frames(self, start: int = 0, stop: int | None = None, on_damage: OnDamage = refuse) -> Iterator[Frame]:
        """The frames from number `start` to just before `stop`."""
        raise NotImplementedError

    def approach(self, start: int) -> Iterator[Frame | None]:
        """The readable frames from `start` on, after a None for each one that is decoded only to get there."""
        return self.frames(start, on_damage=ignore)

    def frames_numbered(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Those of some frames, in rising order, that can be read. It seeks only where that saves decoding."""
        frames: Iterator[Frame] = iter(())
        reached = -1
        for number in numbers:
            if reached < 0 or self.entry(number) > reached + 1:
                frames = self.frames(number, on_damage=ignore)
            if number > reached:
                frame = next((each for each in frames if each.number >= number), None)
                if frame is None:
                    return
                reached = frame.number
                yield frame

    @property
    def playback_fps(self) -> float:
        """The rate of clips. Pictures that were taken too slowly or too fast to be watched get the usual one."""
        return self.fps if WATCHABLE_FPS[0] <= self.fps <= WATCHABLE_FPS[1] else DEFAULT_FPS

    def original(self, frame: Frame) -> Original:
        return frame.original or Original(frame.number, frame.number / self.playback_fps, frame.picture)

    def originals(self, start: int, stop: int) -> Iterator[Original]:
        """The readable frames as clips take them."""
        return map(self.original, self.frames(start, stop, ignore))

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    @cached_property
    def size(self) -> tuple[int, int]:
        """The frames' width and height."""
        return next(self.frames(on_damage=ignore)).picture.size

    @property
    def stored_size(self) -> tuple[int, int]:
        """The upright frames' width and height in the file's own pixels, which need not be square."""
        return self.size

    def check_number(self, number: int) -> None:
        if number >= len(self.times):
            raise InputError(f"frame {number} is past the last frame of {self.name}, {len(self.times) - 1}")

    def number_at(self, seconds: float, origin: object) -> int:
        """The frame whose time is nearest."""
        times = self.times
        if not 0 <= seconds <= times[-1] + 1.5 / self.fps:
            raise InputError(f"{origin}: {seconds:g} s is outside {self.name}, whose last frame is at {times[-1]:g} s")
        after = min(bisect_left(times, seconds), len(times) - 1)
        return min(max(after - 1, 0), after, key=lambda number: abs(times[number] - seconds))

    def entry(self, number: int) -> int:
        """The last frame up to `number` that can be read without decoding those before it."""
        return number

    def former_numbers(self) -> Sequence[int]:
        """Today's number for each frame as siamtrack 0.2.1 counted them. See `renumbering`."""
        return range(len(self.times))

    def frame_name(self, number: int) -> str:
        """What data set formats call a frame's picture."""
        return f"frame_{number:06d}.jpg"

    @cached_property
    def spill_capacity(self) -> int:
        """How many frames may wait in a temporary file."""
        first = next(self.frames(on_damage=ignore))
        return max(1, SPILL_BYTES // spilled_size(first._replace(original=None)))

    def backwards(self, start: int, stop: int, on_damage: OnDamage = refuse) -> Iterator[Frame]:
        """The same frames as `frames`, last first.

        A video decodes only forwards, so each group of frames waits in a temporary file and not in memory. The group
        before it is decoded meanwhile, a frame for each one that is given, which keeps the decoder and the caller busy.
        """
        most = self.spill_capacity
        with tempfile.TemporaryFile() as file:
            spill = Spill(file)
            ready: list[Slot] = []
            while stop > start:
                begin = max(start, stop - most, self.entry(max(0, stop - _LEAST_GROUP)))
                coming = []
                for frame in self.frames(begin, stop, on_damage):
                    if ready:
                        yield spill.take(ready.pop())
                    coming.append(spill.put(frame._replace(original=None)))
                yield from map(spill.take, reversed(ready))
                ready = coming
                stop = begin
            yield from map(spill.take, reversed(ready))


def read_ahead[T](frames: Iterator[T], depth: int = 3) -> Generator[T]:
    """The same frames, decoded on another thread while the caller works on earlier ones."""
    yield from islice(frames, 1)
    decoder = ThreadPoolExecutor(1)
    try:
        coming = [decoder.submit(next, frames, None) for _ in range(depth)]
        while (frame := coming.pop(0).result()) is not None:
            coming.append(decoder.submit(next, frames, None))
            yield frame
    finally:
        decoder.shutdown(cancel_futures=True)
