"""MOTChallenge's text files, which count frames, targets and classes from 1.

As one file, it is for the scoring tools: pixels count from 1, and the class is always 1, since TrackEval drops or
refuses any other. The true class goes in the tenth column. As an archive, it is for CVAT, which takes the class from
the eighth column and counts stored pixels from 0.
"""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.collecting import NO_ID, Collector
from siamtrack.formats.pictures import scale_to_shown, scale_to_stored, scaled
from siamtrack.formats.rows import Row, State
from siamtrack.formats.tables import Block, read_numbers
from siamtrack.formats.text import number, read_names, write_names
from siamtrack.media.footage import Footage

logger = logging.getLogger(__name__)
FEWEST_COLUMNS = 6
_COLUMNS = "frame", "id", "x", "y", "w", "h", "score", "class", "visibility", "last"


def class_file(path: Path) -> Path:
    """Where the names of a single file's classes go."""
    return path.with_name(f"{path.stem}.labels.txt")


def _lines(annotation: Annotation, offset: int) -> Iterator[tuple[Row, str]]:
    """Each row that has a box, and its first seven columns."""
    factors = scale_to_stored(annotation.footage)
    for row in annotation.rows:
        if not row.lost:
            x, y, w, h = scaled(row.box, factors)
            yield (
                row,
                f"{row.frame + 1},{row.id + 1},{number(x + offset)},{number(y + offset)},{number(w)},{number(h)},1",
            )


def write_mot(annotation: Annotation) -> Iterator[str]:
    for row, start in _lines(annotation, 1):
        yield f"{start},1,1,{annotation.class_of(row.id) + 1}\n" if annotation.labels else f"{start},1,1\n"


def write_mot_archive(annotation: Annotation) -> Iterator[tuple[str, Iterator[str] | str]]:
    yield "gt/gt.txt", (f"{start},{annotation.class_of(row.id) + 1},1.0\n" for row, start in _lines(annotation, 0))
    yield "gt/labels.txt", write_names(annotation.classes)


def _labels(block: Block, names: list[str] | None) -> list[str]:
    """Ten columns without names end in a place in the world, and not in a class."""
    has_ten = any(block.texts("last"))
    if has_ten and names is None:
        return [""] * len(block)
    column = "last" if has_ten else "class"
    classes = np.nan_to_num(block.wholes(column, -1), nan=-1).astype(int)
    if names is None:
        return [f"class {each}" if each > 1 else "" for each in classes.tolist()]
    block.refuse(classes > len(names), column, f"must be one of the {len(names)} classes that have names")
    return [names[each - 1] if each > 0 else "" for each in classes.tolist()]


def _required(block: Block, column: str, least: int) -> Array:
    values = block.wholes(column, least)
    block.refuse(np.isnan(values), column, "must be a number")
    return values


def read_mot(path: Path, footage: Footage) -> Annotation:
    """Ground truth, a tracker's result, or detections, whose ids are -1."""
    archived = path.with_name("labels.txt")
    from_archive = path.name.lower() == "gt.txt" and archived.is_file() and not class_file(path).is_file()
    listing = archived if from_archive else class_file(path)
    names = read_names(listing) if listing.is_file() else None
    blocks = read_numbers(path, _COLUMNS)
    first = next(blocks)
    # The archives of siamtrack 0.2 count pixels from 1. They spell the visibility 1, where CVAT spells it 1.0.
    offset = 0 if from_archive and first.texts("visibility")[0] != "1" else 1
    factors = scale_to_shown(footage.stored_size, footage, path)
    collector = Collector(path, footage)
    ignored = 0
    for block in chain([first], blocks):
        unwanted = (block.numbers("score") == 0) & (_required(block, "id", NO_ID) != NO_ID)
        ignored += int(unwanted.sum())
        if unwanted.all():
            continue
        if unwanted.any():
            block = block.pick(np.flatnonzero(~unwanted).tolist())
        ids = block.wholes("id", NO_ID)
        scores = np.nan_to_num(block.numbers("score"), nan=1)
        scores[(scores == -1) & (ids != NO_ID)] = 1  # a result without scores
        boxes = (block.boxes() - [offset, offset, 0, 0]) * np.tile(factors, 2)
        states = np.where(scores >= 1, State.GIVEN, State.TRACKED)
        frames = _required(block, "frame", 1) - 1
        collector.add_columns(block.lines, frames, ids, boxes, _labels(block, names), scores, states, "")
    if ignored:
        logger.warning("%s marks %d boxes as ignored, so they are left out", path, ignored)
    annotation = collector.finish(empty_frames=())
    if annotation.rows.table["id"].min() > 0:  # some trackers count their ids from 0
        return annotation.renumbered({target: target - 1 for target in annotation.rows.ids})
    return annotation


def find_mot(folder: Path) -> Path | None:
    """The ground truth in a sequence's folder, or else the detections."""
    for name in ("gt/gt.txt", "gt.txt", "det/det.txt", "det.txt"):
        if (folder / name).is_file():
            return folder / name
    return None
