"""Annotations in every format, as labels for training and evaluation."""

import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from siamtrack.datasets.benchmarks import open_dataset
from siamtrack.training.recipe import load_recipe
from siamtrack.training.sources import load_subsets

HEADER = "frame,time,id,x,y,w,h,score,lost\n"


@pytest.fixture
def data(cli, clip):
    Path("data").mkdir()
    shutil.copy(clip.path, "data/fish.mp4")
    return Path("data")


def row(frame, target, box, lost=0):
    return f"{frame},{frame / 30:.6f},{target},{','.join(map(str, box))},0.9,{lost}\n"


def summary(data):
    return load_subsets(load_recipe(), data, Path("frames"))[0].summary()


def test_a_result_is_read_by_its_frames_ids_and_lost_flags(cli, data, clip):
    rows = [row(frame, 0, clip.boxes[frame]) for frame in range(4, 10)]
    rows += [row(frame, 0, (0, 0, 9, 9), lost=1) for frame in range(10, 16)]
    rows += [row(frame, 1, (300, 200, 40, 40)) for frame in range(12)]
    Path("data/fish.csv").write_text(HEADER + "".join(rows))
    first, second = open_dataset(data).sequences
    assert (first.name, second.name, len(first.boxes)) == ("fish.1", "fish.2", 24)
    assert np.flatnonzero(first.present).tolist() == np.flatnonzero(first.labelled).tolist() == list(range(4, 10))
    assert summary(data) == "videos: 18 boxes of 2 objects in 1 scenes"
    out = cli("eval", data, "--model", "nano", "--two-way", "--workers", 1, "--json", check=True).out
    scores = json.loads(out)["trackers"]["nano"]["videos"]
    assert scores["fish.1"]["auc"] > 0.6 and scores["fish.1"]["wrong_among_sure"] == 0

    Path("data/fish.mp4").unlink()
    assert np.array_equal(open_dataset(data).sequences[0].boxes, first.boxes[:16], equal_nan=True)


def test_a_row_for_each_frame_may_be_numbered_from_one(data, clip):
    lines = (f"{number},{','.join(map(str, box))}\n" for number, box in enumerate(clip.boxes, 1))
    Path("data/fish.csv").write_text("frame,x,y,w,h\n" + "".join(lines))
    assert np.array_equal(open_dataset(data).sequences[0].boxes, clip.boxes)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("jsonl", "fish.jsonl"),
        ("mot", "fish.txt"),
        ("cvat", "fish.xml"),
        ("coco", "fish.json"),
        ("yolo", "fish.zip"),
        ("yolo", "fish.labels"),
        ("project", "fish.mp4.siamtrack"),
    ],
)
def test_every_format_gives_the_same_track(cli, data, clip, kind, name):
    Path("true.csv").write_text(HEADER + "".join(row(frame, 0, box) for frame, box in enumerate(clip.boxes[:6])))
    cli("convert", "data/fish.mp4", "true.csv", "--format", kind, "-o", data / name, check=True)
    (sequence,) = open_dataset(data).sequences
    assert sequence.name == "fish" and sequence.present.sum() == 6
    np.testing.assert_allclose(sequence.boxes[:6], clip.boxes[:6], atol=0.02)
    assert summary(data) == "videos: 6 boxes of 1 objects in 1 scenes"


def test_a_folder_of_masks_alone_labels_a_video(data, clip):
    Path("data/fish.masks").mkdir()
    pixels = np.zeros(clip.frames[0].shape[:2], np.uint8)
    pixels[10:30, 20:60] = 255
    for frame in range(3):
        PIL.Image.fromarray(pixels).save(f"data/fish.masks/frame_{frame:06}.png")
    (sequence,) = open_dataset(data).sequences
    assert sequence.boxes[sequence.present].tolist() == [[20, 10, 40, 20]] * 3
    assert [mask.area for mask in sequence.true_masks()] == [800] * 3 + [0] * 21
