"""All that is known of the targets in one piece of footage. Every format is read into this and written from it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from siamtrack.core.errors import InputError, listed
from siamtrack.core.geometry import Array, Box
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.targets import DEFAULT_LABEL, Keyframe, Target, Targets, alphabetical, given_row
from siamtrack.media.footage import Footage

SURE = 0.75  # a tracked box with a lower score is doubtful


@dataclass(frozen=True)
class Annotation:
    footage: Footage
    rows: Rows
    labels: Mapping[int, str] = field(default_factory=dict)  # by id, of the targets that have one
    class_list: tuple[str, ...] = ()  # if the classes' numbers are fixed. It has every label
    linked: bool = True  # False for a detector's boxes, each of which has an id of its own
    exhaustive: bool = False  # whether a target is absent from those of the `covered` frames where it has no row
    empty_frames: frozenset[int] = frozenset()  # that are known to show no target
    stated_fps: float | None = None  # by the times in its file, if those are not the footage's, which the rows have

    @property
    def size(self) -> tuple[int, int]:
        return self.footage.size

    @property
    def frame_count(self) -> int:
        """Of the whole footage."""
        reached = self.rows[-1].frame + 1 if self.rows else 0
        return reached if self.footage.live else max(reached, len(self.footage.times))

    @cached_property
    def covered(self) -> Array:
        """The frames of which anything is said, in order."""
        return np.union1d(self.rows.table["frame"], np.array(list(self.empty_frames), int))

    def label(self, target: int) -> str:
        return self.labels.get(target, DEFAULT_LABEL)

    @cached_property
    def classes(self) -> dict[str, int]:
        """Each label's number, from 0."""
        names = self.class_list or alphabetical(map(self.label, {*self.labels, *self.rows.ids}))
        return {name: place for place, name in enumerate(names)}

    def class_of(self, target: int) -> int:
        return self.classes[self.label(target)]

    def with_classes(self, names: Iterable[str]) -> Annotation:
        """With these classes, in this order."""
        names = tuple(names)
        if unknown := {self.label(target) for target in self.rows.ids} - set(names):
            raise InputError(f"{self.footage.name} has labels that are not among the classes: {listed(unknown)}")
        return replace(self, class_list=names)

    def renumbered(self, ids: Mapping[int, int]) -> Annotation:
        """With each target under its new id. Targets that get the same one are joined."""
        table = self.rows.table.copy()
        old, places = np.unique(table["id"], return_inverse=True)
        table["id"] = np.array([ids[target] for target in old.tolist()])[places]
        labels = {ids[target]: label for target, label in self.labels.items() if target in ids}
        return replace(self, rows=Rows(table), labels=labels)

    def without_masks(self) -> Annotation:
        if not self.rows.has_masks:
            return self
        table = self.rows.table.copy()
        table["rle"] = ""
        return replace(self, rows=Rows(table))

    def as_given(self) -> Annotation:
        """As if a person had drawn each tracked box, and had said of each lost one that the target is out of sight."""
        table = self.rows.table.copy()
        states = table["state"]
        states[states == State.TRACKED] = State.GIVEN
        states[states == State.LOST] = State.OUT_OF_SIGHT
        return replace(self, rows=Rows(table))

    def visible(self, row: Row) -> Box | None:
        """The part of a row's box that is in the picture, if the box is to be used."""
        if row.state >= State.LOST:
            return None
        x, y, w, h = row.box
        width, height = self.size
        if x >= 0 and y >= 0 and x + w <= width and y + h <= height:
            return row.box
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + w, width), min(y + h, height)
        return Box(left, top, right - left, bottom - top) if right > left and bottom > top else None

    def accounted_for(self, assume_absent: bool = False) -> Array:
        """For each of the `covered` frames, whether no target is untracked in it.

        `assume_absent` takes a target to be out of sight before its first row and after its last.
        """
        if self.exhaustive and not (self.rows.table["state"] == State.UNTRACKED).any():
            return np.ones(len(self.covered), bool)
        # Each row settles its target for a span of the covered frames. The spans' ends are summed up.
        changes = np.zeros(len(self.covered) + 1, int)
        for _, rows in self.rows.by_target():
            starts = np.searchsorted(self.covered, rows.table["frame"])
            following = np.concatenate([starts[1:], [len(self.covered)]])
            states = rows.table["state"]
            stops = np.where(self.exhaustive | (states == State.OUT_OF_SIGHT), following, starts + 1)
            if assume_absent:
                stops[-1] = len(self.covered)
            if assume_absent or self.exhaustive:
                changes[0] += 1
                changes[starts[0]] -= 1
            np.add.at(changes, starts[states != State.UNTRACKED], 1)
            np.add.at(changes, stops[states != State.UNTRACKED], -1)
        return changes[:-1].cumsum() == len(self.rows.ids)

    @cached_property
    def labelled_frames(self) -> Array:
        """The frames that have a box in the picture, or are known to have none. Any other would pass as background."""
        table = self.rows.table
        width, height = self.size
        inside = (table["x"] < width) & (table["x"] + table["w"] > 0)
        inside &= (table["y"] < height) & (table["y"] + table["h"] > 0)
        seen = inside & ~self.rows.lost
        frames = np.unique(table["frame"][seen])
        if len(frames) == len(self.covered):
            return frames
        unsure = table["frame"][~seen & (table["state"] != State.OUT_OF_SIGHT)]
        return np.union1d(frames, np.setdiff1d(self.covered[self.accounted_for()], unsure))

    def seen_by_frame(self, frames: Array | None = None) -> Iterator[tuple[int, list[tuple[Row, Box]]]]:
        """Each of `frames`, or of the labelled ones, with its rows that are in the picture and their parts in it."""
        groups = self.rows.by_frame()
        at = -1
        rows: list[Row] = []
        for frame in (self.labelled_frames if frames is None else frames).tolist():
            while at < frame:
                at, rows = next(groups, (frame, []))
            yield frame, [(row, box) for row in rows if at == frame and (box := self.visible(row))]

    def targets(self) -> dict[int, Target]:
        """The keyframes that the rows stand for: the given boxes, and where a target goes out of sight."""
        targets = {}
        for target, rows in self.rows.by_target():
            keys = list(_keyframes(rows))
            later = self.covered[np.searchsorted(self.covered, rows[-1].frame, "right") :]
            if self.exhaustive and len(later) and not rows[-1].lost:
                keys.append(Keyframe(int(later[0]), None))
            if any(key.in_sight for key in keys):
                backward = rows[0].frame < keys[0].frame
                targets[target] = Target(self.labels.get(target, ""), tuple(keys), backward)
        return targets


def _keyframes(rows: Rows) -> Iterator[Keyframe]:
    needs_start = not (rows.table["state"] == State.GIVEN).any()
    absent = False
    for row in rows:
        if row.state == State.GIVEN or (row.state == State.TRACKED and (needs_start or absent)):
            yield Keyframe(row.frame, row.box, row.rle)
            needs_start = absent = False
        elif not absent and row.state == State.OUT_OF_SIGHT:
            yield Keyframe(row.frame, None)
            absent = True


def annotate(footage: Footage, targets: Targets, tracked: Rows, spans: Mapping[int, range] | None = None) -> Annotation:
    """Join tracked rows with those that keyframes give, in all frames or in each target's span of them."""
    labels = {number: target.label for number, target in targets.items() if target.label}
    if footage.live:  # its only keyframes are in the first frame, whose rows are there
        return Annotation(footage, tracked, labels)
    times = footage.times
    by_target = dict(tracked.by_target())

    def from_keyframes(number: int, target: Target) -> Iterator[Row]:
        given = [given_row(number, key, times[key.frame]) for key in target.keyframes if key.box]
        yield from given
        known = Rows.of(given)
        if number in by_target:
            known = Rows(np.concatenate([known.table, by_target[number].table]))
        for absence in target.absences(len(times)) if known else ():
            last = known[max(int(np.searchsorted(known.table["frame"], absence.start)) - 1, 0)]
            for frame in absence[: max(spans[number].stop - absence.start, 0)] if spans else absence:
                yield Row(frame, times[frame], number, last.box, 0.0, State.OUT_OF_SIGHT)

    added = Rows.of(
        row
        for number, target in targets.items()
        for row in from_keyframes(number, target)
        if not spans or row.frame in spans[number]
    )
    return Annotation(footage, Rows(np.concatenate([added.table, tracked.table])), labels)
