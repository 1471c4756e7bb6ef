"""Small annotations to test with."""

from pathlib import Path

import numpy as np
from footages import encode, moving

from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rle import encode_mask
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.tabular import write_csv
from siamtrack.media import open_footage


def small_video(path, frames=10):
    """Videos differ if their lengths do."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    encode(Path(path), moving(frames))
    return open_footage(path)


def ring(x, y, size):
    """With a hole, and a part of its own."""
    rows, columns = np.indices(size[::-1])
    distance = np.hypot(columns - x, (rows - y) * 1.5)
    return ((distance < 16) & (distance > 5)) | (np.hypot(columns - x - 22, rows - y) < 3)


def bar(x, y, size):
    """Slanting."""
    rows, columns = np.indices(size[::-1])
    return (abs(columns - x + rows - y) < 16) & (abs(columns - x - rows + y) < 7)


def with_masks(footage, frames=4):
    """A ring and a bar that move apart."""
    rows = []
    for frame in range(frames):
        for target, pixels in enumerate([ring(20 + frame, 16, footage.size), bar(30, 44 + frame % 4, footage.size)]):
            mask = Mask.from_array(pixels)
            rows.append(Row(frame, footage.times[frame], target, mask.box, 1.0, State.GIVEN, encode_mask(mask)))
    return Annotation(footage, Rows.of(rows), {0: "ring", 1: "bar"})


def save(annotation, path):
    Path(path).write_text("".join(write_csv(annotation)), encoding="utf-8")


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()
