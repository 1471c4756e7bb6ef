"""`siamtrack label`, with the real segmenter on a few tiny frames."""

import json
import shutil
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from siamtrack.cli import main
from siamtrack.core.geometry import Box, iou
from siamtrack.core.masks import Mask
from siamtrack.datasets.videos import read_videos
from siamtrack.imaging.picture import ArrayPicture
from siamtrack.labelling.clips import FEWEST_FRAMES, find_videos, spread_clips
from siamtrack.labelling.picking import picks
from siamtrack.labelling.proposals import Proposal
from siamtrack.labelling.saliency import Saliency
from siamtrack.labelling.store import StoredClip
from siamtrack.labelling.teacher import Teacher, is_sound, overlap_at_start
from siamtrack.media.writing import video_writer
from siamtrack.tracking.parts import Prompt
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.zoo import find_model

SIZE = 200, 150
OPTIONS = "--workers", "1", "--objects", "2"
GROUND = Image.fromarray(np.random.default_rng(0).integers(80, 110, (6, 8, 3), np.uint8)).resize(SIZE)


def balls(step):
    return [Box(30 + 7 * step, 35, 36, 30), Box(110 - 5 * step, 85, 36, 30)]


def frame(step):
    picture = GROUND.copy()
    for x, y, w, h in balls(step):
        ImageDraw.Draw(picture).ellipse((x, y, x + w - 1, y + h - 1), (240, 140, 30))
    return np.array(picture)


def write_video(path, frames):
    with video_writer(Path(path), 5) as write:
        for number, image in enumerate(frames):
            write(number / 5, image)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Two balls of one colour, which vanish after the fifth frame."""
    folder = tmp_path_factory.mktemp("labelling")
    write_video(folder / "videos" / "two balls.mp4", [*map(frame, range(5)), np.array(GROUND)])
    main(["label", str(folder / "videos"), "-o", str(folder / "data"), *OPTIONS])
    return folder


@pytest.fixture
def labels(cli, first_run):
    """The CSV, in a copy of the first run."""
    shutil.copytree(first_run, ".", dirs_exist_ok=True)
    (path,) = Path("data").glob("*.csv")
    return path


def test_it_finds_and_follows_objects_by_itself(labels):
    sequences = sorted(read_videos(Path("data")).sequences, key=lambda each: each.boxes[0, 1])
    assert len(sequences) == 2
    for ball, sequence in enumerate(sequences):
        truth = np.array([balls(step)[ball] for step in range(5)])
        assert sequence.boxes.shape == truth.shape  # it stops where they vanish
        assert iou(sequence.boxes, truth).min() > 0.8
        assert [mask.area for mask in sequence.true_masks()] == pytest.approx([np.pi * 18 * 15] * 5, rel=0.15)
    assert labels.read_text().count(",model-labelled,") == 10
    record = StoredClip(Path("data"), labels.stem).record()
    assert [attempt.kind for attempt in record.attempts] == ["thing", "look-alike"]
    assert (record.video, record.request.frames) == ("two balls.mp4", [0, 1, 2, 3, 4, 5])


def test_training_reads_it_without_the_videos(cli, labels):
    shutil.rmtree("videos")
    recipe = "--recipe", "finetune", "--weights", "base"
    outcome = cli("train", "data", "-o", "run", *recipe, "--steps", 1, "--batch", 2, check=True)
    assert "10 boxes of 2 objects in 1 scenes, 0 bad" in outcome.err


def test_a_second_run_keeps_corrections_even_of_a_moved_video(cli, labels):
    labels.write_text("".join(labels.read_text().splitlines(keepends=True)[:-1]))
    before = contents("data")
    Path("videos").rename("moved")
    shutil.copy("moved/two balls.mp4", "moved/where a copy is.mp4")
    assert "0 clips labelled and 1 already done" in cli("label", ".", "-o", "data", *OPTIONS, check=True).err
    outcome = cli("label", "moved", "-o", "data", "--workers", 1, "--objects", 1)
    assert outcome.status == 1 and f"{labels} was changed" in outcome.err
    assert contents("data") == before


def test_a_clip_that_was_killed_while_saving_is_made_again_on_a_pool(cli, labels):
    before = contents("data")
    labels.unlink()
    Path(f"data/.siamtrack-labels/{labels.stem}.json").unlink()
    cli("label", "videos", "-o", "data", "--objects", 2, "--workers", 2, check=True)
    assert contents("data") == before


def test_other_options_replace_our_own_files(cli, labels):
    cli("label", "videos", "-o", "data", "--workers", 1, "--objects", 1, "--length", 4, check=True)
    assert [sequence.boxes.shape for sequence in read_videos(Path("data")).sequences] == [(4, 4)]


@pytest.mark.parametrize("ending", [".csv", "", "/000000.jpg"])
def test_files_of_others_are_left_alone(cli, labels, ending):
    mine = Path(f"other/{labels.stem}{ending}")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    outcome = cli("label", "videos", "-o", "other", *OPTIONS)
    assert outcome.status == 1 and f"{mine} is in the way" in outcome.err
    assert list(contents("other").values()) == [b"mine"]


@pytest.mark.parametrize(("text", "words"), [(json.dumps({"version": 2}), "a later siamtrack"), ("{", "is damaged")])
def test_a_record_that_cannot_be_read_changes_nothing(cli, labels, text, words):
    Path(f"data/.siamtrack-labels/{labels.stem}.json").write_text(text)
    before = contents("data")
    outcome = cli("label", "videos", "-o", "data", *OPTIONS)
    assert outcome.status == 1 and words in outcome.err
    assert contents("data") == before


def test_bad_videos_do_not_stop_the_rest(cli, labels):
    Path("videos/broken.mp4").write_text("no video")
    write_video("videos/short.mp4", [frame(0)] * 2)
    outcome = cli("label", "videos", "-o", "data", *OPTIONS)
    assert outcome.status == 1 and "1 already done" in outcome.err
    assert "short.mp4 is too short" in outcome.err and "2 videos failed: broken.mp4, short.mp4" in outcome.err


def test_blank_footage_gives_no_data_and_says_so(cli):
    write_video("dark.mp4", [np.zeros((16, 24, 3), np.uint8)] * 4)
    outcome = cli("label", "dark.mp4", "-o", "data", *OPTIONS)
    assert outcome.status == 1 and "nothing to train on" in outcome.err
    assert [path.name for path in Path("data").iterdir()] == [".siamtrack-labels"]


def test_the_sky_that_an_object_has_left_is_no_label(monkeypatch):
    sky = np.full((*SIZE[::-1], 3), 180, np.uint8)
    first = sky.copy()
    first[:20, 50:70] = 20
    teacher = Teacher(find_model("large"), "cpu")
    monkeypatch.setattr(teacher, "_run", lambda parts, prompt, scenes: iter([result(50)] * len(scenes)))  # it is stuck

    def came_back(images):
        scenes = [Scene(ArrayPicture(image)) for image in images]
        return teacher.track("thing", Prompt(result(50).box), scenes).came_back

    assert came_back([first] * 4)
    assert not came_back([first, sky, sky, sky])


def test_bad_arguments(cli, labels):
    Path("empty").mkdir()
    assert cli("label", "absent", "-o", "out", *OPTIONS).refused("absent does not exist")
    assert cli("label", "empty", "-o", "out", *OPTIONS).refused("empty holds no videos")
    assert cli("label", "videos", "-o", "videos", *OPTIONS).refused("also an input")
    assert cli("label", "videos", "-o", labels, *OPTIONS).refused(labels.name, "not a folder")
    assert cli("label", "videos", "-o", "out", "--length", 101).refused("--length")


def test_videos_and_folders_of_frames_are_found_at_any_depth(tmp_path):
    frames = [f"{folder}/{number}.png" for folder in ("b/frames", "a", ".hidden") for number in range(4)]
    for name in ["a/one.MP4", "a/._one.MP4", "a/deep/two.mov", "c/cover.jpg", *frames]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_videos(tmp_path) == [tmp_path / name for name in ("a/one.MP4", "a/deep/two.mov", "b/frames")]


@given(st.integers(FEWEST_FRAMES, 20_000), st.floats(0.01, 1000), st.integers(FEWEST_FRAMES, 100), st.integers(1, 20))
def test_clips_fit_the_video_and_more_of_them_add_to_the_same(frames, fps, length, most):
    clips = spread_clips(frames, fps, length, most)
    assert 1 <= len(clips) <= most and clips[-1][-1] < frames
    assert {len(clip) for clip in clips} == {min(length, frames)}
    assert all(one[-1] < other[0] for one, other in pairwise(clips))
    assert set(clips) <= set(spread_clips(frames, fps, length, most + 1))


def test_clips_are_thinned_and_spread_over_a_long_video():
    clips = spread_clips(108_000, 30, 10, 8)
    assert {clip.step for clip in clips} == {5}
    assert np.diff([*(clip.start for clip in clips), 108_000]).max() < 108_000 / 4


def test_an_object_moves_and_a_panning_background_does_not():
    ground = np.array(Image.fromarray(np.random.default_rng(1).integers(0, 255, (30, 50), np.uint8)).resize((260, 150)))
    pictures = []
    for step in range(4):
        image = ground[:, 6 * step : 6 * step + 200].copy()
        image[60:90, 40 + 30 * step : 70 + 30 * step] = 255
        pictures.append(ArrayPicture(image))
    saliency = Saliency(pictures)
    assert saliency.describe(proposal(40, 60, 30, 30).mask)[0] > 0.9
    assert saliency.describe(proposal(120, 10, 30, 30).mask)[0] < 0.05
    assert iou(saliency.moving_regions(1)[-1], Box(40, 60, 30, 30)) > 0.6


def proposal(x, y, w, h, score=0.6, grey=0):
    mask = Mask.from_window(np.ones((h, w), bool), x, y, SIZE)
    return Proposal(mask.box, mask, score, np.full(3, grey))


def test_the_first_picks_are_of_different_kinds():
    wanted = {
        "thing": proposal(10, 10, 20, 60, 0.8),
        "look-alike": proposal(40, 12, 22, 58, 0.5),
        "part": proposal(14, 10, 12, 14),
        "small": proposal(150, 20, 8, 8),
        "thin": proposal(100, 140, 80, 3),
    }
    other_thing = proposal(100, 50, 40, 40, grey=200)
    nearly_the_first = proposal(10, 10, 20, 40, 0.7)
    poor = proposal(150, 90, 30, 30, 0.25)
    proposals = [*wanted.values(), other_thing, nearly_the_first, poor]
    assert {kind: each for each, kind in islice(picks(proposals), 5)} == wanted
    assert [each for each, _ in picks(proposals)][5:] == [other_thing]


def result(x, w=20, score=0.9, lost=False):
    return Result(Box(x, 0, w, 20), score, lost).with_mask(lambda: proposal(x, 0, w, 20).mask)


def test_a_track_must_come_back_the_way_it_went():
    forward = [result(x) for x in (0, 30, 60, 90)]
    assert overlap_at_start(forward, iter([result(62), result(31), result(0)])) == 1
    assert overlap_at_start(forward, iter([result(60), result(30), result(10)])) == pytest.approx(1 / 3)
    assert overlap_at_start(forward, iter([result(60), result(30), result(0, lost=True)])) == 0
    detour = iter([result(120), result(30), result(0)])
    assert overlap_at_start(forward, detour) == 0
    assert len(list(detour)) == 2  # the rest is never tracked


def test_a_track_ends_where_its_results_are_in_doubt():
    elsewhere = Result(*result(5)).with_mask(lambda: result(50).compact_mask)
    doubtful = [result(5, score=0.4), result(5, lost=True), result(5, w=50), result(5, w=8), elsewhere]
    assert is_sound(result(5, w=25), result(0))
    assert not any(is_sound(each, result(0)) for each in doubtful)
