"""Serve the page on loopback."""

import ctypes
import logging
import mimetypes
import platform
import secrets
from collections.abc import Callable
from contextlib import closing

import waitress

from siamtrack.core.errors import InputError
from siamtrack.ui.app import LARGEST_UPLOAD, create_app
from siamtrack.ui.jobs import Jobs
from siamtrack.ui.library import Library

THREADS = 6  # as many as a browser has connections
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def _give_frames_back() -> None:
    """By default, glibc soon keeps freed blocks of a frame's size in each thread's heap, which adds up to 250 MB."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2_000_000)
        libc.mallopt(_M_TRIM_THRESHOLD, 8_000_000)


def serve(library: Library, port: int, announce: Callable[[str], None]) -> None:
    """Run until Ctrl-C. `announce` is given the page's address."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which a browser will not run
    _give_frames_back()
    secret = secrets.token_hex(16)
    with closing(Jobs()) as jobs:
        try:
            server = waitress.create_server(
                create_app(library, jobs, secret),
                host="127.0.0.1",
                port=port,
                threads=THREADS,
                max_request_body_size=LARGEST_UPLOAD,
                channel_request_lookahead=1,  # so that a request can learn that the page has given it up
            )
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        announce(f"http://127.0.0.1:{server.effective_port}/{secret}/")
        server.run()
