"""The lost signal, re-detection and look-alikes, on a target that is moved about over a background."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from siamtrack import Tracker
from siamtrack.core.geometry import iou
from siamtrack.evaluation.studies.calibration import fit_judge
from siamtrack.tracking.evidence import EVIDENCE
from siamtrack.tracking.scan import Sweeps

SIDE = 40
_RNG = np.random.default_rng(0)


def texture(width, height, grain, low, high):
    coarse = _RNG.uniform(low, high, (height // grain, width // grain, 3))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


GROUND, OTHER_SCENE = texture(1400, 540, 18, 70, 130), texture(960, 540, 12, (120, 0, 0), (255, 255, 120))
THING = cv2.circle(texture(SIDE, SIDE, 8, (150, 0, 0), (255, 255, 120)), (20, 20), 6, (0, 0, 0), -1)


def frame(*corners, pan=0, light=1.0):
    image = GROUND[:, pan : pan + 960].copy()
    for x, y in corners:
        image[y : y + SIDE, x : x + SIDE] = THING
    return cv2.convertScaleAbs(image, alpha=light)


def on(result, x, y):
    return not result.lost and iou(result.box, (x, y, SIDE, SIDE)) > 0.5


@pytest.fixture(params=["base", "nano"])
def tracker(request):
    return Tracker(request.param)


def start(tracker, *others):
    tracker.init(frame((200, 200), *others), (200, 200, SIDE, SIDE))
    results = [tracker.update(frame((200, 200), *others)) for _ in range(10)]
    assert all(on(result, 200, 200) and result.score > 0.5 for result in results)
    return results[-1]


@pytest.mark.parametrize("away", [0 * GROUND[:, :960], OTHER_SCENE, frame()], ids=["covered", "cut", "gone"])
def test_a_lost_target_is_flagged_frozen_and_found_far_away(tracker, away):
    trusted = start(tracker).box
    for _ in range(40):
        result = tracker.update(away)
        assert result.lost and result.box == trusted and result.score < 0.5 and len(tracker.candidates) <= 3
    assert on([tracker.update(frame((750, 420))) for _ in range(20)][-1], 750, 420)


@pytest.mark.parametrize("distance", [55, 75, 130])
def test_a_twin_is_not_taken_during_a_short_occlusion(tracker, distance):
    start(tracker, twin := (200 + distance, 200))
    assert all(tracker.update(frame(twin)).lost for _ in range(10))
    assert on([tracker.update(frame((200, 200), twin)) for _ in range(3)][-1], 200, 200)


def test_a_jerk_of_the_camera_is_followed_at_once(tracker):
    start(tracker)
    assert on(tracker.update(frame((70, 200), pan=130)), 70, 200)


def test_a_change_of_light_is_no_cut(tracker):
    start(tracker)
    assert all(on(tracker.update(frame((200, 200), light=0.5)), 200, 200) for _ in range(5))


def test_nano_skips_its_network_only_while_nothing_changes():
    start(tracker := Tracker("nano"))
    passes = 0
    for x in range(200, 212):
        assert on(tracker.update(frame((x, 200))), x, 200)
        passes += len(tracker.candidates)
    assert 0 < passes < 6


@given(st.floats(0, 1), st.floats(0, 1), st.floats(40, 900))
def test_the_scan_comes_near_every_place_in_the_frame(x, y, spacing):
    bounds = np.array([640, 360])
    scan = Sweeps(bounds * (x, y), np.full(2, spacing), bounds)
    centres = np.array([bounds * (x, y), *(next(scan) for _ in range(1000))])
    for place in ([0, 0], [640, 0], [0, 360], [640, 360], [300, 200]):
        assert np.abs(centres - place).max(1).min() <= spacing / 2 + 1e-6


def test_a_fitted_judge_finds_known_weights():
    rng = np.random.default_rng(0)
    evidence = np.zeros((20000, len(EVIDENCE)))
    evidence[:, :2] = rng.normal([1, -2], [1, 3], (20000, 2))
    outcomes = rng.random(20000) < special.expit(0.5 + evidence[:, :2] @ [2, -1])
    expected = dict.fromkeys(EVIDENCE, 0) | {"constant": 0.5, EVIDENCE[0]: 2, EVIDENCE[1]: -1}
    assert fit_judge(evidence, outcomes, penalty=1e-6) == pytest.approx(expected, abs=0.1)


def test_a_target_that_has_left_by_an_edge_is_not_taken_for_its_twin_in_the_middle(tracker):
    def shown(x, *others):
        wide = np.pad(frame(*others), ((0, 0), (0, 200), (0, 0)))
        wide[200 : 200 + SIDE, x : x + SIDE] = THING
        return wide[:, :960]

    tracker.init(shown(860), (860, 200, SIDE, SIDE))
    for x in range(865, 965, 5):
        tracker.update(shown(x))
    assert all(tracker.update(shown(1100, (460, 250))).lost for _ in range(8))
    assert on([tracker.update(shown(x)) for x in range(955, 880, -5)][-1], 885, 200)


def test_calibration_writes_settings_whose_reliability_can_be_shown(cli, videos):
    cli("calibrate", videos, "--model", "nano", "--episodes", 12, "--workers", 1, "-o", "mine.json", check=True)
    assert Tracker("nano", settings="mine.json").spec.settings.judge != Tracker("nano").spec.settings.judge
    options = "eval", videos, "--model", "nano", "--settings", "mine.json", "--workers", 1, "--reliability"
    bands = json.loads(cli(*options, "--json", check=True).out)["trackers"]["nano"]
    assert sum(band["frames"] for band in bands) == 3 * 23 and bands[-1]["on_target"] == 1
    assert "Reliability of nano" in cli(*options).out
