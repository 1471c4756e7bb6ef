"""One target in one video, and a data set of them."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, is_present
from siamtrack.core.masks import Mask
from siamtrack.datasets.masks import EncodedMasks, MaskSource
from siamtrack.media import open_footage
from siamtrack.media.folders import IMAGE_SUFFIXES, list_files
from siamtrack.media.footage import Footage, Frame
from siamtrack.media.images import ImageFiles


class MissingFrames(InputError):
    """A sequence has labels for frames that are not there."""


@dataclass(frozen=True, eq=False)
class Sequence:
    """The labels are loaded. The frames are not looked for until they are needed, since scoring needs none."""

    name: str
    source: Path  # a video or a folder of frames
    labels: Path
    boxes: Array  # (N, 4), as the labels give them
    absent: Array | None = None  # (N,) flags, where the data set has them
    first_image: int | None = None  # where the labels cover only part of a folder: the number of the first file
    first_only: bool = False  # a test set that gives only the first box
    attributes: frozenset[str] = frozenset()
    size: tuple[int, int] | None = None  # the frames' width and height, where the labels give them
    polygons: Array | None = None  # (N, 8): VOT's rotated rectangles
    tags: dict[str, Array] = field(default_factory=dict)  # VOT's attributes, (N,) flags each
    video: str = ""  # where several targets share footage, its name
    masks: MaskSource | EncodedMasks | None = None
    unlabelled: Array | None = None  # (N,) flags for frames that have no box, though the target may be there
    forwards: Sequence | None = None  # if this is another sequence played backwards, that one

    @property
    def video_name(self) -> str:
        """The same for all sequences that show the same footage, whose scores are not independent."""
        return self.video or self.name

    @property
    def start(self) -> int:
        """The first frame that has a box, where a tracker is started."""
        return int(is_present(self.boxes).argmax())

    @property
    def present(self) -> Array:
        """Which frames show the target."""
        return is_present(self.boxes) if self.absent is None else is_present(self.boxes) & ~self.absent

    @property
    def labelled(self) -> Array:
        """Which frames are known to show the target, or known not to."""
        return np.ones(len(self.boxes), bool) if self.unlabelled is None else ~self.unlabelled

    def reversed(self) -> Sequence:
        """This sequence played backwards from the last frame that shows the target."""
        last = len(self.boxes) - 1 - int(self.present[::-1].argmax())
        return replace(
            self,
            name=f"{self.name}.backward",
            video=self.video_name,
            boxes=self.boxes[last::-1],
            absent=None if self.absent is None else self.absent[last::-1],
            unlabelled=~self.labelled[last::-1],
            forwards=self,
        )

    def true_masks(self) -> list[Mask]:
        """One for each row of the labels."""
        if self.forwards:
            return self.forwards.true_masks()[len(self.boxes) - 1 :: -1]
        assert self.masks is not None
        masks = self.masks.read()
        if len(masks) != len(self.boxes):
            raise InputError(f"{self.masks.path} has {len(masks)} masks, but {self.labels} has {len(self.boxes)} rows")
        return masks

    def footage(self) -> Footage:
        if self.forwards:
            return self.forwards.footage()
        if not self.source.exists() or (self.source.is_dir() and not list_files(self.source, IMAGE_SUFFIXES)):
            raise MissingFrames(f"{self.name} has no frames at {self.source}")
        footage = open_footage(self.source)
        if self.first_image is not None:
            numbered = {int(path.stem): path for path in footage.paths if path.stem.isdecimal()}
            numbers = range(self.first_image, self.first_image + len(self.boxes))
            if missing := [number for number in numbers if number not in numbered]:
                raise MissingFrames(f"{self.source} lacks {len(missing)} images of {self.name}, from {missing[0]} on")
            return ImageFiles([numbered[number] for number in numbers])
        if isinstance(footage, ImageFiles):
            self._check_length(len(footage.paths))
        return footage

    def fingerprint(self) -> bytes:
        """Changes when the labels do, or the frames' files."""
        files = []
        for path in self.footage().paths:
            status = path.stat()
            files.append((path.name, status.st_size, int(status.st_mtime)))
        return hashlib.sha256(self.boxes.tobytes() + repr(files).encode()).digest()

    def frames(self) -> Iterator[Frame]:
        """A frame for each row of the labels."""
        if self.forwards:
            footage = self.footage()
            self.forwards._check_length(len(footage.times))
            yield from footage.backwards(0, len(self.boxes))
            return
        count = 0
        for count, frame in enumerate(self.footage(), 1):
            if self.first_only or count <= len(self.boxes):
                yield frame
        self._check_length(count)

    def _check_length(self, frames: int) -> None:
        if frames != len(self.boxes) and not self.first_only:
            kind = MissingFrames if frames < len(self.boxes) else InputError
            raise kind(f"{self.labels} has {len(self.boxes)} rows, but {self.source} has {frames} frames")


@dataclass(frozen=True)
class Dataset:
    benchmark: str
    sequences: list[Sequence]
    missing: list[str] = field(default_factory=list)  # sequences that belong to the benchmark and were not found
    extra: list[str] = field(default_factory=list)  # sequences that were found and do not belong to it
    annotation: str = ""  # which one, where a benchmark has several
    name: str = ""  # of its folder
    two_way: bool = False  # each sequence is there backwards too

    @classmethod
    def checked(cls, benchmark: str, root: Path, sequences: list[Sequence], expected: Iterable[str]) -> Dataset:
        """The sequences found in `root`, compared with the names that should be there."""
        if not sequences:
            raise InputError(f"{root} holds no {benchmark} annotations")
        found = {sequence.name for sequence in sequences}
        wanted = set(expected)
        return cls(benchmark, sequences, sorted(wanted - found), sorted(found - wanted))
