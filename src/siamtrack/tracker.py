"""The public trackers."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from siamtrack.core.errors import InputError
from siamtrack.core.machine import cores
from siamtrack.imaging.picture import Picture, Pictures
from siamtrack.segmenter.outliner import Outliner
from siamtrack.tracking.observer import Candidate
from siamtrack.tracking.parts import Parts, Prompt, TrackedObject
from siamtrack.tracking.result import Result
from siamtrack.tracking.scene import Scene
from siamtrack.tracking.scheduling import Scheduler
from siamtrack.zoo import Model, Name, find_model

MOST_THREADS = 256
MOST_TARGETS = 500
Numbers = Iterable[float]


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
        masks: bool = False,
    ) -> None:
        """Load a model.

        Args:
            model: A shipped model's name, or the path of a model's folder.
            threads: The most CPU threads to use. The default is all cores.
            weights: A checkpoint to use in place of the model's own weights, which needs PyTorch. For `large`, a local
                copy of the segmenter's weights.
            device: "cpu", or "cuda" or "cuda:N" with PyTorch.
            channels: The channel order of arrays. OpenCV's is "bgr".
            settings: Changes to the model's tracking settings, as a mapping or the path of a TOML or JSON file.
            masks: Whether every result has a mask. `large` has the best.
        """
        if channels not in ("rgb", "bgr"):
            raise InputError(f"channels must be 'rgb' or 'bgr', got {channels!r}")
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= MOST_THREADS):
            raise InputError(f"threads must be a whole number from 1 to {MOST_THREADS}, got {threads!r}")
        found = find_model(model, weights, settings)
        if masks and not found.spec.gives_masks:
            raise InputError(f"model {found.name} gives no masks: use nano, base or large")
        threads = threads or cores()
        # Where one pass of the network gains nothing from a second thread, the threads share out the targets instead.
        multithreaded = found.spec.network.traits.multithreaded
        engine = found.engine(threads if multithreaded else 1, device)
        self._scheduler = Scheduler(engine, 1 if multithreaded else threads)
        refiner = found.refiner() if masks or found.spec.settings.refiner.boxes else None
        self._parts = Parts(found.spec, engine, refiner, found.segmenter(threads, device), masks)
        self.spec = found.spec
        self.masks = masks
        self._bgr = channels == "bgr"
        self._pictures = Pictures(self._bgr)
        self._objects: dict[int, TrackedObject] = {}

    def outliner(self, frame: Any) -> Outliner:
        """Outlines objects in this frame from boxes and clicks, without tracking them. It needs a segmenter."""
        return self._parts.outliner(Pictures(self._bgr)(frame))

    def _start(
        self, picture: Picture, box: Numbers | None, point: Numbers | None = None, mask: Any = None
    ) -> TrackedObject:
        return TrackedObject(self._parts, Scene(picture), Prompt.read(self._parts, picture, box, point, mask))

    def _correct(
        self, target: TrackedObject, frame: Any, box: Numbers | None, point: Numbers | None, mask: Any
    ) -> Result:
        picture = self._pictures(frame)
        target.correct(Scene(picture), Prompt.read(self._parts, picture, box, point, mask))
        return target.result

    def _update(self, frame: Any) -> dict[int, Result]:
        scene = Scene(self._pictures(frame))
        self._scheduler.update([each.siamese for each in self._objects.values()], scene)
        return {number: each.refine(scene) for number, each in self._objects.items()}


class Tracker(_Loaded):
    """Follows one object through frames that the caller supplies: NumPy arrays or PIL images."""

    def init(self, frame: Any, box: Numbers | None = None, *, point: Numbers | None = None, mask: Any = None) -> Result:
        """Start on the object in `box` (x, y, w, h), under `point` (x, y) or in `mask`, forgetting any earlier one."""
        pictures = Pictures(self._bgr)
        self._objects[0] = self._start(pictures(frame), box, point, mask)
        self._pictures = pictures
        return self._objects[0].result

    def update(self, frame: Any) -> Result:
        """Find the object in the next frame."""
        self._check_started("update")
        return self._update(frame)[0]

    def correct(
        self, frame: Any, box: Numbers | None = None, *, point: Numbers | None = None, mask: Any = None
    ) -> Result:
        """Say where the object is in this frame. Unlike `init`, it keeps what has been learned."""
        self._check_started("correct")
        return self._correct(self._objects[0], frame, box, point, mask)

    @property
    def candidates(self) -> list[Candidate]:
        """The passes of the Siamese network in the last update, with their score maps."""
        return self._objects[0].siamese.candidates if self._objects else []

    def _check_started(self, method: str) -> None:
        if not self._objects:
            raise InputError(f"call init with a frame and a box before {method}")


class MultiTracker(_Loaded):
    """Follows many objects with one model. Each gets the boxes that a `Tracker` of its own would give."""

    _next_id = 0

    def __len__(self) -> int:
        return len(self._objects)

    @property
    def ids(self) -> list[int]:
        return list(self._objects)

    def init(self, frame: Any, boxes: Iterable[Numbers]) -> dict[int, Result]:
        """Forget all targets and start on `boxes`, which get the ids 0, 1 and so on."""
        boxes = list(boxes)
        check_target_count(len(boxes))
        pictures = Pictures(self._bgr)
        picture = pictures(frame)
        self._objects = {number: self._start(picture, box) for number, box in enumerate(boxes)}
        self._pictures = pictures
        self._next_id = len(boxes)
        return {number: each.result for number, each in self._objects.items()}

    def add(self, frame: Any, box: Numbers | None = None, *, point: Numbers | None = None, mask: Any = None) -> int:
        """Start on one more object in `frame`, and return its id. It is first looked for in the next update."""
        check_target_count(len(self) + 1)
        self._objects[self._next_id] = self._start(self._pictures(frame), box, point, mask)
        self._next_id += 1
        return self._next_id - 1

    def correct(
        self, target: int, frame: Any, box: Numbers | None = None, *, point: Numbers | None = None, mask: Any = None
    ) -> Result:
        """Say where one target is in this frame, keeping what has been learned of it."""
        return self._correct(self._find(target), frame, box, point, mask)

    def result(self, target: int) -> Result:
        """A target's latest result."""
        return self._find(target).result

    def remove(self, target: int) -> None:
        self._find(target)
        del self._objects[target]

    def clear(self) -> None:
        """Forget all targets."""
        self._objects = {}
        self._pictures = Pictures(self._bgr)
        self._next_id = 0

    def update(self, frame: Any) -> dict[int, Result]:
        """Find every target in the next frame. The results are by id."""
        return self._update(frame)

    def _find(self, target: int) -> TrackedObject:
        if target not in self._objects:
            raise InputError(f"there is no target {target!r}")
        return self._objects[target]


def check_target_count(targets: int) -> None:
    if targets > MOST_TARGETS:
        raise InputError(f"{targets} targets are over the limit of {MOST_TARGETS}")
