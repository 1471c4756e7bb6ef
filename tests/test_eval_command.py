import json
import re
import shutil
from html.parser import HTMLParser
from importlib.metadata import version
from pathlib import Path

import cv2
import layouts
import msgspec
import numpy as np
import PIL.Image
import pytest

from siamtrack.core.spec import read_table
from siamtrack.evaluation.protocols import runner as running


def boxes(folder):
    return {path.name: path.read_text() for path in Path(folder).glob("*.txt")}


@pytest.fixture
def jobs(monkeypatch):
    """The sequences that were run in this process. One that is in `stop_at` is interrupted."""
    names, run_job = [], running.run_job

    def counted(factory, sequence, masks):
        if sequence.name in counted.stop_at:
            raise KeyboardInterrupt
        names.append(sequence.name)
        return run_job(factory, sequence, masks)

    counted.names, counted.stop_at = names, []
    monkeypatch.setattr(running, "run_job", counted)
    return counted


def test_processes_give_the_results_of_one_and_of_track(cli, videos, clip):
    out = cli("eval", videos, "-o", "many", "--workers", 2, check=True).out
    assert cli("eval", videos, "-o", "one", "--workers", 1).out == out
    assert all(word in out for word in ("Success AUC", "Precision", "fish0", "fish2", "Overall", "Rule: present"))
    assert boxes("many/base") == boxes("one/base")
    cli("track", clip.path, "--box", clip.box, "-o", "tracked/fish0.csv")
    report = json.loads(cli("score", videos, "tracked", "one/base", "--json").out)["trackers"]
    assert report["tracked"] == report["base"]


def test_a_run_resumes_but_never_takes_other_results_for_its_own(cli, videos, jobs):
    shutil.copytree(videos, "data")
    command = "eval", "data", "--workers", 1, "-o", "out"
    jobs.stop_at = ["fish2"]
    assert cli(*command).status == 130
    jobs.stop_at = []
    cli(*command, check=True)
    assert jobs.names == ["fish0", "fish1", "fish2"]

    first = boxes("out/base")
    Path("out/base/fish0.txt").write_text("1,1,1,1\n" * 24)
    Path("data/fish1.txt").write_text("100,100,50,50\n" * 24)
    cli(*command, check=True)
    assert jobs.names[3:] == ["fish0", "fish1"] and boxes("out/base")["fish0.txt"] == first["fish0.txt"]

    before = boxes("out/base")
    Path("slow.toml").write_text("size_rate = 0.1")
    cli(*command, "--settings", "slow.toml", check=True)
    shutil.copytree(Path(running.__file__).parents[2] / "zoo/siamrfl", "mine/base")
    cli(*command, "--model", "mine/base", check=True)
    assert len(jobs.names) == 11 and len(list(Path("out").iterdir())) == 3 and boxes("out/base") == before


def test_one_command_compares_models_opencv_and_any_object(cli, videos):
    Path("lazy.py").write_text(
        "class Lazy:\n def init(s, frame, box): s.box = box\n def update(s, frame): return True, s.box"
    )
    Path("data").mkdir()
    for path in videos.glob("fish[01].*"):
        shutil.copy(path, "data")
    models = "--model", "siamrfl", "opencv:MIL", "--model", "lazy:Lazy"
    report = json.loads(cli("eval", "data", *models, "--workers", 2, "--json", check=True).out)
    scores = {name: tracker["overall"]["auc"] for name, tracker in report["trackers"].items()}
    assert min(scores["siamrfl"], scores["opencv-mil"]) > scores["Lazy"] and len(report["differences"]) == 3
    assert cli("eval", "data", "--model", "opencv:nano").refused("nano=BACKBONE,NECKHEAD")
    assert cli("eval", "data", "--model", "lazy:Busy").refused("Busy")


def test_the_cut_away_protocol(cli, videos):
    layouts.otb(Path("data"), "Bright", 150)
    layouts.otb(Path("data"), "Dark", 150)
    for path in Path("data/Dark/img").iterdir():
        cv2.imwrite(str(path), 255 - cv2.imread(str(path)))
    # It finds the first frame's colour, wherever that is.
    Path("colour.py").write_text("""
import cv2
class Colour:
    def init(self, frame, box):
        self.colour = frame[int(box.y) + 15, int(box.x) + 18].astype(int)
    def update(self, frame):
        mask = (abs(frame - self.colour).max(2) < 40).astype("uint8")
        return mask.sum() > 100, cv2.boundingRect(mask)
class Still(Colour):
    def update(self, frame):
        return 0, 0, 5, 5
""")
    out = cli("eval", "data", "--cut-away", "--model", "colour:Colour", "colour:Still", "--json", "--workers", 1).out
    assert [list(each.values()) for each in json.loads(out)["trackers"].values()] == [[1, 0, 1], [0, 0, 0]]
    assert cli("eval", videos, "--cut-away", "--workers", 1).refused("150 frames")


def test_the_page_stands_alone_and_keeps_names_as_text(cli):
    name = "<b>_$a^$&"
    for sequence in ("Bolt2", "Coke"):
        layouts.otb(Path("data"), sequence, 3)
        for folder, shift in ((name, 1), ("other", 4)):
            layouts.write(Path(folder, f"{sequence}.txt"), layouts.rows(layouts.path_of(3) + shift))
    cli("score", "data", name, "other", "--report", "report", check=True)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        texts.append,
    )
    parser.feed(Path("report/report.html").read_text())
    assert {name, f"{name} - other", "Coke", "DEF"} <= set(texts) and not {"b", "script", "link"} & set(dict(tags))
    page = " ".join("".join(texts).split())
    assert "Tracking results: data Too few videos to tell the trackers apart" in page
    assert f"by siamtrack {version('siamtrack')}" in page and re.search(r"Scored on \d{4}-\d\d-\d\d", page)
    assert "centre is within 20 pixels" in page
    assert re.search(r"<td>Coke</td><td><strong>0\.\d+</strong></td><td>0", Path("report/report.html").read_text())
    assert [attributes["src"][:14] for tag, attributes in tags if tag == "img"] == ["data:image/png"] * 4
    for plot in ("success", "precision", "norm-precision", "attributes"):
        assert cv2.imread(f"report/{plot}.png").std() > 10 and Path(f"report/{plot}.pdf").read_bytes()[:4] == b"%PDF"


def test_heat_maps_are_drawn_of_a_target_that_stands_still(cli, clip):
    cli("heatmaps", clip.path, "--box", "205,151,17,50", "--frame", 10, "-o", "a.png", check=True)
    assert cv2.imread("a.png").std() > 10


def test_heat_maps_have_a_column_for_each_part(cli, clip):
    shapes = {}
    for model in ("base", "siamrfl"):
        cli(
            "heatmaps",
            clip.path,
            "--box",
            clip.box,
            "--frame",
            2,
            "--frame",
            9,
            "--model",
            model,
            "-o",
            "a.png",
            check=True,
        )
        shapes[model] = cv2.imread("a.png").shape
    assert shapes["base"][1] - shapes["siamrfl"][1] == 300  # the online branch's column
    assert cli("heatmaps", clip.path, "--box", clip.box, "--frame", 99, "-o", "a.png").refused("last frame, 23")


def test_tuning_resumes_holds_videos_out_and_writes_usable_settings(cli, videos, clip, jobs):
    command = "tune", videos, "--model", "siamrfl", "--workers", 1, "--trials"
    cli(*command, 2, "-o", "resumed.toml", check=True)
    tuned_on, (held_out,) = set(jobs.names[:4]), set(jobs.names[4:])
    assert len(tuned_on) == 2 and held_out not in tuned_on
    jobs.stop_at = list(tuned_on)
    assert cli(*command, 4, "-o", "resumed.toml").status == 130
    jobs.stop_at = []
    out = cli(*command, 4, "-o", "resumed.toml", check=True).out
    assert len(jobs.names) == 12 and held_out in out and not any(name in out for name in tuned_on)
    assert cli(*command, 4, "-o", "unbroken.json").out == out.replace("resumed.toml", "unbroken.json")
    settings = read_table(Path("resumed.toml"))
    assert settings == msgspec.json.decode(Path("unbroken.json").read_bytes())
    cli("track", clip.path, "--box", clip.box, "--model", "siamrfl", "--settings", "resumed.toml", check=True)


def test_tuning_keeps_its_trials_beside_an_output_of_any_name(cli, videos):
    output = Path("my runs/50%20 é?#.toml")
    cli("tune", videos, "--model", "nano", "--workers", 1, "--trials", 1, "-o", output, check=True)
    assert set(Path().rglob("*.*")) == {output, Path(f"{output}.trials")}


def test_large_is_evaluated_with_masks_tuned_and_timed(cli):
    for name in ("a", "b"):
        Path("data", name).mkdir(parents=True)
        masks = np.zeros((3, 120, 160), np.uint8)
        for frame, mask in enumerate(masks):
            mask[40:80, 50 + 3 * frame : 100 + 3 * frame] = 1
            picture = np.array([(90, 110, 90), (230, 120, 30)], np.uint8)[mask]
            PIL.Image.fromarray(picture).save(f"data/{name}/{frame}.png")
        np.savez(f"data/{name}.masks.npz", masks=masks)
        Path(f"data/{name}.txt").write_text("50,40,50,40\n53,40,50,40\n56,40,50,40\n")
    assert cli("eval", "data", "--masks", "--model", "siamot").refused("siamot gives no masks")
    large = "data", "--model", "large"
    report = json.loads(cli("eval", *large, "--masks", "--workers", 1, "--json", check=True).out)
    assert report["trackers"]["large"]["overall"]["j"] > 0.85
    cli("tune", *large, "--trials", 2, "--workers", 1, "-o", "tuned.toml", check=True)
    assert 0.3 <= read_table(Path("tuned.toml"))["segmenter"]["box_weight"] <= 1
    assert "Segmenter" in cli("bench", *large, "--only", "stages", "--frames", 2, check=True).out
