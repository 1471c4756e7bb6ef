"""Turn the network's response into a scored candidate for the target."""

import math
from typing import NamedTuple

from siamtrack.core.geometry import Array, Box
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine, Query, Response
from siamtrack.tracking.appearance import Appearance
from siamtrack.tracking.colours import box_palette
from siamtrack.tracking.confidence import Confidence, Evidence
from siamtrack.tracking.distractors import Distractors
from siamtrack.tracking.peaks import Peak, find_peak
from siamtrack.tracking.scene import Scene


class Prior(NamedTuple):
    """What is believed of the target before a pass of the network."""

    centre: Array
    size: Array
    lost: bool
    cut: bool  # whether there has been one since the target was seen
    reach: float = math.inf  # how far from `centre` it can be


class Candidate(NamedTuple):
    """The best box of one pass of the network, with all that led to it."""

    query: Query
    response: Response
    online: Array | None
    peak: Peak
    box: Box  # in the frame
    colours: Array
    evidence: Evidence
    score: float


class Observer:
    """Holds all that is known of how the target looks, and of what looks like it."""

    def __init__(self, engine: Engine, spec: ModelSpec, scene: Scene, centre: Array, size: Array) -> None:
        settings = spec.settings
        self._engine = engine
        self._settings = settings
        self.appearance = Appearance(engine, spec, scene.picture, centre, size)
        self.distractors = Distractors(settings.distractors)
        colours = box_palette(scene.picture, centre, size)
        self._confidence = Confidence(colours, scene.thumbnail.palette, settings.calibration, settings.colours)
        self.candidates: list[Candidate] = []  # those of the present frame

    def observe(self, scene: Scene, query: Query, prior: Prior, windowed: bool) -> Candidate:
        return self.score(scene, query, query.run(self._engine, scene.picture), prior, windowed)

    def score(self, scene: Scene, query: Query, response: Response, prior: Prior, windowed: bool) -> Candidate:
        online = self.appearance.online_scores(response)
        if self.distractors:
            factors = self.distractors.factors(query.centres(response), prior.centre, prior.size)
            response = response._replace(scores=response.scores * factors)
            if online is not None:
                online = online * factors.min(0)
        peak = find_peak(response, online, query.size * query.zoom, self._settings, windowed)
        centre = query.centre + peak.centre / query.zoom
        size = peak.size / query.zoom
        colours = box_palette(scene.picture, centre, size)
        evidence = self._confidence.evidence(peak, colours, scene.thumbnail.palette if prior.cut else None, prior.lost)
        score = self._confidence.score(peak, evidence)
        if math.dist(centre, prior.centre) > prior.reach:
            if score >= self._settings.redetect_threshold:
                self.distractors.add_far(centre)
            score *= self._settings.distractors.factor
        candidate = Candidate(query, response, online, peak, Box.around(centre, size), colours, evidence, score)
        self.candidates.append(candidate)
        return candidate

    def learn(self, scene: Scene, candidate: Candidate, centre: Array, size: Array) -> None:
        """Learn from the last candidate, which has been accepted with this centre and size."""
        self._confidence.learn(candidate.peak.match, candidate.colours, scene.thumbnail.palette)
        self.appearance.learn(scene.picture, centre, size, candidate.query, candidate.peak)

    def learn_correction(self, scene: Scene, centre: Array, size: Array, prompted: bool) -> None:
        """Learn from a box that is known to be right. One that the user gave is `prompted`."""
        self._confidence.learn(1.0, box_palette(scene.picture, centre, size), scene.thumbnail.palette)
        self.appearance.learn_correction(scene.picture, centre, size, prompted)
        self.distractors.clear()
