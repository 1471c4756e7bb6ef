"""The tracker loop for one target, shared by every model: predict, observe, decide, apply."""

import math

import numpy as np

from siamtrack.core.geometry import Array, Box, clamp, iou
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine, Query, Response
from siamtrack.tracking.anchor import Anchor
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.close_up import CloseUp, Look
from siamtrack.tracking.coasting import Patch
from siamtrack.tracking.confidence import chance, with_odds
from siamtrack.tracking.decision import Action, Status, TrackingState, advance, decide, needed_score
from siamtrack.tracking.motion import MotionModel
from siamtrack.tracking.observer import Candidate, Observer, Prior
from siamtrack.tracking.redetection import Redetector
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene

_STEADY_STEP = 0.25  # the most by which a steady target was off the expected place, in its sizes


class SiameseTarget:
    """One target of the Siamese network.

    An update has two halves, `begin_update` and `finish_update`, so that the pass of the network between them can serve
    many targets.
    """

    def __init__(
        self, engine: Engine, spec: ModelSpec, scene: Scene, box: Box, close_up: CloseUp | None = None
    ) -> None:
        settings = spec.settings
        self._settings = settings
        self.result = Result(box, 1.0, False)
        self.status = Status()
        # Where to look next. While the target is lost, this is not the box that is reported.
        self._centre = box.centre
        self._size = np.maximum(box.size, 1.0)
        self._smallest = np.minimum(self._size, settings.decision.smallest_side)
        self._observer = Observer(engine, spec, scene, self.searched_box, close_up)
        self._redetector = Redetector(self._observer, self._smallest, settings)
        self._motion = MotionModel(scene, self._centre, settings.prediction) if settings.motion else None
        self._close_up = close_up
        self.look: Look | None = None  # the refiner's, at the target in this frame
        self._solo_frames = 0  # that are left, in which the refiner alone may follow the target
        self._patch: Patch | None = None
        self._coasted = 0  # frames since the network ran
        self._anchor: Anchor | None = None
        self._anchor_wait = 0  # frames until another may be made
        self._held_frames = 0  # in a row
        self._make_anchor(scene)

    @property
    def searched_box(self) -> Box:
        return Box.around(self._centre, self._size)

    @property
    def held(self) -> bool:
        """Whether the box holds the same pixels as in the frame before."""
        return self._held_frames > 0

    @property
    def candidates(self) -> list[Candidate]:
        """One for each pass of the network in the last update."""
        return self._observer.candidates

    @property
    def _has_left(self) -> bool:
        """A target that was lost at the frame's edge is awaited where it went out, at its whole size."""
        return self.status.lost and self._observer.history.at_edge

    def begin_update(self, scene: Scene) -> Query | None:
        """What to ask the network, or None if this frame does not need it and the update is finished."""
        picture = scene.picture
        self._observer.candidates = []
        self.look = None
        if self._hold(scene):
            # Look-alikes must be known by the time that the target is hidden, so the network still gets some passes.
            due = self._held_frames % self._settings.anchor.pass_interval == 0
            return self._observer.appearance.query(self._centre, self._size) if due else None
        followed = self._patch.follow(picture) if self._patch else None
        if followed is not None and self._coasted < self._settings.coast:
            self._coasted += 1
            self._move(scene, followed, self.result.score)
            return None
        expected = self._predict(scene)
        if self._has_left:
            expected = self._observer.history.last_box.centre
            self._size = self._observer.history.last_box.size
        self._centre = clamp(expected if followed is None else followed, 0, picture.size)
        self._patch = None
        self._coasted = 0
        if self._follow_closely(scene):
            return None
        if self.status.state is TrackingState.GONE and (query := self._redetector.first_query(picture, self._centre)):
            return query
        return self._observer.appearance.query(self._centre, self._size)

    @one_thread
    def finish_update(self, scene: Scene, query: Query, response: Response) -> None:
        """Take the network's response to the query from `begin_update`."""
        settings = self._settings
        prior = self._prior(self.status)
        candidate = self._observer.score(scene, query, response, prior, windowed=not self.status.lost)
        if self.held:
            self._observer.distractors.update(response.scores, query.centres(response), self._centre, self._size)
            return
        recent_match = self._observer.history.recent_match
        action = decide(self.status, candidate.score, candidate.peak.match, recent_match, settings)
        trusted = action in (Action.ACCEPT, Action.DOUBT)
        if self._motion and self.status.poor_frames < settings.decision.recent_frames:
            centre = candidate.box.centre if trusted else self._centre
            self._observer.distractors.update(response.scores, query.centres(response), centre, self._size)

        # A poor match may be the target on a bad day or a piece of background, so a better one is sought in any case.
        redetected = None if action is Action.ACCEPT else self._search_wider(scene, doubted=trusted)
        if redetected:
            action = Action.ACCEPT
            self._accept_redetection(scene, redetected)
        elif trusted:
            self._accept(scene, candidate)
        else:
            self._lose(candidate, follow_trace=action is Action.FOLLOW_TRACE)
        if action is Action.ACCEPT:
            self._redetector.reset()
            self._observer.distractors.clear_far()
        self.status = advance(self.status, action, settings)

    @one_thread
    def correct(self, scene: Scene, box: Box, prompted: bool = True) -> None:
        """Go on from a box that is known to be right, keeping what has been learned. The user's are `prompted`."""
        self._centre = box.centre
        self._size = np.maximum(box.size, 1.0)
        if prompted:
            np.minimum(self._smallest, self._size, out=self._smallest)
        self._observer.learn_correction(scene, self.searched_box, prompted)
        self._redetector.reset()
        if self._motion:
            self._motion.jumped(scene, self._centre)
        self._patch = None
        self._coasted = 0
        self._solo_frames = 0
        self.status = Status()
        self.result = Result(box, 1.0, False)
        self._anchor = None
        if prompted:
            self._make_anchor(scene)

    def reject(self, last: Box) -> None:
        """The present box is known to be on something else. Search on, from `last`, where the target was seen."""
        if iou(last, self.result.box) < 0.3:
            self._observer.distractors.add_rejected(self.result.box.centre)
        decision = self._settings.decision
        self._centre = last.centre
        self._size = np.maximum(last.size, self._smallest)
        if self._motion:
            self._motion.missed(self._centre)
        self._patch = None
        self._solo_frames = 0
        self._anchor = None
        self.status = Status(TrackingState.GONE, decision.recent_frames, decision.blank_frames)
        self.result = Result(last, 0.0, True)

    def _make_anchor(self, scene: Scene) -> None:
        if self._settings.hold:
            self._anchor = Anchor(scene.picture, self.result.box, self._settings.anchor)
            self._anchor_wait = self._settings.anchor.retry_frames

    def _make_patch(self, scene: Scene, before: Array) -> None:
        """`before` is the target's centre in the last frame."""
        if self._settings.coast:
            self._patch = Patch(scene.picture, self._centre, self._size, self._centre - before, self._settings)

    def _hold(self, scene: Scene) -> bool:
        self._anchor_wait -= 1
        box = self._anchor.follow(scene.picture) if self._anchor else None
        self._held_frames = 0 if box is None else self._held_frames + 1
        if box is None:
            self._anchor = None
            return False
        if self._motion:
            self._motion.held(scene, box.centre)
        self._centre = box.centre
        self._size = np.maximum(box.size, 1.0)
        self._patch = None
        self._coasted = 0
        self.result = Result(box, self.result.score, False)
        return True

    def _follow_closely(self, scene: Scene) -> bool:
        """Let the refiner alone follow a steady target, which takes less than half the time."""
        if not self._close_up or not self._solo_frames:
            return False
        look = self._close_up.look(scene.picture, self.searched_box)
        if look.same < 0 or iou(look.box, self.searched_box) < self._settings.refiner.solo_overlap:
            self._solo_frames = 0
            return False
        self._solo_frames -= 1
        before = self.result.box.centre
        self._centre = look.box.centre
        self._refine(scene, look, self.result.score)
        self._make_patch(scene, before)
        if self._motion:
            self._motion.found(self._centre)
        self._observer.history.see(self.result.box, scene.picture.size)
        return True

    def _predict(self, scene: Scene) -> Array:
        if not self._motion:
            return self._centre
        expected = self._motion.predict(scene, self._coasted + 1)
        self._observer.history.shift(self._motion.camera)
        if self._motion.camera is None:  # a cut
            self._redetector.reset()
            self._observer.distractors.clear()
        else:
            self._observer.distractors.shift(self._motion.camera)
        return expected

    def _prior(self, status: Status) -> Prior:
        """A target that has only just been lost cannot have gone far, unless there was a cut."""
        decision = self._settings.decision
        prior = Prior(self._centre, self._size, status, cut=bool(self._motion and self._motion.cut))
        if not self._motion or prior.cut or not 0 < status.poor_frames < decision.recent_frames:
            return prior
        sizes = decision.reach + (status.poor_frames / decision.reach_frames) ** 2
        return prior._replace(reach=math.sqrt(self._size.prod()) * sizes + self._motion.slack)

    def _search_wider(self, scene: Scene, doubted: bool) -> Candidate | None:
        status = self.status._replace(poor_frames=self.status.poor_frames + 1)  # this frame is one of them
        if status.poor_frames == self._settings.decision.recent_frames:
            self._observer.distractors.clear()
        if not self._settings.redetect:
            return None
        last = self.searched_box if self._has_left else self.result.box
        return self._redetector.search(scene, status, self._prior(status), last, doubted)

    def _accept(self, scene: Scene, candidate: Candidate) -> None:
        settings = self._settings
        before = self.result.box.centre
        self._adopt(scene, candidate)
        if self._motion:
            self._motion.found(self._centre)
        if self.result.score > settings.refiner.solo_score and candidate.evidence.whereabouts.step < _STEADY_STEP:
            self._solo_frames = settings.refiner.solo_frames
        if candidate.peak.match > settings.patch.threshold and not self.status.lost:
            self._make_patch(scene, before)
        slow = math.dist(self._centre, before) < settings.anchor.slow * math.sqrt(self._size.prod())
        if slow and self._anchor_wait <= 0 and candidate.peak.match > settings.patch.threshold:
            self._make_anchor(scene)

    def _accept_redetection(self, scene: Scene, candidate: Candidate) -> None:
        self._size = candidate.query.size
        self._adopt(scene, candidate)
        if self._motion:
            self._motion.jumped(scene, self._centre)

    def _adopt(self, scene: Scene, candidate: Candidate) -> None:
        """Move to a candidate, and learn from it."""
        self._size = self._observer.next_size(self._size, candidate.box.size, candidate.peak)
        self._centre = candidate.box.centre
        self._refine(scene, candidate.look, with_odds(candidate.score, self._settings.odds_factor))
        self._observer.learn(scene, candidate, self.result.box)

    def _refine(self, scene: Scene, look: Look | None, score: float) -> None:
        """The surer the refiner is of the object and of its box, the larger its say."""
        settings = self._settings.refiner
        self.look = look
        if look:
            trust = chance(look.same + settings.same_bias) / (1 + (look.spread / settings.largest_spread) ** 2)
            self._centre = self._centre + trust * settings.centre_weight * (look.box.centre - self._centre)
            self._size = self._size + trust * settings.size_weight * (look.box.size - self._size)
        self._size = clamp(self._size, self._smallest, scene.picture.size)
        self._move(scene, self._centre, score)

    def _move(self, scene: Scene, centre: Array, score: float) -> None:
        self._centre = clamp(centre, 0, scene.picture.size)
        self.result = Result(Box.around(self._centre, self._size), score, False)

    def _lose(self, candidate: Candidate, follow_trace: bool) -> None:
        settings = self._settings
        last = self.result.box
        if follow_trace and settings.redetect:
            self._centre = candidate.box.centre
            size = self._size + settings.decision.trace_size_rate * (candidate.box.size - self._size)
            self._size = clamp(size, last.size / 2, last.size * 2)
        if self._motion:
            self._motion.missed(self._centre)
        score = min(candidate.score, needed_score(self.status, settings))
        self.result = Result(last, with_odds(score, settings.odds_factor), True)
