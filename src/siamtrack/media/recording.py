"""The frames of a live source that were kept in a file, so that they can be read again."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

from siamtrack.media.footage import OnDamage
from siamtrack.media.originals import Original
from siamtrack.media.video import VideoFile


class Recording(VideoFile):
    """They keep the numbers that they had, with gaps where frames were dropped."""

    def __init__(self, path: Path, numbers: Sequence[int]) -> None:
        super().__init__(path)
        self._numbers = numbers

    def entry(self, number: int) -> int:
        return self._numbers[super().entry(bisect_left(self._numbers, number))]

    def _read(self, start: int, stop: int | None, on_damage: OnDamage) -> Iterator[Original]:
        end = None if stop is None else bisect_left(self._numbers, stop)
        for original in super()._read(bisect_left(self._numbers, start), end, on_damage):
            yield original._replace(number=self._numbers[original.number])
