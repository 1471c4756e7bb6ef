"""NFS at 30 frames a second: `<name>/30/<name>/00001.jpg` and `<name>/30/<name>.txt`, or pytracking's copy."""

from dataclasses import replace
from pathlib import Path

from siamtrack.datasets.catalogue import Entry, catalogue, loose_labels, official
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_boxes
from siamtrack.media.folders import IMAGE_SUFFIXES, list_files

LABELS = "*/30/*.txt"
RATIO = 8  # 240 frames a second to 30


def _sequence(name: str, labels: Path) -> Sequence:
    """The file under `30/` usually has a row for each of the 240 frames in a second, and gives corners."""
    boxes = read_boxes(labels, columns=[1, 2, 3, 4])
    source = labels.with_suffix("")
    boxes[:, 2:] -= boxes[:, :2]
    images = list_files(source, IMAGE_SUFFIXES) if source.is_dir() else []
    count = len(images) or catalogue("nfs30").get(name, Entry()).frames or len(boxes) / RATIO
    if abs(len(boxes) / count - RATIO) <= 1:
        boxes = boxes[::RATIO]
    if abs(len(boxes) - count) != 1:
        return Sequence(name, source, labels, boxes)
    # A difference of one is the benchmark's own, and the longer side is cut.
    return Sequence(name, source, labels, boxes[: int(count)], first_image=int(images[0].stem) if images else None)


def read_nfs(root: Path) -> Dataset:
    native = official(((path.stem, path) for path in root.glob(LABELS) if not path.name.startswith(".")), "nfs30")
    if native:
        annotation = "the official annotation"
        sequences = [_sequence(name, labels) for name, labels in native.items()]
    else:
        annotation = "a repackaged annotation"
        loose = loose_labels(root, "nfs30").items()
        sequences = [Sequence(name, root / "sequences" / name, labels, read_boxes(labels)) for name, labels in loose]
    return replace(Dataset.checked("nfs30", root, sequences, catalogue("nfs30")), annotation=annotation)
