"""Time `large`'s masks beside transformers' SAM 2.1 tiny in float32, taking turns in one process.

    python benchmarks/segmenter.py VIDEO X,Y,W,H THREADS

SAM 2.1 gets the first frames, and is timed once its memory is full. After each of those, `large` is timed on its share
of the first 240 frames, with every mask made at the frame's size.
"""

import statistics
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers import Sam2VideoInferenceSession

from siamtrack import Box, Tracker
from siamtrack.formats.boxes import parse_box
from siamtrack.imaging.picture import ArrayPicture
from siamtrack.media import open_footage
from siamtrack.networks.sam import PUBLISHED_SIDE, load_sam
from siamtrack.zoo import find_model

FILLING = 7  # frames
TURNS = 3

frames = [frame.image for frame in islice(open_footage(Path(sys.argv[1])), 241)]
box = Box(*parse_box(sys.argv[2]))
threads = int(sys.argv[3])
torch.set_num_threads(threads)
height, width = frames[0].shape[:2]

sam = load_sam(find_model("large").segmenter_weights())
session = Sam2VideoInferenceSession(video_height=height, video_width=width, dtype=torch.float32)
corners = np.array([box[:2], box.centre + box.size / 2]) * PUBLISHED_SIDE / (width, height)
prompt = {"point_coords": torch.tensor(corners).float()[None, None], "point_labels": torch.tensor([[[2, 3]]])}
session.add_point_inputs(session.obj_id_to_idx(0), 0, prompt)
session.obj_with_new_inputs = [0]


def sam_seconds(frame):
    """The network alone, without the resizing."""
    square = ArrayPicture(frame).scaled((PUBLISHED_SIDE, PUBLISHED_SIDE))
    pixels = torch.tensor((square / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD).float().permute(2, 0, 1)
    start = time.perf_counter()
    sam(session, frame=pixels)
    return time.perf_counter() - start


def large_seconds(frame):
    start = time.perf_counter()
    tracker.update(frame).mask.any()
    return time.perf_counter() - start


# Without holding, the segmenter runs on every frame even where nothing moves.
tracker = Tracker("large", masks=True, threads=threads, settings={"hold": False})
tracker.init(frames[0], box)
for frame in frames[:FILLING]:
    sam_seconds(frame)
theirs = []
ours = []
for turn, numbers in enumerate(np.array_split(np.arange(1, len(frames)), TURNS)):
    theirs.append(sam_seconds(frames[FILLING + turn]))
    ours += [large_seconds(frames[number]) for number in numbers]
print(f"SAM 2.1: {statistics.fmean(theirs):.2f} s a frame. large: {1e3 * statistics.fmean(ours):.0f} ms.")
print(f"large has {statistics.fmean(theirs) / statistics.fmean(ours):.1f} times the rate on {threads} threads.")
