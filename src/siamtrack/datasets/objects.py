"""Labelled objects in pictures that can be fetched in any order, as training needs them."""

import math
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image
from siamtrack.core.masks import Mask
from siamtrack.formats.polygons import joined, outlines
from siamtrack.media.stills import decode_image

_MOST_CORNERS = 120  # of each part of an outline


class ImageLocation(NamedTuple):
    """An image file, or a member of a zip archive."""

    file: str
    member: str | None = None

    def __str__(self) -> str:
        return self.file if self.member is None else f"{self.file}/{self.member}"


class PictureReader:
    """Keeps archives open, since opening one takes longer than reading a picture."""

    def __init__(self) -> None:
        self._archives: dict[tuple[int, str], zipfile.ZipFile] = {}

    def read(self, picture: ImageLocation) -> Image:
        if picture.member is None:
            return decode_image(Path(picture.file).read_bytes(), picture)
        key = os.getpid(), picture.file  # forked workers must not share a position in the file
        if key not in self._archives:
            self._archives[key] = zipfile.ZipFile(picture.file)
        return decode_image(self._archives[key].read(picture.member), picture)


@dataclass(frozen=True, slots=True)
class LabelledObject:
    """One object, with a box in each of its pictures. A still photograph makes a track of length one."""

    pictures: Sequence[ImageLocation]
    boxes: Array  # (N, 4)
    category: str = ""
    outlines: Sequence[Array | None] = ()  # if there are any, a polygon (K, 2) or None for each box
    relative: bool = False  # the boxes are fractions of the picture's size
    bounds: tuple[float, float] = (math.inf, math.inf)  # the pictures' width and height, where the labels give them

    def box(self, index: int, image: Image) -> Box:
        """In the pixels of its picture."""
        return Box(*(self.boxes[index] * (np.tile(image.shape[1::-1], 2) if self.relative else 1)).tolist())


Scene = list[LabelledObject]  # the tracks of one video or photograph


def outline_of(mask: Mask) -> Array | None:
    """One polygon for all of a mask's parts and holes."""
    parts = [part[:: math.ceil(len(part) / _MOST_CORNERS)] for part in outlines(mask)]
    return joined(parts).astype(np.float32) if parts else None
