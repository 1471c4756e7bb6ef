"""Each format is read back by a library that knows nothing of this one."""

import csv
import json
import os
import subprocess
import zipfile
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
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.formats.targets import checked_label
from siamtrack.formats.track_csv import read_track_csv, to_csv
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
    }


def test_mot(convert):
    convert("-o", "gt.txt", "-o", "a.zip", "--format", "mot")
    read, names = (
        motmetrics.io.loadtxt("gt.txt", min_confidence=1),
        Path("gt.labels.txt").read_text("utf-8").splitlines(),
    )
    assert read.index.tolist() == [(3, 1), (3, 4), (5, 1)]
    assert read[["X", "Y", "Width", "Height"]].to_numpy().tolist() == [SEEN[0][2], [-10, 300, 50, 100], SEEN[2][2]]
    assert [names[number - 1] for number in read["ClassId"]] == ["fish", ODD, "fish"]
    assert zipfile.Path("a.zip", "gt/gt.txt").read_text() == Path("gt.txt").read_text()


def test_coco(convert):
    convert("-o", "a.json", "--images", "images")
    coco = COCO("a.json")
    found = [
        (coco.imgs[each["image_id"]]["frame_id"], coco.cats[each["category_id"]]["name"], each["bbox"])
        for each in coco.anns.values()
    ]
    assert found == SEEN and all(Path("images", image["file_name"]).exists() for image in coco.imgs.values())


def test_yolo(convert):
    convert("-o", "set", "--format", "yolo")
    Path("set/labels/frame_000009.txt").write_text("from an earlier run")
    convert("-o", "set", "--format", "yolo", "--images", "set/images")
    Path("set/images/frame_000003.jpg").unlink()
    dataset = supervision.DetectionDataset.from_yolo("set/images", "set/labels", "set/data.yaml")
    found = [
        (int(Path(path).stem[-6:]), dataset.classes[kind], [*box[:2].round(2), *(box[2:] - box[:2]).round(2)])
        for path, boxes in sorted(dataset.annotations.items())
        for box, kind in zip(boxes.xyxy, boxes.class_id, strict=True)
    ]
    assert found == SEEN and len(list(Path("set/labels").iterdir())) == 2


@pytest.mark.skipif("DATUMARO_PYTHON" not in os.environ, reason="DATUMARO_PYTHON does not name a Python with Datumaro")
def test_cvat(convert):
    convert("-o", "annotations.xml")
    script = """
import json
from datumaro.plugins.data_formats.cvat.base import CvatBase
read = CvatBase("annotations.xml")
names = next(iter(read.categories().values()))
print(json.dumps([[int(item.attributes["frame"]), names[box.label].name, list(map(float, box.get_bbox())),
                   box.attributes["outside"]] for item in read for box in item.annotations]))
"""
    boxes = json.loads(subprocess.check_output([os.environ["DATUMARO_PYTHON"], "-c", script]))
    assert sorted(tuple(box[:3]) for box in boxes if not box[3]) == sorted(SEEN)
    assert sorted(tuple(box[:2]) for box in boxes if box[3]) == [(3, ODD), (3, "fish"), (5, "fish")]


@given(st.text(st.characters(exclude_categories=["C"]), min_size=1, max_size=12))
def test_any_label_survives_the_csv_and_is_never_a_formula(tmp_path_factory, text):
    if label := checked_label(text, ""):
        rows, path = (
            Rows.of([Row(0, 0, 2, Box(1, 2, 3, 4), 1, State.GIVEN)]),
            tmp_path_factory.getbasetemp() / "labelled.csv",
        )
        path.write_text(content := to_csv(Annotation(None, rows, {2: label})), encoding="utf-8")
        assert read_track_csv(path) == (rows, {2: label})
        assert list(csv.reader(content.splitlines()))[1][-1][0] not in "=+-@"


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
