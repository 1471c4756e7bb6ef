"""Single-object visual tracking: a video and one box in, a box per frame out."""

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.detections import to_detections
from siamtrack.tracker import MultiTracker, Tracker
from siamtrack.tracking.result import Result

__all__ = ["Box", "InputError", "MultiTracker", "Result", "Tracker", "to_detections"]
