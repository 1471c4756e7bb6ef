"""A run's log, in TensorBoard's format.

PyTorch's own writer works on a thread, where a full disk ends in a traceback that no caller can catch.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class Log:
    def __init__(self, file: BinaryIO, first_step: int) -> None:
        self._records = RecordWriter(file)
        self._write(file_version="brain.Event:2")
        # TensorBoard drops what an interrupted run logged from this step on.
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, **fields: Any) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._records.flush()

    def add(self, tag: str, value: float, step: int) -> None:
        self._write(step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))


@contextmanager
def open_log(folder: Path, first_step: int) -> Iterator[Log]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}").open("xb") as file:
        yield Log(file, first_step)
