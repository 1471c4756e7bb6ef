"""UAV123: `data_seq/UAV123/<folder>/000001.jpg`, `anno/UAV123/<name>.txt` and `anno/UAV123/att/<name>.txt`."""

import re
from itertools import compress
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets.catalogue import Entry, catalogue, loose_labels, official
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import read_boxes, read_flags

LABELS = "anno/UAV123/*.txt"
ATTRIBUTES = ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB")


def _attributes(path: Path) -> frozenset[str]:
    if not path.is_file():
        return frozenset()
    flags = read_flags(path)
    if len(flags) != len(ATTRIBUTES):
        raise InputError(f"{path} has {len(flags)} flags, not {len(ATTRIBUTES)}")
    return frozenset(compress(ATTRIBUTES, flags))


def _sequence(root: Path, name: str, labels: Path) -> Sequence:
    video = re.sub(r"_\d+$", "", name)  # bird1_1 to bird1_3 are parts of bird1
    return Sequence(
        name,
        root / "data_seq" / "UAV123" / video,
        labels,
        read_boxes(labels),
        first_image=catalogue("uav123").get(name, Entry()).first_image or 1,
        attributes=_attributes(labels.parent / "att" / labels.name),
        video=video,
    )


def read_uav123(root: Path) -> Dataset:
    native = ((path.stem, path) for path in root.glob(LABELS) if not path.name.startswith("."))
    files = official(native, "uav123") or loose_labels(root, "uav123")
    sequences = [_sequence(root, name, labels) for name, labels in files.items()]
    return Dataset.checked("uav123", root, sequences, catalogue("uav123"))
