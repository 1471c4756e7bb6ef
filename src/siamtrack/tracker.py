"""The public trackers."""

from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, Literal

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import checked_box, warn_if_mostly_outside
from siamtrack.core.machine import cores
from siamtrack.engines import BatchEngine, Query, Response
from siamtrack.imaging.picture import Picture, Pictures
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.motion import View
from siamtrack.tracking.result import Result
from siamtrack.tracking.target import Look, Target
from siamtrack.zoo import Model, Name, find_model

MOST_THREADS = 256
MOST_TARGETS = 500


class _Loaded:
    def __init__(
        self,
        model: Name | Model = "base",
        *,
        threads: int | None = None,
        weights: Name | None = None,
        device: str = "cpu",
        channels: Literal["rgb", "bgr"] = "rgb",
        settings: Mapping[str, Any] | Name | None = None,
    ) -> None:
        """Load a model.

        Args:
            model: A shipped model's name, or the path of a model's folder.
            threads: The most CPU threads to use. The default is all cores.
            weights: A checkpoint to use in place of the model's own weights. It needs PyTorch.
            device: "cpu", or "cuda" or "cuda:N" with PyTorch.
            channels: The channel order of arrays. OpenCV's is "bgr".
            settings: Changes to the model's tracking settings, as a mapping or the path of a TOML or JSON file.
        """
        if channels not in ("rgb", "bgr"):
            raise InputError(f"channels must be 'rgb' or 'bgr', got {channels!r}")
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
            raise InputError(f"threads must be a whole number from 1 to {MOST_THREADS}, got {threads!r}")
        found = model if isinstance(model, Model) else find_model(model, weights, settings)
        self.spec, threads = found.spec, threads or cores()
        # A light network gains nothing from a second thread, so there the threads share out the targets instead.
        inner, self._threads = (threads, 1) if found.spec.network.backbone == "resnet50" else (1, threads)
        self._engine = found.engine(inner, device)
        self._bgr = channels == "bgr"
        self._pictures = Pictures(self._bgr)
        self._targets: dict[int, Target] = {}

    def _start(self, picture: Picture, box: Iterable[float]) -> tuple[Target, Result]:
        first = checked_box(box, *picture.size)
        warn_if_mostly_outside(first, *picture.size)
        return Target(self._engine, self.spec, View(picture), first), Result(first, 1.0, False)

    @cached_property
    def _helpers(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads - 1, "siamtrack")

    def _side_by_side(self, view: View) -> dict[int, Result]:
        """Helpers run the network, which needs no GIL. This thread does the rest, and helps when it would wait."""
        results: dict[int, Result] = {}
        waiting: deque[tuple[int, Query, Future[Response]]] = deque()
        with one_thread:
            for number, target in self._targets.items():
                if isinstance(aim := target.aim(view), Query):
                    waiting.append((number, aim, self._helpers.submit(aim.ask, self._engine, view.picture)))
                else:
                    results[number] = aim
            while waiting:
                stolen = not waiting[0][2].done() and waiting[-1][2].cancel()
                number, query, coming = waiting.pop() if stolen else waiting.popleft()
                response = query.ask(self._engine, view.picture) if stolen else coming.result()
                results[number] = self._targets[number].settle(view, query, response)
        return {number: results[number] for number in self._targets}

    def _in_one_batch(self, engine: BatchEngine, view: View) -> dict[int, Result]:
        aims = {number: target.aim(view) for number, target in self._targets.items()}
        responses = iter(engine.search_all(view.picture, [aim for aim in aims.values() if isinstance(aim, Query)]))
        return {
            number: self._targets[number].settle(view, aim, next(responses)) if isinstance(aim, Query) else aim
            for number, aim in aims.items()
        }

    def _update(self, frame: Any) -> dict[int, Result]:
        picture = self._pictures(frame)
        if not self._targets:
            return {}
        view = View(picture)
        if isinstance(self._engine, BatchEngine):
            return self._in_one_batch(self._engine, view)
        if min(self._threads, len(self._targets)) > 1:
            return self._side_by_side(view)
        return {number: target.update(view) for number, target in self._targets.items()}


class Tracker(_Loaded):
    """Follows one object through frames that the caller supplies: NumPy arrays or PIL images."""

    def init(self, frame: Any, box: Iterable[float]) -> Result:
        """Start on the object in `box` (x, y, w, h), forgetting any earlier one. Returns that box as a result."""
        pictures = Pictures(self._bgr)
        self._targets[0], result = self._start(pictures(frame), box)
        self._pictures = pictures
        return result

    def update(self, frame: Any) -> Result:
        """Find the object in the next frame."""
        if not self._targets:
            raise InputError("call init with a frame and a box before update")
        return self._update(frame)[0]

    @property
    def looks(self) -> list[Look]:
        """The passes of the network in the last update, with their score maps."""
        return self._targets[0].looks if self._targets else []


class MultiTracker(_Loaded):
    """Follows many objects with one model. Each gets the boxes that a `Tracker` of its own would give."""

    _next_id = 0

    def __len__(self) -> int:
        return len(self._targets)

    @property
    def ids(self) -> list[int]:
        return list(self._targets)

    def init(self, frame: Any, boxes: Iterable[Iterable[float]]) -> dict[int, Result]:
        """Forget all targets and start on `boxes`, which get the ids 0, 1 and so on."""
        pictures, boxes = Pictures(self._bgr), list(boxes)
        check_target_count(len(boxes))
        picture = pictures(frame)
        started = [self._start(picture, box) for box in boxes]
        self._pictures, self._next_id = pictures, len(boxes)
        self._targets = {number: target for number, (target, _) in enumerate(started)}
        return {number: result for number, (_, result) in enumerate(started)}

    def add(self, frame: Any, box: Iterable[float]) -> int:
        """Start on one more object in `frame`, and return its id. It is first looked for in the next update."""
        check_target_count(len(self) + 1)
        self._targets[self._next_id] = self._start(self._pictures(frame), box)[0]
        self._next_id += 1
        return self._next_id - 1

    def remove(self, target: int) -> None:
        if self._targets.pop(target, None) is None:
            raise InputError(f"there is no target {target!r}")

    def clear(self) -> None:
        """Forget all targets."""
        self._targets, self._pictures, self._next_id = {}, Pictures(self._bgr), 0

    def update(self, frame: Any) -> dict[int, Result]:
        """Find every target in the next frame. The results are by id."""
        return self._update(frame)


def check_target_count(targets: int) -> None:
    if targets > MOST_TARGETS:
        raise InputError(f"{targets} targets are over the limit of {MOST_TARGETS}")
