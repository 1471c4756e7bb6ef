"""Turn the network's response into a scored candidate for the target."""

import math
from typing import NamedTuple

from siamtrack.core.geometry import Array, Box, edge_margin
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine, Query, Response
from siamtrack.tracking.appearance import Appearance
from siamtrack.tracking.close_up import CloseUp, Look
from siamtrack.tracking.colours import ColourModel, box_palette
from siamtrack.tracking.confidence import Judge, chance
from siamtrack.tracking.decision import Status
from siamtrack.tracking.distractors import Distractors
from siamtrack.tracking.evidence import (
    Closely,
    Evidence,
    Looks,
    Search,
    Whereabouts,
    change,
    distance,
    log_odds,
)
from siamtrack.tracking.history import History
from siamtrack.tracking.peaks import Peak, find_peak
from siamtrack.tracking.scene import Scene

_LIKELY = 0.5  # the score from which a box counts as the last sight of the target
_CERTAIN = 6.0  # the refiner's log odds count up to here


class Prior(NamedTuple):
    """What is believed of the target before a pass of the network."""

    centre: Array
    size: Array
    status: Status
    cut: bool  # whether there has been one since the target was seen
    reach: float = math.inf  # how far from `centre` it can be


class Candidate(NamedTuple):
    """The best box of one pass of the network, with all that led to it."""

    query: Query
    response: Response
    online: Array | None
    peak: Peak
    box: Box  # in the frame
    look: Look | None
    colours: Array
    evidence: Evidence
    new_scene: float  # from 0 to 1: after a cut, how unlike the scene in which the target was last seen
    score: float


class Observer:
    """Holds all that is known of how the target looks, and of what looks like it."""

    def __init__(self, engine: Engine, spec: ModelSpec, scene: Scene, box: Box, close_up: CloseUp | None) -> None:
        settings = spec.settings
        self._engine = engine
        self._settings = settings
        self._close_up = close_up
        self.appearance = Appearance(engine, spec, scene.picture, box.centre, box.size)
        self.distractors = Distractors(settings.distractors)
        self.history = History(box, scene.picture.size)
        self._colours = ColourModel(box_palette(scene.picture, box.centre, box.size), settings.colours.rate)
        self._scene_colours = ColourModel(scene.thumbnail.palette, settings.colours.rate)
        self._judge = Judge(settings.judge) if settings.judge else None
        self.candidates: list[Candidate] = []  # those of the present frame

    def observe(self, scene: Scene, query: Query, prior: Prior, windowed: bool) -> Candidate:
        return self.score(scene, query, query.run(self._engine, scene.picture), prior, windowed)

    def score(self, scene: Scene, query: Query, response: Response, prior: Prior, windowed: bool) -> Candidate:
        online = self.appearance.online_scores(response)
        held_back = None
        if self.distractors:
            factors = self.distractors.factors(query.centres(response), prior.centre, prior.size)
            response = response._replace(scores=response.scores * factors)
            held_back = factors.min(0)
            if online is not None:
                online = online * held_back
        peak = find_peak(response, online, query.size * query.zoom, self._settings, windowed)
        centre = query.centre + peak.centre / query.zoom
        size = peak.size / query.zoom
        box = Box.around(centre, size)
        unexpected = math.dist(query.centre, prior.centre) > 0
        look = None
        is_sweep = unexpected and not windowed  # whose candidates get a look only when they are confirmed
        if self._close_up and not is_sweep and peak.siamese > self._settings.refiner.least_score:
            look = self._close_up.look(scene.picture, Box.around(centre, self.next_size(query.size, size, peak)))
        colours = box_palette(scene.picture, centre, size)
        whereabouts = self._whereabouts(box, prior, scene.picture.size)
        looks = self._looks(peak, colours, look, 1.0 if held_back is None else float(held_back[peak.cell]))
        search = self._search(query, prior, looks, unexpected)
        evidence = Evidence(looks, Closely.of(look, box), whereabouts, search, self.history.past)
        new_scene = self._new_scene(scene) if prior.cut else 0.0
        score = self._chance(evidence, peak, new_scene)
        if math.dist(centre, prior.centre) > prior.reach:
            if score >= self._settings.redetect_threshold:
                self.distractors.add_far(centre)
            score *= self._settings.distractors.factor
        candidate = Candidate(query, response, online, peak, box, look, colours, evidence, new_scene, score)
        self.candidates.append(candidate)
        return candidate

    def _chance(self, evidence: Evidence, peak: Peak, new_scene: float) -> float:
        if not self._judge:
            return peak.match
        return chance(self._judge.log_odds(evidence) - self._settings.colours.new_scene_penalty * new_scene)

    def next_size(self, before: Array, found: Array, peak: Peak) -> Array:
        """The better the match, the further the size moves."""
        settings = self._settings
        return before + settings.size_rate * peak.penalised * (settings.size_gain * found - before)

    def _looks(self, peak: Peak, colours: Array, look: Look | None, factor: float) -> Looks:
        """`factor` is what the peak's scores were held back by, as those of a look-alike."""
        return Looks(
            siamese=log_odds(peak.siamese),
            online=log_odds(min(peak.online, 0.8)),
            first_online=factor * self.appearance.first_online_score(peak),
            runner_up=min(peak.runner_up / max(peak.siamese, 1e-6), 1),
            colours=self._colours.distance(colours),
            same=min(max(look.same, -_CERTAIN), _CERTAIN) if look else 0.0,
        )

    def _whereabouts(self, box: Box, prior: Prior, bounds: tuple[int, int]) -> Whereabouts:
        width, height = prior.size.tolist()
        return Whereabouts(
            step=distance(box.centre, prior.centre, prior.size),
            growth=change(width * height, box.w * box.h),
            reshaping=change(width / height, box.w / box.h),
            outside=min(max(-edge_margin(self.history.last_box, bounds), 0), 2.0) if prior.status.lost else 0,
        )

    def _search(self, query: Query, prior: Prior, looks: Looks, unexpected: bool) -> Search:
        return Search(
            was_lost=prior.status.lost,
            poor_frames=min(math.log1p(prior.status.poor_frames), 4),
            unexpected=unexpected,
            confirming=query.first,
            confirmed_same=looks.same if query.first else 0,
            cut=prior.cut,
        )

    def _new_scene(self, scene: Scene) -> float:
        unlikeness = self._scene_colours.distance(scene.thumbnail.palette)
        return min(max(unlikeness / self._settings.colours.same_scene - 1, 0), 1)

    def learn(self, scene: Scene, candidate: Candidate, box: Box) -> None:
        """Learn from the last candidate, which has been accepted with this box."""
        if candidate.peak.match > self._settings.colours.learn_threshold:
            self._colours.add(candidate.colours)
        self._scene_colours.add(scene.thumbnail.palette)
        self.appearance.learn(scene.picture, box.centre, box.size, candidate.query, candidate.peak)
        self.history.accept(candidate.evidence, candidate.peak.match)
        if candidate.score > _LIKELY:
            self.history.see(box, scene.picture.size)

    def learn_correction(self, scene: Scene, box: Box, prompted: bool) -> None:
        """Learn from a box that is known to be right. One that the user gave is `prompted`."""
        self._colours.add(box_palette(scene.picture, box.centre, box.size))
        self._scene_colours.add(scene.thumbnail.palette)
        self.appearance.learn_correction(scene.picture, box.centre, box.size, prompted)
        self.history.correct(box, scene.picture.size)
        self.distractors.clear()
