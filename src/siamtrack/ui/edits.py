"""The edits that a person makes to a project."""

from collections.abc import Callable, Iterable
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, checked_box, checked_point
from siamtrack.core.masks import Mask
from siamtrack.formats.project import Project
from siamtrack.formats.project_layout import Document
from siamtrack.formats.rle import decode_mask, encode_mask
from siamtrack.formats.rows import Row
from siamtrack.formats.targets import DEFAULT_LABEL, Click, Keyframe, Target, checked_label
from siamtrack.tracker import MOST_TARGETS

MOST_CLICKS = 100
Whole = Annotated[int, Meta(ge=0, le=10**9)]
Numbers = tuple[float, float, float, float]  # x, y, w, h
FindOutline = Callable[[int, Box | None, tuple[Click, ...]], Mask]  # in a frame, from a box and clicks


class _Edit(msgspec.Struct, tag=str.lower, tag_field="edit", forbid_unknown_fields=True):
    pass


class Add(_Edit):
    frame: Whole
    box: Numbers
    label: str = DEFAULT_LABEL


class Place(_Edit):
    target: Whole
    frame: Whole
    box: Numbers
    rle: str = ""


class Outline(_Edit):
    """Add a click to a target's outline. The first one makes a new target, or refines its box unless `afresh`."""

    frame: Whole
    click: Click | None = None
    target: Whole | None = None
    afresh: bool = False
    label: str = DEFAULT_LABEL


class Hide(_Edit):
    """Out of sight from this frame on or, before the first keyframe, up to it."""

    target: Whole
    frame: Whole


class Unplace(_Edit):
    target: Whole
    frame: Whole


class Rename(_Edit):
    target: Whole
    label: str
    continued: bool = False  # whether it is more of the name that the last edit began


class Extend(_Edit):
    target: Whole
    backward: bool


class Retrack(_Edit):
    target: Whole


class Join(_Edit):
    """Give a target's keyframes to another one."""

    target: Whole
    into: Whole


class Remove(_Edit):
    target: Whole


class Review(_Edit):
    done: bool


Edit = Add | Place | Outline | Hide | Unplace | Rename | Extend | Retrack | Join | Remove | Review


def _label(text: str) -> str:
    return checked_label(text, "the name") or DEFAULT_LABEL


def _with_keys(target: Target, keys: Iterable[Keyframe]) -> Target:
    """Of several in one frame, the last stands."""
    by_frame = {key.frame: key for key in keys}
    if not any(key.box for key in by_frame.values()):
        raise InputError("a target needs one keyframe with a box: delete the target instead")
    return replace(target, keyframes=tuple(by_frame[frame] for frame in sorted(by_frame)))


class Editor:
    """Works out the document that follows from an edit. It saves nothing."""

    def __init__(self, project: Project, find_outline: FindOutline) -> None:
        self._project = project
        self._find_outline = find_outline
        self._prompts: dict[tuple[int | None, int], Box | None] = {}  # the box that the outline in hand began with

    def apply(self, edit: Edit) -> Document:
        document = self._project.document
        if isinstance(edit, Add | Place | Outline | Hide):
            self._project.footage.check_number(edit.frame)
        match edit:
            case Review():
                return document.changed("mark as done" if edit.done else "mark as not done", reviewed=edit.done)
            case Add():
                return self._add(edit.label, self._key(edit.frame, edit.box))
            case Outline():
                key = self._outlined(edit)
                if edit.target is None:
                    return self._add(edit.label, key)
                return self._set_keys(edit.target, "outline", key)
            case Place():
                return self._set_keys(edit.target, "keyframe", self._key(edit.frame, edit.box, edit.rle))
            case Hide():
                return self._hide(edit)
            case Unplace():
                target = self._target(edit.target)
                rest = _with_keys(target, [key for key in target.keyframes if key.frame != edit.frame])
                return self._replace(edit.target, rest, "remove a keyframe of {}", edit.frame)
            case Rename():
                renamed = replace(self._target(edit.target), label=_label(edit.label))
                return self._replace(edit.target, renamed, "the name of {}")
            case Extend():
                extended = replace(self._target(edit.target), backward=edit.backward)
                return self._replace(edit.target, extended, "the start of {}")
            case Retrack():
                return self._retrack(edit.target)
            case Join():
                return self._join(edit)
            case Remove():
                summary = f"delete {self._title(edit.target)}"
                others = {number: each for number, each in document.targets.items() if number != edit.target}
                return document.changed(summary, edit.target, targets=others)

    def _target(self, number: int) -> Target:
        if number not in self._project.targets:
            raise InputError(f"there is no target {number}")
        return self._project.targets[number]

    def _title(self, number: int) -> str:
        return f"{self._target(number).label} {number}"

    def _key(self, frame: int, box: Numbers, rle: str = "") -> Keyframe:
        size = self._project.footage.size
        mask = decode_mask(rle)
        if mask and mask.size != size:
            raise InputError("the mask is not of the frame's size")
        return Keyframe(frame, Box(*(round(value, 3) for value in checked_box(box, *size))), rle)

    def _replace(self, number: int, target: Target, summary: str, frame: int | None = None) -> Document:
        """`summary` has a place for the target's title."""
        text = summary.format(f"{target.label} {number}") + ("" if frame is None else f" in frame {frame}")
        return self._project.document.changed(text, number, frame, targets={**self._project.targets, number: target})

    def _add(self, label: str, key: Keyframe) -> Document:
        if len(self._project.targets) >= MOST_TARGETS:
            raise InputError(f"a project holds at most {MOST_TARGETS} targets")
        return self._replace(self._project.next_id, Target(_label(label), (key,)), "the new target {}", key.frame)

    def _set_keys(self, number: int, kind: str, key: Keyframe) -> Document:
        target = self._target(number)
        return self._replace(number, _with_keys(target, [*target.keyframes, key]), f"the {kind} of {{}}", key.frame)

    def _tracked_row(self, number: int, frame: int) -> Row | None:
        """The first from `frame` on in its stretch that is not lost."""
        for part in self._project.parts(number):
            if frame in part.stretch.frames(self._project.count):
                return next((row for row in self._project.rows(part, frame) if not row.lost), None)
        return None

    def _hide(self, edit: Hide) -> Document:
        target = self._target(edit.target)
        first = target.keyframes[0]
        keys = [Keyframe(edit.frame, None)]
        if edit.frame < first.frame:
            # An absence lasts until a keyframe, so the first box after it becomes one.
            row = self._tracked_row(edit.target, edit.frame + 1)
            keys = [Keyframe(0, None), Keyframe(row.frame, row.box, row.rle) if row else first]
        hidden = _with_keys(target, [*target.keyframes, *keys])
        return self._replace(edit.target, hidden, "{} out of sight", edit.frame)

    def _retrack(self, number: int) -> Document:
        document = self._project.document
        runs = {**document.runs, number: self._project.revision}
        earlier = {**document.earlier, number: [part.id for part in self._project.parts(number) if part.final]}
        return document.changed(f"track {self._title(number)} afresh", number, runs=runs, earlier=earlier)

    def _join(self, edit: Join) -> Document:
        keys = self._target(edit.target).keyframes
        into = self._target(edit.into)
        targets = {number: each for number, each in self._project.targets.items() if number != edit.target}
        targets[edit.into] = _with_keys(into, [*into.keyframes, *keys])
        summary = f"join {self._title(edit.target)} to {self._title(edit.into)}"
        return self._project.document.changed(summary, edit.into, keys[0].frame, targets=targets)

    def _prompt(self, edit: Outline) -> tuple[Box | None, tuple[Click, ...]]:
        """The box and the clicks that an edit adds its own click to."""
        if edit.target is None or edit.afresh:
            return None, ()
        key = next((key for key in self._target(edit.target).keyframes if key.frame == edit.frame), None)
        if key and key.clicks:
            return self._prompts.get((edit.target, edit.frame), key.box), key.clicks
        row = self._tracked_row(edit.target, edit.frame)
        if row and row.frame == edit.frame:
            return row.box, ()
        return key.box if key else None, ()

    def _outlined(self, edit: Outline) -> Keyframe:
        box, clicks = self._prompt(edit)
        if edit.click:
            x, y = checked_point(edit.click[:2], *self._project.footage.size)
            clicks = (*clicks, Click(round(x, 1), round(y, 1), edit.click.inside))
        if len(clicks) > MOST_CLICKS:
            raise InputError(f"an outline takes at most {MOST_CLICKS} clicks")
        mask = self._find_outline(edit.frame, box, clicks)
        if mask.box is None:
            raise InputError("no object was found there: click elsewhere on it, or draw a box")
        number = self._project.next_id if edit.target is None else edit.target
        self._prompts = {(number, edit.frame): box}
        return Keyframe(edit.frame, mask.box, encode_mask(mask), clicks)
