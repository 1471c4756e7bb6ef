"""Clips that `track` and `convert` write."""

import csv
from pathlib import Path

import av
import numpy as np
import pytest
from footages import encode, moving
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from test_live import streaming
from test_video import flat_video, set_display_matrix

from siamtrack.annotation.clips import MediaOutputs
from siamtrack.annotation.job import export
from siamtrack.annotation.outputs import Outputs
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.rle import encode_mask
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.imaging.drawing import name_coverage
from siamtrack.imaging.fonts import families_for
from siamtrack.media import live, open_footage
from siamtrack.media.colour import ColourTags
from siamtrack.rendering.blur import grown
from siamtrack.rendering.framing import largest_window, pan
from siamtrack.rendering.timeline import Timeline

KINDS = "render", "blur", "reframe", "stabilise"
BOX = Box(30, 20, 24, 24)


def rows_of(numbers, box=BOX, score=1.0, state=State.TRACKED, rle="", target=0):
    return [Row(number, number / 25, target, box, score, state, rle) for number in numbers]


def write(source, rows, labels=None, **media):
    return export(Annotation(open_footage(source), Rows.of(rows), labels or {}), Outputs(media=MediaOutputs(**media)))


def images(path):
    return [frame.image.astype(int) for frame in open_footage(path)]


def with_sound(path, codec):
    """Three seconds, with a flash and a beep at two."""
    with av.open(path, "w") as container:
        video = container.add_stream("h264", 25, width=96, height=64)
        sound = container.add_stream(codec, 48000, layout="mono")
        wave = np.zeros((1, 3 * 48000), np.int16)
        wave[0, 96000:100800] = 20000 * np.sin(np.arange(4800) / 8)
        samples = av.AudioFrame.from_ndarray(wave, "s16", "mono")
        samples.sample_rate, samples.pts = 48000, 0
        container.mux(sound.encode(samples) + sound.encode())
        for number in range(75):
            container.mux(
                video.encode(av.VideoFrame.from_ndarray(np.full((64, 96, 3), 200 * (number == 50), np.uint8)))
            )
        container.mux(video.encode())


def beep_after_flash(path):
    """In seconds, with the length of the sound."""
    with av.open(path) as container:
        flash = max(container.decode(video=0), key=lambda frame: frame.to_ndarray().mean()).time
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    waves = [np.abs(frame.to_ndarray()[0].astype(float)) for frame in frames]
    half = max(wave.max() for wave in waves) / 2
    frame, wave = next(each for each in zip(frames, waves, strict=True) if each[1].max() > half)
    return frame.time + np.argmax(wave > half) / 48000 - flash, sum(map(len, waves)) / 48000


@pytest.mark.parametrize(
    ("source", "codec", "suffix"),
    [("a.mp4", "aac", ".mp4"), ("a.ts", "aac", ".mp4"), ("a.mov", "pcm_s16le", ".mp4"), ("a.ts", "mp2", ".mkv")],
)
@pytest.mark.parametrize("first", [0, 30])
def test_every_clip_keeps_the_sound_in_step(tmp_path, source, codec, suffix, first):
    with_sound(path := tmp_path / source, codec)
    clips = {kind: tmp_path / f"{kind}{suffix}" for kind in KINDS}
    write(path, rows_of(range(first, 65)), **clips, stabilise_size=(32, 32))
    for clip in clips.values():
        delay, length = beep_after_flash(clip)
        assert delay == pytest.approx(beep_after_flash(path)[0], abs=0.005)
        assert length == pytest.approx((65 - first) / 25, abs=0.08) and len(images(clip)) == 65 - first


def test_the_sound_of_joined_recordings_goes_on(tmp_path):
    with_sound(part := tmp_path / "part.ts", "aac")
    (path := tmp_path / "a.ts").write_bytes(2 * part.read_bytes())
    write(path, rows_of(range(80, 150)), render=tmp_path / "b.mp4")
    delay, length = beep_after_flash(tmp_path / "b.mp4")
    assert abs(delay) < 0.1 and length == pytest.approx(70 / 25, abs=0.1)


def test_slow_motion_plays_as_it_did_while_its_rows_have_real_times(cli):
    with_sound(Path("a.mp4"), "aac")
    out = cli("track", "a.mp4", "--box", BOX, "--fps", 250, "--render", "b.mp4", "--model", "nano", check=True).out
    assert out.splitlines()[-1].startswith("74,0.296,")
    assert open_footage("b.mp4").times == pytest.approx(open_footage("a.mp4").times)
    assert abs(beep_after_flash("b.mp4")[0]) < 0.005


@pytest.mark.parametrize(
    ("size", "layout", "given", "expected"),
    [
        ((1280, 720), "yuv420p", {}, ColourTags(1)),
        ((96, 64), "yuv420p", {"colorspace": 1, "color_range": 2, "color_primaries": 1}, ColourTags(1, True, 1)),
        (
            (96, 64),
            "yuv420p10le",
            {"colorspace": 9, "color_primaries": 9, "color_trc": 18},
            ColourTags(9, False, 9, 18),
        ),
    ],
)
def test_every_clip_keeps_the_colours_and_their_tags(tmp_path, size, layout, given, expected):
    deep = layout.endswith("le")
    path = flat_video(
        tmp_path / "a.mp4", [value * (4 if deep else 1) for value in (120, 100, 150)], size, layout, **given
    )
    clips = {kind: tmp_path / f"{kind}.mp4" for kind in KINDS}
    write(path, rows_of([0], Box(40, 28, 8, 8)), **clips, stabilise_size=(64, 64), aspect=1.0)
    for kind, clip in clips.items():
        with av.open(clip) as container:
            (frame,) = container.decode()
        assert ColourTags.of(frame, "") == expected and frame.colorspace == expected.matrix
        assert frame.format.components[0].bits == (10 if deep and kind != "render" else 8)
        assert np.abs(images(clip)[0][-4, -4] - images(path)[0][0, 0]).max() <= 4


@pytest.mark.parametrize(
    "matrix", [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (0, 1, 1, 0), (0, -1, -1, 0), (1, 0, 0, -1)]
)
def test_a_clip_of_turned_video_is_upright(tmp_path, matrix):
    encode(path := tmp_path / "a.mp4", moving(2))
    set_display_matrix(path, *matrix)
    width, height = open_footage(path).size
    write(path, rows_of([0, 1]), reframe=tmp_path / "b.mp4", aspect=width / height)
    assert np.abs(images(tmp_path / "b.mp4")[1] - images(path)[1]).mean() < 6


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """A still scene that is full of detail."""
    image = np.random.default_rng(0).integers(0, 2, (48, 80, 1), np.uint8).repeat(2, 0).repeat(2, 1).repeat(3, 2) * 255
    encode(path := tmp_path_factory.mktemp("noise") / "a.mp4", [image] * 100, options={"preset": "ultrafast"})
    return path


def hidden(image):
    """Where the detail is gone."""
    return ndimage.maximum_filter(np.abs(image[..., 1] - 127), 3) < 90


def test_blur_hides_more_the_less_sure_the_tracker_is(noise, tmp_path):
    rows = [
        *rows_of(range(20)),
        *rows_of([20], score=0.5),
        *rows_of(range(21, 45)),
        *rows_of([45, 46], score=0.1, state=State.LOST),
        *rows_of([*range(47, 70), *range(72, 90)]),
        *rows_of(range(90, 100), state=State.OUT_OF_SIGHT),
    ]
    (note,) = write(noise, rows, {0: "=cat"}, blur=tmp_path / "b.mp4")
    frames = [hidden(image) for image in images(tmp_path / "b.mp4")]
    assert all(frame[18:46, 28:56].all() for frame in frames[:90])
    assert frames[5].mean() < 0.1 and frames[99].mean() == 0
    assert all(frame[2:70, 4:80].all() and frame.mean() < 0.5 for frame in frames[15:26])
    assert all(frame.all() for frame in frames[40:52] + frames[66:76])
    with (tmp_path / "b.review.csv").open() as file:
        listed = [tuple(row) for row in csv.reader(file)][1:]
    assert listed == [
        ("13", "27", "0.520", "1.080", "0", "'=cat", "in doubt", "surroundings"),
        ("45", "46", "1.800", "1.840", "0", "'=cat", "lost", "whole frame"),
        ("70", "71", "2.800", "2.840", "0", "'=cat", "lost", "whole frame"),
    ]
    assert "b.review.csv" in note


def test_where_a_target_has_not_been_tracked_the_whole_frame_is_hidden(tmp_path, noise):
    rows = [*rows_of(range(60)), *rows_of(range(10, 50), Box(500, 500, 9, 9), target=1)]
    write(noise, rows, blur=tmp_path / "b.mp4")
    frames = [hidden(image) for image in images(tmp_path / "b.mp4")]
    assert all(frame.all() for frame in frames[:10] + frames[50:]) and frames[30].mean() < 0.1
    assert (tmp_path / "b.review.csv").read_text().count("not tracked,whole frame") == 2


@pytest.mark.parametrize(("name", "kind"), [("a.txt", "mot"), ("a.json", "coco")])
def test_blur_warns_where_a_format_has_dropped_a_targets_lost_rows(cli, noise, name, kind):
    rows = rows_of(range(10)) + rows_of(range(5), target=1) + rows_of(range(5, 10), state=State.LOST, target=1)
    export(Annotation(open_footage(noise), Rows.of(rows)), Outputs([Path(name)], kind))
    said = cli("convert", noise, name, "--blur", "b.mp4", check=True).err
    assert "NOT HIDDEN: target 1 from 0.2 to 0.4 s" in said and "0 to 9 of a.mp4's 100" in said


@pytest.mark.parametrize(("kind", "unnamed"), [("blur", "b.review.csv"), ("reframe", "b-1.mp4")])
def test_a_file_that_was_not_named_is_replaced_only_if_it_is_ours(noise, tmp_path, kind, unnamed):
    rows = rows_of(range(2)) + rows_of(range(2), target=1)
    for _ in range(2):
        write(noise, rows, **{kind: tmp_path / "b.mp4"})
    (tmp_path / unnamed).write_text("mine")
    with pytest.raises(InputError, match=unnamed):
        write(noise, rows, **{kind: tmp_path / "b.mp4"})
    assert (tmp_path / unnamed).read_text() == "mine"


def test_many_targets_each_get_their_own_frames(noise, tmp_path):
    rows = [row for target in range(14) for row in rows_of(range(target, 2 * target + 1), target=target)]
    write(noise, rows, stabilise=tmp_path / "s.mp4", stabilise_size=(16, 16), blur=tmp_path / "b.mp4")
    assert [len(images(tmp_path / f"s-{target}.mp4")) for target in range(14)] == list(range(1, 15))
    assert len(images(tmp_path / "b.mp4")) == 27


def test_a_large_target_is_stabilised_without_a_black_border(noise, tmp_path):
    write(noise, rows_of([0], Box(50, 18, 60, 60)), stabilise=tmp_path / "s.mp4", stabilise_size=(32, 32))
    (image,) = images(tmp_path / "s.mp4")
    assert image[1:-1].mean((1, 2)).min() > 60


def test_masks_are_hidden_and_outlined_by_their_shape(noise, tmp_path):
    y, x = np.indices((96, 160))
    pixels = (np.abs(x - y - 30) < 9) & (y > 10) & (y < 85)
    mask = Mask.from_array(pixels)
    rows = rows_of(range(3), mask.box, rle=encode_mask(mask))
    write(noise, rows, blur=tmp_path / "mask.mp4", render=tmp_path / "preview.mp4", blur_margin=0.1)
    write(noise, rows, blur=tmp_path / "box.mp4", blur_shape="box")
    by_mask, by_box = (hidden(images(tmp_path / name)[1]) for name in ("mask.mp4", "box.mp4"))
    assert by_mask[ndimage.binary_dilation(pixels, iterations=6)].all() and not by_mask[70:80, 35:45].any()
    assert by_box[mask.window].all()
    preview = images(tmp_path / "preview.mp4")[1]
    green = preview[..., 1] - preview[..., 0] > 60
    assert green[pixels & ~ndimage.binary_erosion(pixels)].mean() > 0.9 and not green[48, 76:81].any()


def test_a_box_is_hidden_whole_if_its_mask_has_missed_a_part(noise, tmp_path):
    body = Mask(np.ones((30, 30), bool), 30, 60, (160, 96))
    write(noise, rows_of(range(3), Box(30, 20, 30, 70), rle=encode_mask(body)), blur=tmp_path / "a.mp4")
    assert hidden(images(tmp_path / "a.mp4")[1])[20:90, 30:60].all()


@given(st.integers(0, 99), st.integers(1, 300), st.floats(0, 40))
def test_a_masks_margin_is_never_less_than_asked(seed, side, margin):
    array = np.zeros((side + 200, 400), bool)
    array[tuple(np.random.default_rng(seed).integers(100, [side + 100, 300], (4, 2)).T)] = True
    near, left, top = grown(Mask.from_array(array), margin)
    array_near = np.zeros((side + 300, 500), bool)
    array_near[top : top + near.shape[0], left : left + near.shape[1]] = near
    assert array_near[: side + 200, :400][ndimage.distance_transform_edt(~array) <= margin].all()


@given(st.integers(0, 999), st.floats(0.2, 5))
def test_the_reframing_camera_keeps_the_target_stays_inside_and_moves_gently(seed, aspect):
    rng = np.random.default_rng(seed)
    times = np.arange(150) / 30
    centres = [960, 540] + [800, 400] * np.sin(np.outer(times, rng.uniform(0, 2, 2))) + rng.normal(0, 3, (150, 2))
    rows = Rows.of(Row(n, n / 30, 0, Box.around(each, (80, 80)), 1, State.TRACKED) for n, each in enumerate(centres))
    window = largest_window((1920, 1080), aspect)
    corners = pan(Timeline.of(rows), (1920, 1080), window, 30)
    assert (window[0] == 1920 or window[1] == 1080) and window[0] / window[1] == pytest.approx(aspect, rel=0.01)
    assert (corners >= 0).all() and (corners + window <= [1920, 1080]).all()
    assert (np.abs(centres - corners - np.array(window) / 2) <= np.array(window) / 2 - 30).all()
    assert np.abs(np.diff(corners, 2, 0)).mean() < np.abs(np.diff(centres, 2, 0)).mean() / 4


def orange(image):
    return np.argwhere((image[..., 0] > 200) & (image[..., 1] < 160) & (image[..., 2] < 80)).mean(0)[::-1]


@pytest.mark.parametrize("is_live", [False, True])
def test_track_writes_every_kind_at_once(cli, clip, monkeypatch, is_live):
    monkeypatch.setattr(live, "MOST_LAG", 60)
    encode(Path("a.ts"), clip.frames, options={"bf": "0", "preset": "ultrafast"})
    options = [each for kind in KINDS for each in (f"--{kind}", f"{kind}.mp4")]
    options += ["--stabilise-size", "160x120", "--motion", "m.csv", "--plot", "p.svg", "--box", clip.box]
    with streaming(Path("a.ts").read_bytes()) as address:
        cli("track", address if is_live else "a.ts", *options, "-o", "a.csv", check=True)
    assert [open_footage(f"{kind}.mp4").size for kind in KINDS] == [(640, 360), (640, 360), (202, 360), (160, 120)]
    assert all(len(open_footage(f"{kind}.mp4").times) == 24 for kind in KINDS)
    assert all(np.abs(orange(image) - [80, 60]).max() < 12 for image in images("stabilise.mp4"))
    assert all(30 < orange(image)[0] < 170 and image.mean((0, 2)).min() > 30 for image in images("reframe.mp4"))
    assert len(Path("m.csv").read_text().splitlines()) == 25 and Path("p.svg").stat().st_size


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--aspect", "1:1"], "--aspect needs --reframe"),
        (["--reframe", "a.mp4", "--aspect", "tall"], "9:16"),
        (["--reframe", "a.mp4", "--aspect", "1:0"], "9:16"),
        (["--stabilise", "a.mp4", "--stabilise-size", "99x99"], "even"),
        (["--blur", "a.mp4", "--blur-margin", "nan"], "margin"),
        (["--blur", "a.gif"], ".mp4"),
        (["--blur", "a.mp4", "--motion", "a.review.csv"], "another output"),
        (["--motion", "a.csv", "--scale", "0px=1m"], "more than 0"),
        (["--motion", "a.csv", "--scale", "100"], "120px=1.5m"),
        (["--motion", "a.xlsx"], "CSV"),
        (["--motion", "-"], "CSV"),
        (["--plot", "a.png", "--smooth", "4"], "odd"),
    ],
)
def test_bad_settings_are_refused_before_any_work(cli, clip, options, words):
    assert cli("track", clip.path, "--box", clip.box, *options).refused(words) and not list(Path().iterdir())


@pytest.mark.parametrize(("one", "other"), [("\u043a\u043e\u0442", "\u043f\u0451\u0441"), ("\u732b", "\u72ac")])
def test_names_in_other_scripts_are_drawn_with_their_own_letters(one, other):
    if one == "\u732b" and len(families_for(one)) == 1:
        pytest.skip("no font for Chinese is installed")
    assert name_coverage(one, 20).any() and not np.array_equal(name_coverage(one, 20), name_coverage(other, 20))
