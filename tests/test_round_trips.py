"""What a format is meant to hold comes back from it."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from labelled import small_video, with_masks
from pycocotools import mask as coco_masks

from siamtrack import Box
from siamtrack.annotation.results import write_result
from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.polygons import filled, joined, outlines
from siamtrack.formats.registry import read_annotation
from siamtrack.formats.rle import decode_mask, encode_mask
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.targets import checked_label

PIXELS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))
LABELS = st.text(st.characters(exclude_categories=["C"]), max_size=8).map(lambda text: checked_label(text, ""))
BOXES = st.builds(Box, *[st.integers(16, 240).map(lambda eighths: eighths / 8)] * 4)
SCORES = {State.GIVEN: 1.0, State.TRACKED: 0.875, State.LOST: 0.125, State.OUT_OF_SIGHT: 0.0}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return small_video(tmp_path_factory.mktemp("trips") / "a.mp4")


@st.composite
def annotations(draw, footage):
    rows, labels = [], {}
    for target in draw(st.sets(st.integers(0, 300), min_size=1, max_size=3)):
        labels[target] = draw(LABELS.filter(bool))
        for place, frame in enumerate(sorted(draw(st.sets(st.integers(0, 9), min_size=1)))):
            state = draw(st.sampled_from(list(SCORES))) if place else State.GIVEN
            rows.append(Row(frame, footage.times[frame], target, draw(BOXES), SCORES[state], state))
    return Annotation(footage, Rows.of(rows), labels)


def trip(annotation, kind, name):
    with tempfile.TemporaryDirectory() as folder:
        write_result(annotation, Path(folder, name), kind)
        return read_annotation(Path(folder, name), annotation.footage)


def boxes_of(annotation, ids=True):
    return sorted(
        (row.frame, row.id if ids else 0, annotation.label(row.id), *(round(value * 8) for value in row.box))
        for row in annotation.rows
        if not row.lost
    )


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@settings(max_examples=30)
@given(data=st.data())
def test_tables_hold_everything(footage, kind, data):
    annotation = data.draw(annotations(footage))
    read = trip(annotation, kind, f"a.{kind}")
    assert list(read.rows) == list(annotation.rows) and read.labels == annotation.labels


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("mot", "gt.txt"),
        ("mot", "a.zip"),
        ("cvat", "a.xml"),
        ("coco", "a.json"),
        ("yolo", "set"),
        ("yolo", "a.zip"),
        ("project", "a.siamtrack"),
    ],
)
@settings(max_examples=20)
@given(data=st.data())
def test_boxes_keep_their_frames_labels_and_targets(footage, kind, name, data):
    annotation = data.draw(annotations(footage))
    read = trip(annotation, kind, name)
    assert read.linked == (kind != "yolo")
    assert boxes_of(read, read.linked) == boxes_of(annotation, read.linked)


@settings(max_examples=30)
@given(data=st.data())
def test_cvat_keeps_lost_apart_from_out_of_sight(footage, data):
    annotation = data.draw(annotations(footage))
    states = {(row.frame, row.id): row.state for row in trip(annotation, "cvat", "a.xml").rows}
    assert all(states.pop((row.frame, row.id)) == (row.state if row.lost else State.GIVEN) for row in annotation.rows)
    assert set(states.values()) <= {State.UNTRACKED}


@pytest.mark.parametrize(
    ("kind", "name"),
    [("csv", "a.csv"), ("jsonl", "a.jsonl"), ("cvat", "a.xml"), ("coco", "a.json"), ("masks", "a"), ("masks", "a.zip")],
)
def test_masks_come_back_exactly(footage, kind, name):
    annotation = with_masks(footage)
    read = trip(annotation, kind, name)
    assert list(read.rows.where(~read.rows.lost)) == list(annotation.rows) and read.labels == annotation.labels


def test_yolo_outlines_give_the_masks_back(footage):
    annotation = with_masks(footage)
    assert [row.rle for row in trip(annotation, "yolo-seg", "set").rows] == [row.rle for row in annotation.rows]


@given(PIXELS)
def test_run_lengths_are_cocos(pixels):
    mask = Mask.from_array(pixels)
    text = encode_mask(mask)
    if pixels.any():
        assert text.partition(":")[2] == coco_masks.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    assert decode_mask(text) == (mask if pixels.any() else None)


@given(PIXELS.filter(np.any))
def test_one_polygon_holds_any_mask(pixels):
    mask = Mask.from_array(pixels)
    assert filled([joined(outlines(mask))], mask.size) == mask
