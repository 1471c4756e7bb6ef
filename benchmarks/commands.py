"""Time every command and output on one video, each once from its launch, with its peak memory.

python benchmarks/commands.py VIDEO X,Y,W,H [PATTERN]

PATTERN is a regular expression that picks some by their names. Outputs are converted from `base`'s result with masks.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KEYFRAME_SPACING = 100
FORMATS = "jsonl", "mot", "cvat", "coco", "yolo", "yolo-seg", "yolo-obb", "masks", "project"


def run(name, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "siamtrack", *arguments], stderr=subprocess.PIPE, text=True)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name}: {errors}")
    print(f"{name:<32}{time.perf_counter() - start:>8.1f} s{usage.ru_maxrss // 1000:>6} MB", flush=True)


def tracking(video, box, last_box):
    for model in "nano", "base", "large":
        track = "track", video, "--model", model, "-o", "out.csv"
        yield f"{model} track", *track, f"--box={box}"
        yield f"{model} --masks", *track, f"--box={box}", "--masks"
        yield f"{model} --backward", *track, f"--box={last_box}", "--backward"
        yield f"{model} --keyframes", *track, "--keyframes", "keyframes.csv"


def outputs(video):
    convert = "convert", video, "result.csv"
    for kind in FORMATS:
        yield f"convert to {kind}", *convert, "-o", kind, "--format", kind
    for option in "--render", "--blur", "--reframe", "--stabilise":
        yield f"convert {option}", *convert, option, "clip.mp4"
    yield "convert --motion", *convert, "--motion", "motion.csv"
    yield "convert --moving-camera", *convert, "--motion", "motion.csv", "--moving-camera"
    yield "convert --plot", *convert, "--plot", "plot.png"
    yield "dataset --step 10", "dataset", "--video", video, "result.csv", "--step", "10", "-o", "dataset"


def main(video, box, pattern=""):
    video = str(Path(video).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run("base --masks", "track", video, f"--box={box}", "--masks", "-o", "result.csv")
        _, *rows = (line.split(",") for line in Path("result.csv").read_text().splitlines())
        keys = [",".join([row[0], *row[3:7]]) for row in [*rows[:-1:KEYFRAME_SPACING], rows[-1]]]
        Path("keyframes.csv").write_text("\n".join(["frame,x,y,w,h", *keys]))
        for name, *arguments in [*outputs(video), *tracking(video, box, ",".join(rows[-1][3:7]))]:
            if re.search(pattern, name) and name != "base --masks":
                run(name, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
