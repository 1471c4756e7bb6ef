"""Bring the settings and the models that earlier releases wrote up to date."""

from collections.abc import Mapping
from typing import Any

from siamtrack.core.errors import InputError

_CALIBRATED = "constant", "siamese", "online", "runner_up", "colours", "was_lost"


def current_settings(settings: Mapping[str, Any], origin: object) -> dict[str, Any]:
    """Up to 0.3, the judge was a `calibration` of six numbers, and `search` had a `colour_limit`."""
    current = dict(settings)
    if isinstance(search := current.get("search"), Mapping):
        current["search"] = {name: value for name, value in search.items() if name != "colour_limit"}
    if "calibration" in current:
        calibration = current.pop("calibration")
        if not isinstance(calibration, list | tuple) or len(calibration) not in (0, len(_CALIBRATED)):
            raise InputError(f"{origin}: calibration is six numbers or none")
        current["judge"] = dict(zip(_CALIBRATED, calibration, strict=False))
    return current


def current_model(model: Mapping[str, Any], origin: object) -> dict[str, Any]:
    settings = model.get("settings", {})
    if model.get("version", 1) != 1 or not isinstance(settings, Mapping):
        return dict(model)
    return {**model, "version": 2, "settings": current_settings(settings, origin)}
