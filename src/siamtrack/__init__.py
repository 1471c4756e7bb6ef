"""Single-object visual tracking: a video and one box in, a box per frame out."""

from siamtrack.detections import to_detections
from siamtrack.errors import InputError
from siamtrack.geometry import Box
from siamtrack.tracker import MultiTracker, Tracker
from siamtrack.tracking.target import Result

__all__ = ["Box", "InputError", "MultiTracker", "Result", "Tracker", "to_detections"]
