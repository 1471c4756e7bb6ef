"""The page's requests. All live under a secret path, so only someone who was given the address can make them."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from flask import Blueprint, Flask, Response, abort, current_app, redirect, request, send_file
from werkzeug.utils import secure_filename
from werkzeug.wrappers import Response as AnyResponse

from siamtrack.annotation.results import Progress
from siamtrack.core.errors import InputError, RunError, reason
from siamtrack.formats.annotation import SURE
from siamtrack.media.stills import encode_image
from siamtrack.ui.edits import Edit, Whole
from siamtrack.ui.exports import DatasetRequest, ExportRequest, write_dataset, write_export
from siamtrack.ui.jobs import Job, Jobs, Outcome
from siamtrack.ui.library import Library
from siamtrack.ui.session import Author, Session, Stale

LARGEST_REQUEST = 2**21  # bytes
LARGEST_UPLOAD = 2**31
WORTH_SHRINKING = 0.75  # the share of a frame's width under which it is sent at the size that it is shown at
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_STATUSES = {Stale: 409, InputError: 400, msgspec.DecodeError: 400, RunError: 500, OSError: 500}


class _Command(msgspec.Struct):
    frame: Whole = 0
    target: Whole = 0
    name: str = ""


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _body[T](kind: type[T]) -> T:
    return msgspec.json.decode(request.get_data(), type=kind)


def _shown(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()


def _state(session: Session) -> dict[str, Any]:
    return session.state((request.args.get("revision", -1, int), request.args.get("written", -1, int)))


def _author() -> Author:
    return Author(request.args.get("tab", "other"), request.args.get("seen", -1, int))


def _get_state(session: Session) -> Response:
    return _json(_state(session))


def _get_rows(session: Session) -> Response:
    wanted = _body(dict[Whole, Whole])
    return _json({part: session.project.boxes(part, since) for part, since in wanted.items()})


def _get_stops(session: Session) -> Response:
    return _json([stop._asdict() for stop in session.stops()])


def _get_frame(session: Session, number: int) -> Response:
    if "quick" in request.args and (preview := session.viewer.preview(number)):
        return Response(preview, mimetype="image/jpeg", headers={"X-Preview": "1"})
    frame = session.viewer.frame(number, request.environ["waitress.client_disconnected"])
    if frame is None:  # nobody is listening
        abort(503)
    width, height = frame.picture.size
    shown = max(request.args.get("width", width, int), 1)
    size = shown, math.ceil(height * shown / width)
    image = frame.picture.shrunk(size) if shown < WORTH_SHRINKING * width else frame.image
    return Response(encode_image(image, quality=90), mimetype="image/jpeg")


def _aim(session: Session) -> Response:
    session.aim(_body(_Command).frame)
    return _json({})


def _edit(session: Session) -> Response:
    change = session.edit(msgspec.json.decode(request.get_data(), type=Edit), _author())
    return _json({"state": _state(session), "target": change.target})


def _travel(session: Session, name: str) -> Response:
    change = session.travel(-1 if name == "undo" else 1, _author())
    return _json({"state": _state(session), "change": change})


def _command(session: Session, name: str) -> Response:
    command = _body(_Command)
    match name:
        case "track":
            session.track(command.frame)
        case "stop":
            session.stop()
        case "mend":
            session.mend(command.target, command.frame)
        case "model":
            session.choose_model(command.name)
    return _json({"state": _state(session)})


class _Routes:
    """The requests that need more than one session."""

    def __init__(self, library: Library, jobs: Jobs) -> None:
        self._library = library
        self._jobs = jobs

    def in_session(self, handler: Callable[..., Response]) -> Callable[..., Response]:
        def handle(key: str, **values: Any) -> Response:
            with self._library.session(key) as session:
                return handler(session, **values)

        return handle

    def index(self) -> AnyResponse:
        if len(self._library.videos) == 1:
            return redirect(f"videos/{next(iter(self._library.videos))}/")
        return current_app.send_static_file("list.html")

    def videos(self) -> Response:
        videos = [{"key": key, "name": _shown(video.name)} for key, video in self._library.videos.items()]
        return _json({"name": _shown(self._library.name), "videos": videos})

    def summary(self, key: str) -> Response:
        return _json(self._library.summary(key)._asdict())

    def video(self, key: str) -> Response:
        with self._library.session(key) as session:
            footage = session.project.footage
        described = {
            "key": key,
            "name": _shown(footage.name),
            "size": footage.size,
            "times": [round(time, 4) for time in footage.times],
            "project": _shown(session.project.path.name),
            "alone": len(self._library.videos) == 1,
            "models": list(self._library.models.titles.items()),
            "sure": SURE,
        }
        return _json(described)

    def _start(self, work: Callable[[Path, Progress], Outcome], job: Job | None = None) -> Response:
        return _json({"id": self._jobs.start(job or Job(), work)})

    def load(self, key: str) -> Response:
        name = request.args.get("model", "")

        def work(folder: Path, progress: Progress) -> Outcome:
            self._library.models.tracker(name)
            return Outcome()

        return self._start(work)

    def export(self, key: str) -> Response:
        asked = _body(ExportRequest)

        def work(folder: Path, progress: Progress) -> Outcome:
            with self._library.session(key) as session:
                annotation = session.project.annotation()
            return write_export(annotation, asked, folder, progress)

        return self._start(work)

    def dataset(self) -> Response:
        asked = msgspec.json.decode(request.get_data(), type=DatasetRequest, strict=False)
        return self._start(partial(write_dataset, self._library, asked))

    def upload(self, key: str) -> Response:
        request.max_content_length = LARGEST_UPLOAD
        given = Path(request.args.get("name", ""))
        job = Job()
        path = job.folder / secure_filename(f"{secure_filename(given.stem)[:100] or 'file'}{given.suffix[:20]}")
        with path.open("wb") as file:
            shutil.copyfileobj(request.stream, file)

        def work(folder: Path, progress: Progress) -> Outcome:
            with self._library.session(key) as session:
                return Outcome(message=session.import_file(path, progress))

        return self._start(work, job)

    def job(self, number: int) -> Response:
        return _json(self._jobs.find(number).describe())

    def cancel(self, number: int) -> Response:
        self._jobs.find(number).cancel()
        return self.job(number)

    def file(self, number: int) -> Response:
        if (path := self._jobs.find(number).outcome.file) is None:
            raise InputError("that job has no file")
        return send_file(path, "application/octet-stream", as_attachment=True)


def _blueprint(library: Library, jobs: Jobs) -> Blueprint:
    routes = _Routes(library, jobs)
    page = Blueprint("page", __name__)
    page.get("/")(routes.index)
    page.get("/videos")(routes.videos)
    page.post("/dataset")(routes.dataset)
    page.get("/jobs/<int:number>")(routes.job)
    page.post("/jobs/<int:number>/cancel")(routes.cancel)
    page.get("/jobs/<int:number>/file")(routes.file)

    video = Blueprint("video", __name__, url_prefix="/videos/<key>")
    video.add_url_rule("/", "editor", lambda key: current_app.send_static_file("editor.html"))
    video.get("/summary")(routes.summary)
    video.get("/video")(routes.video)
    video.post("/load")(routes.load)
    video.post("/export")(routes.export)
    video.post("/import")(routes.upload)
    handlers: list[tuple[str, str, Callable[..., Response]]] = [
        ("GET", "/state", _get_state),
        ("POST", "/rows", _get_rows),
        ("GET", "/stops", _get_stops),
        ("GET", "/frames/<int:number>", _get_frame),
        ("POST", "/aim", _aim),
        ("POST", "/edit", _edit),
        ("POST", "/<any(undo, redo):name>", _travel),
        ("POST", "/<any(track, stop, mend, model):name>", _command),
    ]
    for method, rule, handler in handlers:
        video.add_url_rule(rule, handler.__name__, routes.in_session(handler), methods=[method])

    @video.before_request
    def refuse_unknown_videos() -> None:
        if (request.view_args or {}).get("key") not in library.videos:
            abort(404)

    page.register_blueprint(video)
    return page


def create_app(library: Library, jobs: Jobs, secret: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{secret}/static")
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=LARGEST_REQUEST)
    app.register_blueprint(_blueprint(library, jobs), url_prefix=f"/{secret}")

    @app.before_request
    def refuse_other_pages() -> None:
        own = request.host_url.rstrip("/")
        site = request.headers.get("Sec-Fetch-Site", "none")
        if (request.origin or own) != own or site not in ("none", "same-origin"):
            abort(403)

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(404)
    def explain(error: Exception) -> Response:
        return Response(Path(app.root_path, "static", "expired.html").read_bytes(), 404, mimetype="text/html")

    def describe(status: int, error: Exception) -> Response:
        return _json({"error": _shown(reason(error))}, status)

    for kind, status in _STATUSES.items():
        app.register_error_handler(kind, partial(describe, status))
    return app
