"""What to track: targets and a range of frames, from typed boxes and points or from a file."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.formats.annotation import Annotation, annotate
from siamtrack.formats.rows import Rows
from siamtrack.formats.targets import Click, Keyframe, Target, Targets, check_not_fractions, checked_label
from siamtrack.formats.text import parse_seconds
from siamtrack.media.footage import Footage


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

    def annotate(self, footage: Footage, tracked: Rows, masks: bool) -> Annotation:
        """The rows that were tracked for this plan, with those that its keyframes give.

        If no `masks` were tracked, those of the keyframes are left out: they would pass for all that there are.
        """
        spans = {target: range(self.start(target), int(min(self.end(target), 2**31)) + 1) for target in self.targets}
        annotation = annotate(footage, self.targets, tracked, spans)
        return annotation if masks else annotation.without_masks()


def parse_position(text: str, footage: Footage, origin: str) -> int:
    """A frame's number from `120`, `4.5s`, `1:30` or `1:02:03.5`."""
    if re.fullmatch(r"\d{1,12}", text := text.strip()):
        return int(text)
    if re.fullmatch(r"[\d.,]+", text):
        raise InputError(f"{origin}: {text} is no frame's number: for a time, write {text}s")
    return footage.number_at(parse_seconds(text, origin), origin)


def _keyframe(frame: int, place: Sequence[float]) -> Keyframe:
    is_point = len(place) == 2
    check_not_fractions(place, f"{'point' if is_point else 'box'} {','.join(f'{value:g}' for value in place)}")
    return Keyframe(frame, None, clicks=(Click(place[0], place[1]),)) if is_point else Keyframe(frame, Box(*place))


def plan_boxes(
    footage: Footage,
    places: Sequence[Sequence[float]],
    labels: Sequence[str] = (),
    start: int | None = None,
    stop: int | None = None,
    backward: bool = False,
) -> Plan:
    """Track from boxes or points in frame `start` to frame `stop`, which is backwards if it comes earlier."""
    if len(labels) not in (0, 1, len(places)):
        raise InputError(f"{len(labels)} labels do not fit {len(places)} boxes: give one for each, or one for all")
    if start is None:
        start = len(footage.times) - 1 if backward else 0
    if backward and stop is None:
        stop = 0
    if backward and stop is not None and stop > start:
        raise InputError(f"tracking backwards from frame {start} never reaches frame {stop}")
    names = cycle([checked_label(label, "--label") for label in labels] or [""])
    targets = {number: Target(next(names), (_keyframe(start, place),)) for number, place in enumerate(places)}
    first, last = (start, None) if stop is None else sorted((start, stop))
    return Plan(targets, first, last)


def plan_keyframes(annotation: Annotation, first: int | None = None, last: int | None = None) -> Plan:
    """Track between and beyond the given boxes of a linked annotation."""
    if first is not None and last is not None and first > last:
        raise InputError(f"with keyframes the start must not follow the stop, got frames {first} and {last}")
    targets = annotation.targets()
    # Of the many objects that pass through such a file, each gets one row that says it has gone, and not one a frame.
    gone = {
        number: target.keyframes[-1].frame for number, target in targets.items() if not target.keyframes[-1].in_sight
    }
    return Plan(targets, first, last, gone if annotation.exhaustive else {})
