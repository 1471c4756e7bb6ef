"""The tracker loop for one target, shared by every model."""

import math
from typing import NamedTuple

import numpy as np

from siamtrack.engines import Engine, Query, Response
from siamtrack.geometry import Array, Box
from siamtrack.picture import Picture
from siamtrack.spec import ModelSpec
from siamtrack.tracking.appearance import Appearance
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.colours import box_palette
from siamtrack.tracking.confidence import Evidence, Witness, chance
from siamtrack.tracking.motion import Motion, View
from siamtrack.tracking.patch import Patch
from siamtrack.tracking.picking import Pick, pick
from siamtrack.tracking.rivals import HANDICAP, Rivals
from siamtrack.tracking.scan import Scan

SMALLEST_SIDE = 6.0  # pixels; a first box that is smaller sets its own limit
UNLIKE = 0.45  # of colours, for a candidate far from where the target was lost
SCAN_DELAY = 3  # frames lost before the search widens, since most occlusions are shorter
SHORT = 25
FOLLOW = 0.03
FOLLOW_SIZE = 1
RIVALS = 1
REACH = 1.3
CONFIRM = 1
COAST_MATCH = 0.5


class Result(NamedTuple):
    """Where the target is in one frame."""

    box: Box  # while the target is lost, the last box that was trusted
    score: float  # from 0 to 1
    lost: bool


class Look(NamedTuple):
    """What a pass of the network saw, and what was made of it."""

    query: Query
    response: Response
    online: Array | None
    pick: Pick
    box: Box  # the picked one, in the frame
    colours: Array
    evidence: Evidence
    score: float


def _within(values: Array, low: Array | float, high: Array | tuple[int, int]) -> Array:
    return np.minimum(np.maximum(values, low), high)


class Target:
    """All that is known of one target.

    An update has two halves, `aim` and `settle`, so that the pass of the network between them can serve many targets.
    """

    def __init__(self, engine: Engine, spec: ModelSpec, view: View, box: Box) -> None:
        self._engine, self._settings = engine, spec.settings
        # Where to look next. While the target is lost, this is not the box that is reported.
        self._centre, self._size = box.centre, np.maximum(box.size, 1.0)
        self._first_size, self._smallest = self._size, np.minimum(self._size, SMALLEST_SIDE)
        self._result, self._frames_lost, self._coasted = Result(box, 1.0, False), 0, 0
        self._appearance = Appearance(engine, spec, view.picture, self._centre, self._size)
        self._witness = Witness(box_palette(view.picture, self._centre, self._size), view.palette)
        self._motion = Motion(view, self._centre) if spec.settings.motion else None
        self._rivals = Rivals()
        self._patch: Patch | None = None
        self._scan: Scan | None = None
        self.looks: list[Look] = []  # those of the last update

    def update(self, view: View) -> Result:
        aimed = self.aim(view)
        return aimed if isinstance(aimed, Result) else self.settle(view, aimed, self._ask(view.picture, aimed))

    def aim(self, view: View) -> Query | Result:
        """What to ask the network, or the result if this frame does not need it."""
        self.looks = []
        followed = self._patch.follow(view.picture) if self._patch else None
        if followed is not None and self._coasted < self._settings.coast:
            self._coasted += 1
            return self._move(view.picture, followed, self._result.score)
        expected = self._centre
        if self._motion:
            expected = self._motion.predict(view, self._coasted + 1)
            if self._motion.camera is None:
                self._scan, self._rivals = None, Rivals()
            else:
                self._rivals.shift(self._motion.camera)
        self._centre = _within(expected if followed is None else followed, 0, view.picture.size)
        self._patch, self._coasted = None, 0
        return self._appearance.query(self._centre, self._size)

    @one_thread
    def settle(self, view: View, query: Query, response: Response) -> Result:
        """Finish an update with the network's response to the query from `aim`."""
        settings = self._settings
        look = self._judge(view, query, response, windowed=not self._frames_lost)
        trusted = look.score >= (settings.resume_threshold if self._frames_lost else settings.lost_threshold)
        if RIVALS:
            self._rivals.see(
                response.scores, query.places(response), look.box.centre if trusted else self._centre, self._size
            )
        if trusted:
            return self._accept(view, look)
        self._frames_lost += 1
        if self._frames_lost >= SHORT:
            self._rivals = Rivals()
        if settings.redetect and (found := self._search_wider(view, look)):
            self._size = found.query.size
            return self._accept(view, found)
        # A target that has only changed its looks is kept in view, so that it is not missed when they return.
        if settings.redetect and look.score > FOLLOW:
            self._centre, size = look.box.centre, self._result.box.size
            if FOLLOW_SIZE:
                self._size = _within(self._size + 0.3 * (look.box.size - self._size), size / 2, size * 2)
        if self._motion:
            self._motion.missed(self._centre)
        return Result(self._result.box, look.score, True)

    def _ask(self, picture: Picture, query: Query) -> Response:
        return self._engine.search(query.crop(picture), query.template)

    def _judge(self, view: View, query: Query, response: Response, windowed: bool) -> Look:
        settings, online = self._settings, self._appearance.online_scores(response)
        if RIVALS and (factors := self._rivals.handicaps(query.places(response), self._centre, self._size)) is not None:
            response = response._replace(scores=response.scores * factors)
            online = None if online is None else online * factors.min(0)
        best = pick(response, online, query.size * query.zoom, settings, windowed)
        centre, size = query.centre + best.centre / query.zoom, best.size / query.zoom
        colours, cut = box_palette(view.picture, centre, size), self._motion and self._motion.cut
        evidence = self._witness.evidence(best, colours, view.palette if cut else None, self._frames_lost > 0)
        score = chance(settings.calibration, evidence) if settings.calibration else best.match
        if REACH and self._out_of_reach(centre):
            if score > settings.redetect_threshold:
                self._rivals.add_far(centre)
            score *= HANDICAP
        self.looks.append(Look(query, response, online, best, Box.around(centre, size), colours, evidence, score))
        return self.looks[-1]

    def _out_of_reach(self, centre: Array) -> bool:
        """Whether a target that has only just been lost cannot have come this far."""
        if not self._motion or self._motion.cut or not 0 < self._frames_lost < SHORT:
            return False
        reach = math.sqrt(self._size.prod()) * (REACH + self._frames_lost**2 / 80) + self._motion.slack
        return math.dist(centre, self._centre) > reach

    def _accept(self, view: View, look: Look) -> Result:
        settings, picture, before = self._settings, view.picture, self._result.box
        size = self._size + settings.size_rate * look.pick.trust * (look.box.size - self._size)
        self._size = _within(size, self._smallest, picture.size)
        self._move(picture, look.box.centre, look.score)
        self._witness.remember(look.colours, view.palette)
        self._appearance.learn(picture, self._centre, self._size, look.query, look.pick)
        if self._motion:
            self._motion.found(self._centre, self._frames_lost > 0)
        if settings.coast and look.pick.match > COAST_MATCH and not self._frames_lost:
            self._patch = Patch(picture, self._centre, self._size, self._centre - before.centre)
        self._frames_lost, self._scan = 0, None
        self._rivals.forget_far()
        return self._result

    def _move(self, picture: Picture, centre: Array, score: float) -> Result:
        self._centre = _within(centre, 0, picture.size)
        self._result = Result(Box.around(self._centre, self._size), score, False)
        return self._result

    def _search_wider(self, view: View, failed: Look) -> Look | None:
        """Search one more window, and confirm a candidate there against the first template."""
        settings, picture, last = self._settings, view.picture, self._result.box
        if self._frames_lost >= SCAN_DELAY:
            self._scan = self._scan or Scan(self._appearance, self._centre, last.size, self._first_size, picture.size)
            query = self._appearance.query(*self._scan.next(picture))
        elif math.dist(last.centre, self._centre) > failed.query.side / failed.query.zoom / 5:
            query = self._appearance.query(last.centre, self._size)  # the motion may have been misjudged
        else:
            return None
        look = self._judge(view, query, self._ask(picture, query), windowed=False)
        if look.score < settings.lost_threshold / 2:
            return None
        size = _within(look.box.size, self._smallest, picture.size)
        query = self._appearance.query(look.box.centre, size, first=bool(CONFIRM))
        look = self._judge(view, query, self._ask(picture, query), windowed=True)
        return look if look.score >= settings.redetect_threshold and look.evidence.colours < UNLIKE else None
