"""Each layout, from its files through `eval` to `score`."""

import json
import shutil
import zipfile
from pathlib import Path

import layouts
import numpy as np
import pytest

from siamtrack.datasets.benchmarks import open_dataset

ROOT = Path("data")


@pytest.mark.parametrize(
    ("benchmark", "write", "name", "result", "rule", "attribute"),
    [
        ("otb100", layouts.otb, "Bolt2", "Bolt2.txt", "matlab", "DEF"),
        ("uav123", layouts.uav123, "bike1", "bike1.txt", "matlab", "SOB"),
        ("lasot", layouts.lasot, "airplane-1", "airplane-1.txt", "matlab", "POC"),
        ("nfs30", layouts.nfs, "made_up", "made_up.txt", "matlab", None),
        ("got10k", layouts.got10k, "GOT-10k_Val_000001", "{0}/{0}_001.txt", "got10k", "vehicle"),
        ("vot2019", layouts.vot, "ants1", "baseline/{0}/{0}_001.txt", "vot", "occlusion"),
    ],
)
def test_a_layout_is_recognised_run_saved_and_scored_without_frames(
    cli, benchmark, write, name, result, rule, attribute
):
    write(ROOT, name, 14)
    report = json.loads(cli("eval", ROOT, "--workers", 1, "--json", check=True).out)
    assert (report["benchmark"], report["rule"], report["partial"]) == (benchmark, rule, True)
    scores = report["trackers"]["base"]
    assert next(value for value in scores["overall"].values() if value is not None) > 0.6
    assert attribute is None or attribute in scores["attributes"]
    assert len(Path("results/data/base", result.format(name)).read_text().splitlines()) == 14

    for frame in ROOT.rglob("*.jpg"):
        frame.unlink()
    assert json.loads(cli("score", ROOT, "results/data/base", "--json").out) == report
    text = cli("score", ROOT, "results/data/base", "--benchmark", benchmark.upper()).out
    assert f"Rule: {rule}" in text and "PARTIAL: this copy lacks" in text
    assert cli("eval", ROOT).refused("no video can be run", name)


def test_otbs_quirks(cli):
    layouts.write_frames(ROOT / "Tiger1/img", 354, 4)
    layouts.write(ROOT / "Tiger1/groundtruth_rect.txt", layouts.rows(layouts.path_of(354)))
    layouts.write_frames(ROOT / "David/img", 9, 4, first=297)
    layouts.write(ROOT / "David/groundtruth_rect.txt", layouts.rows(layouts.path_of(3), " "))
    layouts.write_frames(ROOT / "BlurCar1/img", 3, 4, first=247)
    layouts.write(ROOT / "BlurCar1/groundtruth_rect.txt", layouts.rows(layouts.path_of(3)))
    for file in ("Jogging/groundtruth_rect.1.txt", "Jogging/groundtruth_rect.2.txt", "Human4/groundtruth_rect.2.txt"):
        layouts.write(ROOT / file, layouts.rows(layouts.path_of(3)))
    layouts.write(ROOT / "Human4/groundtruth_rect.1.txt", "")
    sequences = {each.name: each for each in open_dataset(ROOT).sequences}
    assert list(sequences) == ["BlurCar1", "David", "Human4", "Jogging-1", "Jogging-2", "Tiger1"]
    spans = {
        name: [sequences[name].footage().paths[i].stem for i in (0, -1)] for name in ("Tiger1", "David", "BlurCar1")
    }
    assert spans == {"Tiger1": ["0006", "0354"], "David": ["0300", "0302"], "BlurCar1": ["0247", "0249"]}
    assert sequences["Tiger1"].boxes[0].tolist() == layouts.path_of(6)[5].tolist()

    for name in ("jogging_1", "Jogging.2", "Human4-2"):
        layouts.write(Path(f"theirs/{name}.txt"), layouts.rows(layouts.path_of(3)))
    report = json.loads(cli("score", ROOT, "theirs", "--json").out)
    assert list(report["trackers"]["theirs"]["videos"]) == ["Human4", "Jogging-1", "Jogging-2"]
    assert report["missing_results"] == {"theirs": ["BlurCar1", "David", "Tiger1"]}


def test_a_later_part_of_a_uav_video_starts_at_its_own_image(cli):
    layouts.write_frames(ROOT / "data_seq/UAV123/bird1", 5, 6, first=774)
    layouts.write(ROOT / "anno/UAV123/bird1_2.txt", "1,2,3,4\nNaN,NaN,NaN,NaN\n")
    (sequence,) = open_dataset(ROOT).sequences
    assert [path.name for path in sequence.footage().paths] == ["000775.jpg", "000776.jpg"]
    assert sequence.present.tolist() == [True, False]


@pytest.mark.parametrize("images", [11, 12, 13])
def test_nfs_takes_every_eighth_row_and_cuts_a_difference_of_one(cli, images):
    layouts.nfs(ROOT, "zebra_fish", 12)
    shutil.rmtree(ROOT / "zebra_fish/30/zebra_fish")
    layouts.write_frames(ROOT / "zebra_fish/30/zebra_fish", images, 5)
    (sequence,) = open_dataset(ROOT).sequences
    np.testing.assert_array_equal(sequence.boxes, layouts.path_of(min(images, 12)))
    assert len(sequence.footage().paths) == len(sequence.boxes)


def test_vot_resets_five_frames_after_a_failure(cli):
    layouts.vot(ROOT, "ants1", 12, color=".")
    Path("wanderer.py").write_text("""
class Wanderer:
    def init(self, frame, box):
        self.boxes = iter([box, box, (80, 50, 5, 5)])
    def update(self, frame):
        return next(self.boxes)
""")
    report = json.loads(cli("eval", ROOT, "--model", "wanderer:Wanderer", "--workers", 1, "--json", check=True).out)
    rows = Path("results/data/Wanderer/baseline/ants1/ants1_001.txt").read_text().split()
    assert "".join("b" if "," in row else row for row in rows) == "1bb200001bb2"
    assert report["trackers"]["Wanderer"]["overall"]["failures"] == 2


def test_incomplete_frames_are_named_and_the_score_is_partial(cli, videos):
    shutil.copytree(videos, ROOT)
    (ROOT / "fish1.mp4").unlink()
    (ROOT / "fish2.txt").unlink()
    outcome = cli("eval", ROOT, "--workers", 1, check=True)
    assert (
        "fish1 has no frames" in outcome.err
        and "Overall (partial)" in outcome.out
        and "fish1, fish2.mp4" in outcome.out
    )


def test_a_faulty_annotation_is_named_even_without_its_video(cli):
    for folder in (ROOT, Path("theirs")):
        for name in "ab":
            layouts.write(folder / f"{name}.txt", "1,2,3,4\n" * 2)
    layouts.write(ROOT / "README.txt", "Two clips.\nVersion 2\n")
    assert "2 videos" in cli("score", ROOT, "theirs", check=True).out
    layouts.write(ROOT / "b.txt", "1,2,3,4\n1,2,3,x\n")
    assert cli("score", ROOT, "theirs").refused("b.txt, line 2")


def test_faulty_results_are_named(cli):
    layouts.otb(ROOT, "Bolt2", 5)
    Path("theirs").mkdir()
    assert cli("score", ROOT, "theirs").refused("theirs holds no otb100 results", "theirs/Bolt2.txt")
    for text, cause in [
        ("1,2,3,4\n" * 4, "line 5: the file has 4 rows"),
        ("1,2,3,4\n" * 6, "has 6 rows"),
        ("1,2,3,4\n1,2,3,?", "line 2"),
    ]:
        Path("theirs/Bolt2.txt").write_text(text)
        assert cli("score", ROOT, "theirs").refused("Bolt2.txt", cause)
    assert cli("score", ROOT, "theirs", "--rule", "vot").refused("matlab")
    assert cli("score", ROOT, "theirs", "--benchmark", "otb50").refused("otb100")


def test_a_got10k_submission_is_checked_and_zipped(cli):
    names = [f"GOT-10k_Test_{number:06}" for number in range(1, 181)]
    for name in names:
        layouts.got10k(ROOT, name, 3)
    Path("resting.py").write_text(
        "class Still:\n def init(s, frame, box): s.box = box\n def update(s, frame): return s.box"
    )
    assert "siamtrack submit" in cli("eval", ROOT / "test", "--model", "resting:Still", "--workers", 1, check=True).err
    results = Path("results/test/Still")
    assert cli("score", ROOT / "test", results).refused("server")
    cli("submit", ROOT, results, "-o", "entry.zip", check=True)
    with zipfile.ZipFile("entry.zip") as archive:
        assert archive.namelist() == [f"{name}/{name}_{end}.txt" for name in names for end in ("001", "time")]
        assert archive.read(archive.namelist()[0]) == b"10.000,20.000,24.000,20.000\n" * 3

    good, last = Path("entry.zip").read_bytes(), results / names[-1] / f"{names[-1]}_001.txt"
    for text, cause in [("1,2,3,4\n" * 2, "3 frames"), ("1,2,3,4\nnan,2,3,4\n1,2,3,4", "line 2")]:
        last.write_text(text)
        assert cli("submit", ROOT, results, "-o", "entry.zip").refused(last, cause)
    last.unlink()
    assert cli("submit", ROOT, results, "-o", "entry.zip").refused("lacks", names[-1])
    assert Path("entry.zip").read_bytes() == good
