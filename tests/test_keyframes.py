from pathlib import Path

import numpy as np
import pytest
from footages import encode, table
from hypothesis import given
from hypothesis import strategies as st

from siamtrack import Box, Tracker
from siamtrack.annotation import passes
from siamtrack.annotation.merging import merge
from siamtrack.core.geometry import iou
from siamtrack.formats.rows import Row, State
from siamtrack.formats.text import parse_seconds
from siamtrack.media.footage import Footage, Frame
from siamtrack.media.replay import there_and_back


def text(box):
    return ",".join(f"{value:.2f}" for value in box)


def test_a_range_by_frame_or_by_time(cli, clip):
    by_frame = cli("track", clip.path, "--box", text(clip.boxes[6]), "--start", 6, "--stop", 15, check=True).out
    assert cli("track", clip.path, "--box", text(clip.boxes[6]), "--start", "0.2s", "--stop", "0:00.5").out == by_frame
    rows = table(by_frame)
    assert (
        rows[:, 0].tolist() == list(range(6, 16))
        and rows[0, 1] == 0.2
        and iou(rows[:, 3:7], clip.boxes[6:16]).min() > 0.6
    )


@pytest.mark.parametrize("options", [["--backward"], ["--start", "23", "--stop", "0"]])
def test_backwards_is_the_tracker_on_the_reversed_frames(cli, clip, options):
    rows, tracker = table(cli("track", clip.path, "--box", text(clip.boxes[-1]), *options, check=True).out), Tracker()
    results = [tracker.init(clip.frames[-1], clip.boxes[-1]), *map(tracker.update, clip.frames[-2::-1])]
    assert rows[:, 0].tolist() == list(range(24))
    np.testing.assert_allclose(rows[:, 3:7], [result.box for result in results[::-1]], atol=1e-3)


def test_keyframes_are_kept_and_absence_is_marked(cli, clip):
    keys = [f"{frame},4,{text(clip.boxes[frame])},fish" for frame in (12, 3, 4, 21)]
    Path("keys.csv").write_text("\n".join(["frame,id,x,y,w,h,label", *keys, "17,4,,,,,", "10,7,300,100,60,40,weed"]))
    out = cli("track", clip.path, "--keyframes", "keys.csv", check=True).out
    fish, weed = (table(out)[table(out)[:, 2] == target] for target in (4, 7))
    assert fish[:, 0].tolist() == list(range(3, 24)) and weed[:, 0].tolist() == list(range(10, 24))
    assert fish[fish[:, 8] == 1, 0].tolist() == [17, 18, 19, 20] and out.splitlines()[1].endswith(",fish,given")
    assert out.count(",out-of-sight") == 4
    assert all(fish[frame - 3, 3:8].tolist() == [*clip.boxes[frame], 1] for frame in (3, 4, 12, 21))
    assert iou(fish[:14, 3:7], clip.boxes[3:17]).min() > 0.7
    assert table(cli("track", clip.path, "--keyframes", "keys.csv", "--start", 0).out)[:6, 0].tolist() == [
        0,
        0,
        1,
        1,
        2,
        2,
    ]
    part = table(cli("track", clip.path, "--keyframes", "keys.csv", "--start", 6, "--stop", 9).out)
    assert part[part[:, 2] == 4].tolist() == fish[3:7].tolist()


def test_short_stretches_are_decoded_once_and_give_the_same_rows(cli, clip, monkeypatch):
    keys = [f"{frame},0,{text(clip.boxes[frame])}" for frame in (0, 4, 9, 10, 15, 23)]
    keys += [f"{frame},1,300,100,60,40" for frame in (2, 7)]
    Path("keys.csv").write_text("\n".join(["frame,id,x,y,w,h", *keys, "8,1,,,,"]))
    command = "track", clip.path, "--keyframes", "keys.csv", "--model", "nano"
    with monkeypatch.context() as patch:
        patch.delattr(Footage, "backwards")
        once = cli(*command, check=True).out
    monkeypatch.setattr(passes, "longest_span", lambda footage: 0)
    assert cli(*command, check=True).out == once


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(2, 6)), max_size=5), st.sets(st.integers(0, 40)))
def test_each_span_is_played_forwards_and_backwards(shapes, unreadable):
    spans = []
    for gap, length in shapes:
        start = spans[-1].stop + gap if spans else 0
        spans.append(range(start, start + length))
    frames = (Frame(number, 0, None) for number in range(50) if number not in unreadable)
    played = [[frame.number for frame in each] for each in there_and_back(frames, spans)]
    assert played == [sorted(set(span) - unreadable, reverse=back) for span in spans for back in (False, True)]


def test_the_second_keyframe_mends_what_forward_tracking_misses(cli, clip):
    """Halfway, the picture changes so much that the first box no longer helps."""
    encode(Path("a.mp4"), [*clip.frames[:12], *(255 - frame[::-1, ::-1] for frame in clip.frames[12:])])
    truth = clip.boxes.copy()
    truth[12:, :2] = (640, 360) - truth[12:, :2] - truth[12:, 2:]
    Path("keys.csv").write_text(f"frame,x,y,w,h\n0,{text(truth[0])}\n23,{text(truth[23])}\n")
    assert iou(table(cli("track", "a.mp4", "--box", clip.box).out)[:, 3:7], truth).min() < 0.1
    assert iou(table(cli("track", "a.mp4", "--keyframes", "keys.csv", check=True).out)[:, 3:7], truth).min() > 0.5


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffMy boxes\r\n\r\nFrame;Left;Top;Width (px);Height (px);Name\r\n3;100,5;120;80;50;fish\r\n;;;;;\r\n",
        'label\tH\tW\tY\tX\ttime\tnotes\n"fish"\t50\t80\t120\t100.5\t0.1\tfirst sight\n',
        "frame,xmin,ymin,xmax,ymax,width,height,class\n3,100.5,120,180.5,170,640,360,fish\n",
        "frame, x, y, w, h, class\n# a comment\n3.0, 100.5, 120, 80, 50, fish\n3, 100.5, 120, 80, 50, fish",
    ],
)
def test_a_file_as_people_save_it(cli, clip, content):
    Path("keys.csv").write_bytes(content.encode())
    expected = cli("track", clip.path, "--box", "100.5,120,80,50", "--label", "fish", "--start", 3, "--stop", 5).out
    assert cli("track", clip.path, "--keyframes", "keys.csv", "--stop", 5, check=True).out == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0,1,2,3,4", "needs a header"),
        ("frame,x1,y1,x2,y2\n0,5,2,3,4", "line 2: box 5,2,-2,2 is empty"),
        ("frame,x,y,w,h\n0,0.1,0.2,0.3,0.4", "fractions of the frame"),
        ("frame,x,y,w,h\n", "no rows"),
        ("frame,x,y,w,h\n0,1,2,,4", "line 2: w must be a number"),
        ("frame,x,y,w,h\n0,1,2,3,4\n,1,2,3,4", "line 3: the frame is missing"),
        ("frame,x,y,w,h\n-1,1,2,3,4", "line 2: frame must be a whole number"),
        ("frame,x,y,w,h\n0,1,5,2,3,4", "line 2: 6 values under 5 columns"),
        ("frame,id,x,y,w,h\n0,0,1,2,3,4\n0,0,5,6,7,8", "line 3: a second box"),
        ("frame,id,x,y,w,h,label\n0,0,1,2,3,4,cat\n5,0,1,2,3,4,dog", "both 'cat' and 'dog'"),
        ("frame,x,y,w,h,label\n0,1,2,3,4,cat\n5,1,2,3,4,Cat", "line 3: 'Cat' may or may not be 'cat'"),
        ("frame,x,y,w,h\n0,1,2,3,4\n99,1,2,3,4", "frame 99 is past the last frame"),
        ("frame,x,y,w,h\n0,1,2,3,4\n9,700,2,3,4", "outside the 640x360 frame"),
        ('frame,x,y,w,h\n0,"1,300",2,3,4', "x is 1,300, whose mark may be"),
        ("frame;x;y;w;h\n1.000;1;2;3;4", "frame is 1.000, whose mark may be"),
        ("frame,x,y,w,h\n0,,,,", "no keyframe with a box"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(cli, clip, content, cause):
    Path("keys.csv").write_text(content)
    assert cli("track", clip.path, "--keyframes", "keys.csv", "-o", "a.csv").refused(cause)
    assert [path.name for path in Path().iterdir()] == ["keys.csv"]


@given(st.integers(0, 9), st.integers(0, 59), st.integers(0, 5999))
def test_times_are_read_in_any_form(hours, minutes, hundredths):
    seconds = 3600 * hours + 60 * minutes + hundredths / 100
    for form in (
        f"{hours}:{minutes:02}:{hundredths / 100:05.2f}",
        f"{60 * hours + minutes}:{hundredths / 100}",
        f"{seconds}s",
    ):
        assert parse_seconds(form, "") == pytest.approx(seconds)


_ROW = st.tuples(st.floats(0, 100), st.floats(1, 50), st.floats(0, 1), st.booleans())


@given(st.lists(st.tuples(_ROW, _ROW), min_size=2, max_size=12))
def test_merging_gives_one_sound_row_for_each_frame_between(pairs):
    forward, backward = (
        [
            Row(frame, 0, 0, Box(x, x, side, side), score, State.LOST if lost else State.TRACKED)
            for frame, (x, side, score, lost) in enumerate(path)
        ]
        for path in zip(*pairs, strict=True)
    )
    rows = merge(forward, backward)
    assert [row.frame for row in rows] == list(range(1, len(pairs) - 1))
    assert all(np.isfinite(row.box).all() and min(row.box[2:]) > 0 and 0 <= row.score <= 1 for row in rows)
    assert all(row.lost for row in rows if forward[row.frame].lost and backward[row.frame].lost)
