"""One target's rows, spread over every frame from its first to its last."""

from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.formats.rows import Rows, State


class Timeline(NamedTuple):
    frames: range
    states: Array  # a frame with no row is lost, unless the target is out of sight
    scores: Array
    boxes: Array  # (N, 4). Where the target is not seen, on a straight line between the boxes before and after
    masks: Array  # as text, and empty where there is none

    @classmethod
    def of(cls, rows: Rows, dropped: bool = False) -> Timeline:
        """`dropped` says that frames with no row do not exist, as with a live source."""
        table = rows.table
        frames = range(int(table["frame"][0]), int(table["frame"][-1]) + 1)
        numbers = np.array(frames)
        latest = table[np.searchsorted(table["frame"], numbers, "right") - 1]
        has_row = latest["frame"] == numbers
        holds = has_row | (latest["state"] == State.OUT_OF_SIGHT) | dropped
        states = np.where(holds, latest["state"], State.LOST)
        seen = rows if rows.lost.all() else rows.where(~rows.lost)
        boxes = np.column_stack([np.interp(numbers, seen.table["frame"], side) for side in seen.boxes.T])
        return cls(frames, states, latest["score"], boxes, np.where(has_row, latest["rle"], ""))

    @property
    def centres(self) -> Array:
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2
