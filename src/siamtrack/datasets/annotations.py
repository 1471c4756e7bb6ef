"""Labels in any of the annotation formats, as a sequence for each target."""

import logging
from itertools import compress
from pathlib import Path

import numpy as np

from siamtrack.annotation.linking import link
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.datasets.masks import EncodedMasks
from siamtrack.datasets.sequence import Sequence
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.boxes import read_boxes
from siamtrack.formats.registry import format_of, read_annotation
from siamtrack.formats.rows import Rows, State
from siamtrack.formats.tables import BOX, CORNERS, header_of, lacking
from siamtrack.media import open_footage
from siamtrack.media.footage import Footage
from siamtrack.tracker import MultiTracker

logger = logging.getLogger(__name__)
BOX_SUFFIXES = {".txt", ".csv"}


class _NoFootage(Footage):
    """Stands in for a video that is not there. As with a live one, nothing is known of its length."""

    live = True
    name = "the video"


def is_box_file(labels: Path, source: Path | None) -> bool:
    """Whether the labels are one target's, with a row for each frame, and no column that says otherwise."""
    if labels.suffix.lower() not in BOX_SUFFIXES or labels.is_dir():
        return False
    if source and format_of(labels) != "csv":
        return False
    columns = header_of(labels)
    if lacking(columns, BOX) or not columns & {"frame", "time"}:
        return not (source and "lost" in columns)
    if columns & {"id", "lost", "state", *CORNERS[2:]}:
        return False
    # One row for each frame needs no numbers, and those that it has may count from 1.
    return source is None or len(read_boxes(labels)) == len(open_footage(source).times)


def _known_frames(annotation: Annotation, rows: Rows) -> Array:
    """Flags for the frames in which a target has a box, or is known to be absent. A lost one may well be there."""
    frames = rows.table["frame"]
    states = rows.table["state"]
    known = np.zeros(annotation.frame_count, bool)
    if annotation.exhaustive:
        known[annotation.covered] = True
    stops = [*frames[1:], len(known)]
    out_of_sight = states == State.OUT_OF_SIGHT  # which holds until the next row
    for start, stop in compress(zip(frames, stops, strict=True), out_of_sight):
        known[start:stop] = True
    known[frames] = out_of_sight | ~rows.lost
    return known


def _masks(labels: Path, annotation: Annotation, seen: Rows) -> EncodedMasks | None:
    """A target's masks, if each of its boxes has one."""
    if annotation.footage.live or not all(seen.table["rle"]):
        return None
    by_frame = dict(zip(seen.table["frame"].tolist(), seen.table["rle"], strict=True))
    return EncodedMasks(labels, by_frame, annotation.frame_count, annotation.size)


def read_targets(labels: Path, source: Path | None, name: str) -> list[Sequence]:
    """Several targets are `<name>.1`, `<name>.2` and so on, for the ids 0, 1 and so on, as in a folder of masks."""
    annotation = read_annotation(labels, open_footage(source) if source else _NoFootage())
    if not annotation.linked:
        if source is None:
            raise InputError(f"{labels} has boxes without ids, and linking them needs the video beside it")
        logger.warning("%s has no ids, so its boxes are linked into tracks by tracking with base", labels)
        annotation = link(annotation, MultiTracker())
    several = len(annotation.rows.ids) > 1
    sequences = []
    for target, rows in annotation.rows.by_target():
        seen = rows.where(~rows.lost)
        if not seen:
            continue
        boxes = np.full((annotation.frame_count, 4), np.nan)
        boxes[seen.table["frame"]] = seen.boxes
        sequence = Sequence(
            f"{name}.{target + 1}" if several else name,
            source or labels.with_suffix(".mp4"),
            labels,
            boxes,
            unlabelled=~_known_frames(annotation, rows),
            masks=_masks(labels, annotation, seen),
        )
        sequences.append(sequence)
    if not sequences:
        raise InputError(f"{labels} has no box that is not marked lost")
    return sequences
