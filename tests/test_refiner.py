"""The refiner: masks from the fast models, thin targets, and training it."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled import overlap
from PIL import Image

from siamtrack import Box, Tracker
from siamtrack.core.geometry import iou
from siamtrack.core.spec import REFINER_FILES, REFINER_WEIGHTS_FILE, WEIGHTS_FILE, RefinerSpec
from siamtrack.engines.refiner import Remembered
from siamtrack.networks.checkpoints import load_refiner
from siamtrack.networks.refiner import Refiner
from siamtrack.zoo import SHIPPED, find_model

GROUND = np.array(Image.fromarray(np.random.default_rng(0).integers(60, 130, (20, 27, 3), np.uint8)).resize((320, 240)))
ROWS, COLUMNS = np.indices(GROUND.shape[:2])


def shown(mask):
    return np.where(mask[..., None], np.uint8([240, 190, 60]), GROUND)


def diamond(step):
    return np.abs(COLUMNS - 80 - 5 * step) / (30 + step) + np.abs(ROWS - 100 - 2 * step) / 40 < 1


@pytest.mark.parametrize("name", ["base", "nano"])
def test_masks_follow_a_shape_change_no_box_and_are_empty_while_it_is_lost(name):
    plain = Tracker(name)
    masked = Tracker(name, masks=True)
    plain.init(shown(diamond(0)), (50, 60, 60, 80))
    assert overlap(masked.init(shown(diamond(0)), (50, 60, 60, 80)).mask, diamond(0)) > 0.8
    for step in [*range(1, 12), 11, 11, 11]:
        result = masked.update(shown(diamond(step)))
        assert result == plain.update(shown(diamond(step))) and overlap(result.mask, diamond(step)) > 0.8
    gone = [masked.update(GROUND) for _ in range(3)][-1]
    assert gone.lost and not gone.mask.any()


def test_a_copy_goes_on_with_the_same_masks():
    tracker = Tracker(masks=True)
    assert np.array_equal(tracker.init(shown(diamond(0)), mask=diamond(0)).mask, diamond(0))
    tracker.correct(shown(diamond(2)), mask=diamond(2))
    copies = tracker, copy.deepcopy(tracker), pickle.loads(pickle.dumps(tracker))
    first, *others = (each.update(shown(diamond(3))).compact_mask for each in copies)
    assert first.area and others == [first, first]


@pytest.mark.parametrize("name", ["base", "nano"])
@pytest.mark.parametrize("size", [(120, 4), (5, 90)])
def test_a_thin_rod_is_followed(name, size):
    def rod(step):
        box = Box(40 + 3 * step, 60 + 2 * step, *size)
        mask = np.zeros(ROWS.shape, bool)
        mask[box.y : box.y + box.h, box.x : box.x + box.w] = True
        return shown(mask), box

    tracker = Tracker(name)
    tracker.init(*rod(0))
    assert np.mean([iou(tracker.update(image).box, box) for image, box in map(rod, range(1, 30))]) > 0.6


@torch.no_grad()
def test_the_graph_agrees_with_pytorch_for_a_memory_of_any_length(clip):
    network = Refiner(RefinerSpec()).eval()
    load_refiner(network, SHIPPED / "base" / REFINER_WEIGHTS_FILE)
    crops = np.stack([frame[:112, :112] for frame in clip.frames[:3]])
    masks = np.random.default_rng(0).uniform(-1, 1, (2, 56, 56)).astype(np.float32)
    memory = Remembered(
        network.encode(torch.tensor(crops[1:])).keys.numpy(), masks, np.float32([[-0.3, -0.2, 0.3, 0.2]] * 2)
    )
    size = np.float32([0.5, 0.6])
    expected = network.refine(torch.tensor(crops[:1]), torch.tensor(size[None]), *map(torch.tensor, memory))
    for ours, theirs in zip(find_model("base").refiner().refine(crops[0], size, memory), expected, strict=True):
        assert ours == pytest.approx(theirs[0].numpy(), abs=2e-3)


@pytest.mark.parametrize(("recipe", "trained"), [("finetune", {WEIGHTS_FILE}), ("mine.toml", {REFINER_WEIGHTS_FILE})])
def test_a_run_trains_one_network_and_writes_a_model_with_both(cli, videos, clip, recipe, trained):
    Path("mine.toml").write_text('extends = "refiner"\ndata = []')
    cli("train", videos, "-o", "run", "--recipe", recipe, "--steps", 2, "--batch", 2, check=True)
    folder = Path("run/models/base")
    names = WEIGHTS_FILE, REFINER_WEIGHTS_FILE
    assert {name for name in names if (folder / name).read_bytes() != (SHIPPED / "base" / name).read_bytes()} == trained
    assert Tracker(folder, masks=True).init(clip.frames[0], clip.boxes[0]).mask.any()
    (folder / REFINER_FILES[0]).unlink()
    assert cli("track", clip.path, "--box", clip.box, "--model", folder).refused(REFINER_FILES[0])
