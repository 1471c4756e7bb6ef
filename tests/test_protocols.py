"""The two-way and pan-away protocols and the mask scores, with trackers whose answers are known."""

import json
import math
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from siamtrack.core.masks import Mask
from siamtrack.datasets.benchmarks import open_dataset, open_datasets
from siamtrack.evaluation.metrics.masks import compare_masks
from siamtrack.evaluation.protocols.pan_away import plan_pan

TRACKERS = """
from types import SimpleNamespace
from siamtrack.core.masks import Mask

class Bright:
    fingerprint = "1"
    def init(self, frame, box):
        self.box = box
    def update(self, frame):
        mask = frame[..., 0] > 200
        self.box = Mask.from_array(mask).box or self.box
        return SimpleNamespace(box=self.box, score=0.75 * mask.any(), lost=not mask.any(), mask=mask)

class Still(Bright):
    def update(self, frame):
        return SimpleNamespace(box=self.box, score=1, lost=False, mask=frame[..., 0] < 0)

class Plain(Bright):
    def update(self, frame):
        return self.box
"""
MODELS = "--model", "known:Bright", "known:Still"


def square(folder, name, lefts):
    """A video of a white square at each of `lefts`, or nowhere for None. Return its masks."""
    Path("known.py").write_text(TRACKERS)
    Path(folder, name).mkdir(parents=True)
    masks = np.zeros((len(lefts), 20, 100), np.uint8)
    for number, left in enumerate(lefts):
        if left is not None:
            masks[number, 4:14, left : left + 10] = 1
        PIL.Image.fromarray(255 * masks[number]).convert("RGB").save(Path(folder, name, f"{number:05}.png"))
    rows = ["nan,nan,nan,nan" if left is None else f"{left},4,10,10" for left in lefts]
    Path(folder, f"{name}.txt").write_text("\n".join(rows))
    return masks


def save_palette_pngs(folder, masks):
    folder.mkdir(parents=True)
    for number, mask in enumerate(masks):
        image = PIL.Image.fromarray(mask)
        image.putpalette(list(range(256)) * 3)
        image.save(folder / f"{number:05}.png")


def overall(outcome):
    assert outcome.status == 0, outcome.err
    return {name: own["overall"] for name, own in json.loads(outcome.out)["trackers"].items()}


def test_two_way_runs_start_from_each_end_and_count_sure_mistakes(cli):
    square("near", "a", [0, 0, 0, 50, None])
    square("far", "b", [None, 20, 20])
    command = "eval", "near", "--with", "far", "--two-way", "--workers", 1, "--json"
    scores = overall(cli(*command, *MODELS, "known:Plain"))
    assert scores["Bright"]["auc"] == pytest.approx(20 / 21)
    assert scores["Still"]["auc"] == pytest.approx(20 / 21 * np.mean([3 / 4, 1 / 4, 1, 1]))
    # The runs have 5, 4, 2 and 3 frames. The target is absent in the last of the first and of the fourth.
    assert (scores["Bright"]["sure"], scores["Bright"]["wrong_among_sure"]) == (12 / 14, 0)
    assert (scores["Still"]["sure"], scores["Still"]["wrong_among_sure"]) == (1, (2 + 3 + 0 + 1) / 14)
    assert scores["Plain"]["sure"] is None

    assert "8 results are already there, 0 to run" in cli(*command, *MODELS).err
    saved = cli("score", "near", "--with", "far", "results/near+far/Still", "--two-way", "--json")
    assert overall(saved)["Still"] == scores["Still"]
    assert cli("eval", "near", "--with", "near").refused("a.txt", "would share")
    assert cli("eval", "near", "far").refused("--with")


def test_a_video_is_played_backwards_from_its_last_true_box(videos, clip):
    backward = open_dataset(videos).sequences[0].reversed()
    assert np.array_equal([frame.image for frame in backward.frames()], clip.frames[::-1])
    assert np.array_equal(backward.boxes, clip.boxes[::-1])


def test_the_window_pans_away_and_back(cli, videos):
    square("data", "left", [25] * 150)
    square("data", "hidden", [25] * 149 + [None])
    square("data", "short", [25] * 149)
    hidden, left, short = map(plan_pan, open_dataset(Path("data")).sequences)
    assert hidden is None and short is None
    assert left.width == 40
    assert left.lefts[[0, 30, 40, 50, 100, 110, 120, 149]].tolist() == [10, 10, 35, 60, 60, 35, 10, 10]
    assert np.flatnonzero(left.outside).tolist() == list(range(40, 111))
    report = json.loads(cli("eval", "data", "--pan-away", *MODELS, "--workers", 1, "--json", check=True).out)
    assert report["trackers"] == {
        "known:Bright": {"flagged": 1, "false_alarms": 0, "recovered": 1},
        "known:Still": {"flagged": 0, "false_alarms": 0, "recovered": 1},
    }
    assert cli("eval", videos, "--pan-away", "--workers", 1).refused("150 frames")


def test_28_real_tracks_take_part_in_the_pan_away(shared):
    dataset = open_datasets([shared / "data/val", shared / "data/everyday"])
    assert len([each for each in dataset.sequences if plan_pan(each)]) == 28


@given(st.integers(0, 10_000))
def test_mask_scores_agree_with_whole_frame_morphology(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(20, 300, 2)
    pair = [np.zeros(shape, bool) for _ in range(2)]
    top, left = rng.integers(0, shape - 10)
    for pixels in pair:
        window = pixels[top + rng.integers(4) : top + 60, left + rng.integers(4) : left + 60]
        noise = ndimage.gaussian_filter(rng.normal(size=window.shape), 3)
        window[:] = noise > np.median(noise)
    radius = math.ceil(0.008 * math.hypot(*shape))
    disc = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    edges = [np.pad(each, ((0, 1), (0, 1)), "edge") for each in pair]
    edges = [
        np.ptp(np.lib.stride_tricks.sliding_window_view(each.view(np.uint8), (2, 2)), (2, 3)) > 0 for each in edges
    ]
    precision, recall = (ndimage.binary_dilation(other, disc)[own].mean() for own, other in (edges, edges[::-1]))
    j, f = compare_masks(*map(Mask.from_array, pair))
    assert j == pytest.approx((pair[0] & pair[1]).sum() / (pair[0] | pair[1]).sum())
    assert f == pytest.approx(2 * precision * recall / max(precision + recall, 1e-9))


@pytest.mark.parametrize("layout", ["npz", "png", "davis"])
def test_masks_are_scored_where_a_data_set_has_them(cli, layout):
    masks = 2 * square("data", "a", [0, 5, None, 15, 20])
    Path("data/a.txt").rename("data/a.2.txt")
    if layout == "davis":
        masks[:, 0, 0] = 255
        Path("data/JPEGImages/480p").mkdir(parents=True)
        Path("data/a").rename("data/JPEGImages/480p/a")
        save_palette_pngs(Path("data/Annotations/480p/a"), masks)
    else:
        masks[:, -1] = 1  # another target
        square("data", "without", [0, 0])
        if layout == "npz":
            np.savez_compressed("data/a.masks.npz", masks=masks)
        else:
            save_palette_pngs(Path("data/a.masks"), masks)
    command = "eval", "data", *MODELS, "--workers", 1, "--json"
    assert "j" not in overall(cli(*command))["Bright"]
    scores = overall(cli(*command, "--masks"))
    assert [scores[name][metric] for name in ("Bright", "Still") for metric in "jf"] == [1, 1, 1 / 4, 1 / 4]
    assert overall(cli(*command, "--masks", "--two-way"))["Bright"]["j"] == 1
    assert overall(cli("score", "data", "results/data/Still", "--masks", "--json"))["Still"] == scores["Still"]


def test_faulty_masks_are_named(cli):
    masks = square("data", "a", [0, 5, 10])
    command = "eval", "data", "--masks", "--workers", 1, "--model"
    assert cli(*command, "known:Bright").refused("data has no masks")
    np.savez("data/a.masks.npz", masks=masks)
    assert cli(*command, "known:Plain").refused("Plain on a", "mask")
    for arrays, words in (
        ({"masks": masks[:2]}, "2 masks"),
        ({"masks": masks[:, :10]}, "100x10"),
        ({"other": masks}, "frames x height x width"),
    ):
        np.savez("data/a.masks.npz", **arrays)
        outcome = cli(*command, "known:Bright")
        assert outcome.status == 2 and "a.masks.npz" in outcome.err and words in outcome.err
