from pathlib import Path

import pytest
import supervision
import yaml
from labelled import contents, small_video
from pycocotools.coco import COCO

from siamtrack.formats.registry import read_annotation
from siamtrack.media import open_footage


def with_result(name, frames, *labels):
    """A video with a result beside it."""
    small_video(f"{name}.mp4", frames)
    rows = [
        f"{frame},{target},{5 + frame},5,20,20,{label}"
        for frame in range(frames)
        for target, label in enumerate(labels)
    ]
    Path(f"{name}.csv").write_text("\n".join(["frame,id,x,y,w,h,label", *rows]))


def videos_in(split):
    return {path.name.split("_frame")[0] for path in Path("set/images", split).iterdir()}


def test_videos_are_split_whole_share_one_class_list_and_can_be_added(cli):
    with_result("day1/cam", 8, "Zebra", "ant")
    with_result("day2/cam", 2, "zebra")
    assert "10 pictures" in cli("dataset", "day1", "day2/cam.csv", "-o", "set", check=True).err
    assert videos_in("train") == {"cam"} and [name[:4] for name in videos_in("val")] == ["cam-"]
    assert read_annotation(Path("set"), open_footage("day2/cam.mp4")).rows.table["frame"].tolist() == [0, 1]
    before = contents("set/labels")

    with_result("later", 6, "bee")
    cli("dataset", "--video", "later.mp4", "later.csv", "-o", "set", "--step", 2, check=True)
    assert contents("set/labels").items() >= before.items() and videos_in("train") == {"cam", "later"}
    settings = yaml.safe_load(Path("set/data.yaml").read_text())
    assert settings == {"train": "images/train", "val": "images/val", "names": {0: "ant", 1: "Zebra", 2: "bee"}}
    read = supervision.DetectionDataset.from_yolo("set/images/train", "set/labels/train", "set/data.yaml")
    boxes = read.annotations["set/images/train/later_frame_000004.jpg"]
    assert len(read) == 11 and boxes.class_id.tolist() == [2] and boxes.xyxy.round().tolist() == [[9, 5, 29, 25]]


def test_doubtful_and_untracked_frames_are_left_out_and_counted(cli):
    small_video("a.mp4", 8)
    first = [f"{frame},0,5,5,20,20,{end}" for frame, end in enumerate(["1,0", "1,0", "0.5,0", "0.1,1", "1,0", "1,0"])]
    second = [*(f"{frame},1,40,5,20,20,0.9,0" for frame in (1, 2, 3)), "5,1,,,,,,", "6,0,,,,,,"]
    Path("a.csv").write_text("\n".join(["frame,id,x,y,w,h,score,lost", *first, *second]))
    outcome = cli("dataset", "a.mp4", "-o", "set", check=True)
    assert (
        "3 pictures. Left out: 2 doubtful frames, 3 untracked" in outcome.err
        and "no pictures to validate" in outcome.err
    )
    lines = {int(path.stem[-1]): path.read_text().count("\n") for path in Path("set/labels/train").iterdir()}
    assert lines == {1: 2, 5: 1, 6: 0}
    assert "4 pictures" in cli("dataset", "a.mp4", "-o", "set", "--assume-absent", check=True).err


def test_coco_is_brought_up_to_date_and_prefers_the_pages_project(cli):
    with_result("a", 6, "cat")
    with_result("b", 2, "cat")
    with_result("c", 5, "dog", "cat")
    cli("dataset", "a.mp4", "b.mp4", "-o", "set", "--format", "coco", check=True)
    Path("fixed.txt").write_text("frame,x,y,w,h,label\n3,40,5,20,20,cat\n")
    cli("convert", "a.mp4", "fixed.txt", "-o", "a.mp4.siamtrack", check=True)
    cli("dataset", ".", "-o", "set", check=True)
    coco = COCO("set/annotations/instances_train.json")
    names = [image["file_name"] for image in coco.imgs.values()]
    assert sorted(names) == sorted(path.name for path in Path("set/images/train").iterdir()) and len(names) == 6
    assert [category["name"] for category in coco.cats.values()] == ["cat", "dog"]
    tracks = {(coco.imgs[each["image_id"]]["file_name"][0], each["track_id"]) for each in coco.anns.values()}
    assert len(coco.anns) == 11 and len({track for _, track in tracks}) == len(tracks) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["a.mp4", "--format", "coco"], "of the format yolo"),
        (["a.mp4", "--classes", "dog,cat"], "must start with those that the data set has: cat"),
        (["b.mp4", "--classes", "cat"], "not among the classes: dog"),
        (["a.mp4", "a.mp4"], "more than once"),
        (["a.mp4", "--step", 2], "a_frame_000001.txt was changed"),
        (["a.mp4", "-o", "set/labels/.."], None),
        (["a.mp4", "-o", "other"], "other/labels/mine.txt is in the way"),
        (["a.mp4", "-o", "new", "--format", "yolo-seg"], "has no masks"),
        (["other"], "found no annotations"),
    ],
)
def test_a_refusal_or_a_repeat_changes_nothing(cli, options, cause):
    with_result("a", 3, "cat")
    with_result("b", 4, "dog")
    cli("dataset", "a.mp4", "-o", "set", check=True)
    Path("other/labels").mkdir(parents=True)
    for name in ("other/labels/mine.txt", "set/labels/train/a_frame_000001.txt"):
        Path(name).write_text("mine")
    before = contents()
    outcome = cli("dataset", "-o", "set", *options)
    assert outcome.refused(cause) if cause else outcome.status == 0
    assert contents() == before
