"""Serve the page on loopback."""

import logging
import mimetypes
import secrets
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import waitress

from siamtrack.core.errors import InputError
from siamtrack.formats.project import Project
from siamtrack.media.footage import Footage
from siamtrack.tracker import MultiTracker
from siamtrack.ui.app import Page, create_app
from siamtrack.ui.previews import Previews
from siamtrack.ui.viewer import Viewer
from siamtrack.ui.worker import Worker


def serve(footage: Footage, path: Path, tracker: MultiTracker, port: int, announce: Callable[[str], None]) -> None:
    """Run until Ctrl-C. `announce` is given the page's address."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which a browser will not run
    with ExitStack() as stack:
        project, secret = stack.enter_context(closing(Project(path, footage))), secrets.token_hex(16)
        previews = stack.enter_context(closing(Previews(footage)))
        worker = Worker(project, tracker, lambda frame: viewer.tracked(frame))
        viewer: Viewer = stack.enter_context(closing(Viewer(footage, previews, lambda: worker.busy)))
        stack.callback(worker.stop)
        app = create_app(Page(project, worker, viewer, previews), secret)
        try:
            # Looking ahead on a connection lets a request learn that the page has given it up.
            server = waitress.create_server(app, host="127.0.0.1", port=port, channel_request_lookahead=1)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        announce(f"http://127.0.0.1:{server.effective_port}/{secret}/")
        server.run()
