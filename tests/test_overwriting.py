"""A file that the user did not name is replaced only if it is ours and unchanged."""

from pathlib import Path

import pytest
from labelled import contents, small_video

from siamtrack.annotation.job import export
from siamtrack.annotation.outputs import Outputs
from siamtrack.formats.registry import read_annotation
from siamtrack.media import open_footage

YOLO = "-o", "set", "--format", "yolo"
MOT = "-o", "gt.txt", "--format", "mot"


@pytest.fixture
def convert(cli):
    small_video("a.mp4")
    small_video("b.mp4", 11)

    def run(*options, video="a.mp4", frames=3, label="cat"):
        Path("rows.csv").write_text(
            "frame,x,y,w,h,label\n" + "".join(f"{n},5,5,20,20,{label}\n" for n in range(frames))
        )
        return cli("convert", video, "rows.csv", *options)

    return run


def test_our_own_labels_and_pictures_are_replaced_as_a_whole(convert):
    assert convert(*YOLO, "--images", "set/images").status == 0
    Path("set/notes.md").write_text("mine")
    assert convert(*YOLO, "--images", "set/images", frames=2).status == 0
    assert len(list(Path("set").glob("*/frame_*"))) == 4 and Path("set/notes.md").exists()


@pytest.mark.parametrize("name", ["labels/mine.txt", "labels/frame_000001.txt", "data.yaml", "images/frame_000002.jpg"])
def test_a_file_that_was_added_or_changed_stops_the_export(convert, name):
    convert(*YOLO, "--images", "set/images")
    Path("set", name).write_text("mine")
    before = contents("set")
    assert convert(*YOLO, "--images", "set/images", frames=2).refused(name)
    assert contents("set") == before


@pytest.mark.parametrize("first", [YOLO, ("--images", "set/images")])
@pytest.mark.parametrize("second", [YOLO, ("--images", "set/images")])
def test_labels_are_never_paired_with_another_videos_pictures(convert, first, second):
    convert(*first)
    assert convert(*second, video="b.mp4").refused("other footage, a.mp4")


def test_mots_list_of_classes(convert):
    convert(*MOT)
    convert(*MOT, label="dog")
    assert Path("gt.labels.txt").read_text() == "dog\n"
    convert(*MOT, label="")
    assert not list(Path().glob("*labels*"))
    Path("gt.labels.txt").write_text("mine\n")
    assert convert(*MOT).refused("gt.labels.txt is in the way") and convert(*MOT, label="").refused("gt.labels.txt")
    assert convert(*MOT, label="mine").status == 0


def test_pictures_that_were_interrupted_can_be_written_again(convert):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    convert("-o", "a.csv")
    with pytest.raises(KeyboardInterrupt):
        export(
            read_annotation(Path("a.csv"), open_footage("a.mp4")), Outputs(images=Path("images")), progress=interrupt
        )
    assert not Path("images").exists()
    Path("images/.siamtrack-partial").mkdir(parents=True)  # as a kill leaves it
    Path("images/.siamtrack-partial/frame_000000.jpg").write_text("half")
    assert convert("--images", "images").status == 0
    assert len(list(Path("images").rglob("*.jpg"))) == 3
