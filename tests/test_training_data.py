import json
import logging
import shutil
from pathlib import Path

import cv2
import layouts
import numpy as np
import pytest

from siamtrack import InputError
from siamtrack.core.geometry import Box, iou
from siamtrack.core.spec import NetworkSpec, RefinerSpec, changed
from siamtrack.training.close_ups import CloseUpMaker
from siamtrack.training.corpus import Corpus
from siamtrack.training.outlines import FILE
from siamtrack.training.pairs import PairMaker
from siamtrack.training.recipe import Augmentation, Recipe, load_recipe
from siamtrack.training.sources import load_subsets

QUIET = dict.fromkeys(
    ["part", "distractor", "occluder", "negative", "colour", "blur", "low_resolution", "fill", "paste"], 0
)


@pytest.fixture(autouse=True)
def log(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("siamtrack"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("siamtrack"), "handlers", [])
    caplog.set_level(logging.INFO, "siamtrack")
    return caplog


def coco(root, bad=()):
    """One white diamond on black."""
    diamond = [[50, 20], [80, 40], [50, 60], [20, 40]]
    (root / "train2017").mkdir(parents=True)
    cv2.imwrite(str(root / "train2017/a.png"), cv2.fillPoly(np.zeros((90, 100), np.uint8), [np.array(diamond)], 255))
    good = {"image_id": 1, "bbox": [20, 20, 61, 41], "segmentation": [(np.ravel(diamond) + 0.5).tolist()]}
    annotations = [good, *({"image_id": 1, "bbox": box} for box in bad)]
    images = [{"id": 1, "file_name": "a.png", "width": 100, "height": 90}]
    layouts.write(
        root / "annotations/instances_train2017.json", json.dumps({"images": images, "annotations": annotations})
    )


def imagenet(root, task, folder, count):
    layouts.write_frames(root / "Data" / task / "train" / folder, count, 6, first=0)
    for index, (x, y, w, h) in enumerate(layouts.path_of(count)):
        picture = root / "Data" / task / "train" / folder / f"{index:06}.jpg"
        picture.rename(picture.with_suffix(".JPEG"))
        corners = f"<xmax>{x + w}</xmax><xmin>{x}</xmin><ymax>{y + h}</ymax><ymin>{y}</ymin>"
        xml = f"<annotation><object><trackid>0</trackid><name>n1</name><bndbox>{corners}</bndbox></object></annotation>"
        layouts.write(root / "Annotations" / task / "train" / folder / f"{index:06}.xml", xml)


def test_the_papers_six_data_sets_are_read_as_they_ship_and_mixed_by_weight(tmp_path, clip, log):
    coco(tmp_path / "coco")
    imagenet(tmp_path / "ILSVRC2015", "VID", "ILSVRC2015_VID_train_0000/ILSVRC2015_train_00000000", 4)
    imagenet(tmp_path / "ILSVRC", "DET", "ILSVRC2013_train/n1", 3)
    layouts.got10k(tmp_path / "GOT-10k", "GOT-10k_Train_000001", 5)
    for name in ("airplane-2", "airplane-1"):  # the second is a test video
        layouts.lasot(tmp_path / "LaSOT", name, 6)
    rows = [
        "a-B,500,1,fish,0,present,0.1,0.3,0.5,0.75",
        "a-B,600,1,fish,0,absent,-1,-1,-1,-1",
        "gone,0,1,fish,0,present,0,1,0,1",
    ]
    layouts.write(tmp_path / "youtube-bb/yt_bb_detection_train.csv", "\n".join(rows))
    shutil.copy(clip.path, tmp_path / "youtube-bb/a-B.mp4")

    subsets = load_subsets(load_recipe("siamrfl-r50"), tmp_path, tmp_path / "cache")
    lengths = [[len(track.boxes) for scene in subset.scenes for track in scene] for subset in subsets]
    assert lengths == [[4], [1], [1], [1, 1, 1], [4], [4]]
    assert "such as gone" in log.text
    corpus, rng = Corpus(subsets), np.random.default_rng(0)
    vid, youtube, _, det, got10k, lasot = (corpus.subject(subset.scenes[0][0], 0) for subset in subsets)
    assert vid.box == det.box == got10k.box == lasot.box == (10, 20, 24, 20)
    assert youtube.box == pytest.approx((64, 180, 128, 90))
    assert np.abs(youtube.image.astype(int) - clip.frames[15]).mean() < 1.5
    drawn = [corpus.draw(rng)[0].name for _ in range(4000)]
    assert [drawn.count(subset.name) / 4000 for subset in subsets] == pytest.approx(
        [0.1, 0.2, 0.1, 0.2, 0.2, 0.2], abs=0.03
    )

    shutil.rmtree(tmp_path / "LaSOT")
    with pytest.raises(InputError, match="lacks data that the recipe lists: LaSOT"):
        load_subsets(load_recipe("siamrfl-r50"), tmp_path, tmp_path / "cache")


def test_a_folder_is_searched_for_archives_and_videos_and_bad_boxes_are_counted(tmp_path, videos, log):
    coco(tmp_path / "stills", bad=[[1, 1, 5, 0], [500, 1, 5, 5], [1, 1, None, 5], []])
    shutil.make_archive(tmp_path / "data/stills", "zip", tmp_path / "stills")
    shutil.copytree(videos, tmp_path / "data/clips")
    layouts.write(tmp_path / "data/clips/fish0.2.txt", "nan,nan,nan,nan\n1,1,0,0\n" + "5,5,20,20\n" * 22)
    stills, clips = load_subsets(Recipe(), tmp_path / "data", tmp_path / "cache")
    assert "1 boxes of 1 objects in 1 scenes, 4 bad boxes dropped" in log.text
    assert "94 boxes of 4 objects in 3 scenes, 1 bad boxes dropped" in log.text
    assert Corpus([stills, clips], cache_bytes=0).subject(stills.scenes[0][0], 0).image.shape == (90, 100, 3)


def test_faults_in_the_data_are_named(cli, videos):
    Path("empty").mkdir()
    assert cli("train", "empty", "-o", "run").refused("empty holds no")
    coco(Path("stills"))
    Path("stills/train2017/a.png").unlink()
    assert cli("train", "stills", "-o", "run").refused("a.png, which is missing")
    shutil.copytree(videos, "clips")
    Path("clips/fish1.txt").write_text("1,2,3,4\n")
    assert cli("train", "clips", "-o", "run").refused("fish1.txt has 1 rows", "24 frames")


def test_the_box_follows_the_object_through_every_geometric_change(tmp_path):
    coco(tmp_path)
    options = changed(Augmentation(), {**QUIET, "rotation": 30, "shift": 0.15}, "")
    maker = PairMaker(
        Corpus(load_subsets(Recipe(), tmp_path, tmp_path)), NetworkSpec(), options, np.random.default_rng(0)
    )
    overlaps = []
    for _ in range(60):
        pair = maker.make()
        seen = [cv2.boundingRect((crop[..., 0] > 128).astype(np.uint8)) for crop in (pair.template, pair.search)]
        overlaps.append(iou(seen, [Box.around((48, 48), pair.size), Box.around(pair.box[:2] + 96, pair.box[2:])]))
    assert np.min(overlaps) > 0.7 and np.mean(overlaps) > 0.85


def test_a_target_at_the_frames_edge_has_the_box_of_what_is_left_or_is_absent(tmp_path):
    coco(tmp_path)
    options = changed(Augmentation(), {**QUIET, "leaving": 1, "warp": 0, "rotation": 0, "shift": 0.15}, "")
    corpus = Corpus(load_subsets(Recipe(), tmp_path, tmp_path))
    maker = PairMaker(corpus, NetworkSpec(), options, np.random.default_rng(0))
    pairs = [maker.make() for _ in range(60)]
    assert 15 < sum(pair.present for pair in pairs) < 45
    for pair in pairs:
        rows, columns = np.nonzero(pair.search[..., 0] > 200)
        if pair.present:
            assert (np.abs(np.column_stack([columns, rows]) - 96 - pair.box[:2]) < pair.box[2:] / 2 + 3).all()
        else:
            assert len(rows) < 0.15 * pair.size.prod()


def test_the_mask_of_a_close_up_follows_the_object_and_lies_in_its_box(tmp_path):
    coco(tmp_path)
    options = changed(Augmentation(), {**QUIET, "rotation": 30, "shift": 0.1, "scale": 0.1, "leaving": 0.3}, "")
    corpus = Corpus(load_subsets(Recipe(), tmp_path, tmp_path))
    maker = CloseUpMaker(corpus, RefinerSpec(), options, np.random.default_rng(0))
    for _ in range(30):
        views = maker.make()
        assert views.same and views.outlined.all()
        for crop, mask, edges in zip(views.crops, views.masks > 0.5, views.boxes, strict=True):
            white = cv2.resize(crop[..., 0], mask.shape) > 160
            assert (white & mask).sum() / (white | mask).sum() > 0.85
            rows, columns = np.nonzero(mask)
            places = (np.column_stack([columns, rows]) + 0.5) / len(mask) - 0.5
            assert (places > edges[:2] - 0.03).all() and (places < edges[2:] + 0.03).all()


def test_boxes_get_outlines_that_training_finds_until_a_box_changes(cli):
    coco(Path("data"))
    labels = Path("data/annotations/instances_train2017.json")
    labels.write_text(labels.read_text().replace("segmentation", "unread"))

    def outlines():
        return load_subsets(Recipe(), Path("data"), Path("cache"))[0].scenes[0][0].outlines

    assert not outlines()
    assert "1 boxes of 1 more objects" in cli("outline", "data", "--workers", 1, check=True).err
    assert cv2.contourArea(outlines()[0]) == pytest.approx(61 * 41 / 2, rel=0.15)
    assert "0 boxes of 0 more objects" in cli("outline", "data", "--workers", 1, check=True).err
    labels.write_text(labels.read_text().replace("61", "30"))
    assert not outlines()
    Path("data", FILE).write_text("something else, and long enough to be taken for a database " * 4)
    assert cli("train", "data", "-o", "run").refused(FILE)
