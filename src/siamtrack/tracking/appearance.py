"""What has been learned of a target's looks: its templates, its online classifier and a miniature of it."""

import numpy as np

from siamtrack.core.geometry import Array, Image, context_size
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine, Query, Response
from siamtrack.imaging.picture import Picture
from siamtrack.tracking.attention import AttentionClassifier
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.online import OnlineClassifier, first_samples, gaussian_label
from siamtrack.tracking.picking import Pick
from siamtrack.tracking.ridge import RidgeClassifier

FIRST_TEMPLATE_SHARE = 0.75  # of what a gated update moves toward
MINIATURE = 7.0  # pixels across
_CLASSIFIERS: dict[str, type[RidgeClassifier] | type[AttentionClassifier]] = {
    "ridge": RidgeClassifier,
    "attention": AttentionClassifier,
}


class Appearance:
    def __init__(self, engine: Engine, spec: ModelSpec, picture: Picture, centre: Array, size: Array) -> None:
        self._engine, self._network, self._settings = engine, spec.network, spec.settings
        self.fill, self._lessons = picture.mean_colour(), 0
        self._first_template = self._template = self._encode(picture, centre, size)
        self._classifier = self._first_classifier(picture, centre, size)
        self._shrink(picture, centre, size)

    def _zoom(self, size: Array) -> float:
        return self._network.template_size / context_size(*size.tolist())

    def _encode(self, picture: Picture, centre: Array, size: Array) -> Array:
        zoom = self._zoom(size)
        return self._engine.template(picture.crop(centre, zoom, self._network.template_size, self.fill), size * zoom)

    @one_thread
    def _first_classifier(self, picture: Picture, centre: Array, size: Array) -> OnlineClassifier | None:
        if (kind := _CLASSIFIERS.get(self._settings.online)) is None:
            return None
        side, zoom = self._network.search_size, self._zoom(size)

        def crop(offset: Array, side: int) -> Image:
            return picture.crop(centre + offset / zoom, zoom, side, self.fill)

        def extract(image: Image) -> Array:
            return self._engine.search(image, self._template).features

        return kind(*first_samples(crop, extract, kind.views, side, self._network.stride, size * zoom), self._settings)

    def _shrink(self, picture: Picture, centre: Array, size: Array) -> None:
        """Averaging the miniature with its mirror image makes it hold when the target turns round."""
        self.miniature_zoom = MINIATURE / max(float(np.sqrt(size.prod())), float(size.max()) / 3)
        width, height = np.maximum(np.rint(size * self.miniature_zoom / 2), 1).astype(int).tolist()
        half = max(width, height)
        image = picture.smooth_crop(centre, self.miniature_zoom, 2 * half, self.fill)
        image = image[half - height : half + height, half - width : half + width]
        self.miniature = (image.astype(np.float32) + image[:, ::-1]) / 2

    def query(self, centre: Array, size: Array, first: bool = False) -> Query:
        """Look about `centre` for the target at `size`, by its first template or by the one that has been updated."""
        template = self._first_template if first else self._template
        return Query(centre, size, self._zoom(size), self._network.search_size, self.fill, template)

    def online_scores(self, response: Response) -> Array | None:
        if not self._classifier:
            return None
        self._cells = len(response.features)
        rim = (self._cells - response.scores.shape[-1]) // 2
        return self._classifier.score(response.features)[rim : -rim or None, rim : -rim or None]

    def learn(self, picture: Picture, centre: Array, size: Array, query: Query, pick: Pick) -> None:
        """Learn from the response that was scored last, in which the target was found."""
        settings = self._settings
        if self._classifier and pick.match >= settings.learn_threshold:
            self._classifier.learn(gaussian_label(self._cells, self._network.stride, pick.centre, size * query.zoom))
        self._lessons += 1
        if self._lessons % settings.template_interval:
            return
        sure = pick.match > settings.template_threshold
        if settings.template_update == "overwrite":  # SiamOT's Algorithm 1
            self._template = self._encode(picture, centre, size)
        elif settings.template_update == "gated" and sure:
            latest = self._encode(picture, centre, size)
            goal = FIRST_TEMPLATE_SHARE * self._first_template + (1 - FIRST_TEMPLATE_SHARE) * latest
            self._template = self._template + settings.template_rate * (goal - self._template)
        if settings.redetect and sure:
            self._shrink(picture, centre, size)
