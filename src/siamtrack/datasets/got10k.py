"""GOT-10k: `<split>/list.txt` and `<split>/<video>/` with its frames, `groundtruth.txt`, labels and `meta_info.ini`."""

import re
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets.catalogue import read_names
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_boxes, read_frame_flags, read_text

LABELS = "GOT-10k_*/groundtruth.txt"
SPLIT_SIZES = {"Train": 9335, "Val": 180, "Test": 180}


def _sequence(labels: Path) -> Sequence:
    folder = labels.parent
    boxes = read_boxes(labels)
    if "_Test_" in folder.name:
        return Sequence(folder.name, folder, labels, boxes, first_only=len(boxes) == 1)
    meta = read_text(folder / "meta_info.ini")
    size = re.search(r"resolution\s*:\s*\((\d+),\s*(\d+)\)", meta)
    if not size:
        raise InputError(f"{folder / 'meta_info.ini'} has no line like 'resolution: (1920, 1080)'")
    return Sequence(
        folder.name,
        folder,
        labels,
        boxes,
        absent=read_frame_flags(folder / "cover.label", len(boxes)) == 0,
        attributes=frozenset(kind.strip() for kind in re.findall(r"root_class\s*:(.+)", meta)),
        size=(int(size[1]), int(size[2])),
    )


def read_got10k(root: Path, split: str = "val") -> Dataset:
    """Read `root` if it is one split's folder, and otherwise its `split`."""
    folder = root / split if (root / split).is_dir() else root
    sequences = [_sequence(labels) for labels in sorted(folder.glob(LABELS))]
    expected = read_names(folder / "list.txt") if (folder / "list.txt").is_file() else []
    for kind, count in SPLIT_SIZES.items():
        if any(f"_{kind}_" in sequence.name for sequence in sequences):
            if split == "train" and kind != "Train":
                raise InputError(f"{folder} is GOT-10k's {kind.lower()} split, which is not for training")
            expected += [f"GOT-10k_{kind}_{number:06}" for number in range(1, count + 1)]
    return Dataset.checked("got10k", folder, sequences, expected)
