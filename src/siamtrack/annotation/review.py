"""Find where boxes are likeliest to be wrong, and the frames in which a keyframe would help most.

Each frame gets a suspicion from 0 to 1. A keyframe is worth the suspect frames that it would mend, and a little for the
drift that it would take out of the sound ones around it. A stop is the frame of highest worth in a suspect run.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from siamtrack.annotation.mending import FADE
from siamtrack.annotation.merging import AGREEMENT
from siamtrack.core.geometry import Array, iou
from siamtrack.core.runs import true_runs
from siamtrack.formats.rows import Rows, State

GOOD_SCORE = 0.9  # below which suspicion rises
SAME_OBJECT = 0.6  # the overlap at which two targets may be on one object
CONFLICT = 0.5  # the suspicion of a frame in which that is so, or in which another run disagrees
SMOOTHING = 9  # frames, so that a flash raises little
SUSPECT = 0.25  # the smoothed suspicion from which a frame is in a run
LEAST_RUN = 3.5  # the sum of a run's suspicion, in frames, from which it is a stop
# A tracker that has passed to a look-alike is soon sure again, so suspicion lasts until a keyframe settles it.
SWAP_RISK = 0.05  # of a frame of full suspicion
STEADY_RISK = 0.0005  # of any frame
# A keyframe's help falls to about a third over so many sound frames, and over so many frames of any kind.
SOUND_REACH = 20
REACH = 300
DRIFT_WEIGHT = 0.1  # of a frame that has drifted, beside one that is wrong
DRIFT_FRAMES = 60  # after which most drift has set in
OCCLUSION = 51  # frames. In a run that is much shorter, the target is likely to be hidden, and makes a poor keyframe
POOR_TEMPLATE = 0.7  # the share of its help against drift that a keyframe loses in a suspect frame
LEAST_UNCHECKED = 50  # frames in a row without a keyframe, which get a spot check


class Stop(NamedTuple):
    target: int
    frame: int
    first: int  # of the frames that are in question
    last: int
    reason: str
    suspect: bool  # False for a spot check
    priority: float


def _unsettled(flags: Array, given: Array) -> Array:
    """Without the runs that hold a keyframe, where a person has decided."""
    flags = flags.copy()
    for run in true_runs(flags):
        if given[run].any():
            flags[run] = False
    return flags


def _overlaps(rows: Rows, other: Rows) -> Array:
    """With the other rows' box in each frame, or NaN where either has none."""
    places = np.searchsorted(other.table["frame"], rows.table["frame"]).clip(max=len(other) - 1)
    both = (other.table["frame"][places] == rows.table["frame"]) & ~other.lost[places] & ~rows.lost
    return np.where(both, iou(rows.boxes, other.boxes[places]), np.nan)


def _shared_boxes(rows: Rows) -> Rows:
    """The tracked rows whose box is all but that of another target."""
    frames = rows.table["frame"]
    boxes = rows.boxes
    seen = ~rows.lost
    tracked = rows.table["state"] == State.TRACKED
    shared = np.zeros(len(rows), bool)
    # Rows are in order of frame, so all pairs within a frame lie a few places apart.
    for gap in range(1, np.bincount(frames).max()):
        pairs = (frames[gap:] == frames[:-gap]) & seen[gap:] & seen[:-gap] & (tracked[gap:] | tracked[:-gap])
        first = np.flatnonzero(pairs)
        first = first[iou(boxes[first], boxes[first + gap]) > SAME_OBJECT]
        shared[first] = shared[first + gap] = True
    return rows.where(shared)


def _evidence(rows: Rows, shared: Rows, earlier: Rows | None) -> dict[str, Array]:
    """Each reason, with the suspicion that it gives in each of a target's rows."""
    given = rows.table["state"] == State.GIVEN
    doubt = np.clip(1 - rows.table["score"] / GOOD_SCORE, 0, 1)
    overlapping = np.isin(rows.table["frame"], shared.table["frame"][shared.table["id"] == rows[0].id])
    evidence = {
        "the tracker lost it": np.where(rows.lost, 1.0, 0.0),
        "the tracker is in doubt": np.where(rows.lost, 0.0, doubt),
        "another target has the same box": np.where(_unsettled(overlapping, given), CONFLICT, 0.0),
    }
    if earlier:
        apart = _overlaps(rows, earlier) < AGREEMENT
        evidence["the earlier run was elsewhere"] = np.where(_unsettled(apart, given), CONFLICT, 0.0)
    return evidence


def _drift(rows: Rows) -> Array:
    """It grows with the distance from the nearest keyframe, and with the change of size since."""
    frames = rows.table["frame"]
    keys = np.flatnonzero(rows.table["state"] == State.GIVEN)
    keys = keys if len(keys) else np.array([0])
    nearest = keys[np.rint(np.interp(frames, frames[keys], np.arange(len(keys)))).astype(int)]
    sizes = np.log(np.maximum(rows.boxes[:, 2:], 1))
    growth = np.abs(sizes - sizes[nearest]).sum(1)
    return 1 - np.exp(-np.abs(frames - frames[nearest]) / DRIFT_FRAMES) + np.minimum(growth, 1)


def _filtered(values: Array, kernel: Array) -> Array:
    """`kernel` has an odd length."""
    return np.convolve(np.pad(values, len(kernel) // 2), kernel, "valid")


def _smoothed(values: Array, length: int) -> Array:
    return _filtered(values, np.full(length, 1 / length))


def _lasting(suspicion: Array) -> Array:
    """With the chance of a swap since the first frame."""
    return np.maximum(suspicion, CONFLICT * (1 - np.exp(-np.cumsum(STEADY_RISK + SWAP_RISK * suspicion))))


def _mended(suspicion: Array) -> Array:
    """The sum of all suspicions, each weighted by exp(-distance), made in one sweep from either side."""
    position = np.cumsum((1 - suspicion) / SOUND_REACH + 1 / REACH)
    logs = np.log(suspicion + 1e-9)
    from_before = np.exp(np.logaddexp.accumulate(logs + position) - position)
    from_after = np.exp(np.logaddexp.accumulate((logs - position)[::-1])[::-1] + position)
    return from_before + from_after - suspicion


def _worth(suspicion: Array, drift: Array, open_way: int) -> Array:
    """Of a keyframe in each frame of a stretch."""
    lasting = _lasting(suspicion[::open_way])[::open_way] if open_way else suspicion
    steadied = DRIFT_WEIGHT * _filtered(drift, np.bartlett(2 * FADE + 1))
    hidden = np.maximum(suspicion - _smoothed(suspicion, OCCLUSION), 0)
    return (_mended(lasting) + steadied * (1 - POOR_TEMPLATE * suspicion)) * (1 - hidden)


def _stops_in(rows: Rows, evidence: dict[str, Array], drift: Array, open_way: int) -> Iterator[Stop]:
    """In one stretch of tracked rows. `open_way` is 1 or -1 if it was tracked that way, and meets no keyframe."""
    frames = rows.table["frame"].tolist()
    raw = np.max(list(evidence.values()), 0)
    suspicion = _smoothed(raw, SMOOTHING)
    worth = _worth(suspicion, drift, open_way)

    def stop(places: Array, reason: str, suspect: bool) -> Stop:
        best = places[worth[places].argmax()]
        span = frames[places[0]], frames[places[-1]]
        # A keyframe may mend only part of a long run, which is still the first to be looked at.
        priority = worth[best] + (max(raw[places].sum() - OCCLUSION / 2, 0) if suspect else 0)
        return Stop(rows[0].id, frames[best], *span, reason, suspect, priority.item())

    for run in true_runs(suspicion > SUSPECT):
        if raw[run].sum() >= LEAST_RUN:
            totals = {reason: values[run].sum() for reason, values in evidence.items()}
            yield stop(run.start + np.flatnonzero(raw[run] > SUSPECT), max(totals, key=totals.__getitem__), True)
    sound = np.flatnonzero((suspicion <= SUSPECT) & (raw <= SUSPECT))
    if len(sound) >= LEAST_UNCHECKED:
        yield stop(sound, "a spot check, where it may have drifted or passed to a look-alike", False)


def _open_way(given: Array, stretch: slice) -> int:
    has_start = stretch.start > 0 and given[stretch.start - 1]
    has_end = stretch.stop < len(given) and given[stretch.stop]
    return 0 if has_start and has_end else -1 if has_end else 1


def find_stops(rows: Rows, earlier: Mapping[int, Rows] | None = None) -> list[Stop]:
    """The worst first. `earlier` has the rows of another run, such as one with another model, for some targets."""
    stops: list[Stop] = []
    shared = _shared_boxes(rows) if rows else rows
    for target, own in rows.by_target():
        evidence = _evidence(own, shared, (earlier or {}).get(target))
        drift = _drift(own)
        given = own.table["state"] == State.GIVEN
        for stretch in true_runs(np.isin(own.table["state"], [State.TRACKED, State.LOST])):
            if stretch.stop - stretch.start >= LEAST_RUN:
                within = {reason: values[stretch] for reason, values in evidence.items()}
                stops += _stops_in(own.where(stretch), within, drift[stretch], _open_way(given, stretch))
    return sorted(stops, key=lambda stop: -stop.priority)
