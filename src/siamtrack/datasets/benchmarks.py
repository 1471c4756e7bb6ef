"""Recognise a data set by its layout, and read it."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets import got10k, nfs, otb, uav123
from siamtrack.datasets.lasot import lasot_labels, read_lasot
from siamtrack.datasets.sequence import Dataset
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
    "videos": (read_videos, lambda root: [root]),
}


def open_dataset(root: Path, benchmark: str | None = None) -> Dataset:
    """Read the labels under `root`. Without `benchmark`, the layout decides which it is."""
    if not root.is_dir():
        raise InputError(f"the data set folder {root} does not exist")
    root = root.absolute()  # jobs may run in another folder
    if benchmark is None:
        benchmark = next(name for name, (_, signs) in BENCHMARKS.items() if any(signs(root)))
    if (name := re.sub(r"[-_ ]", "", benchmark.lower())) not in BENCHMARKS:
        raise InputError(f"unknown benchmark {benchmark!r}: use one of {', '.join(BENCHMARKS)}")
    return BENCHMARKS[name][0](root)
