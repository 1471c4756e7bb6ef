"""The shipped models' scores on real video, through the commands."""

import json
import shutil
from pathlib import Path

import pytest

# They span the sources, and between them have rotation, occlusion, look-alikes, tiny targets and thermal frames.
VIDEOS = ["dtb-BMX3", "otb-Jogging-2", "otb-MotorRolling", "otb-Skiing", "tir-horse", "uav-wakeboard7", "vot-book"]


# Another processor's rounding can lose or keep a whole video, so `nano`, which is fast enough, is judged on all 33.
@pytest.mark.parametrize(
    ("model", "videos", "floor"),
    [("base", VIDEOS, 0.67), ("nano", None, 0.6), ("siamot", VIDEOS, 0.67), ("siamrfl", VIDEOS, 0.58)],
)
def test_success_on_real_video(cli, shared, model, videos, floor):
    videos = videos or [path.stem for path in (shared / "data/val").glob("*.mp4")]
    Path("truth").mkdir()
    for name in videos:
        labels = Path(shutil.copy(shared / f"data/val/{name}.txt", "truth"))
        box, video = labels.read_text().splitlines()[0], shared / f"data/val/{name}.mp4"
        cli("track", video, "--box", box, "--model", model, "-o", f"{model}/{name}.csv", check=True)
    report = json.loads(cli("score", "truth", model, "--json", check=True).out)
    assert report["videos"] == len(videos) and report["trackers"][model]["overall"]["auc"] >= floor
