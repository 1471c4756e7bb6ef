"""How formats that label pictures refer to a video's frames: by name, and at which size."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from siamtrack.core.errors import InputError, listed
from siamtrack.core.files import content_signature
from siamtrack.media.footage import Footage

_WIDELY_READ = ".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"


def picture_name(footage: Footage, frame: int) -> str:
    """A picture of a kind that training programs pass over, such as PGM, becomes a PNG."""
    name = footage.frame_name(frame)
    return name if name.lower().endswith(_WIDELY_READ) else f"{stem(name)}.png"


def stem(name: str) -> str:
    """Of a path that was written on any system."""
    return PurePosixPath(name.replace("\\", "/")).stem


def name_prefixes(footage: Footage) -> tuple[str, str]:
    """What a video's pictures start with in a data set: its name, or if another has that, its signature too."""
    name = Path(footage.name).stem if len(footage.paths) == 1 else footage.name
    name = re.sub(r"[^\w-]+", "_", name).strip("_").encode()[:80].decode(errors="ignore") or "video"
    return f"{name}_", f"{name}-{content_signature(footage.paths)[:8]}_"


def own_frames(footage: Footage) -> dict[str, int]:
    """Each frame's number by the stem of its name."""
    return {stem(footage.frame_name(frame)): frame for frame in range(len(footage.times))}


def _first_number(prefix: str, numbers: list[int], footage: Footage, origin: Path) -> int:
    """Whether names count from 0 or from 1."""
    if min(numbers) == 0:
        return 0
    from_ultralytics = prefix == f"{Path(footage.name).stem}_"
    if max(numbers) == len(footage.times) or from_ultralytics:
        return 1
    raise InputError(
        f"{origin}: it is not clear whether its pictures count from 0 or from 1: "
        f"name them as in {stem(footage.frame_name(0))}, which is the first frame"
    )


def find_frames(names: Iterable[str], footage: Footage, origin: Path) -> dict[str, int]:
    """The frame that each picture shows. Where the names tell several videos apart, the others' are left out."""
    stems = {name: stem(name) for name in names}
    own = own_frames(footage)
    if all(each in own for each in stems.values()):
        if len(set(stems.values())) < len(stems):
            raise InputError(f"{origin} has pictures of one name in several folders, so it may label several videos")
        return {name: own[each] for name, each in stems.items()}
    for start in reversed(name_prefixes(footage)):
        ends = {name: each.removeprefix(start) for name, each in stems.items() if each.startswith(start)}
        if found := {name: own[each] for name, each in ends.items() if each in own}:
            return found

    series: dict[str, dict[str, int]] = defaultdict(dict)
    for name, each in stems.items():
        if not (parts := re.fullmatch(r"(.*?)(\d{1,9})", each)):
            raise InputError(f"{origin}: {name} is not the name of a frame of {footage.name}")
        series[parts[1]][name] = int(parts[2])
    prefixes = [prefix for prefix in series if len(series) == 1 or prefix == f"{Path(footage.name).stem}_"]
    if not prefixes:
        raise InputError(f"{origin} labels several videos, and none is called {footage.name}: {listed(series)}")
    numbers = series[prefixes[0]]
    if max(numbers.values()) > len(footage.times):
        raise InputError(f"{origin}: {max(numbers, key=lambda name: numbers[name])} is past the end of {footage.name}")
    first = _first_number(prefixes[0], list(numbers.values()), footage, origin)
    return {name: value - first for name, value in numbers.items()}


def scale_to_shown(size: tuple[int, int], footage: Footage, origin: object) -> tuple[float, float]:
    """The factors from a file's pixels to those that a player shows. They differ if a video's are not square."""
    if size not in (footage.size, footage.stored_size):
        width, height = footage.size
        raise InputError(f"{origin} is for pictures of {size[0]}x{size[1]}, but {footage.name} is {width}x{height}")
    return footage.size[0] / size[0], footage.size[1] / size[1]


def scaled(box: Iterable[float], factors: tuple[float, float]) -> tuple[float, float, float, float]:
    x, y, w, h = box
    across, down = factors
    return x * across, y * down, w * across, h * down


def scale_to_stored(footage: Footage) -> tuple[float, float]:
    return footage.stored_size[0] / footage.size[0], footage.stored_size[1] / footage.size[1]
