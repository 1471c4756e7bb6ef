"""Time `update` beside OpenCV's TrackerNano: the same decoded frames, one thread, taking turns in one process.

python benchmarks/update_time.py VIDEOS BACKBONE.onnx HEAD.onnx [MODEL...]
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import cv2

from siamtrack import Tracker
from siamtrack.datasets.videos import read_videos

if __name__ == "__main__":
    folder, backbone, head, *models = sys.argv[1:]
    cv2.setNumThreads(1)
    parameters = cv2.TrackerNano_Params()
    parameters.backbone, parameters.neckhead = backbone, head
    trackers = {name: Tracker(name, threads=1, channels="bgr") for name in models or ["base"]}
    trackers["TrackerNano"] = cv2.TrackerNano.create(parameters)
    inits, updates = defaultdict(list), defaultdict(list)
    for sequence in read_videos(Path(folder)).sequences:
        first, *rest = (cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR) for frame in sequence.frames())
        for name, tracker in trackers.items():
            start = time.perf_counter()
            tracker.init(first, [round(value) for value in sequence.boxes[0]])
            inits[name].append(time.perf_counter() - start)
            for frame in rest:
                start = time.perf_counter()
                tracker.update(frame)
                updates[name].append(time.perf_counter() - start)
    for name, times in updates.items():
        ratio = fmean(times) / fmean(updates["TrackerNano"])
        print(f"{name}: update {1000 * fmean(times):.2f} ms ({ratio:.2f} x), init {1000 * fmean(inits[name]):.0f} ms")
