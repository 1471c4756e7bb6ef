"""OTB-100: `<Name>/img/0001.jpg` and `<Name>/groundtruth_rect.txt`, or `.1.txt` and `.2.txt` for two targets."""

from pathlib import Path

from siamtrack.datasets.catalogue import Entry, catalogue, loose_labels, official
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_boxes, read_text

LABELS = "*/groundtruth_rect*.txt"
TIGER1_ROWS = 354  # the standard run leaves out the first five


def read_otb(root: Path) -> Dataset:
    files = (path for path in root.glob(LABELS) if not (path.parent.name == "Human4" and not read_text(path).strip()))
    named = ((path.parent.name + "".join(path.suffixes[:-1]).replace(".", "-"), path) for path in files)
    sequences = []
    for name, labels in (official(named, "otb100") or loose_labels(root, "otb100")).items():
        entry, boxes = catalogue("otb100").get(name, Entry()), read_boxes(labels)
        if name == "Tiger1" and len(boxes) == TIGER1_ROWS:
            boxes = boxes[5:]
        attributes = frozenset(entry.attributes.split())
        sequences.append(
            Sequence(name, labels.parent / "img", labels, boxes, first_image=entry.first_image, attributes=attributes)
        )
    return Dataset.checked("otb100", root, sequences, catalogue("otb100"))
