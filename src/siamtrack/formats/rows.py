"""A row says where one target is in one frame. Many rows are kept in columns, at 65 bytes each."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box
from siamtrack.core.masks import Mask
from siamtrack.formats.rle import decode_mask

CHUNK = 10_000  # rows that are Python objects at a time
COLUMNS = np.dtype(
    [
        ("frame", "i4"),
        ("time", "f8"),
        ("id", "i4"),
        *((name, "f8") for name in ("x", "y", "w", "h", "score")),
        ("state", "u1"),
        ("rle", "O"),
    ]
)


class State(IntEnum):
    """The last two hold until the target's next row. A frame with no row is otherwise not tracked."""

    GIVEN = 0  # by a person or a file
    TRACKED = 1
    LOST = 2  # the tracker failed, so the target may well be there
    OUT_OF_SIGHT = 3  # a person said so
    UNTRACKED = 4

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", "-")


class Row(NamedTuple):
    frame: int
    time: float
    id: int
    box: Box  # unless it is given or tracked, the last box that was
    score: float
    state: State
    rle: str = ""  # the mask as `encode_mask` writes it, if there is one

    @property
    def lost(self) -> bool:
        """Whether the box is not to be used, for any reason."""
        return self.state >= State.LOST

    @property
    def mask(self) -> Mask | None:
        return decode_mask(self.rle)


def _packed(rows: Iterable[Row]) -> Array:
    return np.fromiter(((*row[:3], *row.box, *row[4:]) for row in rows), COLUMNS)


def _pairs(table: Array) -> Array:
    """One number for each frame and target, which sorts as they do."""
    return table["frame"].astype(np.int64) << 32 | table["id"]


class Rows:
    """Rows in order of frame and target, with at most one for each pair."""

    def __init__(self, table: Array) -> None:
        """`table` has the type `COLUMNS`. Where it has several rows for one frame and target, the last stands."""
        pairs = _pairs(table)
        if (np.diff(pairs) <= 0).any():
            from_end = np.unique(pairs[::-1], return_index=True)[1]
            table = table[len(table) - 1 - from_end]
        self.table = table

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Rows:
        return cls(_packed(rows))

    def __len__(self) -> int:
        return len(self.table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and np.array_equal(self.table, other.table)

    def __iter__(self) -> Iterator[Row]:
        states = list(State)
        for start in range(0, len(self), CHUNK):
            for frame, time, target, x, y, w, h, score, state, rle in self.table[start : start + CHUNK].tolist():
                yield Row(frame, time, target, Box(x, y, w, h), score, states[state], rle)

    def __getitem__(self, place: int) -> Row:
        return next(iter(self.where([place])))

    def where(self, chosen: Any) -> Rows:
        """Those that a NumPy index picks."""
        return Rows(self.table[chosen])

    def in_frame(self, number: int) -> Rows:
        frames = self.table["frame"]
        return self.where(slice(bisect_left(frames, number), bisect_right(frames, number)))

    @property
    def boxes(self) -> Array:
        """(N, 4)."""
        return np.column_stack([self.table[name] for name in "xywh"])

    @property
    def lost(self) -> Array:
        return self.table["state"] >= State.LOST

    @property
    def ids(self) -> list[int]:
        return np.unique(self.table["id"]).tolist()

    @property
    def has_masks(self) -> bool:
        return any(self.table["rle"])

    def by_frame(self) -> Iterator[tuple[int, list[Row]]]:
        for frame, rows in groupby(self, lambda row: row.frame):
            yield frame, list(rows)

    def by_target(self) -> Iterator[tuple[int, Rows]]:
        order = np.argsort(self.table["id"], kind="stable")
        ids, starts = np.unique(self.table["id"][order], return_index=True)
        for target, places in zip(ids.tolist(), np.split(order, starts[1:]), strict=False):
            yield target, self.where(places)


class RowBuffer:
    """Collects rows as they come. A later one replaces an earlier one of its frame and target."""

    def __init__(self) -> None:
        self._tables: list[Array] = []
        self._recent: list[Row] = []

    def add(self, rows: Iterable[Row]) -> None:
        self._recent += rows
        if len(self._recent) >= CHUNK:
            self._tables.append(_packed(self._recent))
            self._recent = []

    def rows(self) -> Rows:
        return Rows(np.concatenate([*self._tables, _packed(self._recent)]))


def first_repeat(table: Array) -> int | None:
    """The place of the first row whose frame and target an earlier one has."""
    repeated = np.ones(len(table), bool)
    repeated[np.unique(_pairs(table), return_index=True)[1]] = False
    return int(repeated.argmax()) if repeated.any() else None
