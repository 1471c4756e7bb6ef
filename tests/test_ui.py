"""The page, driven in headless Chromium against the real command."""

import csv
import io
import json
import os
import re
import shutil
import urllib.error
import urllib.request
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import av
import numpy as np
import pytest
from browsing import Server, Tab
from footages import encode, shades
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from siamtrack.core.geometry import Box, iou
from siamtrack.formats.rle import decode_mask

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
NAME = '<img src=x onerror="alert(1)">'
WATER = [(x, 20, 50, 40) for x in range(20, 600, 70)]  # boxes that touch neither each other nor the fish


def status(address, data=None, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(address, data, headers)) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


@pytest.fixture
def new_tab(browser):
    """Any script error, request to elsewhere or dialog that the test does not expect fails it."""
    faults = []

    def answer(dialog, answers):
        if not answers:
            faults.append(dialog.message)
        if answers and answers.pop(0):
            dialog.accept()
        else:
            dialog.dismiss()

    def make():
        tab = Tab(context.new_page())
        tab.answers = []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: answer(dialog, tab.answers))
        tab.on("request", lambda each: each.url.startswith("http://127.0.0.1:") or faults.append(each.url))
        return tab

    with closing(browser.new_context(viewport={"width": 1280, "height": 720})) as context:
        yield make
    assert not faults


@pytest.fixture(scope="module")
def addresses(tmp_path_factory, clip):
    """One server has a copy of the clip for each test."""
    folder = tmp_path_factory.mktemp("copies")
    for number in range(30):
        shutil.copy(clip.path, folder / f"{number}.mp4")
    with closing(Server(folder)) as server:
        videos = json.loads(status(f"{server.address}videos")[1])["videos"]
        yield iter([f"{server.address}videos/{video['key']}/" for video in videos])


@pytest.fixture
def tab(new_tab, addresses):
    return new_tab().open(next(addresses))


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(closing(Server(*arguments, **options)))


def names_in(data):
    return zipfile.ZipFile(io.BytesIO(data)).namelist()


def test_the_whole_flow(new_tab, serve, clip, tmp_path):
    frames = [0 * frame if 13 <= number < 19 else frame for number, frame in enumerate(clip.frames)]
    encode(video := tmp_path / "a.mp4", frames)
    server = serve(video)
    tab = new_tab().open(server.address)
    tab.draw(clip.boxes[0], NAME)
    assert tab.box() == pytest.approx(clip.boxes[0], abs=1)
    tab.track()
    tracked = tab.rows()
    assert tracked[:, 8].nonzero()[0].tolist() == list(range(13, 19))
    assert iou(tracked[:13, 3:7], clip.boxes[:13]).min() > 0.6

    tab.press("d")
    tab.shows("#notice", "lost")
    tab.shows("#targets output", "lost")
    tab.go(8)
    tab.press("k")
    tab.shows("#targets output", "keyframe")
    tab.finished()
    confirmed = tab.rows()

    # A correction changes no rows beyond the keyframe before it.
    tab.go(21)
    tab.keyboard.down("Shift")
    tab.drag(smaller := clip.boxes[21] + [8, 4, -16, -8])
    tab.keyboard.up("Shift")
    tab.shows("#targets output", "keyframe")
    tab.finished()
    corrected = tab.rows()
    assert corrected[:9].tolist() == confirmed[:9].tolist()
    assert corrected[20].tolist() != confirmed[20].tolist()
    np.testing.assert_allclose(corrected[21, 3:7], smaller, atol=1)

    tab.press("Home", "Control+z")
    tab.shows("#notice", "Undone: the keyframe of")
    tab.at_frame(21)
    assert tab.rows().tolist() == confirmed.tolist()
    tab.reload()
    tab.at_frame(21)

    server.close()
    tab.shows("#fault", "The server has stopped")
    tab.press("k")
    tab.shows("#status", "Your last edit was not saved")
    address = serve(video, "--port", server.port).address
    tab.shows("#fault", "started again")
    tab.reload()
    tab.shows("h1", "no longer in use")
    tab.goto(address)
    tab.has_names(NAME)
    tab.press("Control+Shift+z")
    tab.shows("#notice", "Redone")
    assert tab.rows().tolist() == corrected.tolist()

    Path(f"{video}.siamtrack").unlink()
    tab.press("Home", "Enter", "a", "Enter")
    tab.has_names("a")
    assert Path(f"{video}.siamtrack").stat().st_size


def test_every_export(tab, clip):
    tab.go(16)
    tab.draw(clip.boxes[16], NAME)
    tab.answers.append(False)
    tab.click("#menu summary")
    expect(tab.locator("[data-export=masks]")).to_be_disabled()
    with tab.expect_event("dialog") as warning:
        tab.click("[data-export=csv]")
    assert "7 boxes would be missing" in warning.value.message
    tab.track()
    assert b"&lt;img" in tab.download("cvat")
    assert b'"bbox"' in tab.download("coco")
    assert tab.download("jsonl").count(b"\n") == 8
    assert "gt/gt.txt" in names_in(tab.download("mot"))
    assert "data.yaml" in names_in(tab.download("yolo"))
    pictures = [name for name in names_in(tab.download("dataset", step=2)) if name.startswith("images/")]
    assert len(pictures) == 4
    assert tab.download("plot").startswith(b"\x89PNG")
    assert tab.download("motion", scale="100px=1m").endswith(b",m\n")
    shapes = {"render": 16 / 9, "blur": 16 / 9, "stabilise": 1, "reframe": 1 / 2}
    for kind, shape in shapes.items():
        data = tab.download(kind, aspect="1:2") if kind == "reframe" else tab.download(kind)
        if kind == "blur":
            archive = zipfile.ZipFile(io.BytesIO(data))
            data = archive.read(next(name for name in archive.namelist() if name.endswith(".mp4")))
        with av.open(io.BytesIO(data)) as container:
            frames = list(container.decode(video=0))
        assert len(frames) >= 8 and frames[0].width / frames[0].height == pytest.approx(shape, rel=0.02)


def test_an_export_can_be_cancelled(tab, clip):
    tab.draw(clip.boxes[0], "fish")
    tab.track()
    held = []
    tab.route("**/export", lambda route: held.append(route))
    tab.click("#menu summary")
    tab.click("[data-export=render]")
    tab.click("#job button")
    with tab.expect_response("**/cancel") as answer:
        held[0].continue_()
    tab.shows("#notice", "Cancelled")
    job = answer.value.url.removesuffix("/cancel")
    while (state := json.loads(status(job)[1])["state"]) == "running":
        tab.wait_for_timeout(20)
    assert state == "cancelled" and status(f"{job}/file")[0] == 400


def test_import_from_the_menu(tab, tmp_path):
    path = tmp_path / "boxes.csv"
    path.write_text("frame,id,x,y,w,h,label\n0,0,10,10,nothing,20,cat\n")
    tab.set_input_files("#file", path)
    tab.shows("#error", "boxes.csv, line 2")
    path.write_text("frame,id,x,y,w,h,label\n0,0,10,10,20,20,cat\n0,1,50,50,20,20,dog\n")
    tab.set_input_files("#file", path)
    tab.has_names("cat", "dog")
    tab.press("Control+z")
    tab.has_names()


def test_undo_takes_back_the_last_thing_that_was_done(tab):
    tab.draw(WATER[0], "dock")
    tab.draw(WATER[1], "note")
    tab.drag(WATER[2])
    tab.press("Control+z")
    tab.shows("#notice", "Undone: the new target note 2")
    tab.has_names("dock", "note")
    tab.press("Control+z")
    tab.has_names("dock", "dock")


def test_keys_are_shortcuts_unless_a_name_is_being_typed(tab):
    tab.draw(WATER[0], "cat")
    tab.draw(WATER[1], "dog")
    tab.go(5)
    tab.click("#targets li >> nth=0")
    tab.press("o")
    expect(tab.locator("#targets output")).to_have_text(["out of sight", ""])
    tab.has_names("cat", "dog")
    tab.dblclick("#targets span >> nth=1")
    tab.keyboard.type("to do")
    tab.has_names("cat", "to do")
    tab.press("Escape")
    tab.has_names("cat", "dog")
    tab.press("Enter")
    tab.keyboard.type("kept")
    tab.reload()
    tab.has_names("cat", "kept")


def test_a_drag_makes_a_new_target_unless_it_is_on_the_selected_box_or_around_one(tab, clip):
    tab.draw(clip.boxes[0], "fish")
    tab.drag(looser := clip.boxes[0] + [-8, -8, 12, 12])
    tab.saved()
    assert tab.box() == pytest.approx(looser, abs=1)
    tab.drag([*Box(*looser).centre, 4, 6])
    tab.saved()
    assert tab.box() == pytest.approx(np.add(looser, [4, 6, 0, 0]), abs=1.5)
    tab.has_names("fish")
    tab.track()
    tab.go(10)
    fish = tab.box()
    tab.draw(WATER[7], "token")
    tab.has_names("fish", "token")
    tab.at_frame(10)
    tab.draw([*Box(*fish).centre, 90, 70], "crowd")
    tab.get_by_label("Delete target 2").click()
    tab.has_names("fish", "token")
    tab.click_at(Box(*fish).centre)
    assert tab.box() == fish

    # One that was meant as a correction becomes one.
    tab.drag(WATER[5])
    tab.click("#join")
    tab.has_names("fish", "token")
    tab.saved()
    assert tab.box() == pytest.approx(WATER[5], abs=1)


def test_escape_cancels_and_a_double_click_deletes_once(tab):
    for box, name in zip(WATER, "abc", strict=False):
        tab.draw(box, name)
    tab.start_drag(WATER[4])
    tab.press("Escape")
    tab.mouse.up()
    tab.click("#menu summary")
    tab.press("Escape")
    expect(tab.locator("#import")).to_be_hidden()
    tab.get_by_label("Delete target 0").hover()
    tab.mouse.down()
    tab.mouse.up()
    tab.has_names("b", "c")
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    tab.saved()
    tab.has_names("b", "c")


def test_backwards_out_of_sight_and_playing_after_tracking(tab, clip):
    tab.go(10)
    tab.draw(clip.boxes[10], "fish")
    tab.press("b")
    tab.shows("#backward", "Start at")
    tab.saved()
    tab.track()
    tab.press(" ")
    tab.at_frame(23)
    tab.go(3)
    tab.shows("#absent", "up to here")
    tab.press("o")
    tab.shows("#targets output", "out of sight")
    tab.finished()
    rows = tab.rows()
    assert rows[:, 8].nonzero()[0].tolist() == [0, 1, 2, 3]
    assert iou(rows[4:, 3:7], clip.boxes[4:]).min() > 0.55


def test_many_targets_have_named_lanes_and_boxes_and_the_zoomed_view_follows(tab, clip, tmp_path):
    lines = [f"0,{number},{x},{y},{w},{h},weed" for number, (x, y, w, h) in enumerate(WATER)]
    lines += ["0,9,20,300,30,30,crab", "23,9,590,300,30,30,crab"]
    (tmp_path / "many.csv").write_text("\n".join(["frame,id,x,y,w,h,label", *lines]))
    tab.evaluate("""() => {
      const original = CanvasRenderingContext2D.prototype.fillText;
      window.texts = { stage: [], timeline: [], ruler: [] };
      CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
        texts[this.canvas.id].push(text);
        original.call(this, text, ...rest);
      };
    }""")
    tab.set_input_files("#file", tmp_path / "many.csv")
    expect(tab.locator("#targets li")).to_have_count(10)
    assert tab.evaluate("lanes.scrollHeight <= lanes.clientHeight")
    for canvas in ("stage", "timeline"):
        assert {f"weed {number}" for number in range(9)} <= set(tab.evaluate(f"texts.{canvas}"))
    tab.mouse.move(*tab.on_screen((35, 315)))
    for _ in range(3):
        tab.mouse.wheel(0, -250)
    tab.press("ArrowUp", "ArrowDown", "End")
    tab.at_frame(23)
    view = tab.evaluate("async () => (await import('../../static/view.js')).layout()")
    assert view["scale"] > 3
    assert 0 < view["origin"][0] + 605 * view["scale"] < tab.locator("#stage").bounding_box()["width"]


def test_two_tabs_stay_in_step_and_destroy_nothing(tab, new_tab):
    other = new_tab().open(tab.url)
    tab.draw(WATER[0], "mine")
    other.has_names("mine")
    other.draw(WATER[1], "yours")
    tab.has_names("mine", "yours")
    tab.answers.append(False)
    with tab.expect_event("dialog") as question:
        tab.press("Control+z")
    assert "Another tab" in question.value.message

    tab.click_at(Box(*WATER[1]).centre)
    tab.start_drag([*Box(*WATER[1]).centre, 0, 100])
    other.drag([*Box(*WATER[1]).centre, 100, 0])
    other.saved()
    tab.mouse.up()
    tab.shows("#error", "Another tab had just changed")
    tab.has_names("mine", "yours")
    assert tab.box() == other.box() == pytest.approx(np.add(WATER[1], [100, 0, 0, 0]), abs=1)


def test_a_batchs_results_are_listed_corrected_and_made_into_a_data_set(new_tab, serve, cli, videos):
    boxes = [np.loadtxt(videos / f"fish{number}.txt", delimiter=",")[20] for number in range(2)]
    lines = [f"{videos}/fish{number}.mp4,20,{','.join(map(str, box))},fish" for number, box in enumerate(boxes)]
    Path("list.csv").write_text("\n".join(["video,frame,x,y,w,h,label", *lines]))
    cli("batch", "list.csv", "-o", "results", "--workers", 1, check=True)
    result = Path("results/fish0.csv").read_bytes()
    tab = new_tab()
    tab.goto(serve("results").address)
    states = tab.locator("#videos td:last-child")
    expect(states).to_have_text(["Tracked, no doubts"] * 2)
    tab.click("text=fish0")
    tab.has_names("fish")
    tab.press("Enter", "c", "o", "d", "Enter")
    tab.click("#reviewed")
    tab.shows("#reviewed", "Done")
    tab.click("#all")
    expect(states).to_have_text(["Done", "Tracked, no doubts"])
    tab.click("text=fish1")
    tab.at_frame(0)
    tab.draw(WATER[0], "weed")
    tab.click("#all")
    expect(states).to_have_text(["Done", "23 boxes to track"])
    with tab.expect_download() as coming:
        tab.click("#dataset")
        tab.submit("#dataset-options")
    archive = zipfile.ZipFile(coming.value.path())
    assert b"cod" in archive.read("data.yaml")
    assert len([name for name in archive.namelist() if re.match(r"images/\w+/fish0", name)]) == 4
    tab.shows("#notice", "untracked")
    assert Path("results/fish0.csv").read_bytes() == result


def test_clicks_outline_an_object_whose_masks_are_tracked_and_exported(tab, clip):
    def keyframe():
        return json.loads(status(f"{tab.url}state")[1])["targets"][0]["keys"][0]

    def colour_at(point):
        pixel = (
            "([x, y]) => [...stage.getContext('2d').getImageData(x, y - stage.getBoundingClientRect().y, 1, 1).data]"
        )
        return tab.evaluate(pixel, tab.on_screen(point))

    fish = Box(*clip.boxes[22])
    body = (fish.x + 0.62 * fish.w, fish.centre[1])
    tail = (fish.x + 0.14 * fish.w, fish.y + 0.33 * fish.h)
    tab.go(22)
    plain = colour_at(body + np.array([0, 10]))
    tab.select_option("#model", "large")
    expect(tab.locator("#outlines")).to_have_attribute("aria-pressed", "true", timeout=240_000)
    tab.click_at(body)
    tab.keyboard.type("fish")
    tab.click_at(tail)
    tab.saved()
    assert iou(tab.box(), fish) > 0.75
    assert colour_at(body + np.array([0, 10])) != plain
    first = keyframe()
    assert list(decode_mask(first["rle"]).box) == tab.box()
    tab.click_at(tail, button="right")
    tab.saved()
    assert [inside for _, _, inside in keyframe()["clicks"]] == [True, True, False]
    assert keyframe()["rle"] != first["rle"]
    tab.press("Control+z")
    tab.shows("#notice", "Undone: the outline")
    assert keyframe() == first
    tab.press("Enter")
    tab.has_names("fish")
    tab.track()
    assert len([name for name in names_in(tab.download("masks")) if name.endswith(".png")]) == 2
    tab.select_option("#model", "base")
    expect(tab.locator("#job")).to_be_hidden()
    tab.press("b")
    tab.finished()
    assert all(row["mask"] for row in csv.DictReader(io.StringIO(tab.download("csv").decode())))


def test_without_the_segmenters_weights_boxes_still_work(new_tab, serve, clip, tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    (tmp_path / "start.csv").write_text(f"frame,x,y,w,h,label\n0,{clip.box},fish\n")
    server = serve(clip.path, "--project", tmp_path / "work", "--import", tmp_path / "start.csv", env=offline)
    tab = new_tab().open(server.address)
    tab.has_names("fish")
    tab.select_option("#model", "large")
    tab.shows("#error", "cannot download")
    expect(tab.locator("#model")).to_have_value("base")
    tab.track()


def test_a_jump_shows_the_frames_preview_and_then_its_full_picture(new_tab, serve, tmp_path):
    def shown():
        return tab.evaluate("""async () => {
          const { image } = (await import("../../static/model.js")).model;
          return [image.width, stage.getContext("2d").getImageData(stage.width / 2, stage.height / 2, 1, 1).data[1]];
        }""")

    levels = shades(video := tmp_path / "a.mp4")
    held = []
    tab = new_tab().open(serve(video).address)
    expect(tab.locator("#position")).not_to_contain_text("preparing")
    tab.route(re.compile(r"frames/\d+$"), lambda route: held.append(route))
    for number in (90, 130):
        with tab.expect_request(f"**/frames/{number}"):
            tab.go(number)
        tab.shows("#hint", "Loading the full picture")
        assert shown() == [640, pytest.approx(levels[number], abs=3)]
    for route in held:  # the first has been given up, and must not replace the frame on show
        route.continue_()
    expect(tab.locator("#stage")).to_have_attribute("data-rough", "false")
    tab.at_frame(130)
    assert shown() == [1280, pytest.approx(levels[130], abs=3)]
    # A step brings no more pixels than the screen shows, and zooming in brings the rest.
    tab.unroute_all()
    tab.press("ArrowRight")
    tab.at_frame(131)
    width, level = shown()
    assert 640 < width < 1280 and level == pytest.approx(levels[131], abs=3)
    tab.hover("#stage")
    tab.mouse.wheel(0, -500)
    tab.model_reaches("model.image.width === 1280")
    expect(tab.locator("#error")).to_be_hidden()


def test_the_server_answers_only_its_own_page(addresses, clip):
    address = next(addresses)
    own = address.rsplit("/", 3)[0]
    root = own.rsplit("/", 1)[0]
    code, data = status(f"{address}frames/7")
    errors = [np.abs(np.asarray(Image.open(io.BytesIO(data)), int) - frame).mean() for frame in clip.frames]
    assert code == 200 and np.argmin(errors) == 7
    assert {status(root + path)[0] for path in ("/", "/videos", "/jobs/0/file", "/static/main.js")} == {404}
    strays = "/static/../app.py", "/static/%2e%2e/app.py", "/videos/other/state"
    assert {status(own + path)[0] for path in strays} == {404}
    assert status(f"{address}state", Host="example.test")[0] == 400
    assert status(f"{address}undo", b"", Origin="http://example.test")[0] == 403
    assert status(f"{address}frames/0", **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    assert status(f"{address}frames/24")[0] == 400
    assert status(f"{address}model", b'{"name": "elsewhere"}')[0] == 400
    for body in (b"{", b'{"edit": "add", "frame": 0, "box": [0, 0, 0, 0]}', b'{"edit": "remove", "target": 5}'):
        assert status(f"{address}edit?seen=0", body)[0] == 400


def test_a_project_opens_in_one_server_at_a_time(serve, cli, clip):
    serve(clip.path, "--project", "work")
    assert cli("ui", clip.path, "--project", "work").refused("open in another page")
    assert cli("ui", clip.path.parent, "--project", "work").refused("for one video")
