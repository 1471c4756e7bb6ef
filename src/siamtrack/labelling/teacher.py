"""Track picked objects through a clip, and keep the tracks that come back to their start when run backwards."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from siamtrack.core.geometry import Box, iou
from siamtrack.imaging.picture import Picture
from siamtrack.labelling.clips import FEWEST_FRAMES
from siamtrack.labelling.picking import picks
from siamtrack.labelling.proposals import Proposal, propose
from siamtrack.tracking.parts import Parts, Prompt, TrackedObject
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.scheduling import Scheduler
from siamtrack.zoo import Model

_CONFIRMED = 0.6  # the overlap of a proposal's box with that of its outline in a crop of its own
_LEAST_SCORE = 0.6
_LEAST_AGREEMENT = 0.6  # the overlap of a frame's box with its mask's bounds
_LARGEST_GROWTH = 2.0  # of a box's area from one frame to the next, either way
_FADED = 0.3  # of the first frame's contrast. Plain sky that an object has left would pass every other check
_ON_THE_WAY = 0.3  # the overlap of the backward track with the forward one, in every frame
_AT_THE_START = 0.6  # and in the first


class Track(NamedTuple):
    kind: str
    results: list[Result]  # from the clip's first frame on
    overlap: float  # of the backward track's last box with the first box. It is 0 if that track strayed on the way

    @property
    def came_back(self) -> bool:
        return self.overlap >= _AT_THE_START


def is_sound(result: Result, before: Result) -> bool:
    """Whether a result is fit to be a label. One that has jumped to a part or to the whole is not."""
    mask = result.compact_mask
    if result.lost or result.score < _LEAST_SCORE or mask is None or mask.box is None:
        return False
    growth = result.box.size.prod() / before.box.size.prod()
    return bool(1 / _LARGEST_GROWTH < growth < _LARGEST_GROWTH and iou(result.box, mask.box) >= _LEAST_AGREEMENT)


def contrast(picture: Picture, box: Box) -> float:
    """The spread of the colours in a box and just round it."""
    window = Box.around(box.centre, box.size * 1.3)
    return float(picture.sample(window, (32, 32), picture.mean_colour()).std((0, 1)).max())


def overlap_at_start(forward: list[Result], backward: Iterator[Result]) -> float:
    """`backward` starts at the last frame but one, and is read no further than it stays with `forward`."""
    overlap = 0.0
    for there, back in zip(forward[-2::-1], backward, strict=True):
        overlap = 0.0 if back.lost else float(iou(there.box, back.box))
        if overlap < _ON_THE_WAY:
            return 0.0
    return overlap


class Teacher:
    """One loaded model proposes the objects, tracks them with masks, and tracks them back."""

    def __init__(self, model: Model, device: str) -> None:
        engine = model.engine(1, device)
        segmenter = model.segmenter(1, device)
        assert segmenter
        self._segmenter = segmenter
        self._scheduler = Scheduler(engine, 1)
        self._with_masks = Parts(model.spec, engine, model.refiner(), segmenter, masks=True)
        self._boxes_only = replace(self._with_masks, masks=False)  # which skips the segmenter in steady frames

    def label(self, pictures: list[Picture], objects: int) -> list[Track]:
        """A track for each object that was tried. One that fails at once costs little, so another takes its place."""
        scenes = [Scene(picture) for picture in pictures]
        tracks = []
        for proposal, kind in islice(picks(propose(self._segmenter, pictures)), 2 * objects):
            if prompt := self._confirm(proposal, pictures[0]):
                tracks.append(self.track(kind, prompt, scenes))
            if len([track for track in tracks if len(track.results) >= FEWEST_FRAMES]) == objects:
                break
        return tracks

    def track(self, kind: str, prompt: Prompt, scenes: list[Scene]) -> Track:
        """Forwards for as long as the results are sound, and then back from the last box alone."""
        run = self._run(self._with_masks, prompt, scenes)
        forward = [next(run)]
        least_contrast = _FADED * contrast(scenes[0].picture, prompt.box)
        for scene, result in zip(scenes[1:], run, strict=True):
            if not is_sound(result, forward[-1]) or contrast(scene.picture, result.box) < least_contrast:
                break
            forward.append(result)
        if len(forward) < FEWEST_FRAMES:
            return Track(kind, forward, 0.0)
        way_back = scenes[len(forward) - 1 :: -1]
        end = Prompt.read(self._boxes_only, way_back[0].picture, forward[-1].box, None, None)
        backward = islice(self._run(self._boxes_only, end, way_back), 1, None)
        return Track(kind, forward, overlap_at_start(forward, backward))

    def _confirm(self, proposal: Proposal, picture: Picture) -> Prompt | None:
        """Outline it again from its box, in a crop of its own. A mere patch of texture comes out differently."""
        crop, segment = self._with_masks.outliner(picture).segment(proposal.box)
        mask = segment.mask(picture.size)
        if mask.box is None or iou(mask.box, proposal.box) < _CONFIRMED:
            return None
        return Prompt(mask.box, outline=(crop, segment))

    def _run(self, parts: Parts, prompt: Prompt, scenes: list[Scene]) -> Iterator[Result]:
        """The result of each scene, the first too. A scene is tracked only when its result is asked for."""
        target = TrackedObject(parts, scenes[0], prompt)
        yield target.result
        for scene in scenes[1:]:
            self._scheduler.update([target.siamese], scene)
            yield target.refine(scene)
