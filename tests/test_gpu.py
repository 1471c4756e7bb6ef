"""These need a GPU. What the CUDA path shares with the CPU's is tested elsewhere."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from siamtrack import MultiTracker, Tracker
from siamtrack.core.geometry import iou
from siamtrack.zoo import find_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def follow(tracker, clip):
    tracker.init(clip.frames[0], clip.boxes[0])
    return list(map(tracker.update, clip.frames[1:]))


@pytest.mark.parametrize("name", ["nano", "base", "siamrfl", "siamot"])
def test_a_batch_on_a_gpu_gives_the_cpus_boxes(clip, name):
    tracker = MultiTracker(name, device="cuda")
    tracker.init(clip.frames[0], [(10, 280, 90, 60), (300, 100, 60, 40), clip.boxes[0]])
    boxes = [tracker.update(frame)[2].box for frame in clip.frames[1:]]
    assert iou(boxes, [result.box for result in follow(Tracker(name), clip)]).mean() > 0.9


def test_large_gives_the_cpus_masks(clip):
    on_cpu, on_gpu = (follow(Tracker("large", masks=True, device=device), clip) for device in ("cpu", "cuda"))
    first, second = (np.array([result.mask for result in results]) for results in (on_cpu, on_gpu))
    assert (first & second).sum() / (first | second).sum() > 0.9


def test_threads_can_share_an_engine():
    model = find_model("base")
    engine = model.engine(1, "cuda")
    side = model.spec.network.template_size
    crops = np.random.default_rng(0).integers(0, 255, (40, side, side, 3), np.uint8)
    sizes = [np.array([40.0, 50.0])] * len(crops)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(engine.template, crops, sizes))
    np.testing.assert_allclose(together, list(map(engine.template, crops, sizes, strict=True)), atol=1e-3)


def test_a_pickled_tracker_goes_on(clip):
    tracker = Tracker(device="cuda")
    tracker.init(clip.frames[0], clip.boxes[0])
    loaded = pickle.loads(pickle.dumps(tracker))
    assert iou(loaded.update(clip.frames[1]).box, tracker.update(clip.frames[1]).box) > 0.99
