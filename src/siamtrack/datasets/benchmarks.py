"""Recognise a data set by its layout, and read it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets import davis, got10k, nfs, otb, uav123
from siamtrack.datasets.catalogue import name_key
from siamtrack.datasets.lasot import lasot_labels, read_lasot
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.datasets.videos import read_videos
from siamtrack.datasets.vot import read_vot, vot_labels

# Each benchmark's reader, and the files that give its layout away. The more particular layouts come first.
BENCHMARKS: dict[str, tuple[Callable[[Path], Dataset], Callable[[Path], Iterable[Path]]]] = {
    "otb100": (otb.read_otb, lambda root: root.glob(otb.LABELS)),
    "uav123": (uav123.read_uav123, lambda root: root.glob(uav123.LABELS)),
    "got10k": (got10k.read_got10k, lambda root: [*root.glob(got10k.LABELS), *root.glob(f"val/{got10k.LABELS}")]),
    "nfs30": (nfs.read_nfs, lambda root: [*root.glob(nfs.LABELS), *root.glob("anno/nfs_*.txt")]),
    "lasot": (read_lasot, lasot_labels),
    "vot2019": (read_vot, vot_labels),
    "davis": (davis.read_davis, davis.mask_folders),
    "videos": (read_videos, lambda root: [root]),
}


def open_dataset(root: Path, benchmark: str | None = None) -> Dataset:
    """Read the labels under `root`. Without `benchmark`, the layout decides which it is."""
    if not root.is_dir():
        raise InputError(f"the data set folder {root} does not exist")
    root = root.absolute()  # jobs may run in another folder
    if benchmark is None:
        benchmark = next(name for name, (_, signs) in BENCHMARKS.items() if any(signs(root)))
    name = re.sub(r"[-_ ]", "", benchmark.lower())
    if name not in BENCHMARKS:
        raise InputError(f"unknown benchmark {benchmark!r}: use one of {', '.join(BENCHMARKS)}")
    read, _ = BENCHMARKS[name]
    return replace(read(root), name=root.resolve().name)


def open_datasets(roots: Iterable[Path], benchmark: str | None = None) -> Dataset:
    """Several folders of one layout as one data set."""
    first, *others = parts = [open_dataset(root, benchmark) for root in roots]
    if not others:
        return first
    if any(other.benchmark != first.benchmark for other in others):
        layouts = ", ".join(f"{part.name} is {part.benchmark}" for part in parts)
        raise InputError(f"data sets that are scored together need one layout, but {layouts}")
    sequences = [sequence for part in parts for sequence in part.sequences]
    _check_names(sequences)
    found = {sequence.name for sequence in sequences}
    return replace(
        first,
        name="+".join(part.name for part in parts),
        sequences=sequences,
        missing=sorted({name for part in parts for name in part.missing} - found),
        extra=[name for part in parts for name in part.extra],
    )


def two_way(dataset: Dataset) -> Dataset:
    """Each sequence as it is, and played backwards from its last true box."""
    if any(each.polygons is not None or each.first_only for each in dataset.sequences):
        raise InputError("a two-way run needs a true box in every frame, and is not defined for VOT's reset protocol")
    sequences = [*dataset.sequences, *(each.reversed() for each in dataset.sequences)]
    _check_names(sequences)
    return replace(dataset, sequences=sequences, two_way=True)


def _check_names(sequences: list[Sequence]) -> None:
    """Refuse sequences whose result files could not be told apart."""
    seen: dict[str, Sequence] = {}
    for sequence in sequences:
        key = name_key(sequence.name)
        if key in seen:
            raise InputError(f"{seen[key].labels} and {sequence.labels} would share the results {sequence.name}")
        seen[key] = sequence
