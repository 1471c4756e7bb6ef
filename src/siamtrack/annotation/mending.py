"""Follow up a correction of a path that has been tracked, and change no more of it than the correction explains.

The target is tracked away from the new keyframe until it meets the old path, and then fades into it. Beyond that, the
old rows stand, whatever a tracker would do there: a person may have watched them and found them right.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain, islice, takewhile

import numpy as np

from siamtrack.annotation.merging import AGREEMENT, blend
from siamtrack.annotation.passes import start_target, tracked_row
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, iou
from siamtrack.formats.annotation import SURE
from siamtrack.formats.rows import Row
from siamtrack.formats.targets import Keyframe
from siamtrack.media.footage import Footage, Frame, ignore, read_ahead
from siamtrack.tracker import MultiTracker

MEETING = 3  # frames in a row in which two paths must agree to have met
FADE = 90  # the most frames over which the new path then gives way to the old one
# The weights of the new path's scores against the old one's, where the two are on different objects.
TRUSTED = 1.25
DISTRUSTED = 0.65
TRUST_FRAMES = 50  # over which a stray path loses most of its trust

Pair = tuple[Row, Row]  # the old and the new row of one frame


def seems_hidden(key: Keyframe, old: list[Row]) -> bool:
    """Whether the old path was in doubt beside a keyframe though its box was there, as when a target is hidden."""
    beside = min(old, key=lambda row: abs(row.frame - key.frame), default=None)
    if not beside or not key.box:
        return False
    return (beside.lost or beside.score < SURE) and bool(iou(beside.box, key.box) > AGREEMENT)


def _first_frame(frames: Iterator[Frame], key: Keyframe, target: int) -> Frame:
    first = next(frames, None)
    if first is None or first.number != key.frame:
        raise InputError(f"frame {key.frame}, which has a box of target {target}, cannot be read")
    return first


def track_away(
    tracker: MultiTracker,
    footage: Footage,
    target: int,
    key: Keyframe,
    frames: range,
    reference: Keyframe | None,
) -> Generator[tuple[Frame, Row], None, None]:
    """The keyframe's own frame and row, and then those of `frames`, which lie next to it on either side.

    With `reference`, another keyframe of the target, both are templates. That keeps the tracker off whatever hides the
    target in `key`. It is no gain where the target is in plain sight, since it has usually changed between the two.
    """
    if key.frame < frames.start:
        decoded = read_ahead(footage.frames(key.frame, frames.stop, ignore))
    else:
        decoded = read_ahead(footage.backwards(frames.start, key.frame + 1, ignore))
    first = _first_frame(decoded, key, target)
    tracker.clear()
    handle, row = start_target(tracker, first, target, key)
    if reference:
        tracker.clear()
        other = _first_frame(footage.frames(reference.frame, reference.frame + 1, ignore), reference, target)
        handle, _ = start_target(tracker, other, target, reference)
        tracker.correct(handle, first.picture, row.box)
    yield first, row
    for frame in decoded:
        yield frame, tracked_row(frame, target, tracker.update(frame.picture)[handle])


def _agree(pair: Pair) -> bool:
    old, new = pair
    return not old.lost and not new.lost and bool(iou(old.box, new.box) > AGREEMENT)


def _stay_together(pair: Pair) -> bool:
    return _agree(pair) or pair[0].lost or pair[1].lost


def _until_they_meet(pairs: Iterator[Pair]) -> tuple[list[Pair], list[Pair]]:
    """The pairs before the meeting, and the first ones of it. There are none of those if the paths end apart."""
    apart: list[Pair] = []
    together: list[Pair] = []
    for pair in pairs:
        if _agree(pair):
            together.append(pair)
        else:
            apart += [*together, pair]
            together = []
        if len(together) == MEETING:
            break
    return apart, together


def _better_start(apart: list[Pair], stray: bool) -> list[Row]:
    """The new rows up to the frame that makes the scores' sum highest, with the new path's scores weighted.

    `stray` says that the new path has missed the old one's own keyframe, and so has gone wrong somewhere.
    """
    if not apart:
        return []
    old = np.array([0 if row.lost else row.score for row, _ in apart])
    new = np.array([0 if row.lost else row.score for _, row in apart])
    weight: Array | float = TRUSTED
    if iou(apart[0][0].box, apart[0][1].box) > AGREEMENT:  # the old path was on the target, so it needed no rescue
        weight = DISTRUSTED
    elif stray:
        weight = DISTRUSTED + (TRUSTED - DISTRUSTED) * np.exp(-np.arange(len(apart)) / TRUST_FRAMES)
    switch = np.append(0, np.cumsum(weight * new - old)).argmax()
    return [row for _, row in apart[:switch]]


def _faded(old: Row, new: Row, share: float) -> Row:
    """`share` is the new row's."""
    if old.lost or new.lost:
        return old if new.lost else new
    box = blend(np.array([old.box]), np.array([new.box]), np.array([share]))[0]
    rle = new.rle if share > 0.5 or not old.rle else old.rle
    return new._replace(box=Box(*box.tolist()), score=old.score + share * (new.score - old.score), rle=rle or old.rle)


def mend(old: Iterable[Row], new: Iterable[Row], anchored: bool) -> list[Row]:
    """The rows that replace some of `old`. `new` runs away from the keyframe, and is read no further than needed.

    `anchored` says that the old path has a keyframe with a box at its far end.
    """
    by_frame = {row.frame: row for row in old}
    pairs = ((by_frame.get(row.frame, row), row) for row in new)
    apart, meeting = _until_they_meet(pairs)
    rows = _better_start(apart, stray=anchored and not meeting)
    together = list(islice(takewhile(_stay_together, chain(meeting, pairs)), FADE))
    reaches_open_end = not anchored and len(apart) + len(together) >= len(by_frame)
    length = FADE if reaches_open_end else len(together)
    return rows + [_faded(*pair, 1 - place / (length + 1)) for place, pair in enumerate(together, 1)]
