"""Motion, measured on generated scenes whose truth is known."""

from pathlib import Path

import numpy as np
import pytest
from footages import encode
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from siamtrack.core.geometry import Box
from siamtrack.formats.rows import Row, Rows, State
from siamtrack.imaging.drawing import fill_polygons
from siamtrack.media import open_footage
from siamtrack.motion.camera import CameraPath, stands_still
from siamtrack.motion.kinematics import derivatives
from siamtrack.motion.scale import Scale

SIZE = 480, 270
PER_METRE = 80  # pixels of the first frame
GRAVITY = 9.81
RATE = 60
CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 40))


def wall(seed=0):
    noise = np.random.default_rng(seed).normal(size=(600, 1300))
    pattern = 60 * ndimage.gaussian_filter(noise, 2) + 150 * ndimage.gaussian_filter(noise, 8)
    return Image.fromarray(np.clip([90, 120, 110] + 2 * pattern[..., None], 0, 255).astype(np.uint8))


def to_wall(time, camera):
    """The map from a frame's pixels to the first frame's."""
    if camera != "turning":
        return np.array([[1, 0, 200 * time * (camera == "sliding")], [0, 1, 0], [0, 0, 1]])
    lens = np.array([[600, 0, SIZE[0] / 2], [0, 600, SIZE[1] / 2], [0, 0, 1]])
    pan, tilt = 0.3 * time**2, 0.06 * np.sin(3 * time)
    panned = [[np.cos(pan), 0, np.sin(pan)], [0, 1, 0], [-np.sin(pan), 0, np.cos(pan)]]
    tilted = [[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]]
    return lens @ panned @ tilted @ np.linalg.inv(lens)


def throw(path, camera, count=60):
    """A ball that is thrown in front of a wall. Returns its true boxes."""
    background, frames, boxes = wall(), [], []
    for time in np.arange(count) / RATE:
        matrix = to_wall(time, camera)
        placed = np.array([[1, 0, 100], [0, 1, 150], [0, 0, 1]]) @ matrix
        coefficients = (placed / placed[2, 2]).ravel()[:8].tolist()
        image = np.array(background.transform(SIZE, Image.PERSPECTIVE, coefficients, Image.BILINEAR))
        ball = 100 + 220j + PER_METRE * (3.5 * time + 1j * (GRAVITY / 2 * time**2 - 4.8 * time)) + 14 * CIRCLE
        x, y, w = np.linalg.solve(matrix, [ball.real, ball.imag, np.ones(len(ball))])
        edge = np.column_stack([x / w, y / w])
        fill_polygons(image, [(edge, (250, 130, 30)), ((edge + edge.mean(0)) / 2, (250, 250, 240))])
        frames.append(image)
        boxes.append(Box(*edge.min(0), *np.ptp(edge, axis=0)))
    encode(path, frames, options={"preset": "ultrafast", "crf": "20"}, rate=RATE)
    return boxes


def rows_of(boxes):
    return Rows.of(Row(number, number / RATE, 0, box, 1, State.TRACKED) for number, box in enumerate(boxes))


@pytest.mark.parametrize("camera", ["turning", "sliding"])
def test_a_throw_seen_by_a_panning_camera_falls_as_gravity_says(cli, camera):
    box = throw(Path("a.mp4"), camera)[0]
    options = "--motion", "m.csv", "--scale", f"{2 * PER_METRE}px=2m", "--moving-camera", "--plot", "p.png"
    cli("track", "a.mp4", "--box", box, *options, check=True)
    motion = np.genfromtxt("m.csv", delimiter=",", names=True)
    assert motion["ay"].mean() == pytest.approx(GRAVITY, rel=0.02)
    assert np.polyfit(motion["time"], motion["vy"], 1)[0] == pytest.approx(GRAVITY, rel=0.02)
    assert motion["vx"].mean() == pytest.approx(3.5, rel=0.02)
    speeds = np.hypot(3.5, GRAVITY * motion["time"] - 4.8)
    assert motion["distance"][-1] == pytest.approx((speeds[1:] + speeds[:-1]).sum() / 2 / RATE, rel=0.02)


@pytest.mark.parametrize("camera", ["still", "sliding"])
def test_the_first_frame_is_under_the_path_only_if_the_camera_is_still(cli, camera, caplog):
    boxes = throw(Path("a.mp4"), camera, 12)
    assert stands_still(open_footage("a.mp4"), rows_of(boxes)) == (camera == "still")
    outcome = cli("track", "a.mp4", "--box", boxes[0], "--plot", "p.svg", "--motion", "m.csv", check=True)
    assert ("<image" in Path("p.svg").read_text()) == (camera == "still")
    assert ("--moving-camera" in outcome.err + caplog.text) == (camera != "still")


def test_a_cut_is_a_gap_in_the_cameras_path(tmp_path):
    scenes = [np.asarray(wall(seed)) for seed in (0, 1)]
    encode(path := tmp_path / "a.mp4", [scenes[n // 5][:180, 3 * n : 3 * n + 320].copy() for n in range(10)])
    camera = CameraPath(open_footage(path), (320, 180), rows_of([Box(9, 9, 9, 9)] * 10))
    x = camera.undo(np.arange(10), np.full((10, 2), 100.0))[:, 0]
    assert camera.breaks == 1 and x == pytest.approx(
        [100, 103, 106, 109, 112, np.nan, 115, 118, 121, 124], abs=0.2, nan_ok=True
    )


def test_lost_frames_are_gaps(cli, clip):
    lines = [f"{n},0,{10 + 3 * n},20,10,10,{int(8 <= n < 12)}" for n in range(20) if n != 15]
    Path("a.csv").write_text("\n".join(["frame,id,x,y,w,h,lost", *lines]))
    cli("convert", clip.path, "a.csv", "--motion", "m.csv", "--scale", "0,0,30,40=5cm", check=True)
    motion = np.genfromtxt("m.csv", delimiter=",", names=True)
    assert motion["frame"][np.isnan(motion["x"])].tolist() == [8, 9, 10, 11]
    assert motion["speed"][np.isfinite(motion["x"])] == pytest.approx(9)
    assert motion["distance"][-1] == pytest.approx(0.3 * (7 + 2 + 3)) and Path("m.csv").read_text().endswith(",cm\n")


@given(st.integers(0, 999), st.integers(3, 40), st.sampled_from([3, 9, 21]))
def test_a_parabola_is_measured_exactly_at_any_times(seed, count, window):
    rng = np.random.default_rng(seed)
    times = rng.uniform(0.01, 0.05, count).cumsum()[:, None]
    start, velocity, acceleration = rng.normal(0, 100, (3, 2))
    points = start + velocity * times + acceleration * times**2 / 2
    expected = [points, velocity + acceleration * times, acceleration + 0 * times]
    assert derivatives(times[:, 0], points, window) == pytest.approx(np.array(expected), abs=1e-4)


@pytest.mark.parametrize("text", ["200px=50cm", " 200 = 50 cm", "200PX=5e1cm", "10,10,130,170=50cm"])
def test_a_scale_may_be_typed_in_several_ways(text):
    assert Scale.parse(text) == (0.25, "cm")


def test_slow_motion_is_not_measured_at_the_rate_that_it_plays_at(cli, clip):
    cli("track", clip.path, "--box", clip.box, "--model", "nano", "--fps", 240, "-o", "a.csv", check=True)
    assert cli("convert", clip.path, "a.csv", "--motion", "m.csv").refused("240 frames a second", "--fps")
    assert "240 frames a second" in cli("convert", clip.path, "a.csv", "-o", "b.csv", check=True).err
    assert "a second" not in cli("convert", clip.path, "b.csv", "--motion", "m.csv", check=True).err
    cli("convert", clip.path, "a.csv", "--motion", "m.csv", "--fps", 240, check=True)
    assert Path("m.csv").read_text().splitlines()[2].startswith("1,0.004167,")
