"""What to track: targets and a range of frames, from typed boxes and points or from a file."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.formats.annotation import Annotation, annotate
from siamtrack.formats.rows import Rows
from siamtrack.formats.tables import Record
from siamtrack.formats.targets import Keyframe, Target, Targets, checked_label
from siamtrack.media.footage import Footage

BOX_COLUMNS = "x", "y", "w", "h"


@dataclass(frozen=True)
class Plan:
    """Each target is tracked from `first`, or without that from its own first keyframe, to `last` or the end."""

    targets: Targets
    first: int | None = None
    last: int | None = None
    ends: Mapping[int, int] = field(default_factory=dict)  # the last frames of targets that stop sooner

    @property
    def labels(self) -> dict[int, str]:
        return {number: target.label for number, target in self.targets.items() if target.label}

    @property
    def one_pass(self) -> bool:
        """Whether each target is only tracked forwards from one keyframe, so that each row is final when it is made."""
        return all(
            len(target.keyframes) == 1 and self.start(number) >= target.keyframes[0].frame
            for number, target in self.targets.items()
        )

    def start(self, target: int) -> int:
        if self.first is not None:
            return self.first
        return 0 if self.targets[target].backward else self.targets[target].keyframes[0].frame

    def end(self, target: int) -> float:
        return min(self.ends.get(target, math.inf), math.inf if self.last is None else self.last)

    def covers(self, frame: int) -> bool:
        return (self.first or 0) <= frame and (self.last is None or frame <= self.last)

    def annotate(self, footage: Footage, tracked: Rows) -> Annotation:
        """The rows that were tracked for this plan, with those that its keyframes give."""
        spans = {target: range(self.start(target), int(min(self.end(target), 2**31)) + 1) for target in self.targets}
        return annotate(footage, self.targets, tracked, spans)


def parse_seconds(text: str, origin: object) -> float:
    if not (found := re.fullmatch(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?|\.\d+) ?s?", text.lower().replace(",", "."))):
        raise InputError(f"{origin}: give a frame such as 120, or a time such as 4.5s or 1:30, got {text[:40]!r}")
    return sum(float(part or 0) * unit for part, unit in zip(found.groups(), (3600, 60, 1), strict=True))


def parse_position(text: str, footage: Footage, origin: str) -> int:
    """A frame's number from `120`, `4.5s`, `1:30` or `1:02:03.5`."""
    if re.fullmatch(r"\d{1,12}", text := text.strip()):
        return int(text)
    if re.fullmatch(r"[\d.,]+", text):
        raise InputError(f"{origin}: {text} is no frame's number: for a time, write {text}s")
    return footage.number_at(parse_seconds(text, origin), origin)


def plan_boxes(
    footage: Footage,
    boxes: Sequence[Sequence[float]],
    labels: Sequence[str] = (),
    start: int | None = None,
    stop: int | None = None,
    backward: bool = False,
) -> Plan:
    """Track boxes from frame `start` to frame `stop`, which is backwards if it comes earlier."""
    if len(labels) not in (0, 1, len(boxes)):
        raise InputError(f"{len(labels)} labels do not fit {len(boxes)} boxes: give one for each, or one for all")
    start = (len(footage.times) - 1 if backward else 0) if start is None else start
    stop = 0 if backward and stop is None else stop
    if backward and stop is not None and stop > start:
        raise InputError(f"tracking backwards from frame {start} never reaches frame {stop}")
    names = [checked_label(label, "--label") for label in labels] * (len(boxes) if len(labels) == 1 else 1)
    first, last = (start, None) if stop is None else sorted((start, stop))
    names = names or [""] * len(boxes)
    targets = [Target(name, (Keyframe(start, Box(*box)),)) for name, box in zip(names, boxes, strict=True)]
    return Plan(dict(enumerate(targets)), first, last)


def _frame(record: Record, footage: Footage) -> int | None:
    if "frame" in record.cells:
        return record.whole("frame")
    if "time" in record.cells:
        return footage.number_at(parse_seconds(record.cells["time"], record.place), record.place)
    return None


def plan_records(
    footage: Footage, records: Iterable[Record], first: int | None = None, last: int | None = None
) -> Plan:
    """A plan from a table of keyframes. Without ids, rows with one label are one target."""
    if first is not None and last is not None and first > last:
        raise InputError(f"with keyframes the start must not follow the stop, got frames {first} and {last}")
    records = list(records)
    frames = [_frame(record, footage) for record in records]
    numbered, timed = any("id" in record.cells for record in records), any(frame is not None for frame in frames)
    keyframes: dict[tuple[int, int], Keyframe] = {}
    labels: dict[int, str] = {}
    ids: dict[object, int] = {}
    spellings: dict[str, str] = {}
    for record, frame in zip(records, frames, strict=True):
        if timed and frame is None:
            raise InputError(f"{record.place}: the frame is missing")
        label = record.label()
        if timed and not numbered and (other := spellings.setdefault(label.casefold(), label)) != label:
            raise InputError(f"{record.place}: {label!r} may or may not be {other!r}: spell them alike, or give ids")
        # Rows that name no frame are all in the first, so each is a target of its own.
        target = record.whole("id") if numbered else ids.setdefault(label if timed else record.place, len(ids))
        key = Keyframe(frame or 0, None if record.flag("lost") else record.box())
        if keyframes.setdefault((target, key.frame), key) != key:
            raise InputError(f"{record.place}: a second box for one target in frame {key.frame}: give each an id")
        if label and labels.setdefault(target, label) != label:
            raise InputError(f"{record.place}: target {target} is called both {labels[target]!r} and {label!r}")
    targets = {}
    for target in sorted({target for target, _ in keyframes}):
        keys = sorted(key for (owner, _), key in keyframes.items() if owner == target)
        if not any(key.box for key in keys):
            raise InputError(f"target {target} has no keyframe with a box")
        targets[target] = Target(labels.get(target, ""), tuple(keys))
    return Plan(targets, first, last)
