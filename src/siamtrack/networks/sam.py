"""SAM 2.1's four steps as modules that take and give plain tensors, built on transformers' implementation.

They work on a crop of `side` pixels, a grid of G x G cells, where G is side / 16. Features are (G * G, 256).
Wherever two linear maps follow each other they are multiplied out, which changes nothing but the time.
"""

import math
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

CELL = 16  # crop pixels
PUBLISHED_SIDE = 1024


def load_sam(weights: Path, side: int = PUBLISHED_SIDE) -> Any:
    """transformers' model, whose default configuration is the tiny one, resized to crops of `side` pixels."""
    config: Any = Sam2VideoConfig()
    grid = side // CELL
    backbone = config.vision_config.backbone_config
    config.image_size = config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[4 * grid] * 2, [2 * grid] * 2, [grid] * 2]
    config.memory_attention_rope_feat_sizes = [grid, grid]
    backbone.image_size = [side, side]
    if side != PUBLISHED_SIDE:  # four windows that need no padding
        backbone.window_size_per_stage = [8, 4, grid // 2, grid // 4]
    model: Any = Sam2VideoModel(config)
    model.load_state_dict(safetensors.torch.load_file(weights))
    return model.eval().requires_grad_(False)


def attention(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Scaled dot-product attention on (batch, tokens, channels)."""
    return _Attention.apply(query, key, value, heads)


class _Attention(torch.autograd.Function):
    """Exported as ONNX Runtime's own operator, which never holds the whole matrix of weights."""

    @staticmethod
    def forward(context: Any, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        split = [each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (query, key, value)]
        return functional.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        return graph.op("com.microsoft::MultiHeadAttention", query, key, value, num_heads_i=heads).setType(query.type())


def _tokens(maps: Tensor) -> Tensor:
    """(1, C, H, W) as (H * W, C)."""
    return maps[0].flatten(1).T


def _maps(tokens: Tensor, side: int) -> Tensor:
    return tokens.T.reshape(1, -1, side, side)


def _pointwise(x: Tensor, *convs: Any) -> Tensor:
    """1x1 convolutions, one after another, on channels that come last."""
    weight = convs[0].weight.flatten(1)
    bias = convs[0].bias
    for conv in convs[1:]:
        weight = conv.weight.flatten(1) @ weight
        bias = conv.weight.flatten(1) @ bias + conv.bias
    return x @ weight.T + bias


def _to_windows(x: Tensor, window: int) -> Tensor:
    """(H, W, C) as (windows, window * window, C)."""
    side, _, channels = map(int, x.shape)
    count = side // window
    return x.reshape(count, window, count, window, channels).transpose(1, 2).reshape(count**2, window**2, channels)


def _from_windows(x: Tensor) -> Tensor:
    windows, tokens, channels = map(int, x.shape)
    count = math.isqrt(windows)
    window = math.isqrt(tokens)
    return x.reshape(count, count, window, window, channels).transpose(1, 2).reshape(count * window, -1, channels)


def _pool(x: Tensor) -> Tensor:
    """The maximum of each 2x2 block of (windows, tokens, C)."""
    windows, tokens, channels = map(int, x.shape)
    half = math.isqrt(tokens) // 2
    rows = torch.maximum(*x.reshape(windows * half, 2, -1).chunk(2, 1))
    return torch.maximum(*rows.reshape(-1, 2, channels).chunk(2, 1)).reshape(windows, half**2, channels)


class _Step(nn.Module):
    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam
        self.grid = sam.image_size // CELL


class Encode(_Step):
    """An RGB crop (side, side, 3) in. Its features out, with the finer maps for the mask's edges."""

    mean: Tensor
    std: Tensor

    def __init__(self, sam: Any) -> None:
        super().__init__(sam)
        for name, values in ("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD):
            self.register_buffer(name, 255 * torch.tensor(values)[:, None, None])

    def forward(self, crop: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        backbone = self.sam.vision_encoder.backbone
        pixels = (crop.permute(2, 0, 1)[None].float() - self.mean) / self.std
        x = (backbone.patch_embed(pixels) + backbone._get_pos_embed((4 * self.grid, 4 * self.grid)))[0]
        stages = []
        for number, block in enumerate(backbone.blocks):
            x = self._block(block, x)
            if number in backbone.stage_ends:
                stages.append(x)
        convs = self.sam.vision_encoder.neck.convs[::-1]
        decoder = self.sam.mask_decoder
        fine = _pointwise(stages[0], convs[0], decoder.conv_s0)
        middle = _pointwise(stages[1], convs[1], decoder.conv_s1)
        half = self.grid // 2
        deepest = _pointwise(stages[3], convs[3]).reshape(half, 1, half, 1, -1)
        features = _pointwise(stages[2], convs[2]).reshape(half, 2, half, 2, -1) + deepest
        return features.reshape(self.grid**2, -1), middle, fine

    @staticmethod
    def _block(block: Any, x: Tensor) -> Tensor:
        window = block.window_size or int(x.shape[0])
        normed = _to_windows(block.layer_norm1(x), window)
        parts = zip(block.attn.qkv.weight.split(block.dim_out), block.attn.qkv.bias.split(block.dim_out), strict=True)
        query, key, value = (normed @ weight.T + bias for weight, bias in parts)
        if block.query_stride:  # the first block of a stage, which halves the map
            query = _pool(query)
            x = _from_windows(_pool(block.proj(normed)))
        x = x + _from_windows(block.attn.proj(attention(query, key, value, block.attn.num_attention_heads)))
        return x + block.mlp(block.layer_norm2(x))


class Attend(_Step):
    """Condition a crop's features on N cells of earlier crops, and on P object pointers."""

    frequencies: Tensor
    image_sines: Tensor
    memory_sines: Tensor

    def __init__(self, sam: Any) -> None:
        super().__init__(sam)
        # Only one row of each table of positions is stored, which keeps the graph's file small.
        self.register_buffer("frequencies", sam.memory_attention.rotary_emb.inv_freq.clone())
        for name, owner in ("image_sines", sam.vision_encoder.neck), ("memory_sines", sam.memory_encoder):
            table = owner.position_encoding(torch.Size((1, 1, self.grid, self.grid)), "cpu", torch.float32)
            self.register_buffer(name, table[0, :, 0].chunk(2)[1].T.contiguous())

    def _by_cell(self, row: Tensor) -> tuple[Tensor, Tensor]:
        """A table (G, C) as (G * G, C), looked up by each cell's column, and by its row."""
        columns = row[None].expand(self.grid, -1, -1)
        return columns.flatten(0, 1), columns.transpose(0, 1).flatten(0, 1)

    def forward(
        self,
        features: Tensor,
        memory: Tensor,  # (N, 64)
        cells: Tensor,  # (N,): where each was in its crop
        ages: Tensor,  # (N,): 0 for the latest crop, and 6 for a prompted one
        log_weights: Tensor,  # (N,): the logarithm of how many cells each stands for
        pointers: Tensor,  # (P, 256)
        pointer_ages: Tensor,  # (P,): from 0 to 1
    ) -> Tensor:
        sam = self.sam
        module = sam.memory_attention
        places = torch.cat(self._by_cell(self.memory_sines)[::-1], 1)
        placed = memory + places[cells] + sam.memory_temporal_positional_encoding.flatten(1)[ages]
        # A pointer is split into four tokens of the memory's width, which have a time and no place.
        times = sam.temporal_positional_encoding_projection_layer(get_1d_sine_pe(pointer_ages, sam.hidden_dim))
        pointers = pointers.reshape(-1, 4, sam.mem_dim)
        timed = (pointers + times[:, None]).reshape(-1, sam.mem_dim)
        values = torch.cat([memory, pointers.reshape(-1, sam.mem_dim)])
        bias = torch.cat([log_weights, torch.zeros_like(timed[:, 0])])

        angles = torch.cat(
            self._by_cell(torch.arange(self.grid, device=features.device)[:, None] * self.frequencies), 1
        )
        cos, sin = angles.cos(), angles.sin()
        turn = torch.cat([cos, cos], 1), torch.cat([-sin, sin], 1)
        memory_turn = turn[0][cells], turn[1][cells]
        positions = torch.cat(self._by_cell(self.image_sines)[::-1], 1)
        x = features + 0.1 * positions
        for layer in module.layers:
            own, normed = layer.self_attn, layer.layer_norm1(x)
            query = self._rotate(self._project(normed, own.q_proj), *turn)
            key = self._rotate(self._project(normed, own.k_proj), *turn)
            weights = (query * own.scaling @ key.T).softmax(1)
            x = x + self._read(weights @ normed, own)

            cross = layer.cross_attn_image
            query = self._rotate(self._project(layer.layer_norm2(x), cross.q_proj), *turn)
            key = self._rotate(self._project(placed, cross.k_proj), *memory_turn)
            key = torch.cat([key, self._project(timed, cross.k_proj)])
            weights = torch.addmm(bias, query, key.T, alpha=cross.scaling).softmax(1)
            x = x + self._read(weights @ values, cross)
            x = x + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(x))))
        return module.layer_norm(x)

    @staticmethod
    def _project(x: Tensor, linear: Any) -> Tensor:
        """With the even channels first and the odd ones after them, so that rotating pairs is swapping halves."""
        weight = torch.cat([linear.weight[::2], linear.weight[1::2]])
        return x @ weight.T + torch.cat([linear.bias[::2], linear.bias[1::2]])

    @staticmethod
    def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        even, odd = x.split(128, 1)
        return x * cos + torch.cat([odd, even], 1) * sin

    @staticmethod
    def _read(mixed: Tensor, module: Any) -> Tensor:
        """The value and output projections, which may come after the mixing because its weights sum to 1."""
        weight = module.o_proj.weight @ module.v_proj.weight
        return mixed @ weight.T + (module.o_proj.weight @ module.v_proj.bias + module.o_proj.bias)


class Decode(_Step):
    """Four masks as logits (4, 4G, 4G), each with its predicted IoU and its pointer, and the log odds of an object.

    Points are (K, 2) in crop pixels. Their labels are 0 outside the object, 1 on it, 2 and 3 for a box's corners, and
    -1 for the padding that ends every prompt. `unconditioned` is 1 for features that have not been through `Attend`.
    """

    def forward(
        self, features: Tensor, middle: Tensor, fine: Tensor, points: Tensor, labels: Tensor, unconditioned: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        sam, decoder = self.sam, self.sam.mask_decoder
        image = features + (unconditioned * sam.no_memory_embedding[0] + sam.prompt_encoder.no_mask_embed.weight)
        positions = _tokens(sam.get_image_wide_positional_embeddings())
        prompt = self._prompt(points, labels)
        first = torch.cat(
            [decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight, prompt]
        )
        tokens = first
        for number, layer in enumerate(decoder.transformer.layers):
            if number == 0:
                tokens = self._attend(layer.self_attn, tokens, tokens, tokens)
            else:
                tokens = tokens + self._attend(layer.self_attn, tokens + first, tokens + first, tokens)
            tokens = layer.layer_norm1(tokens)
            placed = image + positions
            tokens = layer.layer_norm2(
                tokens + self._attend(layer.cross_attn_token_to_image, tokens + first, placed, image)
            )
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            image = layer.layer_norm4(
                image + self._attend(layer.cross_attn_image_to_token, placed, tokens + first, tokens)
            )
        last = decoder.transformer.final_attn_token_to_image
        tokens = tokens + self._attend(last, tokens + first, image + positions, image)
        tokens = decoder.transformer.layer_norm_final_attn(tokens)

        norm = decoder.upscale_layer_norm
        pixels = self._upscale(image.reshape(self.grid, self.grid, -1), decoder.upscale_conv1) + middle
        pixels = functional.gelu(functional.layer_norm(pixels, norm.normalized_shape, norm.weight, norm.bias, norm.eps))
        pixels = functional.gelu(self._upscale(pixels, decoder.upscale_conv2) + fine)
        filters = torch.cat([mlp(tokens[2 + i : 3 + i]) for i, mlp in enumerate(decoder.output_hypernetworks_mlps)])
        masks = (filters @ pixels.flatten(0, 1).T).reshape(4, 4 * self.grid, 4 * self.grid)
        ious = decoder.iou_prediction_head(tokens[1:2])[0]
        return masks, ious, sam.object_pointer_proj(tokens[2:6]), decoder.pred_obj_score_head(tokens[:1])[0]

    def _prompt(self, points: Tensor, labels: Tensor) -> Tensor:
        encoder = self.sam.prompt_encoder
        places = encoder.shared_embedding(points / self.sam.image_size)
        kinds = torch.cat([encoder.not_a_point_embed.weight, encoder.point_embed.weight])
        return places * (labels >= 0)[:, None] + kinds[labels + 1]

    @staticmethod
    def _attend(module: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        projected = module.q_proj(query)[None], module.k_proj(key)[None], module.v_proj(value)[None]
        return module.o_proj(attention(*projected, module.num_attention_heads)[0])

    @staticmethod
    def _upscale(x: Tensor, conv: Any) -> Tensor:
        """A transposed convolution of size and stride 2 on (H, W, C)."""
        side = int(x.shape[0])
        blocks = x @ conv.weight.permute(0, 2, 3, 1).flatten(1)
        return blocks.reshape(side, side, 2, -1).transpose(1, 2).reshape(2 * side, 2 * side, -1) + conv.bias


class Remember(_Step):
    """A crop's features and the logits (4G, 4G) of the target's mask in it, as a memory (G * G, 64)."""

    def forward(self, features: Tensor, logits: Tensor) -> Tensor:
        config, encoder = self.sam.config, self.sam.memory_encoder
        mask = functional.interpolate(logits[None, None], scale_factor=4.0, mode="bilinear").sigmoid()
        mask = mask * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        x = _pointwise(features, encoder.feature_projection) + _tokens(encoder.mask_downsampler(mask))
        return _pointwise(_tokens(encoder.memory_fuser(_maps(x, self.grid))), encoder.projection)


STEPS = {"encode": Encode, "attend": Attend, "decode": Decode, "remember": Remember}
