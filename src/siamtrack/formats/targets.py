"""What a person says about targets: their labels and keyframes. Tracking adds the rest."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.core.masks import Mask
from siamtrack.formats.rle import decode_mask
from siamtrack.formats.rows import Row, State

DEFAULT_LABEL = "object"
LONGEST_LABEL = 200


def checked_label(text: str, origin: object) -> str:
    """A label is one line that every format can hold."""
    label = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(label) > LONGEST_LABEL or re.search("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", label):
        raise InputError(f"{origin}: a label is up to {LONGEST_LABEL} printable characters, got {label[:40]!r}")
    return label


def alphabetical(labels: Iterable[str]) -> list[str]:
    """Each label once, in order whatever the letter case."""
    return sorted(set(labels), key=lambda label: (label.casefold(), label))


def check_not_fractions(numbers: Sequence[float], origin: object) -> None:
    """Refuse a box or a point that would be a speck in the corner, if it were taken as pixels."""
    if 0 < max(numbers) <= 1:
        raise InputError(f"{origin} seems to be in fractions of the frame, but must be in pixels")


class Click(NamedTuple):
    x: float
    y: float
    inside: bool = True  # False says that this part is not the target


class Keyframe(NamedTuple):
    """Tracking starts from the mask if there is one, or else from the box, or else from the first click.

    With none of them, the target is out of sight until its next keyframe.
    """

    frame: int
    box: Box | None
    rle: str = ""  # the mask as `encode_mask` writes it
    clicks: tuple[Click, ...] = ()

    @property
    def in_sight(self) -> bool:
        return bool(self.box or self.rle or self.clicks)

    @property
    def mask(self) -> Mask | None:
        return decode_mask(self.rle)


class Stretch(NamedTuple):
    """The frames between two keyframes, or beyond the first or the last. Its rows depend on nothing else."""

    before: Keyframe | None
    after: Keyframe | None

    def frames(self, count: int) -> range:
        """In footage of `count` frames."""
        start = self.before.frame + 1 if self.before else 0
        stop = self.after.frame if self.after else count
        return range(start, stop)


class Target(msgspec.Struct, frozen=True):
    label: str  # empty if it has none
    keyframes: tuple[Keyframe, ...] = msgspec.field(name="keys")  # in order
    backward: bool = False  # whether the frames before the first keyframe are tracked

    def stretches(self, count: int) -> list[Stretch]:
        """Those that have frames to track, in footage of `count` frames."""
        first = self.keyframes[0]
        stretches = [Stretch(None, first)] if self.backward and first.in_sight else []
        for key, following in zip(self.keyframes, [*self.keyframes[1:], None], strict=True):
            if key.in_sight:
                stretches.append(Stretch(key, following))
        return [stretch for stretch in stretches if stretch.frames(count)]

    def absences(self, count: int) -> Iterator[range]:
        """The runs of frames in which it is out of sight."""
        for key, following in pairwise([*self.keyframes, Keyframe(count, None)]):
            if not key.in_sight:
                yield range(key.frame, following.frame)


Targets = Mapping[int, Target]  # by id


def given_row(target: int, key: Keyframe, time: float) -> Row:
    assert key.box
    return Row(key.frame, time, target, key.box, 1.0, State.GIVEN, key.rle)
