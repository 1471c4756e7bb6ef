"""The project file, and the tracking that the page does for it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from footages import encode, moving, wipe
from labelled import small_video, with_masks
from PIL import Image

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.geometry import iou
from siamtrack.formats.project import Project, read_project, write_project
from siamtrack.formats.rows import State
from siamtrack.media import open_footage
from siamtrack.ui.edits import Add, Extend, Hide, Place, Remove, Retrack, Unplace
from siamtrack.ui.library import find_videos
from siamtrack.ui.models import Models
from siamtrack.ui.session import Author, Session, Stale

RELEASED = Path(__file__).parent / "released" / "projects"
ME = Author("me", 10**9)


@pytest.fixture(scope="module")
def models():
    return Models("nano")


@pytest.fixture
def session(clip, models, tmp_path):
    with closing(Session(open_footage(clip.path), tmp_path / "work", models)) as opened:
        yield opened


@pytest.fixture
def released(tmp_path):
    """The folder with what siamtrack 0.2.1 wrote, and the rows that it read from that."""
    folder = shutil.copytree(RELEASED, tmp_path / "released")
    return folder, json.loads((folder / "expected.json").read_text())


def edit(session, *edits, track=False):
    for each in edits:
        session.edit(each, ME)
    if track:
        session.track(0)
    session.worker.wait()
    assert not session.worker.message
    return session.project.annotation().rows


def plain(annotation):
    rows = [[row.frame, row.id, *row.box, row.score, row.lost] for row in annotation.rows]
    return {"labels": {str(number): label for number, label in annotation.labels.items()}, "rows": rows}


def test_a_project_of_the_release_opens_whole_with_its_history(released):
    folder, expected = released
    path = folder / "a.mp4.siamtrack"
    footage = open_footage(folder / "a.mp4")
    before = path.read_bytes()
    assert plain(read_project(path, footage)) == expected["shown"]
    assert path.read_bytes() == before
    Project(path, footage).close()
    with closing(Project(path, footage)) as project:
        assert plain(project.annotation()) == expected["shown"]
        assert project.unfinished_boxes() == 0 and project.next_id == 3
        project.travel(1)
        assert plain(project.annotation()) == expected["redone"]
        for _ in range(7):
            project.travel(-1)
        assert not project.targets and not project.can_travel(-1)


def test_the_boxes_of_a_released_project_stay_on_their_pictures(released):
    folder, expected = released
    footage = open_footage(folder / "timed")
    assert list(footage.former_numbers()) != list(range(6))
    rows = read_project(folder / "timed.siamtrack", footage).rows
    assert {footage.paths[row.frame].name: list(row.box) for row in rows} == expected["timed"]


def test_a_released_project_that_counted_a_video_only_up_to_its_damage_opens(released):
    folder, expected = released
    encode(video := folder / "a.ts", moving(100), options={"g": "5", "qp": "1"})
    wipe(video)
    with closing(sqlite3.connect(folder / "a.mp4.siamtrack")) as database, database:
        database.execute("UPDATE project SET video = 'a.ts'")
    with closing(Project(folder / "a.mp4.siamtrack", open_footage(video))) as project:
        assert [row for row in plain(project.annotation())["rows"] if row[0] < 12] == expected["shown"]["rows"]
        assert project.unfinished_boxes() == 2 * (project.count - 12)


def test_a_file_that_is_not_this_videos_project_is_left_alone(cli, clip):
    Project(Path("other"), small_video("other.mp4")).close()
    shutil.copy("other", "later")
    shutil.copy(RELEASED / "a.mp4.siamtrack", "older")
    with closing(sqlite3.connect("later")) as database:
        database.execute("PRAGMA user_version = 3")
    Path("notes").write_text("notes" * 100)
    causes = {"other": "belongs to other.mp4", "older": "belongs to a.mp4", "later": "version 3", "notes": "no project"}
    for name, cause in causes.items():
        before = Path(name).read_bytes()
        assert cli("ui", clip.path, "--project", name).refused(cause)
        assert Path(name).read_bytes() == before


def test_a_project_notices_that_a_folders_pictures_changed(tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    images = list(map(Image.fromarray, moving(7)))
    for number in range(5):
        images[number].save(folder / f"{number}.png")

    def reopen():
        Project(tmp_path / "work", open_footage(folder)).close()

    reopen()
    images[5].save(folder / "5.png")
    with pytest.raises(InputError, match=r"5\.png is new"):
        reopen()
    (folder / "1.png").unlink()  # the count is as it was
    with pytest.raises(InputError, match=r"1\.png is gone"):
        reopen()
    (folder / "5.png").rename(folder / "1.png")
    with pytest.raises(InputError, match=r"1\.png has changed"):
        reopen()
    images[1].save(folder / "1.png")
    for path in list(folder.iterdir()):
        path.rename(path.with_stem(f"shot-{path.stem}"))
    reopen()


def test_masks_are_stored(tmp_path):
    annotation = with_masks(small_video(tmp_path / "a.mp4", 4))
    annotation.rows.table["state"][2:] = State.TRACKED
    write_project(annotation, tmp_path / "work")
    assert read_project(tmp_path / "work", annotation.footage).rows == annotation.rows


def test_ids_are_never_used_again(session):
    edit(session, Add(0, (10, 10, 20, 20)), Add(0, (50, 50, 20, 20)), Remove(1), Add(0, (90, 90, 20, 20)))
    session.travel(-1, ME)
    assert edit(session, Add(0, (90, 90, 20, 20))).ids == [0, 3]


def test_an_edit_is_refused_if_another_tab_has_made_one_that_it_had_not_seen(session):
    session.edit(Add(0, (10, 10, 20, 20)), Author("one", 0))
    session.edit(Add(0, (50, 50, 20, 20)), Author("one", 0))
    with pytest.raises(Stale):
        session.edit(Remove(0), Author("other", 1))
    with pytest.raises(Stale):
        session.travel(-1, Author("other", 1))
    session.edit(Remove(0), Author("other", 2))
    assert list(session.project.targets) == [1]


def test_a_file_that_was_deleted_is_written_again_and_one_that_was_replaced_is_not(session, clip):
    path = session.project.path
    rows = edit(session, Add(0, tuple(clip.boxes[0])), track=True)
    path.unlink()
    edit(session, Add(23, (10, 10, 20, 20)))
    copy = shutil.copy(path, path.with_name("copy"))
    assert len(read_project(copy, session.project.footage).rows) == len(rows) + 1
    copy.replace(path)
    with pytest.raises(RunError, match="another file has taken its place"):
        edit(session, Remove(0))
    assert "cannot save" in session.state((0, 0))["fault"]


def test_rows_that_are_not_final_are_counted_and_not_exported(session, clip, monkeypatch):
    def stop_in_the_second_pass(frame):
        seen.append(frame.number)
        if len(seen) == 30:
            session.worker._stopping.set()

    seen = []
    monkeypatch.setattr(session.viewer, "tracked", stop_in_the_second_pass)
    rows = edit(session, Add(0, tuple(clip.boxes[0])), Place(0, 20, tuple(clip.boxes[20])), track=True)
    assert seen[-1] < seen[-2]
    assert [row.frame for row in rows] == [0, 20]
    assert session.project.unfinished_boxes() >= 19
    assert len(edit(session, track=True)) == 24 and session.project.unfinished_boxes() == 0


def test_a_correction_that_was_stopped_is_followed_up_later(session, clip, monkeypatch):
    edit(session, Add(0, tuple(clip.boxes[0])), track=True)
    with monkeypatch.context() as patch:
        patch.setattr(session.viewer, "tracked", lambda frame: session.worker._stopping.set())
        assert len(edit(session, Place(0, 12, tuple(clip.boxes[12])))) == 2
    assert session.project.unfinished_boxes() == 22
    assert iou(edit(session, track=True).boxes, clip.boxes).min() > 0.6


def test_removing_a_keyframe_or_undoing_brings_the_rows_back(session, clip):
    first = edit(session, Add(0, tuple(clip.boxes[0])), track=True)
    assert edit(session, Place(0, 12, (400, 200, 60, 60))) != first
    assert edit(session, Unplace(0, 12)) == first
    session.choose_model("base")
    again = edit(session, Retrack(0))
    assert len(again) == 24 and again != first
    session.travel(-1, ME)
    assert edit(session) == first


def test_a_new_box_for_the_only_keyframe_is_tracked_afresh(session, clip):
    edit(session, Add(0, (400, 200, 60, 60)), track=True)
    assert iou(edit(session, Place(0, 0, tuple(clip.boxes[0]))).boxes, clip.boxes).min() > 0.5


def test_out_of_sight_changes_no_other_rows(session, clip):
    before = edit(session, Add(12, tuple(clip.boxes[12])), Extend(0, True), track=True)
    after = edit(session, Hide(0, 20))
    assert after.where(slice(20)) == before.where(slice(20))
    after = edit(session, Hide(0, 4))
    assert np.flatnonzero(after.table["state"] == State.OUT_OF_SIGHT).tolist() == [0, 1, 2, 3, 4, 20, 21, 22, 23]
    assert iou(after.boxes[5:20], before.boxes[5:20]).min() > 0.8


def test_a_file_is_imported_once_and_detections_are_linked(session, clip, tmp_path):
    lines = [f"{frame + 1},-1,{','.join(map(str, clip.boxes[frame] + [1, 1, 0, 0]))},0.9,-1,-1,-1" for frame in (0, 8)]
    (tmp_path / "det.txt").write_text("\n".join(lines))
    assert "1 target " in session.import_file(tmp_path / "det.txt")
    edit(session, Place(0, 4, tuple(clip.boxes[4])))
    assert "already" in session.import_file(tmp_path / "det.txt")
    assert list(session.project.targets) == [0]


def test_a_folder_is_one_piece_of_footage_or_a_list_of_them(tmp_path):
    def names(folder):
        return [video.name for video in find_videos(tmp_path / folder)]

    for folder in ("mixed/walk", "otb/img", "several/a", "several/b"):
        (tmp_path / folder).mkdir(parents=True)
        for number, image in enumerate(moving(3)):
            Image.fromarray(image).save(tmp_path / folder / f"{number}.png")
    for name in ("mixed/clip10.mp4", "mixed/clip2.MP4", "mixed/cover.jpg", "mixed/walk/preview.mp4"):
        (tmp_path / name).touch()
    assert names("mixed") == ["clip2.MP4", "clip10.mp4", "walk"]
    assert names("mixed/walk") == ["walk"]
    assert names("otb") == ["otb"]
    assert names("several") == ["a", "b"]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no videos"):
        names("empty")
