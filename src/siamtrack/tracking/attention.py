"""SiamOT's online branch: attention over the fused features, then a filter, trained on the first frame.

After the first frame only the filter learns, from a memory of attended samples.
"""

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.spec import Settings
from siamtrack.tracking.online import conjugate_gradients, patches


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


def self_attention(cells: Array) -> Array:
    """Equation 7 on (..., cells, C), with the temperature sqrt(C)."""
    logits = cells @ np.swapaxes(cells, -1, -2) / cells.shape[-1] ** 0.5
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ cells + cells


class Gates:
    """A projection, then equations 8-12, on (N, cells, C). Gradients are written out, so PyTorch is not needed."""

    def __init__(self, inputs: int, settings: Settings) -> None:
        rng = np.random.default_rng(0)
        width = settings.online_channels
        self.channel = settings.channel_attention
        self.spatial = settings.spatial_attention
        shapes = (inputs, width), (width, max(1, width // 2)), (max(1, width // 2), width)
        self.weights = [rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]

    def forward(self, cells: Array) -> Array:
        projection, squeeze, excite = self.weights
        x = cells @ projection
        pooled = x.mean(1, keepdims=True)
        hidden = np.maximum(pooled @ squeeze, 0)
        by_channel = _sigmoid(hidden @ excite) if self.channel else 0
        by_place = _sigmoid(x.mean(2, keepdims=True)) if self.spatial else 0
        gate = by_channel + by_place if self.channel or self.spatial else 1
        self._kept = cells, x, pooled, hidden, by_channel, by_place, gate
        return x * gate

    def backward(self, gradient: Array) -> list[Array]:
        """The gradients of the weights, given that of the last output."""
        _, squeeze, excite = self.weights
        cells, x, pooled, hidden, by_channel, by_place, gate = self._kept
        of_gate = gradient * x
        of_channel = of_gate.sum(1, keepdims=True) * by_channel * (1 - by_channel)
        of_place = of_gate.sum(2, keepdims=True) * by_place * (1 - by_place)
        of_hidden = np.where(hidden > 0, of_channel @ excite.T, 0)
        of_x = gradient * gate + of_place / x.shape[2] + of_hidden @ squeeze.T / x.shape[1]
        pairs = (cells, of_x), (pooled, of_hidden), (hidden, of_channel)
        return [np.tensordot(inputs, outputs, ((0, 1), (0, 1))) for inputs, outputs in pairs]


class Filter:
    """A 3x3 correlation on (N, cells, C), with its two transposes."""

    def __init__(self, side: int) -> None:
        self.side = side

    def apply(self, maps: Array, kernel: Array) -> Array:
        side = self.side
        taps = np.zeros((9, len(maps), side + 2, side + 2), maps.dtype)
        taps[..., 1:-1, 1:-1] = (kernel.reshape(9, -1) @ maps.reshape(-1, maps.shape[-1]).T).reshape(9, -1, side, side)
        return np.sum([taps[3 * i + j, :, i : i + side, j : j + side] for i in range(3) for j in range(3)], 0)

    @staticmethod
    def _spread(errors: Array) -> Array:
        return np.ascontiguousarray(patches(errors[..., None])[:, ::-1])

    def of_kernel(self, maps: Array, errors: Array) -> Array:
        return (self._spread(errors).T @ maps.reshape(-1, maps.shape[-1])).ravel()

    def of_maps(self, kernel: Array, errors: Array) -> Array:
        return (self._spread(errors) @ kernel.reshape(9, -1)).reshape(len(errors), self.side**2, -1)


class AttentionClassifier:
    views = 30

    def __init__(self, features: Array, labels: Array, settings: Settings) -> None:
        self._settings = settings
        self._learning = settings.learning
        self._first = len(features)
        self._filter = Filter(features.shape[1])
        self._gates = Gates(features.shape[-1], settings)
        # Fused features come in any scale (their product most of all). One number brings them to unit mean square.
        self._scale = 1 / np.sqrt(np.square(features).mean() + np.float32(1e-12))
        cells = np.concatenate([self._enhance(sample) for sample in features])

        slots = self._first + settings.online_memory
        self._memory = np.zeros((slots, cells.shape[1], settings.online_channels), np.float32)
        self._labels = np.zeros((slots, *labels.shape[1:]), np.float32)
        self._weights = np.zeros(slots, np.float32)
        self._used = self._first
        self._frames = 0
        self._labels[: self._first] = labels
        self._weights[: self._first] = 1 / self._first
        self._kernel = np.zeros(9 * settings.online_channels, np.float32)

        self._memory[: self._first] = self._gates.forward(cells)
        self._fit_filter(settings.learning.attention_first_steps)
        self._fit_jointly(cells, labels)
        self._memory[: self._first] = self._gates.forward(cells)

    def _enhance(self, features: Array) -> Array:
        cells = features.reshape(1, -1, features.shape[-1]) * self._scale
        return self_attention(cells) / 2 if self._settings.self_attention else cells

    def _fit_filter(self, iterations: int) -> None:
        """Lower equation 13's squared error over the memory, by conjugate gradients."""
        maps = self._memory[: self._used]
        weights = self._weights[: self._used, None, None]

        def normal(kernel: Array) -> Array:
            return (
                self._filter.of_kernel(maps, weights * self._filter.apply(maps, kernel))
                + self._learning.attention_penalty * kernel
            )

        goal = self._filter.of_kernel(maps, weights * self._labels[: self._used])
        self._kernel = conjugate_gradients(normal, goal, self._kernel, iterations)

    def _fit_jointly(self, cells: Array, labels: Array) -> None:
        """Train the projection, the gates and the filter together with Adam."""
        steps = self._learning.attention_joint_steps
        parameters = [*self._gates.weights, self._kernel]
        rates = [self._learning.attention_rate * np.sqrt(np.square(each).mean()) for each in parameters]
        means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
        for step in range(1, steps + 1):
            maps = self._gates.forward(cells)
            errors = (self._filter.apply(maps, self._kernel) - labels) / len(labels)
            gradients = self._gates.backward(self._filter.of_maps(self._kernel, errors))
            gradients.append(self._filter.of_kernel(maps, errors) + self._learning.attention_penalty * self._kernel)
            schedule = min(step / 5, 1 - (step - 1) / steps)  # a warm-up, then a linear decay
            pace = schedule * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for parameter, gradient, mean, square, rate in zip(
                parameters, gradients, means, squares, rates, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                parameter -= pace * rate * mean / (np.sqrt(square) + 1e-8)

    def score(self, features: Array) -> Array:
        self._last = self._gates.forward(self._enhance(features))
        return self._filter.apply(self._last, self._kernel)[0]

    def learn(self, label: Array) -> None:
        first = self._weights[: self._first]
        later = self._weights[self._first :]
        slot = self._first + self._frames % len(later)  # the oldest later sample, which is also the lightest
        self._weights *= 1 - self._settings.online_rate
        self._memory[slot] = self._last[0]
        self._labels[slot] = label
        self._weights[slot] = self._settings.online_rate
        share = max(self._learning.first_frame_share, float(first.sum() / (self._weights.sum() + 1e-12)))
        first[:] = share / len(first)
        later *= (1 - share) / (later.sum() + 1e-12)
        self._used = max(self._used, slot + 1)
        self._frames += 1
        if self._frames % self._settings.online_interval == 0:
            self._fit_filter(self._learning.attention_steps)
