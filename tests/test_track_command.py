import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from siamtrack.core.geometry import iou
from siamtrack.media.video import VideoFile


def test_csv_and_preview(cli, clip):
    cli("track", clip.path, "--box", clip.box, "-o", "out/boxes.csv", "--render", "preview.mp4", check=True)
    header, *rows = csv.reader(Path("out/boxes.csv").read_text().splitlines())
    table = np.array(rows, float)
    assert ",".join(header) == "frame,time,id,x,y,w,h,score,lost"
    assert table[0].tolist() == [0, 0, 0, *clip.boxes[0], 1, 0]
    assert table[:, 0].tolist() == list(range(len(clip.frames)))
    np.testing.assert_allclose(table[:, 1], table[:, 0] / 30, atol=1e-6)
    assert iou(table[:, 3:7], clip.boxes).min() > 0.55

    preview = list(VideoFile(Path("preview.mp4")))
    x, y, w, _ = np.rint(table[-1, 3:7]).astype(int)
    edge = preview[-1].image[y, x + 5 : x + w - 5].mean(0) - clip.frames[-1][y, x + 5 : x + w - 5].mean(0)
    assert len(preview) == len(rows) and edge[1] > 25


def test_a_folder_of_frames_gives_the_videos_rows(cli, clip):
    Path("frames é").mkdir()
    for index, frame in enumerate(clip.frames):
        Path(f"frames é/shot{index}.png").write_bytes(cv2.imencode(".png", frame[..., ::-1])[1])
    assert cli("track", "frames é", "--box", clip.box, check=True).out == cli("track", clip.path, "--box", clip.box).out


def test_a_name_with_dots_and_a_backslash_is_only_a_name(cli, clip):
    shutil.copy(clip.path, name := ".\\a.b c:d.mp4")
    cli("track", name, "--box", clip.box, "-o", f"{name}.csv", check=True)
    assert sorted(path.name for path in Path().iterdir()) == [name, f"{name}.csv"]


def test_a_box_of_corners_draws_a_warning(cli, clip):
    assert "mostly outside the 640x360 frame" in cli("track", clip.path, "--box", "500,250,560,300", check=True).err


def test_convert_says_when_its_arguments_are_the_wrong_way_round(cli, clip):
    assert cli("convert", "boxes.csv", clip.path, "-o", "a.xml").refused("give the video first")


def test_the_demo_says_where_its_preview_is_and_overwrites_nothing(cli):
    Path("siamtrack-demo").mkdir()
    preview = Path(re.search("Preview: (.*)", cli("demo", check=True).out)[1])
    assert preview.parent.name == "siamtrack-demo-2" and len(list(VideoFile(preview))) == 150
    x, _, w, _ = np.loadtxt(preview.with_name("boxes.csv"), delimiter=",", skiprows=1)[-1, 3:7]
    assert x + w / 2 == pytest.approx(535, abs=15)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("missing.mp4", [], "missing.mp4 does not exist"),
        ("text.mp4", [], "text.mp4 is not a readable video"),
        ("notes.txt", [], "notes.txt has no video stream"),
        ("broken", ["--fps", "nan"], "frame rate"),
        ("clip.mp4", ["-o", "clip.mp4/boxes.csv"], "cannot write clip.mp4/boxes.csv"),
        ("empty", [], "empty holds no frames"),
        ("clip.mp4", ["--start", "24"], "frame 24 is past the last frame of clip.mp4, 23"),
        ("clip.mp4", ["--start", "1:00"], "60 s is outside clip.mp4"),
        ("clip.mp4", ["--start", "0.5"], "write 0.5s"),
        ("clip.mp4", ["--stop", "soon"], "'soon'"),
        ("clip.mp4", ["--start", "2", "--stop", "9", "--backward"], "never reaches"),
        ("clip.mp4", ["--label", "a", "--label", "b"], "2 labels do not fit 1 boxes"),
        ("clip.mp4", ["--keyframes", "old.csv"], "either --box"),
        ("clip.mp4", ["--plot", "a.gif"], "must end in .png"),
        ("clip.mp4", ["-o", "a.zip"], "only the formats mot, yolo"),
        ("clip.mp4", ["--images", "broken"], "broken/1.png is in the way"),
        ("clip.mp4", ["--format", "coco"], "old.csv promises the format csv"),
        ("clip.mp4", ["-o", "a.MP4"], "use --render"),
        ("clip.mp4", ["-o", "a.xlsx"], "no format is written as .xlsx"),
        ("clip.mp4", ["-o", "set", "--format", "yolo-seg"], "needs masks"),
        ("clip.mp4", ["-o", "-", "--format", "yolo"], "many files"),
        ("clip.mp4", ["--classes", "cat,dog"], "not among the classes: object"),
        ("clip.mp4", ["--box", "0.06,0.375,0.11,0.25"], "fractions of the frame"),
        ("camera:97", [], "camera 97 is not there"),
        ("ftp://127.0.0.1/a", [], "starts with one of"),
        ("clip.mp4", ["--box", "1,2,3"], "four numbers"),
        ("clip.mp4", ["--box", "a,b,c,d"], "'a,b,c,d'"),
        ("clip.mp4", ["--box", "1,2,0,4"], "empty"),
        ("clip.mp4", ["--box", "1,2,inf,4"], "not finite"),
        ("clip.mp4", ["--box", "-90,2,30,4"], "outside the 640x360 frame"),
        ("clip.mp4", ["--box", "1,2,3,4"] * 501, "over the limit of 500"),
        ("clip.mp4", ["--model", "nope"], "unknown model 'nope'"),
        ("clip.mp4", ["--threads", "0"], "--threads"),
        ("clip.mp4", ["--settings", "none.toml"], "none.toml"),
        ("clip.mp4", ["--render", "old.gif"], "must end in .mp4"),
        ("clip.mp4", ["--render", "old.csv"], "another output"),
        ("clip.mp4", ["--render", "./clip.mp4"], "also an input"),
        ("clip.mp4", ["-o", "link.mp4"], "also an input"),
        ("broken", ["-o", "broken/1.png"], "also an input"),
        ("clip.mp4", ["-o", "empty"], "is a folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, clip, source, options, cause):
    shutil.copy(clip.path, "clip.mp4")
    os.link("clip.mp4", "link.mp4")
    for folder in ("empty", "broken"):
        Path(folder).mkdir()
    cv2.imwrite("broken/1.png", clip.frames[0])
    for name in ("text.mp4", "old.csv", "old.mp4", "notes.txt", "broken/2.png"):
        Path(name).write_text("earlier work\n" * 200)

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, box = files(), [] if "--box" in options else ["--box", clip.box]
    assert cli("track", source, "-o", "old.csv", "--render", "old.mp4", *box, *options).refused(cause)
    assert files() == before


def test_a_dash_is_standard_output(cli, clip):
    printed = cli("track", clip.path, "--box", clip.box, "--stop", 3, "-o", "-", "-o", "a.csv", check=True).out
    assert printed == Path("a.csv").read_text() == cli("convert", clip.path, "a.csv", "-o", "-").out
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_without_a_box_it_says_how_to_get_one(cli, clip):
    assert cli("track", clip.path).refused("--box", "siamtrack ui")


def test_a_replaced_output_keeps_its_permissions(cli, clip):
    Path("boxes.csv").touch(0o600)
    cli("track", clip.path, "--box", clip.box, "-o", "boxes.csv", check=True)
    assert Path("boxes.csv").stat().st_mode & 0o777 == 0o600 and Path("boxes.csv").read_text().startswith("frame,")


def test_help_lists_every_command(cli):
    assert all(f"  {name} " in cli().out for name in ("track", "demo", "train", "eval", "score", "tune", "ablate"))
    assert cli("trak").refused("trak")


def test_rows_are_printed_as_utf8_in_any_locale(clip):
    command = [
        sys.executable,
        "-m",
        "siamtrack",
        "track",
        clip.path,
        "--box",
        clip.box,
        "--stop",
        "1",
        "--label",
        "Zoë",
    ]
    run = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"}, check=True)
    assert run.stdout.decode().count("Zoë") == 2
