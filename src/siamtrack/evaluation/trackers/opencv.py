"""OpenCV's trackers, for comparison. OpenCV is imported only when one of them is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from siamtrack.core.errors import InputError, RunError, reason
from siamtrack.core.geometry import Box, Image
from siamtrack.core.optional import require_opencv

PREFIX = "opencv:"
_PLAIN = "opencv-python-headless"
_CONTRIB = "opencv-contrib-python-headless"


class _Kind(NamedTuple):
    class_name: str
    build: str  # the smallest that has it
    files: tuple[str, ...] = ()  # the parameters that name its model files


_KINDS = {
    "csrt": _Kind("TrackerCSRT", _CONTRIB),
    "kcf": _Kind("TrackerKCF", _CONTRIB),
    "mil": _Kind("TrackerMIL", _PLAIN),
    "nano": _Kind("TrackerNano", _PLAIN, ("backbone", "neckhead")),
    "vit": _Kind("TrackerVit", _PLAIN, ("net",)),
}


class OpenCVChoice(NamedTuple):
    """One of OpenCV's trackers, with its model files."""

    kind: str
    files: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        return f"opencv-{self.kind}"

    def check(self) -> str:
        """Refuse a tracker that the installed OpenCV lacks. Return OpenCV's version."""
        class_name, build, _ = _KINDS[self.kind]
        cv2 = require_opencv(PREFIX + self.kind, build)
        if not hasattr(cv2, class_name):
            raise InputError(f"this OpenCV has no {class_name}: uninstall it, and run pip install {build}")
        return cv2.__version__


def is_opencv(text: str) -> bool:
    return text.lower().startswith(PREFIX)


def parse_opencv(text: str) -> OpenCVChoice:
    """`opencv:csrt`, or a kind with its model files: `opencv:nano=BACKBONE.onnx,HEAD.onnx`."""
    kind, _, names = text[len(PREFIX) :].partition("=")
    choice = OpenCVChoice(kind.lower(), tuple(Path(name).absolute() for name in names.split(",") if name))
    if choice.kind not in _KINDS or len(choice.files) != len(_KINDS[choice.kind].files):
        forms = (f"{name}={','.join(each.files).upper()}".rstrip("=") for name, each in _KINDS.items())
        raise InputError(f"unknown OpenCV tracker {text!r}: after {PREFIX} give one of {'  '.join(forms)}")
    return choice


def installed_classics() -> list[OpenCVChoice]:
    """CSRT and KCF, if the user has an OpenCV with them."""
    classics = [OpenCVChoice("csrt"), OpenCVChoice("kcf")]
    try:
        for choice in classics:
            choice.check()
    except InputError:
        return []
    return classics


class OpenCVTracker:
    """They take BGR frames and whole pixels. A failed update repeats the last box."""

    def __init__(self, choice: OpenCVChoice, bgr: bool = False, threads: int = 1) -> None:
        choice.check()
        self._cv2 = require_opencv(choice.name)
        self._cv2.setNumThreads(threads)
        self._bgr = bgr
        kind = _KINDS[choice.kind]
        self._class = getattr(self._cv2, kind.class_name)
        self._parameters = getattr(self._cv2, f"{kind.class_name}_Params")()
        for field, path in zip(kind.files, choice.files, strict=True):
            setattr(self._parameters, field, str(path))

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except self._cv2.error as error:
            raise RunError(reason(error)) from None

    def _as_bgr(self, frame: Image) -> Image:
        return frame if self._bgr else self._cv2.cvtColor(frame, self._cv2.COLOR_RGB2BGR)

    def init(self, frame: Image, box: Box) -> None:
        x, y, w, h = map(round, box)
        self._box = box
        with self._plain_errors():
            self._tracker = self._class.create(self._parameters)
            self._tracker.init(self._as_bgr(frame), (x, y, max(w, 1), max(h, 1)))

    def update(self, frame: Image) -> tuple[bool, Box]:
        with self._plain_errors():
            found, box = self._tracker.update(self._as_bgr(frame))
        if found:
            self._box = Box(*box)
        return found, self._box
