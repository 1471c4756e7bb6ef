"""OTB-100: `<Name>/img/0001.jpg` and `<Name>/groundtruth_rect.txt`, or `.1.txt` and `.2.txt` for two targets."""

import re
from collections.abc import Iterator
from pathlib import Path

from siamtrack.datasets.catalogue import Entry, catalogue, loose_labels, official
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_boxes, read_text

LABELS = "*/groundtruth_rect*.txt"
TIGER1_ROWS = 354  # the standard run leaves out the first five


def _native_labels(root: Path) -> Iterator[tuple[str, Path]]:
    for path in root.glob(LABELS):
        if path.parent.name == "Human4" and not read_text(path).strip():
            continue  # the download has an empty file for a first target
        target = "".join(path.suffixes[:-1]).replace(".", "-")
        yield path.parent.name + target, path


def _sequence(name: str, labels: Path) -> Sequence:
    entry = catalogue("otb100").get(name, Entry())
    boxes = read_boxes(labels)
    if name == "Tiger1" and len(boxes) == TIGER1_ROWS:
        boxes = boxes[5:]
    return Sequence(
        name,
        labels.parent / "img",
        labels,
        boxes,
        first_image=entry.first_image,
        attributes=frozenset(entry.attributes.split()),
        video=re.sub(r"-\d$", "", name),
    )


def read_otb(root: Path) -> Dataset:
    files = official(_native_labels(root), "otb100") or loose_labels(root, "otb100")
    sequences = [_sequence(name, labels) for name, labels in files.items()]
    return Dataset.checked("otb100", root, sequences, catalogue("otb100"))
