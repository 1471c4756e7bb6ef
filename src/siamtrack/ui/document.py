"""What a person has drawn, and the edits to it. All else in a project follows from this."""

from itertools import pairwise
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, checked_box
from siamtrack.formats.rows import DEFAULT_LABEL
from siamtrack.formats.tables import checked_label
from siamtrack.tracker import MOST_TARGETS

Whole = Annotated[int, Meta(ge=0, le=10**9)]
Corners = tuple[float, float, float, float]  # x, y, w, h


class Key(NamedTuple):
    frame: int
    box: Corners | None  # None: out of sight


class Stretch(NamedTuple):
    """The frames between two keyframes, or beyond the first or the last. Its rows depend on nothing else."""

    before: Key | None
    after: Key | None

    @property
    def name(self) -> str:
        return msgspec.json.encode(self).decode()

    def frames(self, count: int) -> range:
        return range(self.before.frame + 1 if self.before else 0, self.after.frame if self.after else count)


class Track(msgspec.Struct, frozen=True):
    label: str
    keys: tuple[Key, ...]  # in order
    backward: bool = False  # whether the frames before the first keyframe are tracked

    def stretches(self, count: int) -> list[Stretch]:
        """Those that have frames to track."""
        every = (Stretch(*pair) for pair in pairwise([None, *self.keys, None]))
        tracked = (each for each in every if (each.before.box if each.before else self.backward and self.keys[0].box))
        return [each for each in tracked if each.frames(count)]


Document = dict[int, Track]


class _Edit(msgspec.Struct, tag=str.lower, tag_field="edit", forbid_unknown_fields=True):
    pass


class Add(_Edit):
    frame: Whole
    box: Corners
    label: str = DEFAULT_LABEL


class Place(_Edit):
    target: Whole
    frame: Whole
    box: Corners | None


class Unplace(_Edit):
    target: Whole
    frame: Whole


class Rename(_Edit):
    target: Whole
    label: str


class Extend(_Edit):
    target: Whole
    backward: bool


class Remove(_Edit):
    target: Whole


Edit = Add | Place | Unplace | Rename | Extend | Remove


def _key(frame: int, box: Corners | None, size: tuple[int, int], count: int) -> Key:
    if frame >= count:
        raise InputError(f"frame {frame} is past the last frame, {count - 1}")
    return Key(frame, box and Box(*(round(value, 3) for value in checked_box(box, *size)))[:])


def edited(document: Document, edit: Edit, size: tuple[int, int], count: int) -> Document:
    """The document after an edit, for `count` frames of `size`."""
    if isinstance(edit, Add):
        if len(document) >= MOST_TARGETS:
            raise InputError(f"a project holds at most {MOST_TARGETS} targets")
        label, key = checked_label(edit.label, "the name") or DEFAULT_LABEL, _key(edit.frame, edit.box, size, count)
        return {**document, max(document, default=-1) + 1: Track(label, (key,))}
    if (track := document.get(edit.target)) is None:
        raise InputError(f"there is no target {edit.target}")
    match edit:
        case Place() | Unplace():
            keys = [key for key in track.keys if key.frame != edit.frame]
            keys += [_key(edit.frame, edit.box, size, count)] if isinstance(edit, Place) else []
            if not any(key.box for key in keys):
                raise InputError("a target needs one keyframe with a box: delete the target instead")
            track = replace(track, keys=tuple(sorted(keys, key=lambda key: key.frame)))
        case Rename():
            track = replace(track, label=checked_label(edit.label, "the name") or DEFAULT_LABEL)
        case Extend():
            track = replace(track, backward=edit.backward)
        case Remove():
            return {target: other for target, other in document.items() if target != edit.target}
    return {**document, edit.target: track}
