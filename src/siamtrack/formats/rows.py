"""What is known of targets in a video: the keyframes that a person gave, and the rows that tracking adds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from siamtrack.core.geometry import Box

DEFAULT_LABEL = "object"


class Keyframe(NamedTuple):
    frame: int
    id: int
    box: Box | None  # None says that the target is out of sight until its next keyframe


class Row(NamedTuple):
    frame: int
    time: float
    id: int
    box: Box
    score: float
    lost: bool


def in_order(rows: Iterable[Row]) -> list[Row]:
    """By frame and target. Where there are several rows for one, the last stands."""
    return sorted({(row.frame, row.id): row for row in rows}.values())


@dataclass(frozen=True)
class Annotation:
    """All that the formats write."""

    rows: Sequence[Row]  # in order
    source: str
    size: tuple[int, int]
    frames: int  # in the whole source
    frame_name: Callable[[int], str]
    labels: Mapping[int, str] = field(default_factory=dict)

    def label(self, target: int) -> str:
        return self.labels.get(target, DEFAULT_LABEL)

    def classes(self) -> dict[str, int]:
        """The labels in alphabetical order, so that videos with the same labels agree, each with its place."""
        names = sorted({self.label(target) for target in {*self.labels, *(row.id for row in self.rows)}})
        return {name: place for place, name in enumerate(names)}

    def by_target(self) -> dict[int, list[Row]]:
        rows = sorted(self.rows, key=lambda row: row.id)
        return {target: list(own) for target, own in groupby(rows, lambda row: row.id)}

    def visible(self, row: Row) -> Box | None:
        """The part of a row's box that is in the picture, unless the target is lost."""
        x, y = max(row.box.x, 0), max(row.box.y, 0)
        w, h = min(row.box.x + row.box.w, self.size[0]) - x, min(row.box.y + row.box.h, self.size[1]) - y
        return Box(x, y, w, h) if min(w, h) > 0 and not row.lost else None

    def seen_by_frame(self) -> dict[int, list[tuple[Row, Box]]]:
        frames = groupby(self.rows, lambda row: row.frame)
        return {frame: [(row, box) for row in rows if (box := self.visible(row))] for frame, rows in frames}
