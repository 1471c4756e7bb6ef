"""Labelled objects in pictures that can be fetched in any order, as training needs them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from siamtrack.core.geometry import Array


class ImageLocation(NamedTuple):
    """An image file, or a member of a zip archive."""

    file: str
    member: str | None = None

    def __str__(self) -> str:
        return self.file if self.member is None else f"{self.file}/{self.member}"


@dataclass(frozen=True, slots=True)
class LabelledObject:
    """One object, with a box in each of its pictures. A still photograph makes a track of length one."""

    pictures: Sequence[ImageLocation]
    boxes: Array  # (N, 4)
    category: str = ""
    outline: Array | None = None  # (K, 2), for stills
    relative: bool = False  # the boxes are fractions of the picture's size
    bounds: tuple[float, float] = (math.inf, math.inf)  # the pictures' width and height, where the labels give them


Scene = list[LabelledObject]  # the tracks of one video or photograph
