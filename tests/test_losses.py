import math

import pytest
import torch

from siamtrack.networks.coder import BoxCoder
from siamtrack.networks.heads import Output
from siamtrack.training.losses import OBJECTIVES, overlap
from siamtrack.training.optimizers import rate_at
from siamtrack.training.pairs import NO_OBJECT
from siamtrack.training.recipe import load_recipe
from siamtrack.zoo import find_model

BOXES, PRESENT = torch.tensor([[8.0, -16, 70, 62], [0, 0, 60, 60]]), torch.tensor([True, False])


def objective(name):
    torch.manual_seed(0)
    options = load_recipe(name).loss
    return OBJECTIVES[options.labels](options, BoxCoder(find_model(name).spec.network), 25, BOXES, PRESENT)


def test_anchor_labels_and_their_sampling():
    labels = objective("siamrfl-r50")
    anchors = torch.cat(torch.broadcast_tensors(labels.cells, labels.coder.anchors), -1)
    overlaps = overlap(anchors, BOXES[0])
    assert labels.positive[0].sum() == min(16, (overlaps > 0.6).sum()) > 0 and labels.positive[1].sum() == 0
    assert labels.negative.sum((1, 2, 3)).tolist() == [32, 16]
    assert overlaps[labels.positive[0] > 0].min() > 0.6 and overlaps[labels.negative[0] > 0].max() < 0.3
    assert labels.negative[1, :, 9:16, 9:16].sum() == 16


def test_ellipse_labels():
    labels = objective("siamban-r50")
    radius = ((labels.cells - BOXES[0, :2]) / BOXES[0, 2:]).norm(dim=-1)
    assert radius[labels.positive[0, 0] > 0].max() < 0.25 and radius[labels.negative[0, 0] > 0].min() > 0.5
    assert labels.negative[0].sum() == 48 and labels.positive[1].sum() == 0


def test_the_anchor_loss_by_hand():
    labels = objective("siamrfl-r50")
    loc = (labels.targets + 0.5).permute(0, 4, 1, 2, 3).flatten(1, 2)
    expected = math.log(2) + 1.2 * 4 * (0.5 - 1 / 18) / 2  # the negative pair adds no regression
    assert labels(Output(torch.zeros(2, 10, 25, 25), loc)).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["base", "siamrfl-r50", "siamban-r50"])
def test_descending_a_loss_finds_the_box(name):
    labels = objective(name)
    anchors = max(1, len(labels.coder.anchors))
    cls, raw = (torch.zeros(2, n * anchors, 25, 25, requires_grad=True) for n in (2, 4))
    optimizer = torch.optim.Adam([cls, raw], 0.03)
    for _ in range(120):
        output = Output(cls, 30 * raw.exp() if labels.coder.anchor_free else raw)
        optimizer.zero_grad()
        labels(output).backward()
        optimizer.step()
    assert labels.best_overlap(output) > 0.9


def test_an_impostor_teaches_a_box_only_when_asked_and_an_empty_crop_never():
    boxes, present = torch.cat([BOXES, torch.tensor([NO_OBJECT])]), torch.tensor([True, False, False])
    for name, boxed in (("base", [True, False, False]), ("base-4", [True, True, False])):
        labels = OBJECTIVES["gaussian"](
            load_recipe(name).loss, BoxCoder(find_model("base").spec.network), 12, boxes, present
        )
        assert (
            labels.near.flatten(1).any(1).tolist() == boxed
            and labels.peak.flatten(1).any(1).tolist() == present.tolist()
        )


def test_the_papers_schedule():
    options = load_recipe("siamrfl-r50").optimizer
    rates = [rate_at(options, (epoch + 0.5) / 20) for epoch in range(20)]
    assert rates[:5] == pytest.approx([0.001 * 5 ** (epoch / 5) for epoch in range(5)])
    assert rates[5:] == pytest.approx([0.005 * 0.01 ** (epoch / 14) for epoch in range(15)])
