"""Whether a target is kept, doubted, lost or gone. This is a state machine over scores, and sees no pixels.

State    Reported  Leaves by
TRACKED  found     a poor match (DOUBTED) or a low score (LOST)
DOUBTED  found     a good match (TRACKED) or a low score (LOST)
LOST     lost      a score that is high enough to resume, or too many frames without a trace (GONE)
GONE     lost      re-detection alone
"""

from enum import Enum, auto
from typing import NamedTuple

from siamtrack.core.spec import Settings


class TrackingState(Enum):
    TRACKED = auto()
    DOUBTED = auto()
    LOST = auto()
    GONE = auto()


class Action(Enum):
    """What to do with the candidate from where the target was expected."""

    ACCEPT = auto()
    DOUBT = auto()  # accept it, unless a wider search finds better
    FOLLOW_TRACE = auto()  # report a loss, but keep the search on it: the target may only have changed its looks
    MISS = auto()


class Status(NamedTuple):
    state: TrackingState = TrackingState.TRACKED
    poor_frames: int = 0  # since the last good match
    blank_frames: int = 0  # of the present loss, without a trace of the target

    @property
    def lost(self) -> bool:
        return self.state in (TrackingState.LOST, TrackingState.GONE)


def needed_score(status: Status, settings: Settings) -> float:
    return settings.resume_threshold if status.lost else settings.lost_threshold


def decide(status: Status, score: float, match: float, recent_match: float, settings: Settings) -> Action:
    if status.state is TrackingState.GONE:
        return Action.MISS
    # A good past keeps the score up for a frame or two after a target has vanished, and the match shows it at once.
    if score >= needed_score(status, settings) and match >= settings.lost_drop * recent_match:
        return Action.ACCEPT if match >= settings.learn_threshold else Action.DOUBT
    just_lost = status.poor_frames + 1 < settings.decision.recent_frames / 2
    if just_lost and score > settings.decision.trace_share * settings.lost_threshold:
        return Action.FOLLOW_TRACE
    return Action.MISS


def advance(status: Status, action: Action, settings: Settings) -> Status:
    """The status after a frame. Re-detection counts as ACCEPT."""
    if action is Action.ACCEPT:
        return Status()
    if action is Action.DOUBT:
        return Status(TrackingState.DOUBTED, status.poor_frames + 1)
    blank_frames = status.blank_frames
    if action is Action.MISS and settings.redetect:  # without it, a target that is gone could never return
        blank_frames += 1
    state = TrackingState.GONE if blank_frames >= settings.decision.blank_frames else TrackingState.LOST
    return Status(state, status.poor_frames + 1, blank_frames)
