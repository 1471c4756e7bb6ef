"""The page's requests. All live under a secret path, so only someone who was given the address can make them."""

import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from flask import Blueprint, Flask, Response, abort, request

from siamtrack.annotation.clips import MediaOutputs
from siamtrack.annotation.job import export
from siamtrack.annotation.outputs import Outputs
from siamtrack.core.errors import InputError, RunError, reason
from siamtrack.formats.project import Project
from siamtrack.formats.registry import FORMATS
from siamtrack.formats.targets import Stretch
from siamtrack.media.stills import encode_image
from siamtrack.ui.edits import Add, Edit, Extend, Place, Unplace, edited
from siamtrack.ui.previews import Previews
from siamtrack.ui.viewer import Viewer
from siamtrack.ui.worker import Worker

_ENDINGS = {
    "csv": "csv",
    "jsonl": "jsonl",
    "mot": "mot.zip",
    "cvat": "cvat.xml",
    "coco": "coco.json",
    "yolo": "yolo.zip",
    "render": "preview.mp4",
    "stabilise": "stabilised.mp4",
    "plot": "plot.png",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


class Page:
    def __init__(self, project: Project, worker: Worker, viewer: Viewer, previews: Previews) -> None:
        self._project, self._worker, self._viewer, self._previews = project, worker, viewer, previews
        self._steering = threading.Lock()
        self._asked: set[Stretch] = set()  # those that the worker was last set to track

    def _stretches(self, target: int | None = None) -> list[Stretch]:
        tracks = (track for number, track in self._project.targets.items() if target in (None, number))
        return [stretch for track in tracks for stretch in track.stretches(self._project.count)]

    def video(self) -> Response:
        footage = self._project.footage
        times = [round(time, 4) for time in footage.times]
        return _json({"name": footage.name, "size": footage.size, "times": times, "project": self._project.path.name})

    def state(self) -> Response:
        project, worker = self._project, self._worker
        busy, frame = worker.busy, worker.frame
        if frame and busy:
            self._viewer.keep(frame)

        def described(stretch: Stretch) -> dict[str, Any]:
            frames, progress = stretch.frames(project.count), project.progress(stretch)
            return {"start": frames.start, "stop": frames.stop, **(progress._asdict() if progress else {})}

        targets = [
            {
                "id": number,
                **msgspec.to_builtins(track),
                "stretches": list(map(described, track.stretches(project.count))),
            }
            for number, track in project.targets.items()
        ]
        travel = {"canUndo": project.can_travel(-1), "canRedo": project.can_travel(1)}
        work = {"busy": busy, "at": frame and frame.number, "message": worker.message}
        return _json({"targets": targets, **work, **travel})

    def previews(self) -> Response:
        return _json(self._previews.progress)

    def boxes(self, stretch: int, since: int) -> Response:
        return _json(self._project.boxes(min(stretch, 2**62), min(since, 2**62)))

    def frame(self, number: int) -> Response:
        if "quick" in request.args and (preview := self._viewer.preview(number)):
            return Response(preview, mimetype="image/jpeg", headers={"X-Preview": "1"})
        frame = self._viewer.frame(number, request.environ["waitress.client_disconnected"])
        if frame is None:  # nobody is listening
            abort(503)
        return Response(encode_image(frame.image, quality=90), mimetype="image/jpeg")

    def _start(self, stretches: list[Stretch], near: int) -> None:
        self._asked = set(stretches)
        self._worker.start(stretches, near)

    def _after_change(self, new: list[Stretch], near: int) -> Response:
        """Carry on with what is still wanted, and start on `new`."""
        going = self._asked if self._worker.busy else set()
        wanted = [stretch for stretch in self._stretches() if stretch in going or stretch in new]
        if set(wanted) != going:
            self._start(wanted, near)
        return self.state()

    def edit(self) -> Response:
        edit = msgspec.json.decode(request.get_data(), type=Edit)
        with self._steering:
            target = None if isinstance(edit, Add) else edit.target
            before = self._stretches(target)
            tracked = any(map(self._project.progress, before))
            project = self._project
            project.save(edited(project.targets, edit, project.footage.size, project.count))
            # A correction of a target that has been tracked is followed up at once.
            again = isinstance(edit, Extend) or (tracked and isinstance(edit, Place | Unplace))
            new = [stretch for stretch in self._stretches(target) if stretch not in before] if again else []
            return self._after_change(new, getattr(edit, "frame", 0))

    def command(self, name: str) -> Response:
        with self._steering:
            if name == "track":
                self._start(self._stretches(), request.args.get("near", 0, int))
            elif name == "stop":
                self._worker.stop()
            else:
                self._project.travel(-1 if name == "undo" else 1)
                return self._after_change([], 0)
            return self.state()

    def export(self, kind: str) -> Response:
        annotation = self._project.annotation()
        if (ending := _ENDINGS.get(kind)) is None:
            abort(404)
        if kind == "stabilise":
            target = request.args.get("target", min(annotation.labels, default=0), int)
            annotation = replace(annotation, rows=annotation.rows.where(annotation.rows.table["id"] == target))
        with tempfile.TemporaryDirectory() as folder:
            path: Any = Path(folder, f"export.{ending}")
            export(
                annotation, Outputs([path], kind) if kind in FORMATS else Outputs(media=MediaOutputs(**{kind: path}))
            )
            return Response(path.read_bytes(), mimetype="application/octet-stream", headers={"X-Ending": ending})


def create_app(page: Page, secret: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{secret}/static")
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=100_000)
    routes = Blueprint("page", __name__, url_prefix=f"/{secret}")
    routes.add_url_rule("/", "index", lambda: app.send_static_file("index.html"))
    routes.get("/video")(page.video)
    routes.get("/state")(page.state)
    routes.get("/previews")(page.previews)
    routes.get("/boxes/<int:stretch>/<int:since>")(page.boxes)
    routes.get("/frames/<int:number>")(page.frame)
    routes.post("/edit")(page.edit)
    routes.post("/<any(track, stop, undo, redo):name>")(page.command)
    routes.post("/export/<kind>")(page.export)
    app.register_blueprint(routes)

    @app.before_request
    def refuse_other_pages() -> None:
        own = request.host_url.rstrip("/")
        if (request.origin or own) != own or request.headers.get("Sec-Fetch-Site", "none") not in (
            "none",
            "same-origin",
        ):
            abort(403)

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    for kind, status in ((InputError, 400), (msgspec.DecodeError, 400), (RunError, 500), (OSError, 500)):
        app.register_error_handler(kind, lambda error, status=status: _json({"error": reason(error)}, status))
    return app
