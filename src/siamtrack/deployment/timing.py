"""Time trackers side by side: in one process, on the same decoded frames, taking turns."""

import cProfile
import inspect
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image
from siamtrack.engines import BatchEngine, Query
from siamtrack.evaluation.trackers.answers import read_answer
from siamtrack.evaluation.trackers.factories import AnyTracker
from siamtrack.imaging.warps import resize
from siamtrack.segmenter.model import Segmenter
from siamtrack.tracker import MultiTracker, Tracker
from siamtrack.tracking.anchor import Anchor
from siamtrack.tracking.appearance import Appearance
from siamtrack.tracking.attention import AttentionClassifier
from siamtrack.tracking.close_up import CloseUp
from siamtrack.tracking.coasting import Patch
from siamtrack.tracking.motion import MotionModel
from siamtrack.tracking.ridge import RidgeClassifier

TURN = 25  # frames
UHD = 3840, 2160
_STAGES: dict[str, list[Callable[..., object]]] = {  # the functions that do each
    "Crop": [Query.crop],
    "Network": [Query.run],
    "Template": [Appearance._encode],
    "Online": [Appearance.online_scores, RidgeClassifier.learn, AttentionClassifier.learn],
    "Motion": [MotionModel.predict, Anchor.follow, Anchor.__init__, Patch.follow, Patch.__init__],
    "Refiner": [CloseUp.look],
    "Segmenter": [Segmenter.encode, Segmenter.prompt, Segmenter.follow, Segmenter.remember],
}


class Timing(NamedTuple):
    update: float  # mean seconds
    init: float
    boxes: list[Array]  # for each video


def seconds(action: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def take_turns(trackers: Mapping[str, AnyTracker], videos: Iterable[tuple[Iterator[Image], Box]]) -> dict[str, Timing]:
    inits = defaultdict(list)
    updates = defaultdict(list)
    boxes = defaultdict(list)
    for frames, box in videos:
        first = next(frames)
        for name, tracker in trackers.items():
            inits[name].append(seconds(tracker.init, first, box))
            boxes[name].append([box])
        for turn in batched(frames, TURN, strict=False):
            for name, tracker in trackers.items():
                for frame in turn:
                    start = time.perf_counter()
                    answer = tracker.update(frame)
                    updates[name].append(time.perf_counter() - start)
                    boxes[name][-1].append(read_answer(answer).box)
    return {
        name: Timing(fmean(updates[name]), fmean(inits[name]), list(map(np.array, boxes[name]))) for name in trackers
    }


def stage_shares(tracker: Tracker, videos: Iterable[tuple[Iterator[Image], Box]]) -> dict[str, float]:
    """The share of an update that each stage takes, as a profiler sees it."""
    profile = cProfile.Profile()
    for frames, box in videos:
        tracker.init(next(frames), box)
        for frame in frames:
            profile.runcall(tracker.update, frame)
    by_code = {entry.code: entry.totaltime for entry in profile.getstats()}

    def share(functions: Iterable[Callable[..., object]]) -> float:
        return sum(by_code.get(function.__code__, 0) for function in functions) / by_code[Tracker.update.__code__]

    shares = {stage: share(functions) for stage, functions in _STAGES.items()}
    shares["Network"] -= shares["Crop"]  # a query's run includes its crop
    shares["Network"] += share(inspect.unwrap(engine.search_all) for engine in BatchEngine.__subclasses__())
    return shares | {"Rest": 1 - sum(shares.values())}


def by_size(tracker: Tracker, frames: list[Image], box: Box) -> dict[str, float]:
    """Mean seconds for the same target in its own frames, set into 4K frames, and enlarged with them to 4K."""
    height, width = frames[0].shape[:2]
    zoom = min(UHD[0] // width, UHD[1] // height)

    def in_4k(scale: int) -> Iterator[Image]:
        margins = (0, UHD[1] - scale * height), (0, UHD[0] - scale * width), (0, 0)
        return (np.pad(resize(frame, (scale * width, scale * height)), margins, "edge") for frame in frames)

    cases = {
        "As it is": (iter(frames), box),
        "In 4K": (in_4k(1), box),
        "Enlarged to 4K": (in_4k(zoom), Box(*(zoom * value for value in box))),
    }
    return {name: take_turns({name: tracker}, [video])[name].update for name, video in cases.items()}


def many_targets(single: Tracker, many: MultiTracker, frames: list[Image], box: Box, count: int) -> float:
    """The time for `count` targets together, over their time one after another."""
    boxes = [box._replace(x=box.x + 0.3 * number) for number in range(count)]
    alone = sum(take_turns({"": single}, [(iter(frames), each)])[""].update for each in boxes)
    many.init(frames[0], boxes)
    return fmean(seconds(many.update, frame) for frame in frames[1:]) / alone
