"""What has been learned of a target's looks: its templates, its online classifier and a miniature of it."""

import numpy as np

from siamtrack.core.geometry import Array, Image, context_zoom
from siamtrack.core.spec import ModelSpec
from siamtrack.engines import Engine, Query, Response
from siamtrack.imaging.picture import Picture
from siamtrack.tracking.attention import AttentionClassifier
from siamtrack.tracking.blas import one_thread
from siamtrack.tracking.online import OnlineClassifier, first_samples, gaussian_label
from siamtrack.tracking.peaks import Peak
from siamtrack.tracking.ridge import RidgeClassifier

_CLASSIFIERS: dict[str, type[RidgeClassifier] | type[AttentionClassifier]] = {
    "ridge": RidgeClassifier,
    "attention": AttentionClassifier,
}


class Appearance:
    def __init__(self, engine: Engine, spec: ModelSpec, picture: Picture, centre: Array, size: Array) -> None:
        self._engine = engine
        self._network = spec.network
        self._settings = spec.settings
        self.fill = picture.mean_colour()
        self.first_size = size
        self._first_template = self._encode(picture, centre, size)
        self._given_template = self._first_template  # with a share of the latest correction, once there is one
        self._template = self._first_template
        self._classifier = self._first_classifier(picture, centre, size)
        self._frames_learned = 0
        self._make_miniature(picture, centre, size)

    def _zoom(self, size: Array) -> Array:
        return context_zoom(size, self._network.template_size, self._network.longest_shape)

    def _encode(self, picture: Picture, centre: Array, size: Array) -> Array:
        zoom = self._zoom(size)
        return self._engine.template(picture.crop(centre, zoom, self._network.template_size, self.fill), size * zoom)

    @one_thread
    def _first_classifier(self, picture: Picture, centre: Array, size: Array) -> OnlineClassifier | None:
        kind = _CLASSIFIERS.get(self._settings.online)
        if kind is None:
            return None
        zoom = self._zoom(size)

        def crop(offset: Array, side: int) -> Image:
            return picture.crop(centre + offset / zoom, zoom, side, self.fill)

        def extract(image: Image) -> Array:
            return self._engine.search(image, self._template).features

        network = self._network
        features, labels = first_samples(crop, extract, kind.views, network.search_size, network.stride, size * zoom)
        return kind(features, labels, self._settings)

    def _make_miniature(self, picture: Picture, centre: Array, size: Array) -> None:
        """Averaging the miniature with its mirror image makes it hold when the target turns round."""
        extent = max(float(np.sqrt(size.prod())), float(size.max()) / 3)
        self.miniature_zoom = self._settings.search.miniature_side / extent
        half_width, half_height = np.maximum(np.rint(size * self.miniature_zoom / 2), 1).astype(int).tolist()
        half = max(half_width, half_height)
        image = picture.smooth_crop(centre, self.miniature_zoom, 2 * half, self.fill)
        image = image[half - half_height : half + half_height, half - half_width : half + half_width]
        self.miniature = (image.astype(np.float32) + image[:, ::-1]) / 2

    def query(self, centre: Array, size: Array, first: bool = False) -> Query:
        """Look about `centre` for the target at `size`, by the template that the user gave or by the updated one."""
        template = self._given_template if first else self._template
        return Query(centre, size, self._zoom(size), self._network.search_size, self.fill, template, first)

    def online_scores(self, response: Response) -> Array | None:
        if not self._classifier:
            return None
        self._cells = len(response.features)
        self._rim = (self._cells - response.scores.shape[-1]) // 2
        inner = slice(self._rim, self._cells - self._rim)
        return self._classifier.score(response.features)[inner, inner]

    def first_online_score(self, peak: Peak) -> float:
        """Of a peak in the response that was scored last. It shows a drift that the classifier has since learned."""
        if not isinstance(self._classifier, RidgeClassifier):
            return 0.0
        row, column = peak.cell
        return self._classifier.first_score((row + self._rim) * self._cells + column + self._rim)

    def learn(self, picture: Picture, centre: Array, size: Array, query: Query, peak: Peak) -> None:
        """Learn from the response that was scored last, in which the target was found."""
        settings = self._settings
        if peak.match >= settings.learn_threshold:
            self._teach_classifier(peak.centre, size * query.zoom)
        self._frames_learned += 1
        if self._frames_learned % settings.template_interval:
            return
        sure = peak.match > settings.template_threshold
        if settings.template_update == "overwrite":  # SiamOT's Algorithm 1
            self._template = self._encode(picture, centre, size)
        elif settings.template_update == "gated" and sure:
            self._update_template(self._encode(picture, centre, size))
        if settings.redetect and sure:
            self._make_miniature(picture, centre, size)

    def learn_correction(self, picture: Picture, centre: Array, size: Array, prompted: bool) -> None:
        """Learn from a box that is known to be right. The target may be hidden in it, so nothing is replaced whole."""
        latest = self._encode(picture, centre, size)
        if prompted:
            share = self._settings.learning.correction_share
            given = self._first_template + share * (latest - self._first_template)
            self._template = self._template + (given - self._given_template)
            self._given_template = given
        else:
            self._update_template(latest)
        if self._classifier:
            query = self.query(centre, size)
            self.online_scores(query.run(self._engine, picture))
            self._teach_classifier(np.zeros(2), size * query.zoom)

    def _teach_classifier(self, centre: Array, size: Array) -> None:
        if self._classifier:
            self._classifier.learn(gaussian_label(self._cells, self._network.stride, centre, size))

    def _update_template(self, latest: Array) -> None:
        share = self._settings.learning.first_template_share
        goal = share * self._given_template + (1 - share) * latest
        self._template = self._template + self._settings.template_rate * (goal - self._template)
