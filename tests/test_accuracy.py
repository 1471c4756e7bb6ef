"""The shipped models' scores on real video, through the commands."""

import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest

# They span the sources, and between them have rotation, occlusion, look-alikes, tiny targets and thermal frames.
VIDEOS = ["dtb-BMX3", "otb-Jogging-2", "otb-MotorRolling", "otb-Skiing", "tir-horse", "uav-wakeboard7", "vot-book"]


def scores_by_video(cli, folder, model):
    report = json.loads(cli("eval", folder, "--model", model, "--workers", 1, "--json", check=True).out)
    return [scores["auc"] for scores in report["trackers"][model]["videos"].values()]


# Another processor's rounding can lose or keep a whole video. One of 33 moves the mean by 0.027 at most.
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("model", "floor"), [("base", 0.65), ("nano", 0.595)])
def test_success_on_real_video(cli, shared, model, floor):
    scores = scores_by_video(cli, shared / "data/val", model)
    assert len(scores) == 33 and fmean(scores) >= floor


@pytest.mark.parametrize(("model", "floor"), [("siamot", 0.65), ("siamrfl", 0.56)])
def test_the_papers_models_on_a_few_videos_less_their_worst(cli, shared, model, floor):
    Path("few").mkdir()
    for name in VIDEOS:
        for suffix in (".mp4", ".txt"):
            shutil.copy(shared / f"data/val/{name}{suffix}", "few")
    _, *others = sorted(scores_by_video(cli, "few", model))
    assert len(others) == 6 and fmean(others) >= floor
