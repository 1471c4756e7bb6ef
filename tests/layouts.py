"""Write small data sets in each benchmark's own layout."""

import csv
import gzip

import cv2
import numpy as np

from siamtrack.core.geometry import as_polygon
from siamtrack.datasets.vot import TAGS

SIZE = 96, 64


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def rows(values, separator=","):
    return "".join(separator.join(f"{value:g}" for value in row) + "\n" for row in values)


def path_of(count, start=0):
    """A box that moves half a pixel in each frame."""
    return np.array([[10 + (start + index) / 2 % 50, 20, 24, 20] for index in range(count)])


def write_frames(folder, count, digits, first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for index, (x, y, w, h) in enumerate(path_of(count).astype(int).tolist()):
        image = np.full((SIZE[1], SIZE[0], 3), 90, np.uint8)
        image[y : y + h, x : x + w] = 30, 60, 230
        image[y + 4 : y + 10, x + 4 : x + 12] = 240
        cv2.imwrite(str(folder / f"{first + index:0{digits}}.jpg"), image)


def otb(root, name, count):
    write_frames(root / name / "img", count, 4)
    write(root / name / "groundtruth_rect.txt", rows(path_of(count), "\t"))


def uav123(root, name, count):
    write_frames(root / "data_seq/UAV123" / name, count, 6)
    write(root / f"anno/UAV123/{name}.txt", rows(path_of(count)))
    write(root / f"anno/UAV123/att/{name}.txt", "1,0,0,0,0,0,0,0,0,0,0,1")


def lasot(root, name, count):
    folder = root / name.partition("-")[0] / name
    write_frames(folder / "img", count, 8)
    write(folder / "groundtruth.txt", rows(path_of(count)))
    write(folder / "full_occlusion.txt", rows([np.arange(count) == 2]))
    write(folder / "out_of_view.txt", rows([np.arange(count) == 3]))


def got10k(root, name, count):
    folder = root / name.split("_")[1].lower() / name
    write_frames(folder, count, 8)
    with (folder.parent / "list.txt").open("a") as listing:
        print(name, file=listing)
    write(folder / "groundtruth.txt", rows(path_of(1 if "Test" in name else count)))
    if "Test" not in name:
        write(folder / "meta_info.ini", f"[METAINFO]\nroot_class: vehicle\nresolution: {SIZE}\n")
        write(folder / "cover.label", rows([[0 if index == 2 else 8] for index in range(count)]))
        for label in ("absence", "cut_by_image"):
            write(folder / f"{label}.label", "0\n" * count)


def nfs(root, name, count):
    write_frames(root / name / "30" / name, count, 5)
    boxes = enumerate(np.repeat(path_of(count), 8, 0))
    write(
        root / name / f"30/{name}.txt",
        "".join(f'0 {x} {y} {x + w} {y + h} {i} 0 0 1 "a b"\n' for i, (x, y, w, h) in boxes),
    )


def vot(root, name, count, color="color"):
    write_frames(root / name / color, count, 8)
    write(root / name / "groundtruth.txt", rows(map(as_polygon, path_of(count))))
    write(root / name / "occlusion.tag", "0\n1\n1\n")
    write(root / name / "sequence", f"channels.color={color}/%08d.jpg\nformat=default\nfps=30\nname={name}\n")


def _flags(ranges, count):
    flags = np.zeros(count, int)
    for part in filter(None, ranges.split(",")):
        first, _, last = part.partition("-")
        flags[int(first) : int(last or first) + 1] = 1
    return flags


def read_tsv(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def from_oracle(source, root):
    """Lay a benchmark's real annotations out as its download has them, without the frames."""
    for row in read_tsv(source / "sequences.tsv"):
        name, count = row["name"], int(row["frames"])
        (file,) = (source / "groundtruth").glob(f"{name}.txt*")
        text = gzip.decompress(file.read_bytes()).decode() if file.suffix == ".gz" else file.read_text()
        if source.name == "OTB100":
            target = name.removeprefix(row["folder"]).replace("-", ".")
            write(root / row["folder"] / f"groundtruth_rect{target}.txt", "1,1,1,1\n" * 5 * (name == "Tiger1") + text)
            write(root / "Human4/groundtruth_rect.1.txt", "")
        elif source.name == "UAV123":
            write(root / f"anno/UAV123/{name}.txt", text)
            write(root / f"anno/UAV123/att/{name}.txt", row["attribute_flags"])
        elif source.name == "LaSOT":
            folder = write(root / name.partition("-")[0] / name / "groundtruth.txt", text).parent
            write(folder / "full_occlusion.txt", ",".join(map(str, _flags(row["absent"], count))))
            write(folder / "out_of_view.txt", ",".join("0" * count))
        else:
            write(root / name / "groundtruth.txt", text)
            for tag in TAGS:
                write(root / name / f"{tag}.tag", rows(_flags(row[tag], count)[:, None]))
    return root
