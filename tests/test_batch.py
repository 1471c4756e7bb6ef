import os
import shutil
import zipfile
from pathlib import Path

import pytest
from labelled import small_video

BOX = "30,20,30,30"


@pytest.fixture
def batch(cli):
    def run(listing, lines, *options, workers=1):
        Path(listing).write_text("\n".join(["video,x,y,w,h,label", *lines]))
        return cli("batch", listing, "-o", "out", "--workers", workers, *options)

    return run


@pytest.mark.parametrize("workers", [1, 2])
def test_it_resumes_and_outlives_bad_videos(cli, batch, workers):
    good = "a/clip.mp4", "b/clip.mp4", "~tilde.mp4", f"{'long' * 62}.mp4"
    for name in good:
        small_video(f"in/{name}", 4)
    Path("in/bad.mp4").write_text("no video")
    names = "bad.mp4", "~missing.mp4", f"{'x' * 300}.mp4", *good
    lines = [f"{name},{BOX}".replace("b/", "b\\") for name in names]
    first = batch("in/list.csv", lines, workers=workers)
    assert first.status == 1 and "4 videos tracked" in first.err and "bad.mp4 is not a readable video" in first.err
    assert first.err.count("failed: ") == 4 and first.err.count("\n") == 5
    expected = cli("track", "in/a/clip.mp4", "--box", BOX).out
    assert [path.read_text() for path in Path("out").glob("*.csv")] == [expected] * 4

    shutil.copy("in/a/clip.mp4", "in/bad.mp4")
    assert "1 video tracked and 4 already done" in batch("in/list.csv", lines).err


def test_it_overwrites_nothing_that_it_did_not_write(batch):
    small_video("out/a.mp4", 4)
    assert "not from a batch" in batch("out/a.csv", [f"a.mp4,{BOX}"]).err
    assert Path("out/a.csv").read_text().startswith("video,")


def test_another_video_of_the_same_name_is_refused(batch):
    small_video("day1/cam.mp4", 4)
    small_video("day2/cam.mp4", 5)
    batch("day1/list.csv", [f"cam.mp4,{BOX}"])
    before = Path("out/cam.csv").read_text()
    second = batch("day2/list.csv", [f"cam.mp4,{BOX}"])
    assert second.status == 1 and "another video, ../day1/cam.mp4" in second.err
    assert Path("out/cam.csv").read_text() == before


def test_a_corrected_result_is_never_replaced(batch):
    small_video("a.mp4", 4)
    batch("list.csv", [f"a.mp4,{BOX}"])
    assert "1 video tracked" in batch("list.csv", [f"a.mp4,{BOX}"], "--model", "nano").err
    Path("out/a.csv").write_text("corrected")
    os.utime("a.mp4", (0, 0))
    assert "1 already done" in batch("list.csv", [f"a.mp4,{BOX}"]).err
    moved = batch("list.csv", ["a.mp4,31,20,30,30"])
    assert moved.status == 1 and "was changed" in moved.err and Path("out/a.csv").read_text() == "corrected"


def test_a_class_has_one_number_in_the_whole_folder(batch):
    for frames, name in enumerate("abc", 2):
        small_video(f"{name}.mp4", frames)
    batch("list.csv", [f"a.mp4,{BOX},Person", f"b.mp4,{BOX},car"], "--format", "yolo")
    batch("later.csv", [f"c.mp4,{BOX},bus"], "--format", "yolo")
    assert [zipfile.Path(f"out/{name}.zip", "labels/frame_000000.txt").read_text()[0] for name in "abc"] == list("102")


def test_a_data_set_takes_the_result_that_was_corrected(cli, batch):
    small_video("a.mp4", 3)
    for kind in ("csv", "cvat"):
        batch("list.csv", [f"a.mp4,{BOX},cat"], "--format", kind)
    Path("out/a.xml").write_text(Path("out/a.xml").read_text().replace('"cat"', '"dog"'))
    cli("dataset", "out", "-o", "set", check=True)
    assert '0: "dog"' in Path("set/data.yaml").read_text()
    cli("dataset", "out/a.csv", "-o", "other", check=True)
    assert '0: "cat"' in Path("other/data.yaml").read_text()
