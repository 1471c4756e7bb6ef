"""Read what any tracker's `update` returns."""

from typing import Any, NamedTuple

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.core.masks import Mask


class Answer(NamedTuple):
    box: Box  # rounded as result files are, so that saved and unsaved runs score the same
    lost: bool
    score: float | None


def read_answer(returned: Any) -> Answer:
    """From a box, something with a `box`, or OpenCV's pair of a flag and a box."""
    box = getattr(returned, "box", returned)
    lost = getattr(returned, "lost", False)
    score = getattr(returned, "score", None)
    try:
        if len(box) == 2:
            found, box = box
            lost = not found
        rounded = Box(*(round(float(value), 3) for value in box))
        return Answer(rounded, bool(lost), None if score is None else float(score))
    except TypeError, ValueError:
        raise InputError(f"update must return a box x, y, w, h, but returned {returned!r}") from None


def read_mask(returned: Any, size: tuple[int, int]) -> Mask:
    """The `mask` of an answer about a frame of this width and height."""
    compact = getattr(returned, "compact_mask", None)
    if compact is not None:
        return compact
    pixels = np.asarray(getattr(returned, "mask", None))
    if pixels.shape != size[::-1]:
        raise InputError("to score masks, update must return something with a mask of the frame's height x width")
    return Mask.from_array(pixels.astype(bool))
