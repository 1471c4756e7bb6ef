"""A place in the footage. It moves by one decoded frame at a time, so it can turn to another goal at once."""

from collections.abc import Iterator

from siamtrack.core.errors import InputError
from siamtrack.media.footage import Footage, Frame

OPENING = 12  # frames that could be decoded in the time that it takes to open the footage again
HURRIED = 2 / 3  # the cost of a frame that is only passed, over that of one that is given


class Cursor:
    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self.drop()

    def drop(self) -> None:
        """Let go of the decoder."""
        self._frames: Iterator[Frame | None] = iter(())
        self._next = -1  # every frame from this one on is still to come
        self._arrived = False  # whether it has given a frame since it set out
        self._missed = range(0)  # the latest frames that did not come in their turn

    def is_near(self, number: int) -> bool:
        return self._arrived and 0 <= number - self._next <= OPENING

    def advance(self, number: int, lead: int = 0) -> Frame | None:
        """Decode one more frame on the way to `number`. Setting out afresh, it gives `lead` frames before that too."""
        if number in self._missed:
            raise InputError(f"frame {number} is damaged")
        entry = self._footage.entry(number)
        start = max(entry, number - lead)
        lies_ahead = 0 <= self._next <= number
        cost_afresh = OPENING + HURRIED * (start - entry)
        if not lies_ahead or start - self._next > cost_afresh:
            self.drop()
            self._frames = self._footage.approach(start)
            self._next = start
        try:
            frame = next(self._frames)
        except StopIteration:
            self.drop()
            raise InputError(f"frame {number} is damaged") from None
        except Exception:
            self.drop()
            raise
        if frame:
            self._missed = range(self._next, frame.number) or self._missed
            self._next = frame.number + 1
            self._arrived = True
        return frame
