"""Time tracking beside decoding alone, and each kind of clip beside FFmpeg's own transcode at the same settings.

python benchmarks/pipeline.py VIDEO X,Y,W,H [MODEL]

It needs `ffmpeg` on the path. Keyframes are every 100th box of the forward run. Clips are of the first 900 frames.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from siamtrack.media import open_footage
from siamtrack.media.writing import DRAFT, FINAL
from siamtrack.rendering.framing import largest_window

KEYFRAME_SPACING = 100
CLIP_FRAMES = 900


class Cost(NamedTuple):
    wall: float
    processor: float


def run(*command):
    before = os.times()
    subprocess.run(list(map(str, command)), check=True, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    after = os.times()
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(after.elapsed - before.elapsed, processor)


def show(name, cost, reference):
    print(
        f"{name:<16}{cost.wall:>8.1f}{reference.wall:>10.1f}{cost.wall / reference.wall:>10.2f}"
        f"{cost.processor / reference.processor:>13.2f}",
        flush=True,
    )


def siamtrack(*arguments):
    return run(sys.executable, "-m", "siamtrack", *arguments)


def ffmpeg(video, *arguments):
    return run("ffmpeg", "-v", "error", "-y", "-i", video, *arguments)


def time_tracking(video, box, model, folder):
    """Returns the lines of the forward result."""
    result = folder / "result.csv"
    track = "track", video, "--model", model, "-o", result
    siamtrack(*track, "--box", box, "--stop", 1)  # so that no timed run has to compile the code
    decoding = ffmpeg(video, "-an", "-f", "null", "-")
    show("track", siamtrack(*track, "--box", box), decoding)
    lines = result.read_text().splitlines()
    header, *rows = lines
    last_box = ",".join(rows[-1].split(",")[3:7])
    show("--backward", siamtrack(*track, f"--box={last_box}", "--backward"), decoding)
    keyframes = folder / "keyframes.csv"
    keyframes.write_text("\n".join([header, *rows[:-1:KEYFRAME_SPACING], rows[-1]]))
    show("--keyframes", siamtrack(*track, "--keyframes", keyframes), decoding)
    show("track --render", siamtrack(*track, "--box", box, "--render", folder / "preview.mp4"), decoding)
    return lines


def time_clips(video, lines, folder):
    result = folder / "part.csv"
    result.write_text("\n".join(lines[: CLIP_FRAMES + 1]))
    clip = folder / "clip.mp4"
    width, height = largest_window(open_footage(video).size, 9 / 16)
    kinds = [
        ("--render", DRAFT, "null"),
        ("--blur", FINAL, "null"),
        ("--reframe", FINAL, f"crop={width}:{height}"),
        ("--stabilise", FINAL, "crop=ih:ih,scale=480:480"),
    ]
    for option, quality, shape in kinds:
        settings = "-vf", shape, "-c:a", "copy", "-preset", quality.preset, "-crf", quality.crf
        transcode = ffmpeg(video, "-frames:v", CLIP_FRAMES, *settings, clip)
        show(option, siamtrack("convert", video, result, option, clip), transcode)


def main(video, box, model="base"):
    print(f"{'':<16}{'seconds':>8}{'FFmpeg':>10}{'multiple':>10}{'by CPU time':>13}")
    with tempfile.TemporaryDirectory() as folder:
        print("Beside decoding alone")
        lines = time_tracking(video, box, model, Path(folder))
        print("Beside a transcode of the same size and settings")
        time_clips(video, lines, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
