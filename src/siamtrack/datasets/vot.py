"""VOT2019: `<name>/color/00000001.jpg` (older copies have no `color/`), `groundtruth.txt` and `.tag` files."""

import re
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, as_polygon
from siamtrack.datasets.catalogue import Entry, catalogue, loose_labels, official
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_flags, read_rows, read_text
from siamtrack.media import open_footage
from siamtrack.media.folders import IMAGE_SUFFIXES, list_files

TAGS = ("camera_motion", "illum_change", "motion_change", "size_change", "occlusion")


def vot_labels(root: Path) -> list[Path]:
    """The toolkit's workspace keeps its sequences one folder down."""
    return [*root.glob("*/groundtruth.txt"), *root.glob("sequences/*/groundtruth.txt")]


def upright_boxes(polygons: Array) -> Array:
    """For rotated rectangles (N, 8), upright boxes (N, 4) of about the same area, as PySOT starts from."""
    corners = polygons.reshape(-1, 4, 2)
    extent = np.ptp(corners, axis=1)
    sides = np.linalg.norm(np.diff(corners[:, :3], axis=1), axis=2)
    size = np.sqrt(sides.prod(1) / np.maximum(extent.prod(1), 1e-9))[:, None] * extent + 1
    return np.hstack([corners.mean(1) - size / 2, size])


def _size(name: str, folder: Path, source: Path) -> tuple[int, int]:
    """Overlap is cut at the frame's edge, so scoring needs its size even where there are no frames."""
    if list_files(source, IMAGE_SUFFIXES):
        height, width = next(iter(open_footage(source))).image.shape[:2]
        return width, height
    meta = dict(re.findall(r"(\w+)=(\d+)", read_text(folder / "sequence"))) if (folder / "sequence").is_file() else {}
    if "width" in meta and "height" in meta:
        return int(meta["width"]), int(meta["height"])
    if size := catalogue("vot2019").get(name, Entry()).size:
        return size
    raise InputError(f"the frame size of {name} is unknown: {source} has no frames")


def _sequence(name: str, labels: Path) -> Sequence:
    folder = labels.parent
    rows = read_rows(labels, (4, 8))
    source = folder / "color" if (folder / "color").is_dir() else folder
    polygons = np.array(list(map(as_polygon, rows)))
    boxes = np.array([row if len(row) == 4 else box for row, box in zip(rows, upright_boxes(polygons), strict=True)])
    tags = {tag: np.zeros(len(rows), bool) for tag in TAGS}  # a file may be missing or short
    for tag in TAGS:
        path = folder / f"{tag}.tag"
        if path.is_file():
            flags = read_flags(path)[: len(rows)]
            tags[tag][: len(flags)] = flags
    return Sequence(name, source, labels, boxes, size=_size(name, folder, source), polygons=polygons, tags=tags)


def read_vot(root: Path) -> Dataset:
    native = ((path.parent.name, path) for path in vot_labels(root))
    labels = official(native, "vot2019") or loose_labels(root, "vot2019")
    return Dataset.checked("vot2019", root, [_sequence(*item) for item in labels.items()], catalogue("vot2019"))
