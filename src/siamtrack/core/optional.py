"""OpenCV, which siamtrack never installs: its several builds overwrite each other, and the choice is the user's."""

from types import ModuleType

from siamtrack.core.errors import InputError, reason

OLDEST_OPENCV = 4, 10


def require_opencv(purpose: str, build: str = "opencv-python-headless") -> ModuleType:
    """Import OpenCV, or say what to install. `build` is the smallest one that serves the purpose."""
    try:
        import cv2
    except ModuleNotFoundError:
        raise InputError(f"{purpose} needs OpenCV, which is not installed: run pip install {build}") from None
    except ImportError as error:
        raise InputError(f"{purpose} needs OpenCV, which fails to load ({reason(error)}): try {build}") from None
    version = getattr(cv2, "__version__", None)
    if version is None:  # what is left when one of two builds is uninstalled
        raise InputError(f"{purpose} needs OpenCV, whose install is broken: run pip install --force-reinstall {build}")
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_OPENCV:
        oldest = ".".join(map(str, OLDEST_OPENCV))
        raise InputError(f"{purpose} needs OpenCV {oldest} or later, and this is {version}: upgrade the build you have")
    return cv2
