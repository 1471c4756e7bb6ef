"""Carry out a plan: a pass forwards and, where keyframes call for it, one backwards. Each serves all targets."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

from siamtrack.annotation.merging import merge
from siamtrack.annotation.plan import Plan
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import checked_box, checked_point, iou
from siamtrack.formats.rle import encode_mask
from siamtrack.formats.rows import Row, State
from siamtrack.formats.targets import Keyframe, given_row
from siamtrack.media.footage import Footage, Frame, OnDamage, read_ahead, refuse
from siamtrack.media.replay import longest_span, there_and_back
from siamtrack.tracker import MultiTracker, check_target_count
from siamtrack.tracking.result import Result

FORWARDS, BACKWARDS = 1, -1
MASK_FIT = 0.3  # the least overlap of a keyframe's box and its mask's bounds
SHORTEST_SKIP = 64  # frames. A shorter gap between legs is decoded, which costs less than entering the video again


class Step(NamedTuple):
    frame: Frame  # the one that was just tracked
    rows: list[Row]  # its new rows
    revised: list[Row]  # better rows in place of earlier ones


class _Leg(NamedTuple):
    """Frames in which one target is tracked from one keyframe, in either direction."""

    target: int
    key: Keyframe
    end: float  # the last of them

    @property
    def span(self) -> tuple[float, float]:
        return min(self.key.frame, self.end), max(self.key.frame, self.end)


@dataclass
class _Group:
    """Legs that share their passes."""

    first: int = 0
    last: float = 0
    forwards: list[_Leg] = field(default_factory=list)
    backwards: list[_Leg] = field(default_factory=list)


def tracked_row(frame: Frame, target: int, result: Result) -> Row:
    state = State.LOST if result.lost else State.TRACKED
    return Row(frame.number, frame.time, target, result.box, result.score, state, encode_mask(result.compact_mask))


def start_target(
    tracker: MultiTracker, frame: Frame, target: int, key: Keyframe, handle: int | None = None
) -> tuple[int, Row]:
    """Add a target to the tracker, or correct the one with `handle`. Returns its handle and the keyframe's row."""
    mask = key.mask
    # A mask that its box has left behind, when that was corrected, says nothing of the target.
    mask_fits = mask and mask.box and (not key.box or iou(mask.box, key.box) > MASK_FIT)
    prompt: dict[str, Any]
    if mask_fits and (tracker.spec.segmenter or tracker.masks or not key.box):
        prompt = {"mask": mask}
    elif key.box:
        prompt = {"box": key.box}
    else:
        prompt = {"point": key.clicks[0][:2]}
    if handle is None:
        handle = tracker.add(frame.picture, **prompt)
    else:
        tracker.correct(handle, frame.picture, **prompt)
    result = tracker.result(handle)
    start = key._replace(box=key.box or result.box, rle=key.rle if mask_fits else encode_mask(result.compact_mask))
    return handle, given_row(target, start, frame.time)


def _sweep(
    tracker: MultiTracker, frames: Iterable[Frame], legs: list[_Leg], way: int
) -> Iterator[tuple[Frame, list[tuple[_Leg, Row]]]]:
    """Each frame with a row for each leg that it is in."""
    waiting = sorted(legs, key=lambda leg: -way * leg.key.frame)
    active: dict[int, _Leg] = {}

    def end_legs_before(number: int) -> None:
        for handle in [handle for handle, leg in active.items() if way * leg.end < way * number]:
            tracker.remove(handle)
            del active[handle]

    tracker.clear()
    for frame in frames:
        end_legs_before(frame.number)
        results = tracker.update(frame.picture)
        rows = [(active[handle], tracked_row(frame, active[handle].target, each)) for handle, each in results.items()]
        end_legs_before(frame.number + way)
        while waiting and way * waiting[-1].key.frame <= way * frame.number:
            leg = waiting.pop()
            if leg.key.frame != frame.number:
                raise InputError(f"frame {leg.key.frame}, which has a box of target {leg.target}, cannot be read")
            is_complete = leg.key.box and (leg.key.rle or not tracker.masks)
            if leg.end == frame.number and is_complete:
                row = given_row(leg.target, leg.key, frame.time)
            else:
                handle, row = start_target(tracker, frame, leg.target, leg.key)
                active[handle] = leg
            rows.append((leg, row))
        yield frame, rows
    if waiting and way == FORWARDS:
        raise InputError(f"frame {waiting[-1].key.frame} is past the last frame that can be read")


def _legs(plan: Plan) -> tuple[list[_Leg], list[_Leg]]:
    """Those forwards and those backwards that reach into the plan's range."""
    forwards = []
    backwards = []
    for number, target in plan.targets.items():
        first, last = plan.start(number), plan.end(number)
        keys = target.keyframes
        if keys[0].in_sight and first < keys[0].frame:
            backwards.append(_Leg(number, keys[0], first))
        for key, following in pairwise(keys):
            if not key.in_sight or following.frame <= first or key.frame > last:
                continue
            if following.in_sight and following.frame - key.frame > 1 and key.frame < last:
                forwards.append(_Leg(number, key, following.frame))
                backwards.append(_Leg(number, following, key.frame))
            else:
                forwards.append(_Leg(number, key, min(following.frame - 1, last)))
        if keys[-1].in_sight and keys[-1].frame <= last:
            forwards.append(_Leg(number, keys[-1], last))
    return forwards, backwards


def _runs(legs: list[_Leg], gap: int) -> list[tuple[int, float]]:
    """The first and last frame of each run that the legs need, in order. Runs are more than `gap` frames apart."""
    runs: list[tuple[int, float]] = []
    for first, last in sorted(leg.span for leg in legs):
        if runs and first <= runs[-1][1] + gap:
            runs[-1] = runs[-1][0], max(runs[-1][1], last)
        else:
            runs.append((int(first), last))
    return runs


def _forward_runs(footage: Footage, legs: list[_Leg]) -> list[tuple[int, float]]:
    """A gap is skipped only if the footage can be entered again inside it."""
    runs: list[tuple[int, float]] = []
    for first, last in _runs(legs, SHORTEST_SKIP):
        if runs and footage.entry(first) <= runs[-1][1]:
            first = runs.pop()[0]
        runs.append((first, last))
    return runs


def _overlapping(forwards: list[_Leg], backwards: list[_Leg]) -> list[_Group]:
    """The legs in groups that have at most a frame in common."""
    groups: list[_Group] = []
    legs = [(leg, FORWARDS) for leg in forwards] + [(leg, BACKWARDS) for leg in backwards]
    for leg, way in sorted(legs, key=lambda each: each[0].span):
        first, last = leg.span
        if not groups or (first >= groups[-1].last and last > groups[-1].last):
            groups.append(_Group(int(first)))
        group = groups[-1]
        group.last = max(group.last, last)
        (group.forwards if way == FORWARDS else group.backwards).append(leg)
    return groups


def _round_trips(footage: Footage, forwards: list[_Leg], backwards: list[_Leg]) -> tuple[list[_Group], _Group]:
    """The groups that are short enough for both passes to share one decoding, and all the other legs."""
    trips = []
    rest = _Group()
    for group in _overlapping(forwards, backwards):
        if group.forwards and group.backwards and group.last - group.first < longest_span(footage):
            trips.append(group)
        else:
            rest.forwards += group.forwards
            rest.backwards += group.backwards
    return trips, rest


def expected_steps(footage: Footage, plan: Plan) -> int:
    """About how many frames both passes take together, or 0 if that is not known."""
    final = footage.expected_frames - 1
    trips, rest = _round_trips(footage, *_legs(plan))
    runs = _forward_runs(footage, rest.forwards) + _runs(rest.backwards, 1)
    runs += 2 * [(trip.first, trip.last) for trip in trips]
    return int(sum(max(0, min(last, final) - first + 1) for first, last in runs))


def _most_at_once(legs: list[_Leg]) -> int:
    changes = [(leg.span[0], 1) for leg in legs] + [(leg.span[1], -1) for leg in legs]
    return max(accumulate(change for _, change in sorted(changes)), default=0)


def check_plan(footage: Footage, plan: Plan) -> None:
    """Refuse at once what would otherwise fail when its frame is reached."""
    keys = [key for target in plan.targets.values() for key in target.keyframes]
    latest = max([plan.first or 0, *(key.frame for key in keys)])
    if footage.live and latest:
        raise InputError(f"{footage.name} is live, so boxes can be given only for its first frame")
    if latest:
        footage.check_number(latest)
    forwards, backwards = _legs(plan)
    if not forwards and not backwards:
        raise InputError("no target is in sight between the start and the stop")
    check_target_count(max(_most_at_once(forwards), _most_at_once(backwards)))
    for key in keys if latest else ():
        if key.box:
            checked_box(key.box, *footage.size)
        elif key.clicks:
            checked_point(key.clicks[0][:2], *footage.size)


def _read_forwards(footage: Footage, legs: list[_Leg], on_damage: OnDamage) -> Iterator[Frame]:
    for first, last in _forward_runs(footage, legs):
        yield from footage.frames(first, None if last == math.inf else int(last) + 1, on_damage)


def _read_backwards(footage: Footage, legs: list[_Leg], on_damage: OnDamage) -> Iterator[Frame]:
    for first, last in reversed(_runs(legs, 1)):
        yield from footage.backwards(first, int(last) + 1, on_damage)


class _Joiner:
    """Turns the rows of sweeps into steps, and merges the two paths between keyframes when both are there."""

    def __init__(self, plan: Plan, backwards: list[_Leg]) -> None:
        self._plan = plan
        self._both_ways = {(leg.target, leg.end) for leg in backwards}
        self._outward: dict[tuple[int, float], list[Row]] = defaultdict(list)  # by target and first frame
        self._returning: dict[int, list[Row]] = defaultdict(list)  # by target

    def _wanted(self, rows: Iterable[Row]) -> list[Row]:
        return sorted(row for row in rows if self._plan.covers(row.frame))

    def forward_step(self, frame: Frame, found: list[tuple[_Leg, Row]]) -> Step:
        rows = []
        for leg, row in found:
            is_two_way = (leg.target, leg.key.frame) in self._both_ways
            if is_two_way:
                self._outward[leg.target, leg.key.frame].append(row)
            if not is_two_way or row.frame != leg.end:  # where the next keyframe has its own row
                rows.append(row)
        return Step(frame, self._wanted(rows), [])

    def backward_step(self, frame: Frame, found: list[tuple[_Leg, Row]]) -> Step:
        new = []
        revised = []
        for leg, row in found:
            if (leg.target, leg.end) in self._outward:
                self._returning[leg.target].append(row)
                if row.frame == leg.end:
                    revised += merge(self._outward.pop((leg.target, leg.end)), self._returning.pop(leg.target)[::-1])
            elif row.frame != leg.key.frame:
                new.append(row)
        return Step(frame, self._wanted(new), self._wanted(revised))


def follow(tracker: MultiTracker, footage: Footage, plan: Plan, on_damage: OnDamage = refuse) -> Generator[Step]:
    """A step for each frame of each pass. `Plan.annotate` adds the rows of frames where a target is out of sight."""
    check_plan(footage, plan)
    forwards, backwards = _legs(plan)
    joiner = _Joiner(plan, backwards)
    trips, rest = _round_trips(footage, forwards, backwards)

    def both_passes(group: _Group, passes: Iterator[Iterable[Frame]]) -> Iterator[Step]:
        yield from starmap(joiner.forward_step, _sweep(tracker, next(passes), group.forwards, FORWARDS))
        yield from starmap(joiner.backward_step, _sweep(tracker, next(passes), group.backwards, BACKWARDS))

    if trips:
        frames = _read_forwards(footage, [leg for trip in trips for leg in trip.forwards + trip.backwards], on_damage)
        with closing(there_and_back(frames, [range(trip.first, int(trip.last) + 1) for trip in trips])) as passes:
            for trip in trips:
                yield from both_passes(trip, passes)
    outward = _read_forwards(footage, rest.forwards, on_damage)
    returning = read_ahead(_read_backwards(footage, rest.backwards, on_damage))
    yield from both_passes(rest, iter([outward if footage.live else read_ahead(outward), returning]))
