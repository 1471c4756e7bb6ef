"""The tracker loop for one target, shared by every model."""

import math
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine, Query, Response
from siamtrack.imaging.picture import Picture
from siamtrack.tracking.appearance import Appearance
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.colours import box_palette
from siamtrack.tracking.confidence import Evidence, Witness, chance, with_odds
from siamtrack.tracking.motion import Motion, View
from siamtrack.tracking.patch import Patch
from siamtrack.tracking.picking import Pick, pick
from siamtrack.tracking.result import Result
from siamtrack.tracking.rivals import HANDICAP, Rivals
from siamtrack.tracking.scan import Scan

SMALLEST_SIDE = 6.0  # pixels; a first box that is smaller sets its own limit
GOOD_MATCH = 0.5  # the least at which the next frames may do without the network
# While the target is lost or in doubt:
TRACE = 0.3  # times the lost threshold: the score of something that is still worth keeping in view
TRACE_GAPS = 6  # frames without even that, after which whatever is found must be confirmed
SCAN_DELAY = 3  # frames before the search widens, since most occlusions are shorter
SHORT = 25  # frames during which look-alikes are remembered, and the target cannot have gone far
REACH = 1.3  # how far that is at first, in sizes of the target
MARGIN = 0.25  # by which a candidate must beat the score of a poor match
UNLIKE = 0.55  # the distance of colours at which a candidate is refused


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
        self._result, self._lost, self._coasted = Result(box, 1.0, False), False, 0
        self._doubts = self._gaps = 0  # frames since the last good match, and those of them with no trace at all
        self._appearance = Appearance(engine, spec, view.picture, self._centre, self._size)
        self._witness = Witness(box_palette(view.picture, self._centre, self._size), view.palette)
        self._motion = Motion(view, self._centre) if spec.settings.motion else None
        self._rivals = Rivals()
        self._patch: Patch | None = None
        self._scan: Scan | None = None
        self.looks: list[Look] = []  # those of the last update

    def update(self, view: View) -> Result:
        aimed = self.aim(view)
        return aimed if isinstance(aimed, Result) else self.settle(view, aimed, aimed.ask(self._engine, view.picture))

    def aim(self, view: View) -> Query | Result:
        """What to ask the network, or the result if this frame does not need it."""
        self.looks = []
        followed = self._patch.follow(view.picture, self._settings.coast_match) if self._patch else None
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
        if self._scan and self._gaps >= TRACE_GAPS and self._scan.takes_first_pass():
            return self._scan.next(view.picture, self._centre)
        return self._appearance.query(self._centre, self._size)

    @one_thread
    def settle(self, view: View, query: Query, response: Response) -> Result:
        """Finish an update with the network's response to the query from `aim`."""
        settings = self._settings
        look = self._judge(view, query, response, windowed=not self._lost)
        needed = settings.resume_threshold if self._lost else settings.lost_threshold
        trusted = look.score >= needed and self._gaps < TRACE_GAPS
        if self._motion and self._doubts < SHORT:
            target = look.box.centre if trusted else self._centre
            self._rivals.see(response.scores, query.places(response), target, self._size)
        if trusted and look.pick.match >= settings.learn_threshold:
            return self._accept(view, look, sure=True)
        # A poor match may be the target on a bad day or a piece of background, so a better one is sought in any case.
        self._doubts += 1
        if self._doubts == SHORT:
            self._rivals = Rivals()
        if settings.redetect and (found := self._search_wider(view, look, (look.score + MARGIN) * trusted)):
            self._size, self._lost = found.query.size, True
            if self._motion:
                self._motion.missed(self._centre)  # the jump says nothing of the target's speed
            return self._accept(view, found, sure=True)
        if trusted:
            return self._accept(view, look, sure=False)
        self._lost = True
        if settings.redetect:
            self._keep_in_view(look)
        if self._motion:
            self._motion.missed(self._centre)
        return Result(self._result.box, with_odds(min(look.score, needed), settings.odds_factor), True)

    def _judge(self, view: View, query: Query, response: Response, windowed: bool) -> Look:
        settings, online = self._settings, self._appearance.online_scores(response)
        if self._rivals:
            factors = self._rivals.handicaps(query.places(response), self._centre, self._size)
            response = response._replace(scores=response.scores * factors)
            online = None if online is None else online * factors.min(0)
        best = pick(response, online, query.size * query.zoom, settings, windowed)
        centre, size = query.centre + best.centre / query.zoom, best.size / query.zoom
        colours, cut = box_palette(view.picture, centre, size), self._motion and self._motion.cut
        evidence = self._witness.evidence(best, colours, view.palette if cut else None, self._lost)
        score = chance(settings.calibration, evidence) if settings.calibration else best.match
        if self._out_of_reach(centre, view.picture.size):
            if score >= settings.redetect_threshold:
                self._rivals.add_far(centre)
            score *= HANDICAP
        self.looks.append(Look(query, response, online, best, Box.around(centre, size), colours, evidence, score))
        return self.looks[-1]

    def _out_of_reach(self, centre: Array, bounds: tuple[int, int]) -> bool:
        """Whether a target that has only just been lost cannot have come this far."""
        if not self._motion or self._motion.cut or not 0 < self._doubts < SHORT:
            return False
        x, y, w, h = self._result.box
        if min(x, y) <= 0 or x + w >= bounds[0] or y + h >= bounds[1]:  # it may have left, to come back anywhere
            return False
        reach = math.sqrt(self._size.prod()) * (REACH + (self._doubts / 9) ** 2) + self._motion.slack
        return math.dist(centre, self._centre) > reach

    def _accept(self, view: View, look: Look, sure: bool) -> Result:
        settings, picture, before = self._settings, view.picture, self._result.box
        size = self._size + settings.size_rate * look.pick.trust * (settings.size_gain * look.box.size - self._size)
        self._size = _within(size, self._smallest, picture.size)
        self._move(picture, look.box.centre, with_odds(look.score, settings.odds_factor))
        self._witness.remember(look.pick, look.colours, view.palette)
        self._appearance.learn(picture, self._centre, self._size, look.query, look.pick)
        if self._motion:
            self._motion.found(self._centre)
        if settings.coast and look.pick.match > GOOD_MATCH and not self._lost:
            self._patch = Patch(picture, self._centre, self._size, self._centre - before.centre)
        self._lost, self._gaps = False, 0
        if sure:
            self._doubts, self._scan = 0, None
            self._rivals.forget_far()
        return self._result

    def _move(self, picture: Picture, centre: Array, score: float) -> Result:
        self._centre = _within(centre, 0, picture.size)
        self._result = Result(Box.around(self._centre, self._size), score, False)
        return self._result

    def _keep_in_view(self, look: Look) -> None:
        """Follow a target that may only have changed its looks, so that it is not missed when they return."""
        if self._gaps < TRACE_GAPS and self._doubts < SHORT / 2 and look.score > TRACE * self._settings.lost_threshold:
            self._centre, last = look.box.centre, self._result.box.size
            self._size = _within(self._size + 0.3 * (look.box.size - self._size), last / 2, last * 2)
        else:
            self._gaps += 1

    def _search_wider(self, view: View, look: Look, to_beat: float) -> Look | None:
        """Use the frame's other passes on further windows, and confirm a candidate against the first template."""
        settings, picture = self._settings, view.picture
        needed = max(settings.redetect_threshold, to_beat)
        while len(self.looks) < settings.search_passes:
            if look.score >= needed / 3 and (self._gaps >= TRACE_GAPS or len(self.looks) > 1):
                size = _within(look.box.size, self._smallest, picture.size)
                query = self._appearance.query(look.box.centre, size, first=True)
                look = self._judge(view, query, query.ask(self._engine, picture), windowed=True)
                return look if look.score >= needed and look.evidence.colours < UNLIKE else None
            if not (window := self._next_window(picture, look)):
                return None
            look = self._judge(view, window, window.ask(self._engine, picture), windowed=False)
        if look.score >= needed / 3 and self._scan and not to_beat:
            self._scan.put_first(look.box.centre, look.query.size)
        return None

    def _next_window(self, picture: Picture, failed: Look) -> Query | None:
        last = self._result.box
        if self._doubts >= SCAN_DELAY:
            self._scan = self._scan or Scan(self._appearance, self._centre, last.size, self._first_size, picture.size)
            return None if self._scan.tired else self._scan.next(picture, self._centre)
        misjudged = math.dist(last.centre, self._centre) > failed.query.side / failed.query.zoom / 5
        return self._appearance.query(last.centre, self._size) if misjudged and len(self.looks) == 1 else None
