import msgspec
import numpy as np
import pytest
import torch

from siamtrack.core.spec import Settings
from siamtrack.tracking.attention import AttentionClassifier, Filter, Gates, self_attention
from siamtrack.tracking.online import conjugate_gradients, first_views, gaussian_label
from siamtrack.tracking.ridge import RidgeClassifier
from siamtrack.tracking.scan import Sweeps

SIZE = np.array([40.0, 40.0])


def sample(rng, look):
    """Noise with one cell of a particular look, and its label."""
    features, (row, column) = rng.normal(0, 1, (12, 12, 16)).astype(np.float32), rng.integers(2, 10, 2)
    features[row, column] = look
    return features, gaussian_label(12, 16, (np.array([column, row]) - 6) * 16.0, SIZE)


@pytest.mark.parametrize("kind", [RidgeClassifier, AttentionClassifier])
def test_classifiers_learn_a_target_and_follow_its_change(kind):
    rng = np.random.default_rng(0)
    old, new = 8 * np.eye(16)[:2]
    features, labels = map(np.stack, zip(*(sample(rng, old) for _ in range(kind.views)), strict=True))
    classifier = kind(features, labels, Settings(online_channels=16, online_memory=20))

    def hits(look):
        samples = [sample(rng, look) for _ in range(20)]
        return sum(classifier.score(features).argmax() == label.argmax() for features, label in samples)

    assert hits(old) >= 15 and hits(new) <= 5
    for _ in range(60):
        features, label = sample(rng, new)
        classifier.score(features)
        classifier.learn(label)
    assert hits(new) >= 15


@pytest.mark.parametrize(("channel", "spatial"), [(True, True), (True, False), (False, True), (False, False)])
def test_written_out_gradients_match_autograd_of_the_papers_equations(channel, spatial):
    rng = np.random.default_rng(1)
    settings = msgspec.structs.replace(
        Settings(online_channels=6), channel_attention=channel, spatial_attention=spatial
    )
    gates, correlation = Gates(8, settings), Filter(5)
    cells, kernel, labels = rng.normal(size=(3, 25, 8)), rng.normal(size=54), rng.normal(size=(3, 5, 5))
    maps = gates.forward(cells)
    errors = correlation.apply(maps, kernel) - labels
    ours = [*gates.backward(correlation.of_maps(kernel, errors)), correlation.of_kernel(maps, errors)]

    leaves = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (*gates.weights, kernel)]
    x = torch.tensor(cells) @ leaves[0]
    by_channel = x * torch.sigmoid((x.mean(1, keepdim=True) @ leaves[1]).relu() @ leaves[2])
    by_place = x * torch.sigmoid(x.mean(2, keepdim=True))
    attended = channel * by_channel + spatial * by_place + (not channel and not spatial) * x
    weight = leaves[3].view(1, 3, 3, 6).permute(0, 3, 1, 2)
    scores = torch.nn.functional.conv2d(attended.view(3, 5, 5, 6).permute(0, 3, 1, 2), weight, padding=1)[:, 0]
    ((scores - torch.tensor(labels)).square().sum() / 2).backward()
    for mine, leaf in zip(ours, leaves, strict=True):
        np.testing.assert_allclose(mine, leaf.grad, atol=1e-8)


def test_self_attention_is_equation_7():
    cells = torch.randn(1, 9, 4, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.scaled_dot_product_attention(cells, cells, cells) + cells
    np.testing.assert_allclose(self_attention(cells.numpy()), expected, atol=1e-5)


def test_the_thirty_first_samples():
    views = first_views(30)
    kinds = [[v.angle for v in views], [v.blur for v in views], [v.mirror for v in views], [v.dropout for v in views]]
    assert len(views) == 30 and [sum(map(bool, kind)) for kind in kinds] == [12, 5, 1, 7]


def test_conjugate_gradients_reach_the_closed_form():
    rng = np.random.default_rng(2)
    rows, goal = rng.normal(size=(30, 8)), rng.normal(size=8)
    system = rows.T @ rows
    np.testing.assert_allclose(conjugate_gradients(system.dot, goal, np.zeros(8), 12), np.linalg.solve(system, goal))


def test_the_scan_starts_near_and_comes_to_cover_the_frame():
    centre, bounds = np.array([100.0, 300.0]), np.array([1000, 400])
    scan = Sweeps(centre, 100, bounds)
    windows = np.array([next(scan) for _ in range(200)])
    assert np.abs(windows[:8] - centre).max() == 100
    points = np.random.default_rng(0).uniform(0, bounds, (100, 1, 2))
    assert np.abs(points - np.vstack([centre, windows])).max(2).min(1).max() <= 50
    assert next(Sweeps(centre, 5000, bounds)).tolist() == centre.tolist()
