import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamtrack import Box, InputError
from siamtrack.core.geometry import cell_offsets, checked_box, context_size, iou
from siamtrack.imaging.picture import ArrayPicture

places, sides = st.floats(-500, 500), st.floats(0.5, 500)
boxes = st.builds(Box, places, places, sides, sides)


@given(boxes)
def test_a_box_survives_the_trip_through_its_centre(box):
    assert Box.around(box.centre, box.size) == pytest.approx(box, abs=1e-9)


@given(boxes, boxes, places)
def test_overlap_is_symmetric_bounded_and_blind_to_position(first, second, shift):
    overlap, step = iou(first, second), np.array([shift, -shift, 0, 0])
    assert 0 <= overlap <= 1
    assert overlap == pytest.approx(iou(second, first))
    assert overlap == pytest.approx(iou(first + step, second + step), abs=1e-9)
    assert iou(first, first) == pytest.approx(1)


@given(st.lists(st.integers(1, 20), min_size=8, max_size=8))
def test_overlap_equals_a_count_of_pixels(values):
    masks = np.zeros((2, 40, 40), bool)
    for mask, (x, y, w, h) in zip(masks, (values[:4], values[4:]), strict=True):
        mask[y : y + h, x : x + w] = True
    assert iou(values[:4], values[4:]) == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


def test_an_absent_box_overlaps_nothing():
    assert iou([[np.nan] * 4, [0, 0, 0, 0]], [0, 0, 5, 5]).tolist() == [0, 0]


@given(st.floats(0.8, 3), st.floats(0.8, 3))
def test_a_crop_puts_the_centre_in_the_middle(across, down):
    image = np.zeros((80, 100, 3), np.uint8)
    image[30:42, 50:66] = 255
    mass = ArrayPicture(image).crop(Box(50, 30, 16, 12).centre, np.array([across, down]), 96, (0, 0, 0))[..., 0]
    centres = np.arange(96) + 0.5
    assert [np.average(centres, weights=mass.sum(axis)) for axis in (0, 1)] == pytest.approx([48, 48], abs=0.1)


def test_a_crop_far_outside_is_all_padding():
    assert (ArrayPicture(np.zeros((9, 9, 3), np.uint8)).crop(np.array([1e6, -1e6]), 1, 8, (1, 2, 3)) == [1, 2, 3]).all()


def test_the_papers_geometry():
    assert context_size(63.5, 63.5) == 127
    assert cell_offsets(25, 8)[[0, 12, 24]].tolist() == [-96, 0, 96]


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((1, 2, 3), "four numbers"),
        (None, "four numbers"),
        ((1, 2, 0, 4), "empty"),
        ((1, 2, 3, -4), "empty"),
        ((np.nan, 2, 3, 4), "not finite"),
        ((100, 0, 5, 5), "outside the 100x50 frame"),
        ((-5, 0, 5, 5), "outside"),
        ((0, 0, 1e300, 5), "ten times"),
    ],
)
def test_bad_boxes_are_named(box, cause):
    with pytest.raises(InputError, match=cause):
        checked_box(box, 100, 50)
