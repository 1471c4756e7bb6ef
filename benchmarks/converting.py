"""Time `siamtrack convert` on a million rows, from CSV to each format and back, with its peak memory. Linux only.

python benchmarks/converting.py [FORMAT...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import numpy as np

FRAMES, TARGETS = 20_000, 50
NAMES = {"csv": "a.csv", "jsonl": "a.jsonl", "mot": "a.txt", "cvat": "a.xml", "coco": "a.json", "yolo": "a.zip"}


def write_inputs():
    with av.open("video.mp4", "w") as container:
        stream = container.add_stream("h264", 30, {"preset": "ultrafast"}, width=128, height=128)
        for _ in range(FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((192, 128), np.uint8), "yuv420p")))
        container.mux(stream.encode())
    random = np.random.default_rng(0)
    with Path("rows.csv").open("w") as file:
        file.write("frame,time,id,x,y,w,h,score,lost,label\n")
        for frame in range(FRAMES):
            for target, (x, y, w, h) in enumerate(random.uniform(10, 60, (TARGETS, 4)).tolist()):
                file.write(
                    f"{frame},{frame / 30:.6f},{target},{x:.3f},{y:.3f},{w:.3f},{h:.3f},0.9,0,kind {target % 5}\n"
                )


def measure(source, name, kind):
    command = [sys.executable, "-m", "siamtrack", "convert", "video.mp4", source, "-o", name, "--format", kind]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert not status
    print(
        f"{source} to {name}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        for kind in sys.argv[1:] or NAMES:
            measure("rows.csv", NAMES[kind], kind)
            if kind == "yolo":  # any other format would need its boxes linked, which takes as long as tracking
                measure(NAMES[kind], "back.zip", kind)
            elif kind != "csv":
                measure(NAMES[kind], "back.csv", "csv")
