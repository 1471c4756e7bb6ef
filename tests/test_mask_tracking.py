"""Masks and points through the commands, with the real model on a few frames."""

from pathlib import Path

import numpy as np
import pytest
from footages import encode
from labelled import overlap, ring

from siamtrack import Box, Result, to_detections
from siamtrack.core.masks import Mask
from siamtrack.formats.registry import read_annotation
from siamtrack.formats.rows import State
from siamtrack.media import open_footage
from siamtrack.tracker import MultiTracker

LARGE = "--model", "large", "--masks"


@pytest.fixture
def disc(cli):
    """Writes a.mp4, in which a disc moves over a dark ground, and gives its masks."""
    rows, columns = np.indices((120, 160))
    masks = [np.hypot(columns - 60 - 3 * frame, rows - 60) < 20 for frame in range(4)]
    ground = np.random.default_rng(0).integers(20, 60, (120, 160, 3), np.uint8)
    encode(Path("a.mp4"), [np.where(mask[..., None], np.uint8([240, 170, 40]), ground) for mask in masks])
    return masks


def rows_of(path):
    return list(read_annotation(Path(path), open_footage("a.mp4")).rows)


def fit(rows, disc):
    return min(overlap(row.mask.to_array(), disc[row.frame]) for row in rows)


def test_a_point_gives_masks_and_those_serve_as_keyframes(cli, disc):
    cli("track", "a.mp4", "--point", "60,60", *LARGE, "-o", "a.csv", "-o", "masks", "--format", "masks", check=True)
    rows = rows_of("a.csv")
    assert len(rows) == 4 and rows[0].state == State.GIVEN and fit(rows, disc) > 0.85
    for frame in (1, 2):
        Path(f"masks/frame_00000{frame}.png").unlink()
    cli("track", "a.mp4", "--keyframes", "masks", *LARGE, "-o", "b.jsonl", check=True)
    again = rows_of("b.jsonl")
    assert [row.rle for row in again[::3]] == [row.rle for row in rows[::3]] and fit(again, disc) > 0.85
    boxes_only = cli("track", "a.mp4", "--keyframes", "masks", check=True).out
    assert boxes_only.count("\n") == 5 and "mask" not in boxes_only


def test_base_writes_masks_from_a_box_and_goes_on_from_a_mask_that_is_given(cli, disc):
    cli("track", "a.mp4", "--box", "40,40,40,40", "--masks", "-o", "a.csv", check=True)
    rows = rows_of("a.csv")
    assert len(rows) == 4 and fit(rows, disc) > 0.8
    Path("first.csv").write_text("\n".join(Path("a.csv").read_text().splitlines()[:2]))
    cli("track", "a.mp4", "--keyframes", "first.csv", "--masks", "-o", "b.csv", check=True)
    again = rows_of("b.csv")
    assert again[0].rle == rows[0].rle and fit(again, disc) > 0.8


def test_masks_survive_an_interrupted_run(cli, disc, monkeypatch):
    update = MultiTracker.update
    calls = iter(range(9))

    def interrupted(tracker, frame):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return update(tracker, frame)

    monkeypatch.setattr(MultiTracker, "update", interrupted)
    assert cli("track", "a.mp4", "--box", "40,40,40,40", *LARGE, "-o", "a.json").status == 130
    rows = rows_of("a.partial.csv")
    assert len(rows) == 2 and rows[0].box == (40, 40, 40, 40) and fit(rows, disc) > 0.85


def test_a_batch_with_masks_becomes_a_data_set(cli, disc):
    Path("list.csv").write_text("video,frame,x,y,w,h,label\na.mp4,2,46,40,40,40,disc\n")
    cli("batch", "list.csv", "-o", "out", "--workers", 1, *LARGE, check=True)
    cli("dataset", "out", "-o", "set", "--format", "coco-seg", "--min-score", 0, check=True)
    rows = rows_of("set/annotations/instances_train.json")
    assert [row.frame for row in rows] == [2, 3] and fit(rows, disc) > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--point", "60,60"], "use the model large"),
        (["--box", "40,40,40,40", "--masks", "--model", "siamot"], "gives no masks"),
        (["--point", "60"], "two numbers"),
        (["--point", "0.4,0.5"], "fractions"),
        (["--point", "600,60", "--start", 2], "outside"),
    ],
)
def test_bad_input(cli, disc, options, cause):
    assert cli("track", "a.mp4", *options).refused(cause)


def test_supervision_gets_the_masks_of_the_targets_that_are_found():
    pixels = ring(20, 20, (64, 48))
    found, lost = (
        Result(Box(4, 9, 40, 22), 0.9, lost).with_mask(lambda: Mask.from_array(pixels)) for lost in (False, True)
    )
    detections = to_detections({3: lost, 5: found})
    assert np.array_equal(detections.mask, [pixels]) and detections.area.tolist() == [pixels.sum()]
    assert to_detections(Result(*found)).mask is None and len(to_detections(lost)) == 0
