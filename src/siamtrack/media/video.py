"""Read a video file from any frame on."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain, count, dropwhile, islice
from pathlib import Path

import av
from av.container import InputContainer

from siamtrack.core.errors import InputError
from siamtrack.media.decoding import Clock, decode, frame_rate, open_video, packets
from siamtrack.media.footage import Footage, Frame, Report, ignore, refuse
from siamtrack.media.index import Index, Survey
from siamtrack.media.presenting import Presenter

logger = logging.getLogger(__name__)
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
_SKIPPING = {"h264", "hevc", "mpeg2video", "mpeg4"}  # decoders that can stop skipping frames again, as AV1's cannot
_PROBE = 24  # frames that are decoded to see whether each packet is one frame


class VideoFile(Footage):
    """The main video stream of a file."""

    def __init__(self, path: Path) -> None:
        self.path, self.paths, self.name = path, [path], path.name

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return VideoFile, (self.path,)  # a decoded frame cannot be sent to another process

    def _open(self) -> AbstractContextManager[tuple[InputContainer, av.VideoStream]]:
        return open_video(str(self.path.absolute()), self.path, "file")

    @cached_property
    def _header(self) -> tuple[float, int]:
        with self._open() as (_, stream):
            return frame_rate(stream), stream.frames

    @property
    def fps(self) -> float:
        return self._header[0]

    @property
    def expected_frames(self) -> int:
        return self._header[1]

    @property
    def times(self) -> Sequence[float]:
        return self._index.times

    @property
    def regular(self) -> bool:
        return len(set(self._index.stamps)) == len(self.times) and not self._index.breaks

    def entry(self, number: int) -> int:
        return self._index.entries[bisect_right(self._index.entries, number) - 1]

    @cached_property
    def _index(self) -> Index:
        """Made from the packets' stamps where those agree with the first frames, and otherwise by decoding all."""
        with self._open() as (container, stream):
            survey = Survey(container, stream)
        with self._open() as (container, stream):
            faults: list[str] = []
            decoded = (frame.pts for frame in decode(stream, packets(container, stream, ignore), faults.append))
            if not (first := list(islice(decoded, _PROBE))):
                raise InputError(f"{self.path} has no frames")
            stamps = sorted(each for each in survey.stamps if first[0] is not None and each >= first[0])
            agreed = [stamp for stamp in stamps if stamp in first] if faults else stamps[: len(first)]
            # An MPEG program stream stamps only some frames, and FFmpeg's guesses for the rest change after a seek.
            if not survey.ordered or agreed != first or container.format.name == "mpeg":
                return Index(list(map(Clock(stream), chain(first, decoded))), [], [0])
            entries = sorted({0, *(bisect_left(stamps, stamp) for stamp in survey.keys)})
            return Index(list(map(Clock(stream), stamps)), stamps, entries, survey.breaks(stamps), not survey.faults)

    def _opening(self, decoded: Iterator[av.VideoFrame]) -> av.VideoFrame:
        if (first := next(decoded, None)) is None:
            raise InputError(f"{self.path} has no frames")
        return first

    @cached_property
    def _first(self) -> av.VideoFrame:
        """It decides how all frames are shown, wherever reading starts."""
        with self._open() as (container, stream):
            return self._opening(decode(stream, packets(container, stream, ignore), ignore))

    def frames(self, start: int = 0, stop: int | None = None, report: Report = refuse) -> Iterator[Frame]:
        yield from filter(None, self._read(start, stop, report))

    def approach(self, start: int) -> Iterator[Frame | None]:
        return self._read(start, None, ignore)

    def _read(self, start: int, stop: int | None, report: Report) -> Iterator[Frame | None]:
        with self._open() as (container, stream):
            faults: list[str] = []
            clock, number, time, warned, fed = Clock(stream), -1, 0.0, False, count()
            if start and (sought := self._seek(container, stream, start, faults.append)):
                first, decoded, index = self._first, sought, self._index
            else:
                counted = (packet for packet, _ in zip(packets(container, stream, faults.append), fed, strict=False))
                decoded, index = decode(stream, counted, faults.append), None
                decoded = chain([first := self._opening(decoded)], decoded)
            show = Presenter(stream, first, self.path)
            period = 1 / frame_rate(stream)
            for frame in decoded:
                number, earlier, time = number + 1, time, clock(frame.pts)
                # Counting gives the numbers until there is a sign that frames are missing.
                if index is None and (faults or time - earlier > 1.5 * period):
                    index = self._index
                if index and index.stamps and frame.pts is not None:
                    expected = max(number, start)
                    if index.stamps[number : number + 1] != [frame.pts]:  # two frames may share a stamp
                        number = min(bisect_left(index.stamps, frame.pts), len(index.times) - 1)
                    time = index.times[number]
                    if (gone := min(number, stop or number) - expected) > 0:
                        report(f"{self.path} is damaged: {gone} frames from frame {expected} on cannot be decoded")
                    if number in index.breaks and start < number < (stop or len(index.times)):
                        report(f"{self.path} is damaged: frames between {earlier:g} and {time:g} s are missing")
                elif faults and number >= start:
                    report(f"{self.path} is damaged near frame {number}, so later frames may be numbered too low")
                    faults.clear()
                if stop is not None and number >= stop:
                    return
                if number >= start and frame.is_corrupt and not warned:
                    logger.warning("%s is damaged at frame %d, which is shown as a player would", self.path, number)
                    warned = True
                yield Frame(number, time, show(frame)) if number >= start else None
            # PyAV hides an error among the last few frames, so only their count shows it.
            index = index or (self._index if next(fed) > number + 1 else None)
            vouched = index and index.whole and index.stamps
            unread = (index and number + 1 < len(index.stamps)) or (faults and not vouched)
            if number + 1 != stop and (unread or self._ends_early(container, stream, time)):
                report(f"{self.path} is cut off or damaged after frame {number}")

    def _seek(
        self, container: InputContainer, stream: av.VideoStream, start: int, report: Report
    ) -> Iterator[av.VideoFrame] | None:
        """Frames from `start` or a little before it. None, and no move, if the file cannot be entered midway."""
        stamps, entries = self._index.stamps, self._index.entries
        if not stamps:
            return None
        wanted, nearest = stamps[min(start, len(stamps) - 1)], bisect_right(entries, start) - 1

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
            decoded = decode(stream, hurried(packets(container, stream, report)), report)
            if (first := next(decoded, None)) is not None and ((first.pts or 0) <= wanted or place == before_all):
                return chain([first], decoded)
        raise InputError(f"{self.path} cannot be read from frame {start}")

    def _ends_early(self, container: InputContainer, stream: av.VideoStream, last: float) -> bool:
        """Whether the file stops well short of the length in its header, which may be a frame or two out."""
        period, kinds = 1 / frame_rate(stream), container.format.name.split(",")
        if not {"mov", "avi", "matroska"}.intersection(kinds):  # other containers only estimate their length
            return False
        promised = stream.frames * period if stream.frames else (container.duration or 0) / av.time_base
        if promised - last < 3.5 * period:
            return False
        with self._open() as (container, stream):
            found, reached = 0, 0.0
            for each in container.demux():
                found += each.stream_index == stream.index and each.size > 0
                reached = max(reached, float(((each.pts or 0) + (each.duration or 0)) * (each.time_base or 0)))
            # Edits and a varying rate leave all the packets there, and sound may outlast the picture.
            return found < (stream.frames or found + 3) - 2 and promised - reached > max(2.5 * period, 0.2)

    def frames_at(self, times: Iterable[float]) -> Iterator[Frame]:
        """The frame nearest to each time in seconds."""
        for number in (self.number_at(time, self.path.parent) for time in times):
            yield from self.frames(number, number + 1)
