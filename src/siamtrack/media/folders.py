"""Find the frames in a folder, as cameras and people leave them, and put them in order."""

import logging
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError, listed

logger = logging.getLogger(__name__)
TIFF_SUFFIXES = {".tif", ".tiff"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp", *TIFF_SUFFIXES}
# In a date or a clock such as 12.59.30.25, only the last point can be a decimal one.
_NUMBER = re.compile(r"(\d+(?:\.\d+(?!\.?\d))?)")


def natural_key(name: str) -> list[tuple[int, str]]:
    """Sorts frame2 before frame10, whatever the padding and letter case."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", name.lower())]


def natural_order(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (natural_key(path.stem), path.name))


def list_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """A folder's files of some kinds in natural order, without hidden ones such as macOS's `._` copies."""
    visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return natural_order([path for path in visible if path.suffix.lower() in suffixes])


def _without_strays(paths: list[Path]) -> list[Path]:
    """Among numbered frames, cover.jpg is no frame. But shot.png is, beside shot (1).png."""
    numbered = [path for path in paths if re.search(r"\d", path.stem)]
    if len(numbered) in (0, len(paths)) or 2 * len(numbered) < len(paths):
        return paths
    first = numbered[0].stem.lower()
    strays = {path for path in set(paths) - set(numbered) if not first.startswith(path.stem.lower())}
    if strays:
        logger.warning("left out, since the frames are numbered: %s", listed(path.name for path in strays))
    return [path for path in paths if path not in strays]


def _decimal_key(path: Path) -> list[tuple[Decimal, str]]:
    parts = _NUMBER.split(path.stem.lower())
    return [(Decimal(part), "") if _NUMBER.fullmatch(part) else (Decimal(-1), part) for part in parts]


def _has_times(paths: list[Path]) -> bool:
    """Whether the digits after a point are decimals, as in 0.25 and 0.5, and not a counter, as in 1.9 and 1.10."""
    numbers = [number for path in paths for number in _NUMBER.findall(path.stem)]
    decimals = [number.partition(".")[2] for number in numbers if "." in number]
    longer = [digits for digits in decimals if len(digits) > 1]
    if any(digits.startswith("0") for digits in longer):  # decimals, or a padded counter, which sorts the same way
        return True
    return bool(decimals) and not any(digits.endswith("0") for digits in longer)


def unwrapped(paths: list[Path]) -> list[Path]:
    """Mend natural order for a camera's counter that wraps after 9999."""
    names = [re.fullmatch(r"\D+(\d{4})", path.stem) for path in paths]
    counters = [int(name[1]) for name in names if name]
    if len(counters) < len(paths) or counters[0] > 1 or counters[-1] != 9999:
        return paths
    gaps = np.diff(counters)
    if gaps.max() <= 10 * np.median(gaps):
        return paths
    oldest = gaps.argmax() + 1
    return paths[oldest:] + paths[:oldest]


def _as_taken(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=_decimal_key) if _has_times(paths) else unwrapped(paths)


def list_frames(folder: Path) -> list[Path]:
    """The frames in a folder, in its only subfolder with any, or in a camera's 100CANON, 101CANON and so on."""
    paths = list_files(folder, IMAGE_SUFFIXES)
    for one, other in pairwise(paths):
        if one.stem == other.stem:
            raise InputError(f"{folder} holds both {one.name} and {other.name}: keep one kind of file in it")
    if paths:
        return _as_taken(_without_strays(paths))
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__MACOSX")))
    inner = [path for path in inner if list_files(path, IMAGE_SUFFIXES)]
    if not inner:
        raise InputError(f"{folder} holds no frames (looked for {', '.join(sorted(IMAGE_SUFFIXES))})")
    if len(inner) > 1 and not all(re.fullmatch(r"\d{3}\w{5}", path.name) for path in inner):
        raise InputError(f"{folder} has frames in several folders: choose one of {listed(p.name for p in inner)}")
    return [path for each in inner for path in list_frames(each)]
