"""DAVIS: `JPEGImages/480p/<name>/00000.jpg`, with a palette PNG for each frame in `Annotations/480p/<name>/`."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from siamtrack.core.geometry import Box
from siamtrack.core.masks import Mask
from siamtrack.datasets.catalogue import read_names
from siamtrack.datasets.masks import MaskSource, read_target_numbers
from siamtrack.datasets.sequence import Dataset, Sequence


def mask_folders(root: Path) -> list[Path]:
    """One for each video. YouTube-VOS has the same layout without the folder for the resolution."""
    for top in ("Annotations/480p", "Annotations/Full-Resolution", "Annotations"):
        folders = [folder for folder in sorted(root.glob(f"{top}/*")) if any(folder.glob("*.png"))]
        if folders:
            return folders
    return []


def _sequences(root: Path, folder: Path) -> list[Sequence]:
    """One for each target. Its boxes are its masks' bounds."""
    bounds: dict[int, dict[int, Box | None]] = defaultdict(dict)
    frames = 0
    for numbers in read_target_numbers(folder):
        for target in np.unique(numbers[numbers > 0]).tolist():
            bounds[int(target)][frames] = Mask.from_array(numbers == target).box
        frames += 1
    source = root / "JPEGImages" / folder.relative_to(root / "Annotations")
    sequences = []
    for target, by_frame in sorted(bounds.items()):
        boxes = np.full((frames, 4), np.nan)
        boxes[list(by_frame)] = list(by_frame.values())
        name = f"{folder.name}.{target}" if len(bounds) > 1 else folder.name
        sequences.append(Sequence(name, source, folder, boxes, video=folder.name, masks=MaskSource(folder, target)))
    return sequences


def read_davis(root: Path) -> Dataset:
    """The validation videos where `ImageSets/2017/val.txt` lists them, and otherwise all."""
    folders = {folder.name: folder for folder in mask_folders(root)}
    listing = root / "ImageSets" / "2017" / "val.txt"
    wanted = read_names(listing) if listing.is_file() else list(folders)
    sequences = [each for name in wanted if name in folders for each in _sequences(root, folders[name])]
    absent = [name for name in wanted if name not in folders]
    return Dataset.checked("davis", root, sequences, [*absent, *(each.name for each in sequences)])
