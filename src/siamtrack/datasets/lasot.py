"""LaSOT: `<class>/<class>-<n>/` holds `img/`, `groundtruth.txt`, `full_occlusion.txt` and `out_of_view.txt`."""

from pathlib import Path

import numpy as np

from siamtrack.datasets.catalogue import Entry, catalogue, loose_labels, official, read_names
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_boxes, read_frame_flags


def lasot_labels(root: Path) -> list[Path]:
    """The download of the test videos alone has no class folders."""
    marked = (path.with_name("groundtruth.txt") for path in root.glob("*-*/out_of_view.txt"))
    return [path for path in marked if path.is_file()] or list(root.glob("*/*-[0-9]*/groundtruth.txt"))


def _sequence(name: str, labels: Path) -> Sequence:
    boxes = read_boxes(labels)
    folder = labels.parent
    if labels.name == "groundtruth.txt":
        files = [folder / "full_occlusion.txt", folder / "out_of_view.txt"]
    else:  # the evaluation kit's layout
        files = [folder / "absent" / f"{name}.txt"]
    absent = np.any([read_frame_flags(path, len(boxes)) for path in files], 0)
    attributes = frozenset(catalogue("lasot").get(name, Entry()).attributes.split())
    return Sequence(name, folder / "img", labels, boxes, absent, attributes=attributes)


def read_lasot(root: Path, split: str = "test") -> Dataset:
    """The 280 test videos, or for training all the others."""
    labels = official(((path.parent.name, path) for path in lasot_labels(root)), "lasot") or loose_labels(root, "lasot")
    listing = root / "testing_set.txt"
    test = set(read_names(listing) if listing.is_file() else catalogue("lasot"))
    if split == "test":
        chosen = [name for name in labels if name in test]
    else:
        chosen = [name for name in labels if name not in test and name not in catalogue("lasot")]
    sequences = [_sequence(name, labels[name]) for name in chosen]
    return Dataset.checked("lasot", root, sequences, catalogue("lasot") if split == "test" else chosen)
