"""The edits that a person makes to the targets."""

from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, checked_box
from siamtrack.formats.targets import DEFAULT_LABEL, Keyframe, Target, Targets, checked_label
from siamtrack.tracker import MOST_TARGETS

Whole = Annotated[int, Meta(ge=0, le=10**9)]
Corners = tuple[float, float, float, float]  # x, y, w, h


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


def _key(frame: int, box: Corners | None, size: tuple[int, int], count: int) -> Keyframe:
    if frame >= count:
        raise InputError(f"frame {frame} is past the last frame, {count - 1}")
    return Keyframe(frame, Box(*(round(value, 3) for value in checked_box(box, *size))) if box else None)


def edited(targets: Targets, edit: Edit, size: tuple[int, int], count: int) -> Targets:
    """The targets after an edit, for `count` frames of `size`."""
    if isinstance(edit, Add):
        if len(targets) >= MOST_TARGETS:
            raise InputError(f"a project holds at most {MOST_TARGETS} targets")
        label, key = checked_label(edit.label, "the name") or DEFAULT_LABEL, _key(edit.frame, edit.box, size, count)
        return {**targets, max(targets, default=-1) + 1: Target(label, (key,))}
    if (target := targets.get(edit.target)) is None:
        raise InputError(f"there is no target {edit.target}")
    match edit:
        case Place() | Unplace():
            keys = [key for key in target.keyframes if key.frame != edit.frame]
            keys += [_key(edit.frame, edit.box, size, count)] if isinstance(edit, Place) else []
            if not any(key.box for key in keys):
                raise InputError("a target needs one keyframe with a box: delete the target instead")
            target = replace(target, keyframes=tuple(sorted(keys, key=lambda key: key.frame)))
        case Rename():
            target = replace(target, label=checked_label(edit.label, "the name") or DEFAULT_LABEL)
        case Extend():
            target = replace(target, backward=edit.backward)
        case Remove():
            return {number: other for number, other in targets.items() if number != edit.target}
    return {**targets, edit.target: target}
