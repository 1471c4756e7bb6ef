"""Footage whose frames are pictures: files in a folder, the pages of TIFF stacks, or both."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.imaging.picture import ArrayPicture, Picture, Pictures
from siamtrack.media.folders import TIFF_SUFFIXES
from siamtrack.media.footage import DEFAULT_FPS, Footage, Frame, OnDamage, refuse
from siamtrack.media.renumbering import former_file_order
from siamtrack.media.stills import decode_pixels, is_tiff

if TYPE_CHECKING:
    from siamtrack.media.tiff import TiffStack

# The colours in which ImageJ shows the channels of a composite.
_CHANNEL_COLOURS = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)], np.uint8)


class _File(Protocol):
    path: Path

    def origin(self, number: int) -> str: ...

    def channels(self, number: int) -> list[Array]: ...


class _Still:
    """A file that is one frame."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def origin(self, number: int) -> str:
        return str(self.path)

    def channels(self, number: int) -> list[Array]:
        return [decode_pixels(self.path.read_bytes(), self.path, single=True)]


def _open_stack(path: Path, alone: bool) -> TiffStack | None:
    """None unless the file is a TIFF."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return None
    with path.open("rb") as file:
        if not is_tiff(file.read(4)):
            return None
    from siamtrack.media.tiff import TiffStack

    return TiffStack(path, alone)


class ImageFiles(Footage):
    """The frames of some files, in the order given."""

    def __init__(self, paths: Sequence[Path], fps: float | None = None, name: str | None = None) -> None:
        self.paths = paths
        self.name = name or paths[0].absolute().parent.name
        self._fps = fps
        self._is_folder = name is None
        self._levels: dict[int, Pictures] = defaultdict(Pictures)  # for each channel

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageFiles, (self.paths, self._fps, None if self._is_folder else self.name)

    @cached_property
    def _first_stack(self) -> TiffStack | None:
        """The first file, if it has several pages. Only then are all files opened, to count theirs."""
        stack = _open_stack(self.paths[0], alone=len(self.paths) == 1)
        if stack is None or (self._is_folder and stack.layout.size == 1):
            return None
        return stack

    @cached_property
    def _places(self) -> list[tuple[_File, int]]:
        """Each frame's file, and its number in that file."""
        if self._first_stack is None:
            return [(_Still(path), 0) for path in self.paths]
        places: list[tuple[_File, int]] = []
        covered: set[Path] = set()
        for path in self.paths:
            if path.resolve() in covered:
                continue
            stack = self._first_stack if path == self.paths[0] else _open_stack(path, alone=False)
            if stack is None:
                places.append((_Still(path), 0))
            else:
                places += [(stack, number) for number in range(len(stack))]
                covered |= stack.files
        return places

    @property
    def fps(self) -> float:
        if self._fps:
            return self._fps
        interval = self._first_stack.interval if self._first_stack else None
        return 1 / interval if interval else DEFAULT_FPS

    @cached_property
    def times(self) -> Sequence[float]:
        return (np.arange(len(self._places)) / self.fps).tolist()

    def former_numbers(self) -> Sequence[int]:
        numbers = self._former_numbers()
        unchanged = range(len(self.times))
        return unchanged if numbers == list(unchanged) else numbers

    def _former_numbers(self) -> list[int]:
        stack = self._first_stack
        if stack and not self._is_folder:  # each page was a frame
            frames = {int(page): place[0] for place, page in np.ndenumerate(stack.layout)}
            return [frames.get(page, 0) for page in range(stack.page_count)]
        # Each file was a frame.
        starts = {file.path: number for number, (file, page) in enumerate(self._places) if page == 0}
        return [starts.get(path, 0) for path in former_file_order(self.paths)]

    @cached_property
    def _has_own_names(self) -> bool:
        one_each = self._is_folder and len(self._places) == len(self.paths)
        return one_each and max(Counter(path.stem for path in self.paths).values()) == 1

    def frame_name(self, number: int) -> str:
        return self.paths[number].name if self._has_own_names else super().frame_name(number)

    def _picture(self, number: int) -> Picture:
        file, page = self._places[number]
        pictures = [self._levels[place](array) for place, array in enumerate(file.channels(page))]
        if len(pictures) == 1:
            return pictures[0]
        colours = np.resize(_CHANNEL_COLOURS, (len(pictures), 3))
        tinted = [picture.rgb() * colour for picture, colour in zip(pictures, colours, strict=True)]
        return ArrayPicture(np.maximum.reduce(tinted))

    @cached_property
    def size(self) -> tuple[int, int]:
        """The first frame sets the size, and the mapping of deep pixels, wherever reading starts."""
        return self._picture(0).size

    def _frames(self, numbers: range, on_damage: OnDamage) -> Iterator[Frame]:
        width, height = self.size
        for number in numbers:
            try:
                picture = self._picture(number)
            except InputError as error:
                on_damage(str(error))
                continue
            if picture.size == (width, height):
                yield Frame(number, self.times[number], picture)
            else:
                file, page = self._places[number]
                found = "x".join(map(str, picture.size))
                on_damage(f"{file.origin(page)} is {found}, but the first frame is {width}x{height}")

    def frames(self, start: int = 0, stop: int | None = None, on_damage: OnDamage = refuse) -> Iterator[Frame]:
        return self._frames(range(len(self.times))[start:stop], on_damage)

    def backwards(self, start: int, stop: int, on_damage: OnDamage = refuse) -> Iterator[Frame]:
        return self._frames(range(len(self.times))[start:stop][::-1], on_damage)
