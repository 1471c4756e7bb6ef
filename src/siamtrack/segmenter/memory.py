"""What the segmenter remembers of one target: the crops that the user marked, and a few recent ones."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from siamtrack.core.geometry import Array

PROMPTED_AGE = 6  # the time code that SAM 2 gives to a frame with a prompt
_POINTER_SPAN = 15  # the age at which a pointer's time code is 1


class MemoryEntry(NamedTuple):
    """Some cells of one crop. Attention's cost grows with their number, and the background needs few."""

    values: Array  # (N, 64)
    cells: Array
    log_weights: Array
    pointer: Array

    @classmethod
    def thinned(cls, values: Array, logits: Array, pointer: Array) -> MemoryEntry:
        """Keep the cells on and round the mask, and one in four of the others, which then counts four times."""
        grid = math.isqrt(len(values))
        touched = (logits > 0).reshape(grid, 4, grid, 4).any((1, 3))
        near = sliding_window_view(np.pad(touched, 1), (3, 3)).any((2, 3))
        kept = np.array(near)
        kept[::2, ::2] = True
        cells = np.flatnonzero(kept)
        log_weights = np.where(near.ravel()[cells], 0, math.log(4)).astype(np.float32)
        return cls(values[cells], cells, log_weights, pointer)


class Memory:
    """The recent crops lie ever further apart, so that the oldest was seen before any slow drift began."""

    def __init__(self, recent: int, spacing: int) -> None:
        self._prompted: list[MemoryEntry] = []
        self._recent: list[MemoryEntry] = []  # the latest first
        self._most = recent
        self._spacing = spacing
        self._added = 0

    def add(self, entry: MemoryEntry) -> None:
        """Each slot hands its crop on to the next one time in `spacing`."""
        slot = 0
        while slot < min(len(self._recent), self._most - 1) and self._added % self._spacing ** (slot + 1) == 0:
            slot += 1
        if len(self._recent) < self._most:
            slot = len(self._recent)
        self._recent = [entry, *self._recent[:slot], *self._recent[slot + 1 :]]
        self._added += 1

    def add_prompted(self, entry: MemoryEntry) -> None:
        """The first prompt and the latest are kept. The recent crops go, since they may be what was corrected."""
        self._prompted[1:] = [entry]
        self._recent.clear()

    def inputs(self) -> dict[str, Array]:
        """Those of the step `attend`."""
        entries = [*self._prompted, *self._recent]
        ages = [PROMPTED_AGE] * len(self._prompted) + list(range(len(self._recent)))
        return {
            "memory": np.concatenate([entry.values for entry in entries]),
            "cells": np.concatenate([entry.cells for entry in entries]).astype(np.int64),
            "ages": np.repeat(ages, [len(entry.cells) for entry in entries]).astype(np.int64),
            "log_weights": np.concatenate([entry.log_weights for entry in entries]),
            "pointers": np.stack([entry.pointer for entry in entries]),
            "pointer_ages": (np.array(ages, np.float32) + 1) / _POINTER_SPAN,
        }
