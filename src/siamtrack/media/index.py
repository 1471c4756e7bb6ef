"""What a video's packets say about its frames, without decoding them."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from siamtrack.media.decoding import Clock, decode, frame_rate, packets
from siamtrack.media.footage import ignore

_REORDERED = 16  # the most frames by which a video's order of decoding differs from its order of showing
_FRAMING = 200  # bytes that may lie between two packets of a sound Matroska file
_PROBE = 24  # frames that are decoded to see whether each packet is one frame
_LONGEST_HOLE = 1_000_000  # frames. A longer pause is a damaged stamp
_UNEVEN = 0.3  # of a period, by which rounding may move a stamp of a constant rate


class Index(NamedTuple):
    times: list[float]
    stamps: list[int]  # empty if the file's stamps do not identify its frames
    entries: list[int]  # the numbers of the key frames
    breaks: frozenset[int] = frozenset()  # frames before which others were lost without trace, and so have no numbers
    whole: bool = True  # whether the packets can be read to the file's end
    inferred: frozenset[int] = frozenset()  # stamps that are in no packet: those of frames that a hole took


class Survey:
    """One pass over a file."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.stamps: list[int] = []  # in the file's order
        self.keys: set[int] = set()  # the stamps of key frames
        self.ordered = True  # whether all have stamps, and those never start again as in recordings that were joined
        self.faults: list[str] = []
        self._suspects: list[int] = []  # stamps near which the container is broken
        self._pause = 1.5 / frame_rate(stream) / (stream.time_base or 1)
        least = 9 if stream.codec_context.name == "mpeg4" else 1  # its placeholders of a few bytes give no frame
        latest = -math.inf
        for packet, broken in self._packets(container, stream):
            if packet.stream_index == stream.index and packet.size >= least and not packet.is_discard:
                stamp = packet.pts or 0
                self.stamps.append(stamp)
                self.ordered &= packet.pts is not None and (stamp > latest or not packet.is_keyframe)
                latest = max(latest, stamp)
                if packet.is_keyframe:
                    self.keys.add(stamp)
            if broken:
                self._suspects += self.stamps[-1:]
        # A recording of a broadcast ends in the middle of a packet as a matter of course.
        self._suspects = [stamp for stamp in self._suspects if stamp not in self.stamps[-2:]]

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.Packet, bool]]:
        """Each with whether it shows damage. FFmpeg flags that in a transport stream, but skips it in Matroska."""
        packed = "matroska" in container.format.name and "alpha_mode" not in map(str.lower, stream.metadata)
        end = None
        for packet in packets(container, None if packed else stream, self.faults.append):
            place = packet.pos or 0
            skipped = packed and end is not None and place - end > _FRAMING
            yield packet, packet.is_corrupt or skipped
            end = max(place, end or 0) + packet.size  # several may share one place

    def breaks(self, stamps: list[int]) -> frozenset[int]:
        """The frames that follow lost ones. A pause in the stamps with no damage near it is only a varying rate."""
        places = {bisect_left(stamps, stamp) for stamp in self._suspects}
        near = {place + offset for place in places for offset in range(-_REORDERED, _REORDERED + 1)}
        return frozenset(n for n in near if 0 < n < len(stamps) and stamps[n] - stamps[n - 1] > self._pause)


def _lost_stamps(stamps: list[int], breaks: frozenset[int]) -> list[int] | None:
    """The stamps of the frames that were lost at the breaks. None unless a constant rate tells how many they were."""
    steps = np.diff(stamps)
    regular = np.delete(steps, [number - 1 for number in breaks])
    if not regular.size or not regular.min():
        return None
    period = regular.mean()
    if np.abs(steps / period - np.rint(steps / period)).max() > _UNEVEN or np.ptp(regular) > 2 * _UNEVEN * period:
        return None
    if steps.sum() / period - len(steps) > _LONGEST_HOLE:
        return None
    lost: list[int] = []
    for number in breaks:
        count = round(steps[number - 1] / period)
        between = np.linspace(stamps[number - 1], stamps[number], count + 1)[1:-1]
        lost += np.rint(between).astype(np.int64).tolist()
    return lost


def build_index(survey: Survey, container: InputContainer, stream: av.VideoStream) -> Index:
    """From the packets' stamps where those agree with the first frames, and otherwise by decoding all."""
    faults: list[str] = []
    decoded = (frame.pts for frame in decode(stream, packets(container, stream, ignore), faults.append))
    first = list(islice(decoded, _PROBE))
    start = first[0] if first else None
    stamps = [] if start is None else sorted(stamp for stamp in survey.stamps if stamp >= start)
    agreed = [stamp for stamp in stamps if stamp in first] if faults else stamps[: len(first)]
    # An MPEG program stream stamps only some frames, and FFmpeg's guesses for the rest change after a seek.
    if not stamps or not survey.ordered or agreed != first or container.format.name == "mpeg":
        return Index(list(map(Clock(stream), chain(first, decoded))), [], [0])
    breaks = survey.breaks(stamps)
    lost = _lost_stamps(stamps, breaks) if breaks else None
    if lost:
        stamps = sorted(stamps + lost)
        breaks = frozenset()
    entries = sorted({0, *(bisect_left(stamps, stamp) for stamp in survey.keys)})
    return Index(list(map(Clock(stream), stamps)), stamps, entries, breaks, not survey.faults, frozenset(lost or ()))
