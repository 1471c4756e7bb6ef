"""The folder of labelled clips. Each is a folder of frames with a CSV beside it, and a hidden record."""

from pathlib import Path

import msgspec

from siamtrack.core.errors import InputError
from siamtrack.core.files import write_file
from siamtrack.core.ledger import Ledger

VERSION = 1
RECORDS = ".siamtrack-labels"


class Request(msgspec.Struct, frozen=True):
    """All that decides a clip's labels."""

    signature: str  # of the video's content
    frames: list[int]  # their numbers in the video
    objects: int
    model: str  # its fingerprint


class Attempt(msgspec.Struct):
    """One object that was tracked."""

    kind: str
    frames: int
    overlap: float  # at the start, after tracking back
    id: int | None  # in the CSV, if it was kept


class ClipRecord(msgspec.Struct):
    version: int
    video: str  # its name
    request: Request
    attempts: list[Attempt]


class _Versioned(msgspec.Struct):
    version: int


class StoredClip:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name
        self._record = folder / RECORDS / f"{name}.json"

    def record(self) -> ClipRecord | None:
        """It is written last, so a clip that has one is complete, or was pruned by its owner."""
        if not self._record.exists():
            return None
        data = self._record.read_bytes()
        try:
            version = msgspec.json.decode(data, type=_Versioned).version
            if version != VERSION:
                raise InputError(f"{self._record} has version {version}, which needs a later siamtrack")
            return msgspec.json.decode(data, type=ClipRecord)
        except msgspec.DecodeError as error:
            raise InputError(f"{self._record} is damaged ({error}): delete it to label the clip again") from None

    def check(self) -> None:
        """Refuse if saving would replace a file that is not ours and unchanged."""
        frames = self._folder / self._name
        if frames.is_file():
            raise InputError(f"{frames} is in the way: move it, or write elsewhere")
        ledger = self._ledger()
        ledger.check(self._files(ledger))

    def save(self, record: ClipRecord, frames: list[bytes], labels: str) -> None:
        """`frames` are JPEG files. With none, the clip leaves only its record."""
        self.check()
        self._record.unlink(missing_ok=True)
        ledger = self._ledger()
        with ledger.updating(self._files(ledger)):
            for number, frame in enumerate(frames):
                ledger.add(f"{self._name}/{number:06d}.jpg", frame)
            if frames:
                ledger.add(f"{self._name}.csv", labels)
        write_file(self._record, msgspec.json.format(msgspec.json.encode(record)))

    def _ledger(self) -> Ledger:
        return Ledger(self._folder, f"{RECORDS}/{self._name}.files")

    def _files(self, ledger: Ledger) -> list[str]:
        return ledger.files_in([self._name, f"{self._name}.csv"])
