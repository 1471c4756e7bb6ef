"""The programs that the formats are for read what is written. Each runs in a process of its own."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import supervision
from labelled import overlap, save, small_video, with_masks
from PIL import Image
from pycocotools.coco import COCO

ROWS = """frame,id,x,y,w,h,lost,label
2,0,10.5,20,30,24,0,fish
2,3,50,8,20,30,0,weed
3,0,10.5,20,30,24,1,fish
4,0,14,22,30,24,0,fish
7,0,16,22,30,24,0,fish
"""
SEEN = [
    [2, 0, "fish", [10.5, 20, 30, 24]],
    [2, 3, "weed", [50, 8, 20, 30]],
    [4, 0, "fish", [14, 22, 30, 24]],
    [7, 0, "fish", [16, 22, 30, 24]],
]
needs_datumaro = pytest.mark.skipif("DATUMARO_PYTHON" not in os.environ, reason="DATUMARO_PYTHON is not set")
needs_consumers = pytest.mark.skipif("CONSUMERS_PATH" not in os.environ, reason="CONSUMERS_PATH is not set")


def run(python, script, **environment):
    """What a script prints on its last line, as JSON."""
    done = subprocess.run([python, "-c", script], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def convert(cli):
    small_video("a.mp4")
    Path("rows.csv").write_text(ROWS)
    return lambda *options: cli("convert", "a.mp4", "rows.csv", *options, check=True)


@pytest.fixture
def masks(convert):
    """Makes the rows that are converted these. By frame, the ring's mask and the bar's."""
    annotation = with_masks(small_video("a.mp4"))
    save(annotation, "rows.csv")
    return np.array([[row.mask.to_array() for row in rows] for _, rows in annotation.rows.by_frame()])


DATUMARO = """
import json
from datumaro import AnnotationType, Dataset
def read(path, kind, shape):
    dataset = Dataset.import_from(path, kind)
    names = dataset.categories()[AnnotationType.label]
    return [(int(item.id[-6:]), names[each.label].name, each) for item in dataset for each in item.annotations
            if each.type == shape]
def boxes(path, kind):
    return [[frame, each.attributes["track_id"], name, list(map(float, each.get_bbox())),
             each.attributes.get("outside")]
            for frame, name, each in read(path, kind, AnnotationType.bbox)]
def masks(path, kind):
    found = {
        (frame, name): each.image.astype(int).tolist() for frame, name, each in read(path, kind, AnnotationType.mask)
    }
    return [[found[frame, "ring"], found[frame, "bar"]] for frame in range(4)]
"""


@needs_datumaro
def test_datumaro_gets_the_same_pixels_and_tracks(convert):
    convert("-o", "a.xml", "-o", "coco/annotations/instances_a.json", "-o", "a.zip", "--format", "mot")
    convert("--images", "coco/images/a")
    zipfile.ZipFile("a.zip").extractall("mot")
    script = 'print(json.dumps([boxes("a.xml", "cvat"), boxes("coco", "coco_instances"), boxes("mot", "mot_seq")]))'
    cvat, coco, mot = run(os.environ["DATUMARO_PYTHON"], DATUMARO + script)
    assert sorted(box[:4] for box in cvat if not box[4]) == SEEN
    assert sorted(box[:2] for box in cvat if box[4]) == [[3, 0], [3, 3], [5, 0], [8, 0]]
    assert sorted(box[:4] for box in coco) == SEEN
    assert sorted([frame - 1, track - 1, name, box] for frame, track, name, box, _ in mot) == SEEN


@needs_datumaro
def test_datumaro_gets_the_same_masks(convert, masks):
    convert("-o", "a.xml", "--images", "images", "-o", "coco/annotations/instances_a.json")
    convert("--images", "coco/images/a")
    script = 'print(json.dumps([masks("a.xml", "cvat"), masks("coco", "coco_instances")]))'
    for read in run(os.environ["DATUMARO_PYTHON"], DATUMARO + script):
        assert np.array_equal(read, masks)


def test_pycocotools_and_pillow_get_the_same_masks(convert, masks):
    convert("-o", "a.json", "-o", "masks", "--format", "masks")
    coco = COCO("a.json")
    assert np.array_equal([coco.annToMask(each) for each in coco.anns.values()], np.concatenate(masks))
    assert [each["area"] for each in coco.anns.values()] == masks.sum((2, 3)).ravel().tolist()
    pictures = [Image.open(path) for path in sorted(Path("masks").glob("*.png"))]
    assert np.array_equal(pictures, masks[:, 0] + 2 * masks[:, 1])
    assert pictures[0].getpalette()[:12] == [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]


def test_supervision_gets_yolos_outlines_and_rotated_boxes(convert, masks):
    def first_picture(kind, **options):
        convert("-o", kind, "--format", kind, "--images", f"{kind}/images")
        paths = (f"{kind}/{name}" for name in ("images", "labels", "data.yaml"))
        return supervision.DetectionDataset.from_yolo(*paths, **options).annotations[f"{kind}/images/frame_000000.jpg"]

    outlined = first_picture("yolo-seg")
    assert outlined.class_id.tolist() == [1, 0] and min(map(overlap, outlined.mask, masks[0], strict=True)) > 0.8
    corners = first_picture("yolo-obb", is_obb=True).data["xyxyxyxy"][1]
    sides = np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1)
    np.testing.assert_allclose(sorted(sides), np.array([14, 14, 32, 32]) / 2**0.5, atol=0.1)


@needs_consumers
def test_trackeval_scores_every_label_as_truth_and_as_a_result(convert):
    convert("-o", "truth/a/gt/gt.txt", "-o", "trackers/ours/data/a.txt", "--format", "mot")
    script = """
import json, trackeval
dataset = trackeval.datasets.MotChallenge2DBox(
    {"GT_FOLDER": "truth", "TRACKERS_FOLDER": "trackers", "SKIP_SPLIT_FOL": True, "SEQ_INFO": {"a": 10}})
data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "a"), "pedestrian")
scores = trackeval.metrics.CLEAR().eval_sequence(data)
print(json.dumps([float(scores[name]) for name in ("MOTA", "CLR_TP", "MT")]))
"""
    assert run(sys.executable, script, PYTHONPATH=os.environ["CONSUMERS_PATH"]) == [1, 4, 2]


@needs_consumers
def test_ultralytics_trains_an_epoch_on_each_kind_of_data_set(cli, convert, masks, tmp_path):
    save(with_masks(small_video("b.mp4", 2), 2), "b.csv")
    for kind in ("yolo", "yolo-seg", "yolo-obb"):
        cli("dataset", "--video", "a.mp4", "rows.csv", "b.mp4", "-o", kind, "--format", kind, check=True)
    convert("-o", "single", "--format", "yolo", "--images", "single/images")
    # Offline it sends nothing. It would still fetch a font, unless its settings' folder has one.
    script = """
import json, sys
def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"{event} {arguments}")
sys.addaudithook(refuse_network)
from ultralytics import YOLO, settings, utils
settings.update(sync=False, tensorboard=False)
(utils.USER_CONFIG_DIR / "Arial.ttf").touch()
found = []
for folder, kind in (("yolo", ""), ("yolo-seg", "-seg"), ("yolo-obb", "-obb"), ("single", "")):
    model = YOLO(f"yolo11n{kind}.yaml")
    model.train(data=f"{folder}/data.yaml", epochs=1, imgsz=64, batch=4, workers=0, device="cpu", project="runs",
                pretrained=False, amp=False, plots=False)
    sets = model.trainer.train_loader.dataset, model.trainer.test_loader.dataset
    found.append([sum(len(label["cls"]) for label in each.labels) for each in sets])
print(json.dumps(found))
"""
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path)}
    found = run(sys.executable, script, PYTHONPATH=os.environ["CONSUMERS_PATH"], OMP_NUM_THREADS="1", **offline)
    assert found == [[8, 4], [8, 4], [8, 4], [6, 2]]
