"""Each format is read back by a library that knows nothing of this one."""

import csv
import json
from pathlib import Path

import motmetrics
import numpy as np
import pytest
import supervision
from footages import table
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from siamtrack import Box
from siamtrack.formats.rows import Row, State
from siamtrack.formats.tabular import CsvLayout
from siamtrack.formats.targets import checked_label
from siamtrack.media.video import VideoFile
from siamtrack.media.writing import video_writer

ODD = '=é<b>&"x": 1, 2'
ROWS = f"""frame,time,id,x,y,w,h,score,lost,label
2,0,0,10.5,20,30,40,1,0,fish
2,0,3,-10,300,50,100,1,0,"{ODD.replace('"', '""')}"
3,0,0,10.5,20,30,40,0.05,1,fish
4,0,0,14,22,30,40,0.9,0,fish
"""
SEEN = [(2, "fish", [10.5, 20, 30, 40]), (2, ODD, [0, 300, 40, 60]), (4, "fish", [14, 22, 30, 40])]


@pytest.fixture
def convert(cli, clip):
    Path("rows.csv").write_text(ROWS, encoding="utf-8")
    return lambda *options: cli("convert", clip.path, "rows.csv", *options, check=True)


def test_csv_and_json_lines(convert):
    convert("-o", "a.csv", "-o", "a.jsonl")
    assert [row["label"] for row in csv.DictReader(Path("a.csv").read_text("utf-8").splitlines())][:2] == [
        "fish",
        f"'{ODD}",
    ]
    lines = list(map(json.loads, Path("a.jsonl").read_text().splitlines()))
    assert lines[1]["label"] == ODD
    assert lines[2] == {
        "frame": 3,
        "time": 0.1,
        "id": 0,
        "label": "fish",
        "x": 10.5,
        "y": 20,
        "w": 30,
        "h": 40,
        "score": 0.05,
        "lost": True,
        "state": "lost",
    }


def test_mot(convert):
    convert("-o", "gt.txt", "--format", "mot")
    read, names = (
        motmetrics.io.loadtxt("gt.txt", min_confidence=1),
        Path("gt.labels.txt").read_text("utf-8").splitlines(),
    )
    assert read.index.tolist() == [(3, 1), (3, 4), (5, 1)]
    assert read[["X", "Y", "Width", "Height"]].to_numpy().tolist() == [SEEN[0][2], [-10, 300, 50, 100], SEEN[2][2]]
    classes = np.loadtxt("gt.txt", int, delimiter=",", usecols=9)
    assert [names[number - 1] for number in classes] == ["fish", ODD, "fish"]


def test_coco(convert):
    convert("-o", "a.json", "--images", "images")
    coco = COCO("a.json")
    found = [
        (coco.imgs[each["image_id"]]["frame_id"], coco.cats[each["category_id"]]["name"], each["bbox"])
        for each in coco.anns.values()
    ]
    assert found == SEEN
    pictures = sorted(path.name for path in Path("images").glob("*.jpg"))
    assert pictures == [image["file_name"] for image in coco.imgs.values()] == ["frame_000002.jpg", "frame_000004.jpg"]


def test_yolo(convert):
    convert("-o", "set", "--format", "yolo")
    convert("-o", "set", "--format", "yolo", "--images", "set/images")
    dataset = supervision.DetectionDataset.from_yolo("set/images", "set/labels", "set/data.yaml")
    found = [
        (int(Path(path).stem[-6:]), dataset.classes[kind], [*box[:2].round(2), *(box[2:] - box[:2]).round(2)])
        for path, boxes in sorted(dataset.annotations.items())
        for box, kind in zip(boxes.xyxy, boxes.class_id, strict=True)
    ]
    assert found == SEEN and len(list(Path("set/labels").iterdir())) == 2


def test_a_frame_is_background_only_if_every_target_is_out_of_sight(cli, clip):
    rows = "0,0,1,2,30,40,given", "0,1,50,2,30,40,given", "1,0,,,,,", "2,1,50,2,30,40,lost", "3,1,,,,,"
    Path("rows.csv").write_text("\n".join(["frame,id,x,y,w,h,state", *rows]))
    cli("convert", clip.path, "rows.csv", "-o", "set", "--format", "yolo", "--images", "set/images", check=True)
    labels = {path.stem: path.read_text().count("\n") for path in Path("set/labels").iterdir()}
    assert labels == {"frame_000000": 2, "frame_000003": 0}
    assert {path.stem for path in Path("set/images").glob("*.jpg")} == set(labels)
    assert Path("set/train.txt").read_text() == "./images/frame_000000.jpg\n"
    assert Path("set/val.txt").read_text() == "./images/frame_000003.jpg\n"


@given(st.text(st.characters(exclude_categories=["C"]), min_size=1, max_size=12))
def test_a_label_is_never_a_formula(text):
    if label := checked_label(text, ""):
        line = CsvLayout({2: label}).line(Row(0, 0, 2, Box(1, 2, 3, 4), 1, State.GIVEN))
        assert next(csv.reader([line]))[-1][0] not in "=+-@"


def test_the_stabilised_clip_holds_the_fish_still_and_the_plot_is_drawn(cli, clip):
    cli("track", clip.path, "--box", clip.box, "--label", "$x^", "--stabilise", "a.mp4", "--plot", "a.png", check=True)
    frames = list(VideoFile(Path("a.mp4")))
    centres = [np.argwhere((frame.image[..., 0] > 200) & (frame.image[..., 2] < 80)).mean(0) for frame in frames]
    assert len(frames) == 24 and np.abs(np.array(centres) - 240).max() < 50
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", [[], ["--backward"]])
def test_rows_and_preview_keep_a_varying_frame_rate(cli, clip, options):
    times = [0, 0.02, 0.1, 0.13, 0.5, 0.52]
    with video_writer(Path("a.mp4"), 30) as write:
        for time, frame in zip(times, clip.frames, strict=False):
            write(time, frame[:-1, :-1])
    assert (
        table(cli("track", "a.mp4", "--box", clip.box, "--render", "b.mp4", *options, check=True).out)[:, 1].tolist()
        == times
    )
    assert [frame.time for frame in VideoFile(Path("b.mp4"))] == pytest.approx(times)
