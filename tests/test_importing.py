"""Annotations as other programs and earlier releases write them."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from footages import encode, moving, table
from labelled import contents, small_video
from PIL import Image

from siamtrack.core.geometry import iou
from siamtrack.formats.registry import read_annotation
from siamtrack.formats.rows import State
from siamtrack.media import open_footage

RELEASED = Path(__file__).parent / "released" / "annotations"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return next(iter(files)).split("/")[0]


def seen(annotation):
    rows = annotation.rows.where(~annotation.rows.lost)
    return [(row.frame, annotation.label(row.id), *(round(value, 2) for value in row.box)) for row in rows]


def coco(name, **more):
    objects = [{"image_id": 7, "category_id": 3, **more}]
    images = [{"id": 7, "file_name": name, "width": 640, "height": 360}]
    return json.dumps({"annotations": objects, "images": images, "categories": [{"id": 3, "name": "cat"}]})


CAT = "0.125 0.25 0.125 0.25"
BOX = 'xtl="40" ytl="45" xbr="120" ybr="135"'


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "frame,x0,y0,x1,y1,class_name\n2,40,45,120,135,cat\n"},
        {"a.jsonl": '\n{"Frame": 2, "x1": 40, "y1": 45, "x2": 120, "y2": 135, "class": "cat", "id": null}\n'},
        {"a.txt": "3 5 41 46 80 90 1 2 0.5\n3 6 1 1 9 9 0 1 1\n", "a.labels.txt": "dog\r\ncat\r\n"},
        {"seq/gt/gt.txt": "3,1,40.0,45.0,80.0,90.0,1,1,1.0\n", "seq/gt/labels.txt": "cat\n"},
        {"a.xml": f'<annotations><image id="2" name="x.png"><box label="cat" {BOX}/></image></annotations>'},
        {"a.xml": f'<annotations><track id="0" label="cat"><box frame="2" {BOX}/></track></annotations>'},
        {"a.json": coco("images/frame_000002.PNG", bbox=[40, 45, 80, 90])},
        {"a.json": coco("frame_000002.jpg", segmentation=[[40, 45, 120, 45, 120, 135, 40, 135]])},
        {"set/labels/val/frame_000002.txt": f"1 {CAT}", "set/data.yaml": "names: [no, cat]"},
        {"set/obj_train_data/frame_000002.txt": f"0 {CAT}\n", "set/obj.names": "cat\n", "set/train.txt": "x\n"},
        {"set/fish0_3.txt": f"0 {CAT} 0.9 4\n", "set/other_1.txt": f"0 {CAT}\n", "set/classes.txt": "cat"},
    ],
)
def test_each_programs_spelling_of_one_box(cli, clip, files):
    assert seen(read_annotation(Path(write(files)), open_footage(clip.path))) == [(2, "cat", 40, 45, 80, 90)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": "3,1,41,46,80,90,1,1,1\n"}, "needs a header"),
        ({"a.csv": "x,y,w,h\n41,46,80,90\n"}, "a column of frames"),
        ({"a.csv": "frame,x,y,w,h,mask\n0,41,46,80,90,360x640:11\n"}, "line 2: the mask cannot be read"),
        ({"a.jsonl": '{"frame": 0, "x": 1, "y": 2, "w": 3, "h": 4}\n{"frame"'}, "a.jsonl, line 2"),
        ({"a.txt": "0,1,41,46,80,90,1,1,1\n"}, "line 1: frame must be a whole number from 1"),
        ({"a.txt": "1,1,41,46\n2,1,41,46,80,90,1,1,1\n"}, "line 1: w must be a number"),
        ({"a.txt": "25,1,41,46,80,90,1,1,1\n"}, "past the last frame"),
        ({"a.xml": "<annotations><track id="}, "cannot be read as CVAT's XML"),
        ({"a.xml": "<annotation/>"}, "is not CVAT's XML"),
        ({"a.json": "[]"}, "is not COCO's JSON"),
        ({"a.json": coco("frame_000002.jpg", bbox=[1, 2, 3])}, "annotation 1"),
        ({"a.json": coco("frame_000002.jpg", bbox=[1, 2, 3, 4]).replace("640", "320")}, "pictures of 320x360"),
        ({"a.zip": "no archive"}, "not a readable archive"),
        ({"set/labels/0005.txt": f"0 {CAT}\n"}, "count from 0 or from 1"),
        ({"set/labels/frame_000002.txt": "0 40 45 80 90\n"}, "frame_000002.txt, line 1: YOLO's numbers are fractions"),
        ({"set/labels/frame_000002.txt": f"3 {CAT}\n", "set/classes.txt": "cat"}, "there is no class 3"),
    ],
)
def test_a_bad_file_gets_one_line(cli, clip, files, cause):
    name = write(files)
    before = contents()
    assert cli("convert", clip.path, name, "-o", "out.xml").refused(cause)
    assert contents() == before


def test_masks_in_black_and_white_and_with_void_pixels(cli, clip):
    pixels = np.zeros((360, 640), np.uint8)
    pixels[45:135, 40:120] = 255
    Path("masks").mkdir()
    Image.fromarray(pixels).save("masks/00000.png")
    pixels[50:60, 50:70] = 2
    Image.fromarray(pixels).save("masks/00002.png")
    rows = read_annotation(Path("masks"), open_footage(clip.path)).rows
    assert [(row.frame, row.id, row.box) for row in rows] == [(0, 0, (40, 45, 80, 90)), (2, 1, (50, 50, 20, 10))]


def test_labels_tell_rows_without_ids_apart(cli, clip):
    Path("a.csv").write_text(
        "frame,x,y,w,h,label\n0,10,36,18,24,cat\n0,99,9,20,20,dog\n1,11,36,18,24,cat\n1,99,9,20,20,dog"
    )
    assert table(cli("convert", clip.path, "a.csv", "-o", "-").out)[:, 2:4].tolist() == [
        [0, 10],
        [1, 99],
        [0, 11],
        [1, 99],
    ]


@pytest.mark.parametrize("labels", [[], ["--label", "weed"]])
def test_two_results_that_were_joined_keep_all_their_rows(cli, clip, labels):
    first = cli("track", clip.path, "--box", clip.box, "--stop", 2).out
    second = cli("track", clip.path, "--box", "300,100,60,40", "--stop", 2, *labels).out
    Path("a.csv").write_text(first + second)
    rows = table(cli("convert", clip.path, "a.csv", "-o", "-", check=True).out)
    assert rows[::2].tolist() == table(first).tolist()
    assert rows[1::2, 3:].tolist() == table(second)[:, 3:].tolist() and set(rows[1::2, 2]) == {1}


@pytest.mark.parametrize("spacing", [1, 8])
def test_detections_are_linked_and_tracked_between(cli, clip, spacing):
    """A fish and its mirror image, listed in changing order. The detector misses one of them once."""
    encode(Path("a.mp4"), [np.hstack([frame[:, :320], frame[:, 319::-1]]) for frame in clip.frames[:17]])
    mirrored = clip.boxes * [-1, 1, 1, 1] + np.outer(640 - clip.boxes[:, 2], [1, 0, 0, 0])
    lines = []
    for turn, frame in enumerate(range(0, 17, spacing)):
        boxes = [clip.boxes[frame]] if frame == 8 else [clip.boxes[frame], mirrored[frame]]
        for x, y, w, h in boxes[:: -1 if turn % 3 == 2 else 1]:
            lines.append(f"{frame + 1},-1,{x + 1},{y + 1},{w},{h},0.9,-1,-1,-1")
    Path("det.txt").write_text("\n".join(lines))
    linked = table(cli("convert", "a.mp4", "det.txt", "-o", "-", check=True).out)
    assert len(linked) == len(lines) and (linked[:, 2] == (linked[:, 3] > 320)).all()
    tracked = table(cli("track", "a.mp4", "--keyframes", "det.txt", check=True).out)
    assert iou(tracked[::2, 3:7], clip.boxes[:17]).min() > 0.7 and iou(tracked[1::2, 3:7], mirrored[:17]).min() > 0.7


def test_only_cvats_keyframes_are_kept_and_its_track_ends(cli, clip):
    def box(frame, flags):
        x, y, w, h = clip.boxes[frame]
        return f'<box frame="{frame}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}" {flags}/>'

    boxes = box(0, 'keyframe="1"'), box(1, 'keyframe="0"'), box(4, 'keyframe="1"'), box(6, 'outside="1"')
    Path("a.xml").write_text(f'<annotations><track id="3" label="fish">{"".join(boxes)}</track></annotations>')
    cli("track", clip.path, "--keyframes", "a.xml", "-o", "a.csv", check=True)
    states = [row.state.text for row in read_annotation(Path("a.csv"), open_footage(clip.path)).rows]
    assert states == ["given", "tracked", "tracked", "tracked", "given", "tracked", "out-of-sight"]


def test_cvat_and_mot_are_in_stored_pixels(cli):
    encode(Path("a.mp4"), moving(3), sample_aspect_ratio=Fraction(2))
    footage = open_footage("a.mp4")
    Path("a.csv").write_text("frame,x,y,w,h\n0,20,10,40,30\n")
    cli("convert", "a.mp4", "a.csv", "-o", "a.xml", "-o", "a.json", "-o", "gt.txt", "--format", "mot", check=True)
    assert f"<width>{footage.size[0] // 2}</width>" in Path("a.xml").read_text()
    assert 'xtl="10" ytl="10" xbr="30"' in Path("a.xml").read_text()
    assert Path("gt.txt").read_text() == "1,1,11,11,20,30,1,1,1\n"
    for name in ("a.xml", "a.json", "gt.txt"):
        assert seen(read_annotation(Path(name), footage)) == [(0, "object", 20, 10, 40, 30)]


def test_a_data_set_gives_each_video_its_own_labels_back(cli):
    for name, frames in (("a", 3), ("a_b", 4)):
        small_video(f"{name}.mp4", frames)
        Path(f"{name}.csv").write_text(f"frame,x,y,w,h,label\n1,{frames},8,16,24,{name}\n")
    cli("dataset", "a.mp4", "a_b.mp4", "-o", "set", check=True)
    assert seen(read_annotation(Path("set"), open_footage("a.mp4"))) == [(1, "a", 3, 8, 16, 24)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.xml", "a.json", "gt.txt", "mot.zip", "yolo.zip"])
def test_what_the_last_release_wrote_opens_whole(name):
    footage = open_footage(RELEASED / "a.mp4")
    result = read_annotation(RELEASED / "a.csv", footage)
    assert len(result.rows) == 8 and result.rows[0].state == State.GIVEN and result.labels == {0: "fish", 1: "Weed"}
    read, expected = seen(read_annotation(RELEASED / name, footage)), seen(result)
    assert [row[:2] for row in read] == [row[:2] for row in expected]
    np.testing.assert_allclose([row[2:] for row in read], [row[2:] for row in expected], atol=0.011)


def test_a_batch_of_the_last_release_is_kept_and_becomes_a_data_set(cli):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    before = Path("batch/a.csv").read_bytes()
    assert cli("dataset", "batch", "-o", "set").refused("run its batch again")
    Path("other.csv").write_text("video,x,y,w,h\na.mp4,5,5,20,20\n")
    assert "has other boxes" in cli("batch", "other.csv", "-o", "batch", "--workers", 1).err
    assert "1 already done" in cli("batch", "list.csv", "-o", "batch", "--workers", 1, check=True).err
    assert Path("batch/a.csv").read_bytes() == before
    assert "4 pictures" in cli("dataset", "batch", "-o", "set", "--min-score", 0, check=True).err
