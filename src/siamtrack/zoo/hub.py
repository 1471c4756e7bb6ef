"""Fetch the segmenter's published weights once, and check them on every use."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from siamtrack.core.errors import InputError, reason
from siamtrack.core.ledger import file_digest
from siamtrack.core.spec import SEGMENTER_WEIGHTS_FILE, SegmenterSpec

# This also covers timm, which fetches ImageNet weights through the same client when training starts from none.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Some set a huge timeout to mean none. From 25 days on, that overflows in the client's HTTP library.
_LONGEST_TIMEOUT = 86_400  # seconds
if (_timeout := os.environ.get("HF_HUB_ETAG_TIMEOUT", "")).isdecimal() and int(_timeout) > _LONGEST_TIMEOUT:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(_LONGEST_TIMEOUT)


def _address(spec: SegmenterSpec) -> str:
    return f"https://huggingface.co/{spec.repository}/resolve/{spec.revision}/{SEGMENTER_WEIGHTS_FILE}"


def _is_published(path: Path, spec: SegmenterSpec) -> bool:
    return path.stat().st_size == spec.bytes and file_digest(path) == spec.sha256


def checked_copy(path: Path, spec: SegmenterSpec) -> Path:
    if not _is_published(path, spec):
        raise InputError(f"{path} is cut off, or is not the segmenter's weights, which are {_address(spec)}")
    return path


@contextmanager
def _without_warnings() -> Iterator[None]:
    """The hub's client logs every retry, and a failure is to be one line."""
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def published_weights(spec: SegmenterSpec) -> Path:
    """The file in the hub's cache. Only if it is not there, or is damaged, is a connection made."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    cached = try_to_load_from_cache(spec.repository, SEGMENTER_WEIGHTS_FILE, revision=spec.revision)
    if isinstance(cached, str) and _is_published(Path(cached), spec):
        return Path(cached)
    try:
        with _without_warnings():
            # Without a network this fails at once, where the download would go on trying for half a minute.
            get_hf_file_metadata(hf_hub_url(spec.repository, SEGMENTER_WEIGHTS_FILE, revision=spec.revision), False)
            path = hf_hub_download(
                spec.repository,
                SEGMENTER_WEIGHTS_FILE,
                revision=spec.revision,
                force_download=bool(cached),
                token=False,
            )
    except Exception as error:  # its errors and its HTTP library's share no narrower base
        cause = reason(error.__cause__ if isinstance(error.__cause__, Exception) else error)
        raise InputError(
            f"cannot download the segmenter's weights ({cause[:150]}): "
            f"try again, or fetch {_address(spec)} and pass it as --weights"
        ) from None
    return checked_copy(Path(path), spec)
