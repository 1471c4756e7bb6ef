"""The frames behind the page, and their previews."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
from footages import damage, encode, moving, shades
from PIL import Image

from siamtrack import MultiTracker
from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.formats.project import Project
from siamtrack.formats.project_layout import Document
from siamtrack.formats.targets import Keyframe, Target
from siamtrack.media.footage import ignore
from siamtrack.media.images import ImageFiles
from siamtrack.media.stills import decode_image
from siamtrack.media.video import VideoFile
from siamtrack.ui.previews import Previews
from siamtrack.ui.viewer import Viewer
from siamtrack.ui.worker import Worker


@contextmanager
def viewing(footage, busy=False):
    with closing(Previews(footage)) as previews, closing(Viewer(footage, previews, lambda: busy)) as viewer:
        yield viewer, previews


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def greys(tmp_path_factory):
    levels = shades(path := tmp_path_factory.mktemp("greys") / "a.mp4")
    return VideoFile(path), levels


def test_the_viewer_gives_the_frames_that_tracking_reads(tmp_path):
    encode(path := tmp_path / "a.mp4", moving(200), options={"g": "30", "bf": "3"})
    frames = list(VideoFile(path))
    with viewing(VideoFile(path)) as (viewer, _):
        for number in [150, *range(149, 80, -1), 3, 4, 5, 199, 60, 0]:
            assert np.array_equal(viewer.frame(number).image, frames[number].image)


@pytest.mark.parametrize("kind", ["mp4", "h264", "png"])
def test_any_order_of_frames_from_several_pages_gives_those_that_tracking_reads(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("siamtrack.ui.viewer.CACHE_PIXELS", 24 * 96 * 64)
    if kind == "png":
        footage = ImageFiles([tmp_path / f"{number}.png" for number in range(200)])
        for path, image in zip(footage.paths, moving(200), strict=True):
            Image.fromarray(image).save(path)
    else:
        encode(path := tmp_path / f"a.{kind}", moving(200), options={"g": "30", "bf": "3"})
        footage = VideoFile(path)
    frames = list(footage)

    def walk(seed):
        moves = np.random.default_rng(seed).choice([-1, -1, -1, 1, 1, 10, -10, 77], 80)
        for number in [150, *range(149, 110, -1), 199, 0, *(moves.cumsum() % 200).tolist()]:
            assert np.array_equal(viewer.frame(number).image, frames[number].image)

    with viewing(footage) as (viewer, _), ThreadPoolExecutor(3) as pages:
        list(pages.map(walk, range(3)))


def test_a_damaged_frame_is_refused_and_its_neighbours_are_shown(tmp_path):
    encode(path := tmp_path / "a.mp4", moving(60), options={"g": "10", "bf": "0"})
    damage(path, [18, 19])
    readable = {frame.number: frame.image for frame in VideoFile(path).frames(on_damage=ignore)}
    with viewing(VideoFile(path)) as (viewer, _):
        for number in [19, *range(59, -1, -1), 18]:
            if number in (18, 19):
                with pytest.raises(InputError, match=f"frame {number} is damaged"):
                    viewer.frame(number)
            else:
                assert np.array_equal(viewer.frame(number).image, readable[number])


def test_a_damaged_last_frame_is_refused(tmp_path):
    encode(path := tmp_path / "a.mp4", moving(60), options={"g": "10", "bf": "0"})
    damage(path, [59])
    with viewing(VideoFile(path)) as (viewer, _), pytest.raises(InputError, match="frame 59 is damaged"):
        viewer.frame(59)


def test_a_video_that_was_away_for_a_while_is_read_again(tmp_path):
    encode(path := tmp_path / "a.mp4", moving(200), options={"g": "10"})
    with viewing(VideoFile(path)) as (viewer, _):
        viewer.frame(0)
        away = path.rename(tmp_path / "away")
        with pytest.raises(InputError, match=r"a\.mp4 is not a readable video"):
            viewer.frame(150)
        away.rename(path)
        assert viewer.frame(150).number == 150


def test_each_frame_that_is_slow_to_reach_gets_its_own_preview(greys):
    footage, levels = greys
    with viewing(footage) as (viewer, previews):
        wait_until(lambda: previews.progress == 1)
        images = [decode_image(previews.get(number), number) for number in range(140)]
        assert {image.shape for image in images} == {(360, 640, 3)}
        np.testing.assert_allclose([image.mean() for image in images], levels, atol=3)
        assert viewer.preview(120) == previews.get(120)
        assert viewer.frame(120).number == 120 and viewer.preview(120) is None
        assert viewer.frame(30, given_up=lambda: True) is None


def test_a_video_whose_key_frames_are_close_needs_no_previews(clip):
    with closing(Previews(VideoFile(clip.path))) as previews:
        assert previews.progress == 1 and previews.first_lacking() is None


def test_previews_stop_when_their_room_is_used_up(greys, monkeypatch):
    monkeypatch.setattr("siamtrack.ui.previews.MOST_BYTES", 30_000)
    with viewing(greys[0]) as (viewer, previews):
        wait_until(lambda: previews.progress == 1)
        assert 0 < sum(len(previews.get(number) or b"") for number in range(140)) <= 30_000
        assert viewer.preview(139) is None and viewer.frame(139).number == 139


def test_tracking_makes_the_previews_of_its_frames(greys, tmp_path):
    with closing(Project(tmp_path / "work", greys[0])) as project, viewing(greys[0], True) as (viewer, previews):
        project.save(Document({0: Target("", (Keyframe(100, Box(600, 300, 80, 80)),))}))
        worker = Worker(project, lambda: MultiTracker("nano"), viewer.tracked)
        worker.start([part.id for part in project.parts()], 100)
        wait_until(lambda: not worker.busy)
        assert [number for number in range(140) if previews.get(number)] == list(range(100, 140))
