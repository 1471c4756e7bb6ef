"""Following up a correction, and finding the frames to review, on paths that are made up."""

from itertools import count

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siamtrack import Box
from siamtrack.annotation.mending import FADE, mend
from siamtrack.annotation.review import find_stops
from siamtrack.formats.rows import Row, Rows, State

ELSEWHERE = 300


def row(frame, x=0, score=0.96, target=0, given=False):
    state = State.LOST if score < 0.3 else State.TRACKED
    return Row(frame, 0, target, Box(x, 0, 40, 40), 1 if given else score, State.GIVEN if given else state)


def path(scores, keys=(0,), target=0, places=None):
    places = places or [0] * len(scores)
    return [row(frame, places[frame], score, target, frame in keys) for frame, score in enumerate(scores)]


def suspects(*paths, **more):
    return [stop for stop in find_stops(Rows.of(each for rows in paths for each in rows), **more) if stop.suspect]


def test_a_swap_is_mended_and_the_frames_before_it_stand_though_the_new_path_strays_there():
    old = [row(frame, ELSEWHERE if frame >= 650 else 0) for frame in range(1, 677)]
    new = [row(frame, -ELSEWHERE if frame < 635 else 2, 0.99) for frame in range(676, 0, -1)]
    changed = mend(old, new, anchored=True)
    assert [each.frame for each in changed] == list(range(676, 634, -1))
    assert all(0 <= each.box.x <= 2 for each in changed)


def test_the_new_path_fades_into_the_old_and_is_tracked_no_further():
    frames = count(1)
    changed = mend([row(frame) for frame in range(1, 1000)], (row(frame, 8) for frame in frames), anchored=False)
    places = [each.box.x for each in changed]
    assert places == sorted(places, reverse=True) and places[0] > 7 and places[-1] < 0.3
    assert next(frames) == FADE + 1


def test_some_of_a_keyframes_change_of_size_outlasts_the_trackers_memory_of_it():
    old = [row(frame) for frame in range(1, 200)]
    new = [each._replace(box=Box.around((20, 20), [40 + 20 / each.frame] * 2)) for each in old]
    boxes = [each.box for each in mend(old, new, anchored=False)]
    assert boxes[0].w > 55 and 43 < boxes[60].w < 47 and boxes[-1].w < 41
    assert np.allclose([box.centre for box in boxes], 20)


def test_a_spot_check_goes_past_the_moment_at_which_the_tracker_may_have_swapped():
    for moment in 150, 450:
        scores = np.full(600, 0.96)
        scores[moment : moment + 25] = 0.7
        [check] = find_stops(Rows.of(path(scores)))
        assert check.frame > moment + 25


def test_a_path_that_never_meets_the_old_one_replaces_it_only_if_that_missed_the_keyframe():
    new = [row(frame, ELSEWHERE if frame > 1 else 0) for frame in range(1, 200)]
    assert len(mend([row(frame, -ELSEWHERE) for frame in range(1, 200)], new, anchored=False)) == 199
    assert [each.frame for each in mend([row(frame) for frame in range(1, 200)], new, anchored=False)] == [1]


_ROW = st.tuples(st.sampled_from([0, 5, ELSEWHERE]), st.floats(0, 1))


@given(st.lists(st.tuples(_ROW, _ROW), max_size=30), st.booleans())
def test_mending_and_reviewing_keep_to_the_frames_that_they_are_given(pairs, anchored):
    old = [row(frame, *pair[0]) for frame, pair in enumerate(pairs)]
    new = [row(frame, *pair[1]) for frame, pair in enumerate(pairs)]
    changed = mend(old, new, anchored)
    frames = [each.frame for each in changed]
    assert frames == sorted(set(frames)) and set(frames) <= set(range(len(pairs)))
    assert all(0 <= each.score <= 1 and np.isfinite(each.box).all() for each in changed)
    assert all(0 <= stop.first <= stop.frame <= stop.last < len(pairs) for stop in find_stops(Rows.of(old)))


def test_the_worst_run_comes_first_and_a_flash_is_passed_over():
    scores = np.full(600, 0.96)
    scores[50:52] = 0.1
    scores[150:170] = 0.4
    scores[400:500] = 0.1
    worst, other = suspects(path(scores))
    assert 420 < worst.frame < 480 and (worst.first, worst.last) == (400, 499) and "lost" in worst.reason
    assert 150 <= other.frame < 170 and "doubt" in other.reason
    # After a keyframe that did not help, the next stop is not the very next frame.
    assert all(abs(stop.frame - 450) > 10 for stop in suspects(path(scores, keys=(0, 450))))


def test_two_targets_on_one_object_are_suspect_until_a_keyframe_says_otherwise():
    places = [ELSEWHERE] * 100 + [3] * 100
    stops = suspects(path([0.96] * 200), path([0.96] * 200, target=1, places=places))
    assert sorted((stop.target, stop.first, stop.last) for stop in stops) == [(0, 100, 199), (1, 100, 199)]
    stops = suspects(path([0.96] * 200, keys=(0, 150)), path([0.96] * 200, target=1, places=places))
    assert [stop.target for stop in stops] == [1]


def test_a_sure_swap_is_suspect_if_an_earlier_run_disagrees_and_gets_a_spot_check_if_not():
    swapped = path([0.96] * 200, places=[0] * 120 + [ELSEWHERE] * 80)
    [stop] = suspects(swapped, earlier={0: Rows.of(path([0.96] * 200))})
    assert 120 <= stop.frame < 200 and "earlier" in stop.reason
    [check] = find_stops(Rows.of(swapped))
    assert not check.suspect and check.frame > 100


def test_a_correction_of_a_box_that_is_sliding_off_mends_all_that_follows():
    old = [row(frame, min(14 + 2 * frame, ELSEWHERE)) for frame in range(1, 200)]
    changed = mend(old, [row(frame) for frame in range(1, 200)], anchored=False)
    assert [each.box.x for each in changed] == [0] * 199
