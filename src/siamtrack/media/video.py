"""Read a video file from any frame on."""

import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from siamtrack.core.errors import InputError
from siamtrack.media.decoding import decode, frame_rate, open_video, packets
from siamtrack.media.footage import Footage, Frame, OnDamage, ignore, refuse
from siamtrack.media.index import Index, Survey, build_index
from siamtrack.media.numbering import FrameCounter
from siamtrack.media.originals import Decoded, Original
from siamtrack.media.presenting import Presenter
from siamtrack.media.sound import SoundSource

logger = logging.getLogger(__name__)
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
_SKIPPING = {"h264", "hevc", "mpeg2video", "mpeg4"}  # decoders that can stop skipping frames again, as AV1's cannot


class _Header(NamedTuple):
    fps: float
    frames: int  # 0 if it is not stated


class VideoFile(Footage):
    """The main video stream of a file. With `fps`, frame n is at n / fps seconds, whatever the file says."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.path = path
        self.paths = [path]
        self.name = path.name
        self._fps = fps

    def __reduce__(self) -> tuple[Any, ...]:
        return VideoFile, (self.path, self._fps)  # a decoded frame cannot be sent to another process

    def _open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        return open_video(str(self.path.absolute()), self.path, "file")

    @cached_property
    def _header(self) -> _Header:
        with self._open() as (_, stream):
            return _Header(frame_rate(stream), stream.frames)

    @property
    def fps(self) -> float:
        return self._fps or self._header.fps

    @property
    def expected_frames(self) -> int:
        return self._header.frames

    @cached_property
    def times(self) -> Sequence[float]:
        return [self._time(number, time) for number, time in enumerate(self._index.times)]

    def _time(self, number: int, stated: float) -> float:
        return number / self._fps if self._fps else stated

    @cached_property
    def stored_size(self) -> tuple[int, int]:
        with self._open() as (_, stream):
            return Presenter(stream, self._first, self.path).stored_size

    def former_numbers(self) -> Sequence[int]:
        index = self._index
        if not index.inferred:
            return range(len(index.times))
        return [number for number, stamp in enumerate(index.stamps) if stamp not in index.inferred]

    def entry(self, number: int) -> int:
        return self._index.entries[bisect_right(self._index.entries, number) - 1]

    @cached_property
    def _index(self) -> Index:
        with self._open() as (container, stream):
            survey = Survey(container, stream)
        with self._open() as (container, stream):
            index = build_index(survey, container, stream)
        if not index.times:
            raise InputError(f"{self.path} has no frames")
        return index

    def _opening(self, decoded: Iterator[av.VideoFrame]) -> av.VideoFrame:
        first = next(decoded, None)
        if first is None:
            raise InputError(f"{self.path} has no frames")
        return first

    @cached_property
    def _first(self) -> av.VideoFrame:
        """It decides how all frames are shown, wherever reading starts."""
        with self._open() as (container, stream):
            return self._opening(decode(stream, packets(container, stream, ignore), ignore))

    def _frame(self, original: Original) -> Frame:
        number, time, pixels = original
        assert isinstance(pixels, Decoded)
        return Frame(number, self._time(number, time), pixels.presenter(pixels.frame), original)

    def frames(self, start: int = 0, stop: int | None = None, on_damage: OnDamage = refuse) -> Iterator[Frame]:
        return (self._frame(each) for each in self._read(start, stop, on_damage) if each.number >= start)

    def approach(self, start: int) -> Iterator[Frame | None]:
        for each in self._read(start, None, ignore):
            yield self._frame(each)._replace(original=None) if each.number >= start else None

    @property
    def playback_fps(self) -> float:
        return self._header.fps

    def originals(self, start: int, stop: int) -> Iterator[Original]:
        return (each for each in self._read(start, stop, ignore) if each.number >= start)

    @contextmanager
    def open_sound(self, time: float) -> Iterator[SoundSource]:
        """The sound of a clip whose first frame is shown at `time`."""
        with self._open() as (container, stream):
            yield SoundSource(container, float((self._first.pts or 0) * (stream.time_base or 0)) + time)

    def _read(self, start: int, stop: int | None, on_damage: OnDamage) -> Iterator[Original]:
        """The frames up to `stop`, from `start` or from as far before it as decoding has to begin."""
        with self._open() as (container, stream):
            counter = FrameCounter(self.path, stream, lambda: self._index, start, stop, on_damage)
            first, frames = self._enter(container, stream, start, counter)
            presenter = Presenter(stream, first, self.path)
            warned = False
            for frame in frames:
                counter.advance(frame.pts)
                number = counter.number
                if stop is not None and number >= stop:
                    return
                if number >= start and frame.is_corrupt and not warned:
                    logger.warning("%s is damaged at frame %d, which is shown as a player would", self.path, number)
                    warned = True
                yield Original(number, counter.time, Decoded(frame, presenter))
            if counter.number + 1 == stop:
                return
            if counter.fell_short() or self._ends_early(container, stream, counter.time):
                on_damage(f"{self.path} is cut off or damaged after frame {counter.number}")

    def _enter(
        self, container: InputContainer, stream: av.VideoStream, start: int, counter: FrameCounter
    ) -> tuple[av.VideoFrame, Iterator[av.VideoFrame]]:
        """The file's first frame, and the frames from the best place before `start`."""
        on_damage = counter.faults.append
        if start and self._index.stamps:
            counter.use_index()
            return self._first, self._seek(container, stream, start, on_damage)
        frames = decode(stream, counter.counting(packets(container, stream, on_damage)), on_damage)
        first = self._opening(frames)
        return first, chain([first], frames)

    def _seek(
        self, container: InputContainer, stream: av.VideoStream, start: int, on_damage: OnDamage
    ) -> Iterator[av.VideoFrame]:
        """Frames from `start` or a little before it."""
        stamps = self._index.stamps
        entries = self._index.entries
        wanted = stamps[min(start, len(stamps) - 1)]
        nearest = bisect_right(entries, start) - 1

        def hurried(source: Iterable[av.Packet]) -> Iterator[av.Packet]:
            for packet in dropwhile(lambda packet: not packet.is_keyframe, source):
                if stream.codec_context.name in _SKIPPING:
                    stream.codec_context.skip_frame = "NONREF" if (packet.pts or 0) < wanted else "DEFAULT"
                yield packet

        # Some containers land after the place that was asked for, so earlier ones are tried in turn.
        before_all = stamps[0] - int(10 / (stream.time_base or 1))
        for place in [*(stamps[entry] for entry in entries[nearest::-1][:3]), before_all]:
            try:
                container.seek(place, stream=stream)
            except av.FFmpegError:
                continue
            frames = decode(stream, hurried(packets(container, stream, on_damage)), on_damage)
            first = next(frames, None)
            if first is not None and ((first.pts or 0) <= wanted or place == before_all):
                return chain([first], frames)
        raise InputError(f"{self.path} cannot be read from frame {start}")

    def _ends_early(self, container: InputContainer, stream: av.VideoStream, last: float) -> bool:
        """Whether the file stops well short of the length in its header, which may be a frame or two out."""
        kinds = container.format.name.split(",")
        if not {"mov", "avi", "matroska"}.intersection(kinds):  # other containers only estimate their length
            return False
        period = 1 / frame_rate(stream)
        promised = stream.frames * period if stream.frames else (container.duration or 0) / av.time_base
        if promised - last < 3.5 * period:
            return False
        # Edits and a varying rate leave all the packets there, and sound may outlast the picture.
        found, reached = self._count_packets()
        has_all_packets = 0 < stream.frames <= found + 2
        return not has_all_packets and promised - reached > max(2.5 * period, 0.2)

    def _count_packets(self) -> tuple[int, float]:
        """The number of the video's packets, and the time in seconds that those of any stream reach."""
        found = 0
        reached = 0.0
        with self._open() as (container, stream):
            for packet in packets(container, None, ignore):
                if packet.stream_index == stream.index:
                    found += 1
                end = (packet.pts or 0) + (packet.duration or 0)
                reached = max(reached, float(end * (packet.time_base or 0)))
        return found, reached

    def frames_at(self, times: Iterable[float]) -> Iterator[Frame]:
        """The frame nearest to each time in seconds."""
        for number in (self.number_at(time, self.path.parent) for time in times):
            yield from self.frames(number, number + 1)
