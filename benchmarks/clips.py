"""Time each kind of clip beside FFmpeg's own transcode at the same settings, and reading backwards beside decoding.

python benchmarks/clips.py VIDEO RESULT.csv

It needs `ffmpeg` on the path, and a result that covers the whole video.
"""

import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from siamtrack.media import open_footage
from siamtrack.media.writing import DRAFT, FINAL


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start


def main(video, result):
    ffmpeg = "ffmpeg", "-v", "error", "-y", "-i", video
    decoding = seconds(*ffmpeg, "-an", "-f", "null", "-")
    start = time.perf_counter()
    footage = open_footage(video)
    deque(footage.backwards(0, len(footage.times)), 0)
    backwards = time.perf_counter() - start
    print(f"reading backwards: {backwards:.1f} s, {backwards / decoding:.2f} times decoding alone")
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        for quality, options in [(DRAFT, ["--render"]), (FINAL, ["--blur", "--reframe", "--stabilise"])]:
            transcode = seconds(*ffmpeg, "-c:a", "copy", "-preset", quality.preset, "-crf", quality.crf, clip)
            for option in options:
                own = seconds(sys.executable, "-m", "siamtrack", "convert", video, result, option, clip)
                print(f"{option}: {own:.1f} s, {own / transcode:.2f} times FFmpeg's transcode")


if __name__ == "__main__":
    main(*sys.argv[1:])
