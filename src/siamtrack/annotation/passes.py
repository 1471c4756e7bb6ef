"""Carry out a plan: one pass forwards and, where keyframes call for it, one backwards. Each serves all targets."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from siamtrack.annotation.merging import merge
from siamtrack.annotation.plan import Plan
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import checked_box
from siamtrack.formats.rows import Keyframe, Row
from siamtrack.media.footage import Footage, Frame, Report, read_ahead, refuse
from siamtrack.tracker import MultiTracker


class Step(NamedTuple):
    frame: Frame  # the one that was just tracked
    rows: list[Row]  # its new rows
    revised: list[Row]  # better rows in place of earlier ones


class _Stretch(NamedTuple):
    """Frames that are tracked from one keyframe, in either direction."""

    key: Keyframe
    end: float  # the last of them


def _sweep(
    tracker: MultiTracker, frames: Iterable[Frame], stretches: list[_Stretch], way: int
) -> Iterator[tuple[Frame, list[tuple[_Stretch, Row]]]]:
    """Each frame with a row for each stretch that it is in. `way` is 1 or -1."""
    waiting = sorted(stretches, key=lambda stretch: -way * stretch.key.frame)
    active: dict[int, _Stretch] = {}
    tracker.clear()
    for frame in frames:
        for handle in [handle for handle, stretch in active.items() if way * frame.number > way * stretch.end]:
            tracker.remove(handle)
            del active[handle]
        rows = [
            (active[handle], Row(frame.number, frame.time, active[handle].key.id, *result))
            for handle, result in tracker.update(frame.picture).items()
        ]
        for handle in [handle for handle, stretch in active.items() if frame.number == stretch.end]:
            tracker.remove(handle)
            del active[handle]
        while waiting and way * (stretch := waiting[-1]).key.frame <= way * frame.number:
            if (key := waiting.pop().key).frame != frame.number:
                raise InputError(f"frame {key.frame}, which has a box of target {key.id}, cannot be read")
            assert key.box
            rows.append((stretch, Row(frame.number, frame.time, key.id, key.box, 1.0, False)))
            if stretch.end != frame.number:
                active[tracker.add(frame.picture, key.box)] = stretch
        yield frame, rows
    if waiting and way > 0:
        raise InputError(f"frame {waiting[-1].key.frame} is past the last frame that can be read")


def _stretches(plan: Plan) -> tuple[list[_Stretch], list[_Stretch]]:
    """Those forwards and those backwards that reach into the plan's range."""
    forwards, backwards = [], []
    for target, keys in plan.targets.items():
        first, last = plan.first or 0, plan.end(target)
        if keys[0].box and plan.first is not None and first < keys[0].frame:
            backwards.append(_Stretch(keys[0], first))
        for key, following in pairwise(keys):
            if key.box and following.frame >= first and key.frame <= last:
                forwards.append(_Stretch(key, following.frame))
                if following.box and following.frame - key.frame > 1 and key.frame < last:
                    backwards.append(_Stretch(following, key.frame))
        if keys[-1].box and keys[-1].frame <= last:
            forwards.append(_Stretch(keys[-1], last))
    return forwards, backwards


def expected_steps(footage: Footage, plan: Plan) -> int:
    """About how many frames both passes take together, or 0 if that is not known."""
    final, total = footage.expected_frames - 1, 0.0
    for stretches in filter(None, _stretches(plan)):
        ends = [end for stretch in stretches for end in (stretch.key.frame, stretch.end)]
        total += max(0, min(max(ends), final) - min(ends) + 1)
    return int(total)


def check_plan(footage: Footage, plan: Plan) -> None:
    """Refuse at once what would otherwise fail when its frame is reached."""
    latest = max(plan.first or 0, *(key.frame for key in plan.keyframes))
    if footage.live and latest:
        raise InputError(f"{footage.name} is live, so boxes can be given only for its first frame")
    if latest:
        footage.check_number(latest)
    if not any(_stretches(plan)):
        raise InputError("no target is in sight between the start and the stop")
    for key in plan.keyframes if latest else ():
        if key.box:
            checked_box(key.box, *footage.size)


def _groups(stretches: list[_Stretch]) -> list[range]:
    """The runs of frames that some backward stretch needs, last first."""
    runs: list[range] = []
    for stretch in sorted(stretches, key=lambda stretch: stretch.end):
        joined = runs.pop() if runs and stretch.end <= runs[-1].stop else range(int(stretch.end), 0)
        runs.append(range(joined.start, max(joined.stop, stretch.key.frame + 1)))
    return runs[::-1]


def follow(tracker: MultiTracker, footage: Footage, plan: Plan, report: Report = refuse) -> Generator[Step, None, None]:
    """A step for each frame of each pass."""
    check_plan(footage, plan)
    forwards, backwards = _stretches(plan)
    keyed = {(key.id, key.frame): key for key in plan.keyframes}
    twice = {(stretch.key.id, stretch.end) for stretch in backwards}
    paths: dict[tuple[int, float], list[Row]] = defaultdict(list)  # by target and first frame, where there will be two
    if forwards:
        start, end = min(stretch.key.frame for stretch in forwards), max(stretch.end for stretch in forwards)
        # A target that has left still gets its rows.
        end = max([end, *(plan.end(target) for target, keys in plan.targets.items() if not keys[-1].box)])
        frames = footage.frames(start, None if end == math.inf else int(end) + 1, report)
        gone: dict[int, Row] = {}
        for frame, found in _sweep(tracker, frames if footage.live else read_ahead(frames), forwards, 1):
            rows = {}
            for (key, _), row in found:
                if (key.id, key.frame) in twice:
                    paths[key.id, key.frame].append(row)
                rows[row.id] = row  # a keyframe's own row follows the one that was tracked up to it
                if (said := keyed.get((row.id, row.frame))) and not said.box:
                    gone[row.id] = rows.pop(row.id)
                else:
                    gone.pop(row.id, None)
            rows |= {target: Row(frame.number, frame.time, target, row.box, 0.0, True) for target, row in gone.items()}
            yield Step(frame, sorted(rows.values()) if plan.covers(frame.number) else [], [])

    returning: dict[int, list[Row]] = defaultdict(list)
    frames = (frame for run in _groups(backwards) for frame in footage.backwards(run.start, run.stop, report))
    for frame, found in _sweep(tracker, read_ahead(frames), backwards, -1):
        new, revised = [], []
        for (key, end), row in found:
            if (key.id, end) in paths:
                returning[key.id].append(row)
                if row.frame == end:
                    revised += merge(paths.pop((key.id, end)), returning.pop(key.id)[::-1])
            elif row.frame != key.frame:
                new.append(row)
        yield Step(frame, *([row for row in rows if plan.covers(row.frame)] for rows in (new, revised)))
