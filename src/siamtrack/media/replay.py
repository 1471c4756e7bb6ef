"""Play spans of frames forwards and then backwards, and decode each frame only once."""

import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import takewhile
from typing import cast

from siamtrack.media.footage import Footage, Frame, read_ahead
from siamtrack.media.spill import Slot, Spill

_TURN = object()  # ends each pass


def longest_span(footage: Footage) -> int:
    """In frames. Half a span is decoded ahead, and has to be kept too."""
    return footage.spill_capacity * 2 // 3


def _by_span(frames: Iterable[Frame], spans: Sequence[range]) -> Iterator[tuple[int, Frame]]:
    """Each frame with the place of each span that it is in."""
    first = 0
    for frame in frames:
        while first < len(spans) and spans[first].stop <= frame.number:
            first += 1
        for place, span in enumerate(spans[first : first + 2], first):
            if frame.number in span:
                yield place, frame


def _play(frames: Iterable[Frame], spans: Sequence[range], spill: Spill) -> Iterator[object]:
    """One frame is decoded for every two that are given, so that the decoder works during both passes."""
    source = _by_span(frames, spans)
    decoded: deque[tuple[int, Slot]] = deque()

    def decode_one() -> None:
        place, frame = next(source, (len(spans), None))
        if frame:
            decoded.append((place, spill.put(frame._replace(original=None))))

    def has_frame_of(place: int) -> bool:
        if not decoded:
            decode_one()
        return bool(decoded) and decoded[0][0] == place

    for place in range(len(spans)):
        slots = []
        while has_frame_of(place):
            slots.append(decoded.popleft()[1])
            yield spill.read(slots[-1])
            if len(slots) % 2:
                decode_one()
        yield _TURN
        while slots:
            yield spill.take(slots.pop())
            if len(slots) % 2:
                decode_one()
        yield _TURN


def there_and_back(frames: Iterable[Frame], spans: Sequence[range]) -> Generator[Iterator[Frame]]:
    """For each span, its frames forwards and then its frames backwards. Each pass must be read to its end.

    The spans are in order and have two frames or more, and neighbours share at most one.
    """
    with tempfile.TemporaryFile() as file, closing(read_ahead(_play(frames, spans, Spill(file)))) as played:
        for _ in range(2 * len(spans)):
            yield cast(Iterator[Frame], takewhile(lambda item: item is not _TURN, played))
