"""Serve a tracker to the official VOT toolkit over its TraX protocol."""

from pathlib import Path

import numpy as np
import trax

from siamtrack.datasets.vot import upright_boxes
from siamtrack.media.stills import decode_image
from siamtrack.tracker import Tracker


def _first_box(region: trax.Region) -> list[float]:
    if isinstance(region, trax.Rectangle):
        return list(region.bounds())
    corners = np.array([region.get(index) for index in range(region.size())])
    if len(corners) == 4:
        return upright_boxes(corners.reshape(1, 8))[0].tolist()
    return [*corners.min(0), *np.ptp(corners, axis=0)]


def serve(tracker: Tracker) -> None:
    """Answer the toolkit's requests until it quits."""
    with trax.Server(
        [trax.Region.RECTANGLE, trax.Region.POLYGON], [trax.Image.PATH], tracker_name="siamtrack"
    ) as server:
        while (request := server.wait()).type != trax.TraxStatus.QUIT:
            path = Path(request.image["color"].path())
            frame = decode_image(path.read_bytes(), path)
            if request.type == trax.TraxStatus.INITIALIZE:
                result = tracker.init(frame, _first_box(request.objects[0][0]))
            else:
                result = tracker.update(frame)
            server.status([(trax.Rectangle.create(*result.box), {"confidence": result.score})])
