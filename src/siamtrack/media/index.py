"""What a video's packets say about its frames, without decoding them."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import av
from av.container import InputContainer

from siamtrack.media.decoding import frame_rate, packets

_REORDERED = 16  # the most frames by which a video's order of decoding differs from its order of showing
_FRAMING = 200  # bytes that may lie between two packets of a sound Matroska file


class Index(NamedTuple):
    times: list[float]
    stamps: list[int]  # empty if the file's stamps do not identify its frames
    entries: list[int]  # the numbers of the key frames
    breaks: frozenset[int] = frozenset()  # frames before which others were lost without trace, and so have no numbers
    whole: bool = True  # whether the packets can be read to the file's end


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
                self.stamps.append(stamp := packet.pts or 0)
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
            yield packet, packet.is_corrupt or (packed and end is not None and place - end > _FRAMING)
            end = max(place, end or 0) + packet.size  # several may share one place

    def breaks(self, stamps: list[int]) -> frozenset[int]:
        """The frames that follow lost ones. A pause in the stamps with no damage near it is only a varying rate."""
        places = {bisect_left(stamps, stamp) for stamp in self._suspects}
        near = {place + offset for place in places for offset in range(-_REORDERED, _REORDERED + 1)}
        return frozenset(n for n in near if 0 < n < len(stamps) and stamps[n] - stamps[n - 1] > self._pause)
