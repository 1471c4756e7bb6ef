"""The loop's states, alone and with a scripted engine in place of a network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamtrack.core.geometry import Box, cell_offsets
from siamtrack.core.spec import ModelSpec, Settings, changed
from siamtrack.engines import Response
from siamtrack.imaging.picture import ArrayPicture
from siamtrack.tracking.decision import Action, Status, TrackingState, advance, decide
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.scheduling import Scheduler
from siamtrack.tracking.target import SiameseTarget

SETTINGS = Settings(lost_threshold=0.2, resume_threshold=0.4, learn_threshold=0.5, redetect=True, size_rate=0)
PICTURE = ArrayPicture(np.full((300, 400, 3), 90, np.uint8))
BOX = Box(180, 130, 40, 40)


class ScriptedEngine:
    """Sees the target in the middle of every crop, with the score that the test has set."""

    score = 1.0

    def template(self, crop, size):
        return np.zeros(1)

    def search(self, crop, template):
        scores = np.zeros((1, 12, 12), np.float32)
        scores[0, 6, 6] = self.score
        xs, ys = np.meshgrid(cell_offsets(12, 16), cell_offsets(12, 16))
        boxes = np.stack([xs, ys, np.full_like(xs, 48), np.full_like(xs, 48)], -1)[None]
        return Response(scores, boxes, np.zeros((12, 12, 1)), scores[None])


def run(scores, **changes):
    """The state and the result after each frame."""
    engine = ScriptedEngine()
    target = SiameseTarget(engine, ModelSpec(settings=changed(SETTINGS, changes, "test")), Scene(PICTURE), BOX)
    steps = []
    for score in scores:
        engine.score = score
        Scheduler(engine, 1).update([target], Scene(PICTURE))
        steps.append((target.status.state.name, target.result))
    return steps


@pytest.mark.parametrize(
    ("scores", "states"),
    [
        ([0.9, 0.3, 0.9], "TRACKED DOUBTED TRACKED"),
        ([0.1, 0.3, 0.45, 0.9], "LOST LOST DOUBTED TRACKED"),  # resuming takes more than holding on does
        ([0] * 6 + [0.45], "LOST " * 5 + "GONE GONE"),  # once gone, that is not enough
        ([0] * 6 + [0.9], "LOST " * 5 + "GONE TRACKED"),
        ([0.1] * 8, "LOST " * 8),  # a trace keeps it from being gone
    ],
)
def test_scores_lead_through_the_states(scores, states):
    steps = run(scores)
    assert [state for state, _ in steps] == states.split()
    assert [result.lost for _, result in steps] == [state in ("LOST", "GONE") for state in states.split()]
    assert all(result.box == BOX for _, result in steps if result.lost)


def test_the_settings_reach_the_decision():
    assert run([0, 0], decision={"blank_frames": 2})[-1][0] == "GONE"
    assert run([0] * 20 + [0.45], redetect=False)[-1][0] == "DOUBTED"


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), max_size=60))
def test_a_status_is_always_consistent(frames):
    status = Status()
    for score, match in frames:
        action = decide(status, score, match, 0.8, SETTINGS)
        status = advance(status, action, SETTINGS)
        assert status.lost == (action in (Action.FOLLOW_TRACE, Action.MISS))
        assert (status.state is TrackingState.TRACKED) == (status.poor_frames == 0)
        assert status.blank_frames <= status.poor_frames and (status.lost or not status.blank_frames)
