"""Read folders of frames, as cameras and people leave them, and TIFF stacks."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from siamtrack.core.errors import InputError, listed
from siamtrack.core.geometry import Array, Image
from siamtrack.imaging.picture import Pictures, check_size
from siamtrack.media.footage import DEFAULT_FPS, Footage, Frame, Report, refuse

logger = logging.getLogger(__name__)
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_FULL_DEPTH = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH  # unlike IMREAD_UNCHANGED, this applies EXIF's rotation
_PAGES_AT_ONCE = 32  # OpenCV walks a TIFF from its first page on each call

cv2.utils.logging.setLogLevel(min(cv2.utils.logging.getLogLevel(), cv2.utils.logging.LOG_LEVEL_FATAL))


def natural_key(name: str) -> list[tuple[int, str]]:
    """Sorts frame2 before frame10, whatever the padding and letter case."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", name.lower())]


def list_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """A folder's files of some kinds in natural order, without hidden ones such as macOS's `._` copies."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(found, key=lambda path: (natural_key(path.stem), path.name))


def _without_strays(paths: list[Path]) -> list[Path]:
    """Among numbered frames, cover.jpg is no frame. But shot.png is, beside shot (1).png."""
    numbered = [path for path in paths if re.search(r"\d", path.stem)]
    if len(numbered) in (0, len(paths)) or 2 * len(numbered) < len(paths):
        return paths
    strays = {path for path in set(paths) - set(numbered) if not numbered[0].stem.lower().startswith(path.stem.lower())}
    if strays:
        logger.warning("left out, since the frames are numbered: %s", listed(path.name for path in strays))
    return [path for path in paths if path not in strays]


def _as_taken(paths: list[Path]) -> list[Path]:
    """Mend natural order for times such as 0.25 and 0.5, and for a camera's counter that wraps after 9999."""
    times = [re.fullmatch(r"\D*(\d+\.(?:0|\d*[1-9]))\D*", path.stem) for path in paths]
    if all(times):
        return [path for _, path in sorted(zip((float(time[1]) for time in times if time), paths, strict=True))]
    counters = [int(found[1]) for path in paths if (found := re.fullmatch(r"\D+(\d{4})", path.stem))]
    if len(counters) == len(paths) and counters[0] <= 1 and counters[-1] == 9999:
        gaps = np.diff(counters)
        if gaps.max() > 10 * np.median(gaps):
            return paths[gaps.argmax() + 1 :] + paths[: gaps.argmax() + 1]
    return paths


def list_frames(folder: Path) -> list[Path]:
    """The frames in a folder, in its only subfolder with any, or in a camera's 100CANON, 101CANON and so on."""
    if paths := list_files(folder, IMAGE_SUFFIXES):
        for one, other in pairwise(paths):
            if one.stem == other.stem:
                raise InputError(f"{folder} holds both {one.name} and {other.name}: keep one kind of file in it")
        return _as_taken(_without_strays(paths))
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__MACOSX")))
    inner = [path for path in inner if list_files(path, IMAGE_SUFFIXES)]
    if not inner:
        raise InputError(f"{folder} holds no frames (looked for {', '.join(sorted(IMAGE_SUFFIXES))})")
    if len(inner) > 1 and not all(re.fullmatch(r"\d{3}\w{5}", path.name) for path in inner):
        raise InputError(f"{folder} has frames in several folders: choose one of {listed(p.name for p in inner)}")
    return [path for each in inner for path in list_frames(each)]


def _decode(data: bytes, flags: int) -> Array | None:
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # no data, or a header that claims over a billion pixels
        return None


def decode_image(data: bytes, origin: object) -> Image:
    if (image := _decode(data, cv2.IMREAD_COLOR_RGB)) is None:
        raise InputError(f"{origin} is not a readable picture")
    return image


class ImageFiles(Footage):
    """Frames that are each a file."""

    def __init__(self, paths: Sequence[Path], fps: float = DEFAULT_FPS) -> None:
        self.paths, self._fps, self.name = paths, fps, paths[0].absolute().parent.name
        self._pictures = Pictures(bgr=True)

    @property
    def fps(self) -> float:
        return self._fps

    def _count(self) -> int:
        return len(self.paths)

    @cached_property
    def times(self) -> Sequence[float]:
        return [number / self.fps for number in range(self._count())]

    @cached_property
    def _names_differ(self) -> bool:
        return max(Counter(path.stem for path in self.paths).values()) == 1

    def frame_name(self, number: int) -> str:
        return self.paths[number].name if self._names_differ else super().frame_name(number)

    def _read(self, numbers: range) -> Iterator[tuple[int, object, Array | None]]:
        """Each frame's number, what to call it in a message, and its pixels if they can be read."""
        for number in numbers:
            yield number, self.paths[number], _decode(self.paths[number].read_bytes(), _FULL_DEPTH)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The first frame sets the size, and the mapping of deep pixels, wherever reading starts."""
        _, origin, array = next(self._read(range(1)))
        if array is None:
            raise InputError(f"{origin} is not a readable picture")
        check_size(array.shape[1], array.shape[0], origin)
        return self._pictures(array).size

    def _frames(self, numbers: range, report: Report) -> Iterator[Frame]:
        size = self.size
        for number, origin, array in self._read(numbers):
            if array is None:
                report(f"{origin} is not a readable picture")
            elif array.shape[1::-1] != size:
                report(f"{origin} is {array.shape[1]}x{array.shape[0]}, but the first frame is {size[0]}x{size[1]}")
            else:
                yield Frame(number, self.times[number], self._pictures(array))

    def frames(self, start: int = 0, stop: int | None = None, report: Report = refuse) -> Iterator[Frame]:
        return self._frames(range(len(self.times))[start:stop], report)

    def backwards(self, start: int, stop: int, report: Report = refuse) -> Iterator[Frame]:
        return self._frames(range(len(self.times))[start:stop][::-1], report)


class TiffStack(ImageFiles):
    """Frames that are the pages of one file, as microscopes and thermal cameras save them."""

    def __init__(self, path: Path, fps: float) -> None:
        super().__init__([path], fps)
        self.name = path.name

    def _count(self) -> int:
        return cv2.imcount(str(self.paths[0]))

    def frame_name(self, number: int) -> str:
        return Footage.frame_name(self, number)

    def _read(self, numbers: range) -> Iterator[tuple[int, object, Array | None]]:
        for offset in range(0, len(numbers), _PAGES_AT_ONCE):
            some = numbers[offset : offset + _PAGES_AT_ONCE]
            pages = dict(enumerate(cv2.imreadmulti(str(self.paths[0]), min(some), len(some), None, _FULL_DEPTH)[1]))
            yield from (
                (number, f"{self.paths[0]}, page {number + 1},", pages.get(number - min(some))) for number in some
            )
