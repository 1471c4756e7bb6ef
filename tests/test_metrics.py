import json
from pathlib import Path

import layouts
import numpy as np
import pytest
from got10k.datasets import GOT10k
from got10k.experiments import ExperimentGOT10k, ExperimentUAV123
from hypothesis import given
from hypothesis import strategies as st

from siamtrack.core.geometry import as_polygon, iou
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.evaluation.metrics.intervals import paired_difference
from siamtrack.evaluation.metrics.measure import OVERALL, Run
from siamtrack.evaluation.metrics.one_pass import RULES
from siamtrack.evaluation.metrics.reset import FAILURE, SKIPPED, START, TRACKED, Reset, raster_overlap
from siamtrack.evaluation.results.scoring import score_runs

seeds = st.integers(0, 10_000)


def generated(rng, count=80):
    truth = rng.uniform([1, 1, 5, 5], [70, 50, 40, 40], (count, 4))
    return truth, np.abs(truth + rng.normal(0, rng.uniform(1, 15), truth.shape)) - [5, 5, 0, 0]


def sequence(truth, name="a", **fields):
    return Sequence(name, Path(), Path(), truth, **fields)


@given(seeds)
def test_one_pass_curves_agree_with_the_got10k_package(seed):
    rng = np.random.default_rng(seed)
    truth, boxes = generated(rng)
    truth[rng.integers(1, len(truth), 5)] = np.nan
    peer = object.__new__(ExperimentUAV123)  # its constructor wants the whole data set
    peer.nbins_iou, peer.nbins_ce = 21, 51
    success, precision = peer._calc_curves(*peer._calc_metrics(np.vstack([truth[:1], boxes[1:]]), truth))
    curves = RULES["got10k"].curves(RULES["got10k"].tally(sequence(truth), [Run(boxes)])[OVERALL])
    np.testing.assert_allclose(curves["success"].y, success)
    np.testing.assert_allclose(curves["precision"].y, precision)


def test_ao_and_sr_agree_with_the_got10k_package(cli, monkeypatch):
    rng = np.random.default_rng(0)
    for number, count in enumerate((12, 30, 7), 1):
        layouts.got10k(Path("got"), name := f"GOT-10k_Val_{number:06}", count)
        for run in range(1, 4):
            boxes = layouts.path_of(count) + rng.normal(0, 4 * run, (count, 4))
            layouts.write(Path(f"results/GOT-10k/t/{name}/{name}_{run:03}.txt"), layouts.rows(boxes))
        layouts.write(Path(f"results/GOT-10k/t/{name}/{name}_time.txt"), "1,1,1\n" * count)
    monkeypatch.setattr(ExperimentGOT10k, "plot_curves", lambda *arguments: None)
    peer = ExperimentGOT10k("got", "val")
    assert isinstance(peer.dataset, GOT10k)
    expected = peer.report(["t"])["t"]["overall"]
    found = json.loads(cli("score", "got", "results/GOT-10k/t", "--json").out)["trackers"]["t"]["overall"]
    assert list(found.values()) == pytest.approx([expected["ao"], expected["sr"], expected["succ_curve"][75]])


@given(seeds, st.sampled_from(list(RULES.values())))
def test_curves_are_monotone_and_a_perfect_tracker_scores_20_of_21(seed, rule):
    truth, boxes = generated(np.random.default_rng(seed))
    success, *precisions = rule.curves(rule.tally(sequence(truth), [Run(boxes)])[OVERALL]).values()
    assert (np.diff(success.y) <= 0).all() and all((np.diff(curve.y) >= 0).all() for curve in precisions)
    perfect = rule.scores(rule.tally(sequence(truth), [Run(truth)])[OVERALL])
    assert list(perfect.values()) == pytest.approx([20 / 21, 1, 1])


@pytest.mark.parametrize(
    ("rule", "success", "precision"),
    [("present", 2 / 3, 2 / 3), ("matlab", 3 / 4, 1), ("pysot", 2 / 4, 3 / 4), ("pytracking", 3 / 4, 3 / 4)],
)
def test_absent_targets_and_empty_predictions(rule, success, precision):
    box = [50.0, 50, 10, 10]
    truth, boxes = np.array([box, box, [np.nan] * 4, box]), np.array([box, box, box, [0.0] * 4])
    scores = RULES[rule].scores(RULES[rule].tally(sequence(truth), [Run(boxes)])[OVERALL])
    assert (scores["auc"], scores["precision"]) == pytest.approx((success * 20 / 21, precision))


@given(st.lists(st.integers(1, 30), min_size=8, max_size=8))
def test_raster_overlap_of_upright_boxes_counts_both_edges(values):
    first, second = np.reshape(values, (2, 4))
    found = raster_overlap(np.array([as_polygon(first)]), np.array([as_polygon(second)]), (99, 99))
    assert found[0] == pytest.approx(iou(np.add(first, [0, 0, 1, 1]), np.add(second, [0, 0, 1, 1])))


def test_reset_scores_by_hand():
    codes = np.array([START, *[TRACKED] * 19, FAILURE, *[SKIPPED] * 4, START, *[TRACKED] * 14])
    truth = np.tile([10.0, 10, 9, 9], (40, 1))
    polygons = np.array(list(map(as_polygon, truth)))
    run = Run(np.where(codes[:, None] == TRACKED, polygons, np.nan), codes)
    tallies = Reset().tally(sequence(truth, size=(50, 50), polygons=polygons, tags={"late": np.arange(40) > 30}), [run])
    eao = np.mean(19 / np.arange(45, 291))  # only the failed fragment reaches these lengths
    assert list(Reset().scores(tallies[OVERALL]).values()) == pytest.approx([eao, 1, 2.5, 1])
    assert Reset().scores(tallies["late"])["failures"] == 0


def test_the_interval_is_paired():
    rng = np.random.default_rng(0)
    cases = {str(number): generated(rng) for number in range(20)}
    dataset = Dataset("videos", [sequence(truth, name) for name, (truth, _) in cases.items()])
    plain = {name: Run(boxes) for name, (_, boxes) in cases.items()}
    closer = {name: Run(boxes + 0.1 * (truth - boxes)) for name, (truth, boxes) in cases.items()}
    report = score_runs(dataset, {"plain": plain, "same": plain, "closer": closer})
    gain = report.difference("closer", "plain")
    assert 0 < gain.low < gain.value < gain.high and gain.clear
    assert gain.value == pytest.approx(report.scores("closer")["auc"] - report.scores("plain")["auc"])
    assert report.difference("same", "plain") == (0, 0, 0)


def video_scores(rng, videos):
    """As real ones are: most near the video's own level, and some where the target was lost."""
    level = rng.uniform(0.4, 0.8, videos)
    return [np.where(rng.random(videos) < 0.2, 0.1, level) + rng.normal(0, 0.02, videos) for _ in range(2)]


@pytest.mark.parametrize("videos", [2, 5, 6, 8, 12, 30])
@pytest.mark.parametrize("lead", [0, 0.05])
def test_the_interval_holds_its_level_on_few_videos(videos, lead):
    rng = np.random.default_rng(videos)
    missed = []
    for _ in range(800):
        first, second = video_scores(rng, videos)
        targets = rng.integers(1, 4, videos)
        tallies = (np.column_stack([targets, targets * scores]) for scores in (first + lead, second))
        gap = paired_difference(*tallies, lambda tally: tally[..., 1] / tally[..., 0])
        missed.append(gap.low > lead or gap.high < lead)
    if videos < 6:
        assert gap.verdict == "too few videos" and not any(missed)
    else:
        assert 0.015 < np.mean(missed) < 0.07  # 5% at most, give or take the simulation's own error


def test_targets_in_one_video_count_as_one_video():
    truth, boxes = generated(np.random.default_rng(0))
    dataset = Dataset("videos", [sequence(truth, f"a.{number}", video="a") for number in range(12)])
    runs = {
        name: {each.name: Run(found) for each in dataset.sequences} for name, found in (("good", truth), ("bad", boxes))
    }
    assert score_runs(dataset, runs).difference("good", "bad").verdict == "too few videos"
