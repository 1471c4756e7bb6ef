import numpy as np
import pytest
import torch
from footages import table

import siamtrack.opencv
from siamtrack import InputError, MultiTracker, Tracker, to_detections
from siamtrack.core.geometry import iou
from siamtrack.engines.gpu import DeviceEngine
from siamtrack.zoo import Model

BOXES = (300, 100, 60, 40), (10, 280, 90, 60)


def alone(name, frames, box):
    tracker = Tracker(name)
    tracker.init(frames[0], box)
    return list(map(tracker.update, frames[1:]))


@pytest.mark.parametrize("name", ["base", "nano"])
def test_each_target_gets_the_boxes_that_it_would_get_alone(clip, name):
    tracker, results = MultiTracker(name, threads=3), {0: [], 1: [], 2: []}
    assert list(tracker.init(clip.frames[0], [clip.boxes[0], BOXES[0]])) == [0, 1]
    for number, frame in enumerate(clip.frames[1:], 1):
        for target, result in tracker.update(frame).items():
            results[target].append(result)
        if number == 5:
            assert tracker.add(frame, BOXES[1]) == 2
        if number == 12:
            tracker.remove(1)
    assert tracker.ids == [0, 2]
    assert results[0] == alone(name, clip.frames, clip.boxes[0])
    assert results[1] == alone(name, clip.frames[:13], BOXES[0])
    assert results[2] == alone(name, clip.frames[5:], BOXES[1])


def test_a_bad_call_changes_nothing(clip):
    tracker = MultiTracker("nano")
    tracker.init(clip.frames[0], BOXES)
    for call in (lambda: tracker.remove(7), lambda: tracker.init(clip.frames[0], [BOXES[0], (0, 0, 0, 0)])):
        with pytest.raises(InputError):
            call()
    assert list(tracker.update(clip.frames[1])) == [0, 1]


def test_a_repeated_box_gives_a_row_for_each(cli, clip):
    both = table(cli("track", clip.path, "--box", "300,100,60,40", "--box", clip.box, check=True).out)
    one = table(cli("track", clip.path, "--box", clip.box, check=True).out)
    assert both[:, 2].tolist() == [0, 1] * 24 and both[1::2, 3:].tolist() == one[:, 3:].tolist()


def test_crops_made_in_torch_and_batched_give_the_same_boxes(clip, monkeypatch):
    boxes = [clip.boxes[0], (-10, -5, 80, 70)]
    expected = [alone("base", clip.frames[:5], box) for box in boxes]
    monkeypatch.setattr(
        Model, "engine", lambda model, *_: DeviceEngine(model.spec.network, model.checkpoint(), 1, torch.device("cpu"))
    )
    tracker = MultiTracker("base")
    tracker.init(clip.frames[0], boxes)
    for number, frame in enumerate(clip.frames[1:5]):
        for target, result in tracker.update(frame).items():
            np.testing.assert_allclose(result.box, expected[target][number].box, atol=0.3)


def test_the_stand_in_for_opencv(clip):
    tracker, frames = (
        siamtrack.opencv.Tracker.create(),
        [np.ascontiguousarray(frame[..., ::-1]) for frame in clip.frames],
    )
    tracker.init(frames[0], tuple(map(round, clip.boxes[0])))
    for frame, truth in zip(frames[1:], clip.boxes[1:], strict=True):
        found, box = tracker.update(frame)
        assert found is True and {type(value) for value in box} == {int} and iou(box, truth) > 0.55
    assert tracker.update(0 * frames[0]) == (False, box) and tracker.getTrackingScore() < 0.1


def test_results_become_supervisions_detections(clip):
    tracker = MultiTracker("nano")
    results = tracker.init(clip.frames[0], BOXES)
    detections = to_detections(results, {0: "weed", 1: "fish"})
    assert detections.xyxy.tolist() == [[300, 100, 360, 140], [10, 280, 100, 340]]
    assert (detections.tracker_id.tolist(), detections.class_id.tolist()) == ([0, 1], [1, 0])
    assert detections["class_name"].tolist() == ["weed", "fish"] and len(to_detections(results[1])) == 1
    assert len(to_detections(tracker.update(0 * clip.frames[0]))) == 0
