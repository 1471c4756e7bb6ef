"""Streams that the tests serve on loopback."""

import functools
import http.server
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from footages import encode, moving, table

from siamtrack import InputError
from siamtrack.core.geometry import iou
from siamtrack.imaging.picture import ArrayPicture
from siamtrack.media import live, open_footage
from siamtrack.media.footage import Frame
from siamtrack.media.video import VideoFile


@contextmanager
def streaming(data, then_wait=False):
    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server:

        def send():
            with suppress(OSError), server.accept()[0] as client:
                client.sendall(data)
                done.wait(60 * then_wait)

        threading.Thread(target=send, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"
        done.set()


@pytest.fixture(scope="module")
def stream(clip, tmp_path_factory):
    encode(path := tmp_path_factory.mktemp("live") / "a.ts", clip.frames, options={"bf": "0"})
    return path.read_bytes()


def test_a_stream_is_tracked_to_its_end(cli, clip, stream, monkeypatch):
    monkeypatch.setattr(live, "MOST_LAG", 60)
    with streaming(stream) as address:
        cli("track", address, "--box", clip.box, "-o", "a.csv", "-o", "a.xml", "--render", "a.mp4", check=True)
    assert iou(table(Path("a.csv").read_text())[:, 3:7], clip.boxes).min() > 0.5
    assert len(list(VideoFile(Path("a.mp4")))) == 24 and "<width>640</width>" in Path("a.xml").read_text()


def test_a_slow_reader_loses_frames_and_not_time(tmp_path):
    encode(tmp_path / "a.ts", moving(60), options={"bf": "0"})
    numbers = []
    with streaming((tmp_path / "a.ts").read_bytes()) as address:
        for frame in open_footage(address):
            numbers.append(frame.number)
            time.sleep(0.1)
    assert numbers[0] == 0 and numbers[-1] == 59 and len(numbers) < 45 and numbers == sorted(numbers)


def test_frames_that_come_late_and_all_at_once_are_kept_by_a_reader_that_waited_for_them():
    class Bursts(live.Live):
        def _receive(self, report):
            for number in range(16):
                time.sleep(1 if number == 8 else 0)
                yield Frame(number, number / 25, ArrayPicture(moving(1)[0]))

    numbers = []
    for frame in Bursts():
        numbers.append(frame.number)
        time.sleep(0.01)
    assert numbers == list(range(16))


def test_a_stream_of_datagrams_ends_normally_when_it_falls_silent(cli, clip, stream, monkeypatch):
    monkeypatch.setattr(live, "SILENCE", 2.0)
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.connect(address)
            for at in range(0, len(stream), 1316):
                while sender.send(stream[at : at + 1316]) and sender.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    time.sleep(0.05)  # nobody listens yet
                time.sleep(0.001)

    threading.Thread(target=send, daemon=True).start()
    cli("track", f"udp://127.0.0.1:{address[1]}?localaddr=127.0.0.1", "--box", clip.box, "-o", "a.csv", check=True)
    rows = table(Path("a.csv").read_text())
    assert len(rows) > 5 and iou(rows[:, 3:7], clip.boxes[rows[:, 0].astype(int)]).min() > 0.5


def test_a_file_on_a_server_loses_no_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "MOST_LAG", -60)
    encode(tmp_path / "a.mp4", moving(30))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert len(list(open_footage(f"http://127.0.0.1:{server.server_port}/a.mp4"))) == 30
        server.shutdown()


def test_a_stream_that_falls_silent_leaves_its_rows(cli, clip, stream, monkeypatch):
    monkeypatch.setattr(live, "SILENCE", 1.0)
    with streaming(stream * 3, then_wait=True) as address:
        outcome = cli("track", address, "--box", clip.box, "-o", "a.csv")
    assert outcome.status == 1 and "fell silent" in outcome.err and len(table(Path("a.partial.csv").read_text())) > 5


def test_ctrl_c_ends_a_stream_cleanly(tmp_path, clip, stream):
    with streaming(stream * 8, then_wait=True) as address:
        command = [
            sys.executable,
            "-m",
            "siamtrack",
            "track",
            address,
            "--box",
            clip.box,
            "-o",
            "a.csv",
            "--render",
            "a.mp4",
        ]
        with subprocess.Popen(command, cwd=tmp_path) as run:
            while not (journal := tmp_path / "a.partial.csv").exists() or journal.read_text().count("\n") < 5:
                assert run.poll() is None
                time.sleep(0.02)
            run.send_signal(signal.SIGINT)
    assert run.returncode == 0 and len(table((tmp_path / "a.csv").read_text())) >= 4 and not journal.exists()
    assert len(list(VideoFile(tmp_path / "a.mp4"))) >= 3


def test_a_password_is_never_shown(cli):
    with streaming(b"no video") as address:
        outcome = cli("track", address.replace("tcp://", "http://me:s3cret@") + "/live?key=s3cret", "--box", "1,1,9,9")
    assert outcome.refused("http://127.0.0.1") and "s3cret" not in outcome.err


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("http://cam.example/live?key=abc@secret", "http://cam.example"),
        ("http://cam.example:8080?key=abc@secret", "http://cam.example"),
        ("rtsp://me:se@cret@cam.example:554/live", "rtsp://cam.example:554"),
        ("rtsp://me:secret@cam.example/live?key=abc@secret", "rtsp://..."),
        ("rtsp://me:sec/ret@cam.example/live", "rtsp://..."),
        ("rtsp://me:12#34@cam.example/live", "rtsp://..."),
        ("rtsp://me:s@ec?ret@cam.example/live", "rtsp://..."),
    ],
)
def test_no_part_of_a_secret_is_taken_for_the_host(address, shown):
    assert live.Stream(address).name == shown  # which connects to nothing


def test_a_live_source_takes_no_frame_rate(cli):
    with streaming(b"") as address:
        assert cli("track", address, "--box", "1,1,9,9", "--fps", 60).refused("live", "frame rate")


def test_a_camera_gives_rgb_frames_until_it_stops(monkeypatch):
    monkeypatch.setattr(live, "MOST_LAG", 60)
    pattern = live.Device("lavfi", "color=red:size=64x48:rate=10:duration=1,format=yuyv422", {})
    monkeypatch.setattr(live, "camera_device", lambda camera: pattern)  # a device of FFmpeg's that needs no hardware
    faults = []
    frames = list(open_footage("camera:0").frames(on_damage=faults.append))
    assert [frame.time for frame in frames] == pytest.approx([number / 10 for number in range(10)])
    assert frames[5].image[9, 9].tolist() == pytest.approx([255, 0, 0], abs=4) and "stopped after frame 9" in faults[0]


def test_each_system_has_its_driver_for_cameras(monkeypatch, tmp_path):
    listed = [SimpleNamespace(name=name, media_types=[kind]) for name, kind in [("mic", "audio"), ("eye", "video")]]
    monkeypatch.setattr(live.av, "enumerate_input_devices", lambda driver: listed)
    assert live.camera_device(1, "linux")[:2] == ("v4l2", "/dev/video1")
    assert live.camera_device(1, "darwin")[:2] == ("avfoundation", "1:none")
    assert live.camera_device(0, "win32")[:2] == ("dshow", "video=eye") and live.camera_device(1, "win32") is None
    with pytest.raises(InputError, match="is not there"):
        list(live.Camera(str(tmp_path / "video0")))
