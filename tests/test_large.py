"""The real segmenter on short generated clips. The first run downloads its weights."""

import copy
import http.server
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from siamtrack import InputError, MultiTracker, Tracker
from siamtrack.core.geometry import Box, iou
from siamtrack.core.masks import Mask
from siamtrack.core.part_settings import SegmenterSettings
from siamtrack.deployment.segmenter import own_logits, reference_logits, sample_crops
from siamtrack.engines.sam import TorchSteps
from siamtrack.networks.sam import load_sam
from siamtrack.segmenter.memory import MemoryEntry
from siamtrack.segmenter.model import Segmenter
from siamtrack.zoo import find_model

_RNG = np.random.default_rng(0)
GROUND = Image.fromarray(_RNG.integers(60, 130, (12, 16, 3), np.uint8)).resize((320, 240), Image.Resampling.BICUBIC)


def scene(step, present=True):
    """An orange ellipse that moves right and turns, with its mask."""
    shape = Image.new("L", GROUND.size)
    if present:
        ImageDraw.Draw(shape).ellipse((60, 100, 150, 140), fill=255)
    shape = shape.rotate(-8 * step, center=(105, 120), translate=(6 * step, 0))
    return np.array(Image.composite(Image.new("RGB", GROUND.size, (240, 140, 30)), GROUND, shape)), np.array(shape) > 0


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.fixture(scope="module")
def tracker():
    return Tracker("large", masks=True)


@pytest.mark.parametrize("start", ["box", "point", "mask"])
def test_masks_follow_an_object_that_turns(tracker, start):
    frame, truth = scene(0)
    box = Mask.from_array(truth).box
    first = tracker.init(frame, **{start: {"box": box, "point": (100, 120), "mask": truth}[start]})
    assert iou(first.box, box) > 0.9 if start == "point" else first.box == box
    assert (first.mask == truth).all() if start == "mask" else overlap(first.mask, truth) > 0.9
    for step in range(1, 5):
        frame, truth = scene(step)
        box, score, lost = result = tracker.update(frame)
        assert not lost and score > 0.75 and iou(box, Mask.from_array(truth).box) > 0.8
        assert result.mask.dtype == bool and overlap(result.mask, truth) > 0.9
    sides = np.diff(result.rotated_box[:3], axis=0)
    longer = max(sides, key=np.linalg.norm)
    assert np.linalg.norm(longer) == pytest.approx(91, abs=5)
    assert np.degrees(np.arctan(longer[1] / longer[0])) == pytest.approx(32, abs=5)


def test_a_loose_box_stays_loose(tracker):
    frame, truth = scene(0)
    tight = Mask.from_array(truth).box
    tracker.init(frame, loose := Box.around(tight.centre, tight.size * 1.3))
    assert iou([tracker.update(frame).box for _ in range(4)], loose).min() > 0.85


def test_a_lost_target_has_an_empty_mask_until_it_returns(tracker):
    frame, truth = scene(0)
    tracker.init(frame, mask=truth)
    gone = [tracker.update(scene(0, present=False)[0]) for _ in range(2)]
    assert all(result.lost and not result.mask.any() for result in gone)
    assert overlap([tracker.update(frame) for _ in range(2)][-1].mask, truth) > 0.9


def test_copies_carry_on_alike_and_a_correction_moves_the_mask(tracker):
    tracker.init(scene(0)[0], mask=scene(0)[1])
    twins = tracker, copy.deepcopy(tracker), pickle.loads(pickle.dumps(tracker))
    results = [each.update(scene(1)[0]) for each in twins]
    assert all(result == results[0] and result.compact_mask == results[0].compact_mask for result in results)
    frame, truth = scene(22)
    assert overlap(tracker.correct(frame, Mask.from_array(truth).box).mask, truth) > 0.9
    assert overlap(tracker.update(scene(23)[0]).mask, scene(23)[1]) > 0.9


def test_a_click_outside_takes_a_part_away(tracker):
    image = GROUND.copy()
    ImageDraw.Draw(image).rectangle((100, 80, 159, 139), fill=(240, 140, 30))
    ImageDraw.Draw(image).rectangle((160, 80, 219, 139), fill=(250, 230, 40))
    outliner = tracker.outliner(image)
    assert iou(outliner.outline(inside=[(130, 110), (190, 110)]).box, (100, 80, 120, 60)) > 0.9
    assert iou(outliner.outline(inside=[(130, 110)], outside=[(190, 110)]).box, (100, 80, 60, 60)) > 0.9


def test_for_boxes_alone_the_segmenter_rests_on_steady_frames(clip, monkeypatch):
    passes = []
    follow = Segmenter.follow
    monkeypatch.setattr(Segmenter, "follow", lambda *arguments: passes.append(1) or follow(*arguments))
    trackers = MultiTracker("large")
    trackers.init(clip.frames[0], [clip.boxes[0]])
    results = [trackers.update(frame)[0] for frame in clip.frames[1:]]
    assert iou([result.box for result in results], clip.boxes[1:]).min() > 0.7
    assert 2 <= len(passes) <= 12
    with pytest.raises(InputError, match="masks=True"):
        _ = results[0].mask


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ({}, "exactly one"),
        ({"box": (1, 1, 9, 9), "point": (5, 5)}, "exactly one"),
        ({"point": (400, 5)}, "outside the 320x240"),
        ({"point": (1, 2, 3)}, "two numbers"),
        ({"mask": np.zeros((240, 320))}, "empty"),
        ({"mask": np.ones((24, 32))}, "32x24"),
        ({"mask": np.ones((240, 320, 3))}, "height x width"),
    ],
)
def test_a_bad_start_is_refused(tracker, start, words):
    with pytest.raises(InputError, match=words):
        tracker.init(scene(0)[0], **start)


def test_masks_and_points_are_refused_by_a_model_that_cannot_give_them():
    with pytest.raises(InputError, match="large"):
        Tracker("siamot", masks=True)
    with pytest.raises(InputError, match="large"):
        Tracker("nano").init(scene(0)[0], point=(100, 120))


def test_the_steps_compute_what_transformers_does(monkeypatch):
    """In PyTorch, as on a GPU, and with every cell remembered."""
    weights, side = find_model("large").segmenter_weights(), 192
    thinned = MemoryEntry.thinned
    monkeypatch.setattr(MemoryEntry, "thinned", lambda values, logits, pointer: thinned(values, abs(logits), pointer))
    segmenter = Segmenter(TorchSteps(weights, side, 1, torch.device("cpu")), side, SegmenterSettings(mask_bias=0))
    crops, box = sample_crops(side)
    ours, theirs = own_logits(segmenter, crops, box), reference_logits(load_sam(weights, side), crops, box)
    np.testing.assert_allclose(ours[0], theirs[0], atol=0.01)
    assert np.abs(ours[1] - theirs[1]).mean() < 0.1  # it keeps its memory in half precision


def test_an_export_is_checked_and_tracks_like_the_shipped_graphs(cli, tracker):
    Path("copy").mkdir()
    shutil.copy(find_model("large").folder / "model.json", "copy")
    assert "overlap transformers'" in cli("export", "--model", "copy", "-o", "mine", check=True).out
    mine = Tracker("mine", masks=True, weights=find_model("large").segmenter_weights())
    for each in mine, tracker:
        each.init(scene(0)[0], point=(100, 120))
    assert overlap(mine.update(scene(1)[0]).mask, tracker.update(scene(1)[0]).mask) > 0.99


def test_a_wrong_file_is_refused(cli, clip):
    Path("cut.safetensors").write_bytes(b"\0" * 1000)
    outcome = cli("track", clip.path, "--box", clip.box, "--model", "large", "--weights", "cut.safetensors")
    assert outcome.refused("cut.safetensors", "huggingface.co/facebook/sam2.1-hiera-tiny")


class Hub(http.server.BaseHTTPRequestHandler):
    """Stands in for the model hub. It promises more than it sends if the path starts with /cut."""

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", find_model("large").spec.segmenter.revision)
        self.send_header("ETag", '"1234"')
        self.send_header("Content-Length", "2000" if self.path.startswith("/cut") else "1000")
        self.end_headers()
        self.server.requests.append(self.path)

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"\0" * 1000)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def track_with(clip, address, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "siamtrack", "track", clip.path, "--box", clip.box]
    environment = {**os.environ, "HF_ENDPOINT": address, "NO_PROXY": "127.0.0.1", **environment}
    run = subprocess.run([*command, "--model", "large", "--stop", "2"], env=environment, capture_output=True, text=True)
    lines = run.stderr.splitlines()
    imports = {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}
    return run.returncode, [line for line in lines if not line.startswith("import time:")], imports


@pytest.mark.parametrize("fault", ["cut", "wrong"])
def test_a_failed_download_is_one_line(clip, hub, tmp_path, fault):
    status, lines, _ = track_with(clip, f"http://127.0.0.1:{hub.server_port}/{fault}", HF_HUB_CACHE=str(tmp_path))
    assert status == 2 and len(lines) == 1 and "model.safetensors" in lines[0], lines


def test_a_hub_that_does_not_answer_is_one_line(clip, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, lines, _ = track_with(clip, f"http://127.0.0.1:{closed.getsockname()[1]}", HF_HUB_CACHE=str(tmp_path))
    assert status == 2 and len(lines) == 1 and "--weights" in lines[0], lines


def test_a_huge_timeout_does_not_keep_it_from_the_hub(clip, hub, tmp_path):
    track_with(
        clip, f"http://127.0.0.1:{hub.server_port}", HF_HUB_CACHE=str(tmp_path), HF_HUB_ETAG_TIMEOUT="1500000000"
    )
    assert hub.requests


def test_once_it_has_its_weights_it_needs_no_network_pytorch_or_opencv(clip, hub, tracker):
    status, lines, imports = track_with(clip, f"http://127.0.0.1:{hub.server_port}")
    assert status == 0, lines
    assert not hub.requests and "onnxruntime" in imports and not imports & {"torch", "cv2", "transformers"}
