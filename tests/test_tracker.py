import copy
import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_info

from siamtrack import InputError, Tracker
from siamtrack.core.geometry import iou
from siamtrack.core.spec import to_json
from siamtrack.zoo import SHIPPED, find_model, model_names

WITH_WEIGHTS = ["base", "nano", "siamot", "siamrfl"]


@pytest.fixture(scope="module")
def tracker():
    return Tracker(threads=1)


def follow(tracker, frames, box):
    return [tracker.init(frames[0], box), *map(tracker.update, frames[1:])]


@pytest.mark.parametrize("name", WITH_WEIGHTS)
def test_every_shipped_model_follows_the_fish(clip, name):
    results = follow(Tracker(name, threads=1), clip.frames, clip.boxes[0])
    assert iou([result.box for result in results], clip.boxes).min() > 0.55
    assert all(0 <= result.score <= 1 and not result.lost for result in results)
    assert sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) < 12_000_000


@pytest.mark.parametrize("name", sorted(set(model_names()) - {*WITH_WEIGHTS, "large"}))
def test_a_model_without_weights_says_where_to_get_them(name):
    with pytest.raises(InputError, match=r"without weights.*https://github.com"):
        Tracker(name)


@pytest.mark.parametrize("name", ["base", "siamot"])
def test_init_forgets_everything_and_runs_repeat(clip, name):
    tracker = Tracker(name, threads=1)
    first = follow(tracker, clip.frames, clip.boxes[0])
    follow(tracker, clip.frames[::-1], (300, 20, 50, 80))
    assert follow(tracker, clip.frames, clip.boxes[0]) == first


def test_trackers_in_threads_match_one_alone_and_restore_blas(tracker, clip):
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: follow(Tracker(threads=1), clip.frames, clip.boxes[0]), range(3)))
    assert runs == [follow(tracker, clip.frames, clip.boxes[0])] * 3
    assert threadpool_info() == before


def test_channel_orders_and_layouts_give_the_same_boxes(tracker, clip):
    frames, box = np.stack(clip.frames[:6]), clip.boxes[0]
    frames.flags.writeable = False
    expected = follow(tracker, frames, box)
    assert follow(Tracker(threads=1, channels="bgr"), frames[..., ::-1], box) == expected
    assert follow(tracker, np.concatenate([frames, frames[..., :1]], -1), box) == expected
    assert follow(tracker, [np.asfortranarray(frame) for frame in frames], box) == expected
    assert follow(tracker, np.pad(frames, ((0, 0), (3, 3), (5, 5), (0, 0)))[:, 3:-3, 5:-5], box) == expected
    assert follow(tracker, frames[:, ::-1, ::-1].copy()[:, ::-1, ::-1], box) == expected
    for deep in (frames * np.uint16(257), frames / 255, frames.astype(">i4")):
        assert follow(tracker, deep, box) == expected
    assert follow(Tracker(channels="bgr"), [Image.fromarray(frame) for frame in frames], box) == expected
    paletted = [Image.fromarray(frame).quantize() for frame in frames]
    assert follow(tracker, paletted, box) == follow(tracker, [each.convert("RGB") for each in paletted], box)
    grey = follow(tracker, frames[..., [0, 0, 0]], box)
    assert follow(tracker, frames[..., 0], box) == follow(tracker, frames[..., :1], box) == grey


def test_a_thermal_cameras_narrow_range_is_enough(tracker, clip):
    frames = [7000 + 2 * frame[..., 0].astype(np.uint16) + number for number, frame in enumerate(clip.frames)]
    assert iou([result.box for result in follow(tracker, frames, clip.boxes[0])], clip.boxes).min() > 0.5


@pytest.mark.parametrize("name", ["base", "nano"])
def test_a_caller_may_read_each_frame_into_one_buffer(clip, name):
    tracker, buffer = Tracker(name), clip.frames[0].copy()
    results = [tracker.init(buffer, clip.boxes[0])]
    for frame in clip.frames[1:]:
        buffer[:] = frame
        results.append(tracker.update(buffer))
    assert results == follow(tracker, clip.frames, clip.boxes[0])


@pytest.mark.parametrize("name", ["base", "nano", "siamot"])
@pytest.mark.parametrize(
    "box", [(5, 5, 500, 10), (0, 0, 6000, 1), (-20, -20, 30, 30), (0, 0, 640, 360), (9.5, 9.5, 1e-3, 1e-3)]
)
def test_awkward_boxes_and_blank_frames_stay_finite(clip, name, box):
    tracker, black = Tracker(name, threads=1), np.zeros_like(clip.frames[0])
    for frames in (clip.frames[:6], [black] * 6):
        results = follow(tracker, frames, box)
        assert results[0].box == box
        assert all(np.isfinite([*result.box, result.score]).all() and min(result.box[2:]) > 0 for result in results)


def test_the_gate_decides_whether_the_template_changes(clip):
    def boxes(**settings):
        return follow(Tracker("siamrfl", threads=1, settings=settings), clip.frames[:8], clip.boxes[0])

    never = boxes()
    assert boxes(template_update="gated", template_threshold=1.0) == never
    for changing in (boxes(template_update="gated", template_threshold=0.0), boxes(template_update="overwrite")):
        assert changing[:6] == never[:6] and changing[6] != never[6]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "bsae"}, "unknown model 'bsae'.*base"),
        ({"channels": "grb"}, "'grb'"),
        ({"threads": 0}, "got 0"),
        ({"device": "cuda:99"}, "cuda:99 is not available"),
        ({"weights": "nowhere.pth"}, "nowhere.pth"),
        ({"settings": {"windw_weight": 0.1}}, "windw_weight"),
        ({"settings": {"window_weight": 2}}, "<= 1.0.*window_weight"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Tracker(**arguments)


def test_bad_calls_are_named():
    tracker = Tracker(threads=1)
    with pytest.raises(InputError, match="call init"):
        tracker.update(np.zeros((9, 9, 3), np.uint8))
    with pytest.raises(InputError, match=r"shape \(9, 9, 2\)"):
        tracker.init(np.zeros((9, 9, 2), np.uint8), (1, 1, 2, 2))
    with pytest.raises(InputError, match="NoneType"):
        tracker.init(None, (1, 1, 2, 2))
    with pytest.raises(InputError, match="20000x20000, over the limit of 16384"):
        tracker.init(np.broadcast_to(np.uint8(0), (20000, 20000, 3)), (1, 1, 2, 2))


def test_tracking_needs_no_pytorch_and_turns_telemetry_off(clip):
    script = f"""
import os, sys
from siamtrack.cli import main
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.modules["torch"] = None
for model in ("base", "siamot"):
    main(["track", {str(clip.path)!r}, "--box", "{clip.box}", "--model", model])
main(["train", ".", "-o", "run"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.count("\n") == 2 * (1 + len(clip.frames))
    assert done.returncode == 2 and "pip install '.[train]'" in done.stderr


def test_a_model_saved_before_the_newer_settings_existed_still_flags_and_recovers(tmp_path, clip):
    shutil.copytree(SHIPPED / "siamrfl", folder := tmp_path / "mine")
    settings = {"online": "ridge", "lost_threshold": 0.25, "resume_threshold": 0.35, "redetect": True}
    spec = {"version": 1, "network": {"cascade": True, "fusion_width": 0}, "settings": settings}
    (folder / "model.json").write_text(json.dumps(spec))
    results = follow(
        Tracker(folder), [frame * (number != 5) for number, frame in enumerate(clip.frames)], clip.boxes[0]
    )
    assert [number for number, result in enumerate(results) if result.lost] == [5]


@pytest.mark.parametrize("name", ["base", "nano", "siamot"])
def test_a_copy_carries_on_with_the_same_boxes(clip, name):
    tracker = Tracker(name)
    follow(tracker, [*clip.frames[:5], *[0 * clip.frames[0]] * 9], clip.boxes[0])  # so it is copied while searching
    twins = tracker, copy.deepcopy(tracker), pickle.loads(pickle.dumps(tracker))
    runs = [[each.update(frame) for frame in clip.frames[5:12]] for each in twins]
    assert runs[0] == runs[1] == runs[2]


def test_a_correction_on_a_hidden_target_forgets_nothing(tracker, clip):
    follow(tracker, clip.frames[:5], clip.boxes[0])
    for number in range(5, 10):
        hidden = np.roll(clip.frames[number], 180, 0)
        tracker.update(hidden)
        assert tracker.correct(hidden, clip.boxes[number]) == (tuple(clip.boxes[number]), 1, False)
    assert iou([tracker.update(frame).box for frame in clip.frames[10:]], clip.boxes[10:]).min() > 0.6


def test_changes_apply_to_a_model_that_was_found_before(tmp_path):
    tracker = Tracker(find_model("nano"), settings={"coast": 0, "search": {"delay": 9}})
    assert tracker.spec.settings.coast == 0 and tracker.spec.settings.search.delay == 9
    with pytest.raises(InputError, match="do not exist"):
        Tracker(find_model("nano"), weights=tmp_path / "none.safetensors")


def test_running_a_checkpoint_leaves_pytorchs_threads_alone(clip):
    torch = pytest.importorskip("torch")

    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    follow(Tracker("nano", weights="nano", threads=1), clip.frames[:2], clip.boxes[0])
    assert torch.get_num_threads() == 3
    torch.set_num_threads(usual)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("base", [0.768, 9.617, -6.266, 50.869, 36.199]),
        ("nano", [0.726, 9.912, -6.396, 50.962, 35.775]),
        ("siamot", [0.795, 9.514, -6.196, 50.947, 36.365]),
        ("siamrfl", [0.804, 9.486, -6.19, 50.881, 36.321]),
    ],
)
def test_the_shipped_weights_give_their_stored_outputs(name, expected):
    """The best score and its box, for an ellipse on stripes."""
    ys, xs = np.mgrid[-96:96, -96:96]
    ellipse = (xs - 9) ** 2 + 2 * (ys + 6) ** 2 < 600
    stripes = np.dstack([xs % 64, ys % 48, xs + ys + 192]) // 2
    crop = np.where(ellipse[..., None], (230, 120, 40), stripes).astype(np.uint8)
    model = find_model(name)
    engine, rim = model.engine(1, "cpu"), (192 - model.spec.network.search_size) // 2
    template = engine.template(crop[42:138, 57:153].copy(), np.array([49, 35]))
    scores, boxes, *_ = engine.search(crop[rim : 192 - rim, rim : 192 - rim].copy(), template)
    assert [scores.max(), *boxes.reshape(-1, 4)[scores.argmax()]] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("release", ["0.2.1", "0.3.0"])
def test_a_model_that_a_release_wrote_keeps_its_settings_and_its_score(clip, tmp_path, release):
    folder = shutil.copytree(SHIPPED / "siamrfl", tmp_path / "old")  # whose graphs have the old crops
    shutil.copy(Path(__file__).parent / f"released/model-{release}.json", folder / "model.json")
    stored = json.loads((folder / "model.json").read_text())["settings"]
    calibration = stored.pop("calibration")
    stored.pop("search", None)
    tracker = Tracker(folder)
    settings = json.loads(to_json(tracker.spec.settings))
    assert settings.items() >= stored.items() and settings["hold"] == stored.get("hold", False)
    tracker.init(clip.frames[0], clip.boxes[0])
    assert iou(tracker.update(clip.frames[3]).box, clip.boxes[3]) > 0.6
    candidate = tracker.candidates[0]
    looks = candidate.evidence.looks
    odds = np.exp(np.dot(calibration, [1, looks.siamese, looks.online, looks.runner_up, looks.colours, 0]))
    assert candidate.score == pytest.approx(odds / (1 + odds))


def test_a_calibration_in_settings_replaces_the_judge():
    assert not Tracker(settings={"calibration": [], "search": {"colour_limit": 0.4}}).spec.settings.judge
    assert Tracker(settings={"calibration": [1, 2, 3, 4, 5, 6]}).spec.settings.judge["was_lost"] == 6
    with pytest.raises(InputError, match="luck"):
        Tracker(settings={"judge": {"luck": 1}}).init(np.zeros((50, 50, 3), np.uint8), (5, 5, 9, 9))
    with pytest.raises(InputError, match="calibration"):
        Tracker(settings={"calibration": [1, 2]})


@pytest.mark.parametrize("name", model_names())
def test_a_shipped_model_states_every_setting(name):
    assert (SHIPPED / name / "model.json").read_bytes() == to_json(find_model(name).spec)
