"""Run a model's two graphs in ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Image
from siamtrack.core.reloadable import Reloadable
from siamtrack.core.runtime import open_session, session_options
from siamtrack.core.spec import GRAPHS
from siamtrack.engines import Response


def open_graph(path: Path, threads: int) -> Any:
    options = session_options(threads)
    options.add_session_config_entry("session.x64quantprecision", "1")  # int8 would overflow without VNNI
    try:
        return open_session(path.read_bytes(), options)
    except Exception as error:  # its own errors share no narrower base
        raise InputError(f"{path} is not a readable ONNX graph: {str(error).splitlines()[0]}") from None


class OnnxEngine(Reloadable):
    def __init__(self, folder: Path, threads: int) -> None:
        self._template, self._search = (open_graph(folder / name, threads) for name in GRAPHS)

    def template(self, crop: Image, size: Array) -> Array:
        inputs = {"crop": crop[None], "size": size[None].astype(np.float32)}
        # The depthwise head has no use for the size, so its graph has no such input.
        return self._template.run(None, {each.name: inputs[each.name] for each in self._template.get_inputs()})[0][0]

    def search(self, crop: Image, template: Array) -> Response:
        outputs = self._search.run(Response._fields, {"crop": crop[None], "template": template[None]})
        return Response(*(each[0] for each in outputs))
