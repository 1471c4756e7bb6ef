"""Follow up a correction of a path that has been tracked, and change no more of it than the correction explains.

The target is tracked away from the new keyframe until it meets the old path, and the two are blended for a while.
Beyond that, the old rows stand, whatever a tracker would do there: a person may have watched them and found them right.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain

import numpy as np

from siamtrack.annotation.merging import AGREEMENT, decoded, encoded
from siamtrack.annotation.passes import start_target, tracked_row
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Box, iou
from siamtrack.formats.annotation import SURE
from siamtrack.formats.rows import Row
from siamtrack.formats.targets import Keyframe
from siamtrack.media.footage import Footage, Frame, ignore, read_ahead
from siamtrack.tracker import MultiTracker

CLOSE = 0.6  # the overlap of the two paths beside the keyframe, above which the old one was only a little off
# The frames in a row in which the paths must agree to have met. It takes more after a real correction, since a path
# that is sliding off its target still overlaps it for a while.
MEETING = 3
MEETING_AFTER_MISS = 12
FADE = 120  # the most frames in which the two paths are then blended
# Two paths on one object are best averaged, and only beside its keyframe is the new one much the better.
NEAR = 5  # frames
SHARES = np.array([0.5, 0.5, 0.4, 0.4])  # of the new path further off, in the centre and in the size
# What the keyframe changed of the size is partly the person's way of drawing, which a tracker soon forgets.
RESIZING = 0.25  # the share of it that lasts
LAST_FRAMES = 20  # over which the new path gives way
FAR_KEY_REACH = 5 / 6  # the share of a stretch over which it gives way to a keyframe at the far end
MASK_SHARE = 0.4  # of the new path in a box, from which the frame gets its mask
# The weights of the new path's scores against the old one's, where the two are on different objects.
TRUSTED = 1.25
DISTRUSTED = 0.65
TRUST_FRAMES = 50  # over which a stray path loses most of its trust

Pair = tuple[Row, Row]  # the old and the new row of one frame


def _doubted_but_there(row: Row, box: Box) -> bool:
    """As when a target is hidden."""
    return (row.lost or row.score < SURE) and bool(iou(row.box, box) > AGREEMENT)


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
) -> Generator[tuple[Frame, Row]]:
    """The keyframe's own frame and row, and then those of `frames`, which lie next to it on either side.

    With `reference`, another keyframe of the target, both are templates. That keeps the tracker off whatever is beside
    the target in `key`, or hides it. Learning from the old path's sure frames too gains nothing, and costs a seek each.
    """
    tracker.clear()
    handle = None
    if reference:
        other = _first_frame(footage.frames(reference.frame, reference.frame + 1, ignore), reference, target)
        handle, _ = start_target(tracker, other, target, reference)
    if key.frame < frames.start:
        source = read_ahead(footage.frames(key.frame, frames.stop, ignore))
    else:
        source = read_ahead(footage.backwards(frames.start, key.frame + 1, ignore))
    first = _first_frame(source, key, target)
    handle, row = start_target(tracker, first, target, key, handle)
    yield first, row
    for frame in source:
        yield frame, tracked_row(frame, target, tracker.update(frame.picture)[handle])


def _agree(pair: Pair) -> bool:
    old, new = pair
    return not old.lost and not new.lost and bool(iou(old.box, new.box) > AGREEMENT)


def _until_they_part(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """At most `FADE` pairs, besides those in which only the new path has the target."""
    left = FADE
    for old, new in pairs:
        if not (old.lost or new.lost or _agree((old, new))):
            return
        yield old, new
        if new.lost or not old.lost:
            left -= 1
        if not left:
            return


def _until_they_meet(pairs: Iterator[Pair], length: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs before a meeting of `length` frames, and those of it. It has none if the paths end apart."""
    apart: list[Pair] = []
    together: list[Pair] = []
    for pair in pairs:
        if _agree(pair):
            together.append(pair)
        else:
            apart += [*together, pair]
            together = []
        if len(together) == length:
            break
    return apart, together


def _better_start(apart: list[Pair], weights: Array | float) -> list[Row]:
    """The new rows up to the frame that makes the scores' sum highest, with the new path's scores weighted."""
    old = np.array([0 if row.lost else row.score for row, _ in apart])
    new = np.array([0 if row.lost else row.score for _, row in apart])
    switch = np.append(0, np.cumsum(weights * new - old)).argmax()
    return [row for _, row in apart[:switch]]


def _joined(old: Row, new: Row, box: Box, share: float) -> Row:
    """`share` is the new row's."""
    if old.lost or new.lost:
        return old if new.lost else new
    rle = new.rle if share > MASK_SHARE or not old.rle else old.rle
    return new._replace(box=box, score=old.score + share * (new.score - old.score), rle=rle or old.rle)


def _strengths(distances: Array, length: int, anchored: bool) -> Array:
    """They fall towards a keyframe at the far end of the stretch's `length`, and towards old rows that are to stand."""
    strengths = np.ones(len(distances))
    if anchored:
        strengths = np.minimum((1 - distances / (length + 1)) / FAR_KEY_REACH, 1)
    if distances[-1] < length:
        left = distances[-1] + 1 - distances
        strengths *= np.minimum(left / min(LAST_FRAMES, len(distances) + 1), 1)
    return strengths


def _blended(pairs: list[Pair], distances: Array, strengths: Array, resizing: Array | None) -> list[Row]:
    """`distances` are from the keyframe. If the old path missed that, there is no `resizing`."""
    old, new = (encoded(np.array([row.box for row in rows])) for rows in zip(*pairs, strict=True))
    far = 1 - np.exp(-distances / NEAR)[:, None]
    shares = 1 - far * (1 - SHARES)
    change = shares * (new - old)
    change[:, 2:] += far * RESIZING * ((new - old)[:, 2:] if resizing is None else resizing)
    boxes = decoded(old + strengths[:, None] * change).tolist()
    joins = zip(pairs, boxes, (strengths * shares[:, 0]).tolist(), strict=True)
    return [_joined(*pair, Box(*box), share) for pair, box, share in joins]


def mend(old: Iterable[Row], new: Iterable[Row], anchored: bool) -> list[Row]:
    """The rows that replace some of `old`. `new` runs away from the keyframe, and is read no further than needed.

    `anchored` says that the old path has a keyframe with a box at its far end.
    """
    by_frame = {row.frame: row for row in old}
    pairs: Iterator[Pair] = ((by_frame.get(row.frame, row), row) for row in new)
    if (first := next(pairs, None)) is None:
        return []
    beside, start = first
    was_on_target = iou(beside.box, start.box) > CLOSE or _doubted_but_there(beside, start.box)
    pairs = chain([first], pairs)
    if was_on_target and _agree(first):
        apart, meeting = list[Pair](), [next(pairs)]
    else:
        apart, meeting = _until_they_meet(pairs, MEETING if was_on_target else MEETING_AFTER_MISS)

    weights: Array | float = DISTRUSTED if was_on_target else TRUSTED
    if anchored and not meeting and not was_on_target:  # the new path missed the far keyframe, so it strayed somewhere
        weights = DISTRUSTED + (TRUSTED - DISTRUSTED) * np.exp(-np.arange(len(apart)) / TRUST_FRAMES)
    rows = _better_start(apart, weights)

    together = list(_until_they_part(chain(meeting, pairs)))
    if not together:
        return rows
    distances = len(apart) + np.arange(1, len(together) + 1)
    strengths = _strengths(distances, len(by_frame), anchored)
    resizing = np.log(start.box.size / beside.box.size) if iou(beside.box, start.box) > AGREEMENT else None
    return rows + _blended(together, distances, strengths, resizing)
