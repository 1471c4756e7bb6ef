"""The episodes that a judge is fitted on say truly where the target is."""

import numpy as np
import pytest

from siamtrack import Box
from siamtrack.evaluation.studies import disturbances
from siamtrack.evaluation.studies.disturbances import Props

GREY = np.full((120, 320, 3), 60, np.uint8)


def frame(step):
    image = GREY.copy()
    image[50:74, 100 + 3 * step : 124 + 3 * step] = 255
    return image, Box(100 + 3 * step, 50, 24, 24)


@pytest.mark.parametrize("kind", ["cut_away", "occlusion", "looking_away", "walking_out"])
def test_the_box_is_on_what_shows_of_the_target_and_is_missing_where_little_does(kind):
    hidden = 0
    for seed in range(12):
        disturb = getattr(disturbances, kind)(np.random.default_rng(seed), Props([GREY], []))
        shots = [disturb(*frame(step), step - 5) for step in range(50)]
        assert shots[0].box and len({shot.image.shape for shot in shots}) == 1
        for image, box in shots:
            rows, columns = np.nonzero(image[..., 0] > 200)
            if box is None:
                hidden += 1
                assert len(rows) < 0.3 * 24 * 24
            else:
                inside = np.abs(np.column_stack([columns, rows]) - box.centre) <= box.size / 2 + 1
                assert inside.all(1).mean() > 0.3
    assert hidden > 50
