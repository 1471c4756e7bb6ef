"""What an update returns."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, as_polygon
from siamtrack.core.masks import Mask


class _Fields(NamedTuple):
    box: Box  # while the target is lost, the last box that was trusted
    score: float  # from 0 to 1
    lost: bool


class Result(_Fields):
    """Where the target is in one frame. It unpacks into box, score and lost."""

    _make_mask: Callable[[], Mask] | None = None

    def with_mask(self, make_mask: Callable[[], Mask]) -> Result:
        """This result with a mask, which is made only if it is asked for."""
        result = Result(*self)
        result._make_mask = make_mask
        return result

    @cached_property
    def compact_mask(self) -> Mask | None:
        """The mask within its bounds, or None from a tracker without masks."""
        return self._make_mask() if self._make_mask else None

    @property
    def mask(self) -> Array:
        """Bool, of the frame's height x width. It is all False while the target is lost."""
        return self._required_mask().to_array()

    @property
    def rotated_box(self) -> Array:
        """The four corners (4, 2) of the smallest rectangle round the mask, or those of `box` if the mask is empty."""
        corners = self._required_mask().rotated_box()
        return np.reshape(as_polygon(self.box), (4, 2)) if corners is None else corners

    def _required_mask(self) -> Mask:
        if self.compact_mask is None:
            raise InputError("this result has no mask: make the tracker with masks=True")
        return self.compact_mask
