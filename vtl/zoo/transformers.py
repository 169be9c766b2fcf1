"""DINOv2 and SigLIP as Caffe nets, each layer with the origin of its weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vtl.engines.vtl_layers import MODULE, python_param
from vtl.formats import caffe_pb2 as pb
from vtl.zoo.architectures import PATCHES
from vtl.zoo.builder import Builder, Origin, Published, gaussian, learning
from vtl.zoo.pixels import IMAGENET, PIXEL_SCALE, Normalisation, for_bgr_pixels

TEXT_TOKENS, SIGLIP_WIDTH = 64, 768
_BLOCKS = 12
_HEAD_WIDTH = 64


class _Block(NamedTuple):
    """What a published model calls the parts of a block, and which GELU it has."""

    norms: tuple[str, str]
    query_key_value: tuple[str, str, str]
    attended: str
    gelu: str
    gains: tuple[str, str] | None = None


_DINOV2 = _Block(
    ("norm1", "norm2"),
    ("attention.attention.query", "attention.attention.key", "attention.attention.value"),
    "attention.output.dense",
    gelu="none",
    gains=("layer_scale1.lambda1", "layer_scale2.lambda1"),
)
_SIGLIP = _Block(
    ("layer_norm1", "layer_norm2"),
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "self_attn.out_proj",
    gelu="tanh",
)


def _tensor(model: Published, key: str, *shape: int) -> NDArray[Any]:
    """A published tensor, unless the file is of a larger or smaller model of the same family."""
    if (values := model[key]).shape != shape:
        raise KeyError(f"{key} of shape {shape}")
    return values


def _stacked(*keys: str) -> Origin:
    """The weights and the biases of published layers, as those of one layer."""

    def blobs(model: Published) -> list[NDArray[Any]]:
        parts = [[model[f"{key}.{part}"] for key in keys] for part in ("weight", "bias")]
        return [np.concatenate(x) if len(x) > 1 else x[0] for x in parts]

    return blobs


class _Transformer:
    """Appends a transformer's layers to a net, with names that begin with `prefix`."""

    def __init__(self, net: Builder, prefix: str, width: int, block: _Block) -> None:
        self.net, self.prefix, self.width, self._block = net, prefix, width, block
        self.tokens, self.heads = 1, width // _HEAD_WIDTH

    def python(
        self,
        name: str,
        kind: str,
        bottoms: Sequence[str] = (),
        blobs: Sequence[int] = (),
        origin: Origin | None = None,
        **settings: object,
    ) -> str:
        """Append a layer of vtl_layers.py. `blobs` are the sizes of those that it learns."""
        self.net.parameters += sum(blobs)
        return self.net.add(
            f"{self.prefix}_{name}",
            "Python",
            bottom=bottoms or [self.net.top],
            param=[pb.ParamSpec(lr_mult=self.net.conv_rate, decay_mult=0)] * len(blobs),
            python_param=python_param(kind, **settings),
            origin=origin,
        )

    def norm(self, name: str, key: str) -> str:
        """Append a LayerNorm."""
        return self.python(name, "LayerNorm", blobs=[self.width] * 2, origin=_stacked(key))

    def linear(self, name: str, origin: Origin, outputs: int = 1, inputs: int = 1) -> str:
        """Append an InnerProduct on each token. Its sizes are in multiples of the width."""
        units, weights = outputs * self.width, outputs * inputs * self.width**2
        self.net.parameters += weights + units
        self.net.multiplications += weights * self.tokens
        return self.net.add(
            f"{self.prefix}_{name}",
            "InnerProduct",
            param=learning(2, self.net.conv_rate),
            inner_product_param={"num_output": units, "axis": -1, "weight_filler": gaussian(0.02)},
            origin=origin,
        )

    def patches(self, key: str, normalisation: Normalisation) -> None:
        """Append the layers that embed each patch of the picture."""
        net, patch = self.net, PATCHES[self.prefix]

        def origin(model: Published) -> list[NDArray[Any]]:
            kernels = _tensor(model, f"{key}.weight", self.width, 3, patch, patch)
            shift = np.einsum("ochw,c->o", kernels, normalisation.of_our_mean)
            return [for_bgr_pixels(kernels, normalisation), model[f"{key}.bias"] + shift]

        net.comment(f"{self.prefix}. Stock Caffe finds its Python layers in {MODULE}.py.")
        net.add(f"{self.prefix}_scaled", "Power", power_param={"scale": PIXEL_SCALE})
        name = f"{self.prefix}_patches"
        net.conv(name, self.width, patch, patch, filler=gaussian(0.02), origin=origin)
        self.tokens = net.side**2

    def _add_to(self, name: str, shortcut: str, gain: str | None) -> str:
        if gain:
            self.net.parameters += self.width
            self.net.add(
                f"{self.prefix}_{name}_gain",
                "Scale",
                param=[pb.ParamSpec(lr_mult=self.net.conv_rate, decay_mult=0)],
                scale_param={"axis": -1},
                origin=lambda model: [model[gain]],
            )
        return self.net.add(f"{self.prefix}_{name}", "Eltwise", bottom=[shortcut, self.net.top])

    def mlp(self, name: str, key: str, norm: str, gain: str | None = None) -> None:
        """Append the second half of a block: two InnerProducts, added to their input."""
        shortcut = self.net.top
        self.norm(f"{name}_norm2", f"{key}.{norm}")
        self.linear(f"{name}_expand", _stacked(f"{key}.mlp.fc1"), outputs=4)
        self.python(f"{name}_gelu", "GELU", approximate=self._block.gelu)
        self.linear(f"{name}_project", _stacked(f"{key}.mlp.fc2"), inputs=4)
        self._add_to(name, shortcut, gain)

    def _add_block(self, name: str, key: str, only_token: int | None) -> None:
        net, block, shortcut, tokens = self.net, self._block, self.net.top, self.tokens
        query, *key_value = (f"{key}.{part}" for part in block.query_key_value)
        gains = [f"{key}.{part}" for part in block.gains] if block.gains else [None, None]
        normed = self.norm(f"{name}_norm1", f"{key}.{block.norms[0]}")
        if only_token is None:
            bottoms = [self.linear(f"{name}_qkv", _stacked(query, *key_value), outputs=3)]
        else:
            keys_and_values = self.linear(f"{name}_kv", _stacked(*key_value), outputs=2)
            shortcut = self.python(f"{name}_token", "SelectToken", [shortcut], index=only_token)
            self.python(f"{name}_normed_token", "SelectToken", [normed], index=only_token)
            self.tokens = 1
            bottoms = [self.linear(f"{name}_q", _stacked(query)), keys_and_values]
        net.multiplications += 2 * self.tokens * tokens * self.width
        self.python(f"{name}_attention", "Attention", bottoms, heads=self.heads)
        self.linear(f"{name}_out", _stacked(f"{key}.{block.attended}"))
        self._add_to(f"{name}_attended", shortcut, gains[0])
        self.mlp(name, key, block.norms[1], gains[1])

    def blocks(self, key: str, only_token: int | None = None) -> None:
        """Append the blocks. With `only_token`, the last one computes just that token."""
        for index in range(_BLOCKS):
            kept = only_token if index == _BLOCKS - 1 else None
            note = "" if kept is None else ", of which one goes on"
            self.net.comment(f"Block {index}: {self.tokens} tokens of {self.width}{note}")
            self._add_block(f"block{index}", f"{key}.{index}", kept)
        self.net.channels, self.net.side = self.width, 1


def dinov2(net: Builder) -> None:
    """Append DINOv2-small, up to its normalised class token."""
    tower, grid = _Transformer(net, "dinov2", 384, _DINOV2), 37

    def embeddings(model: Published) -> list[NDArray[Any]]:
        (positions,) = _tensor(model, "embeddings.position_embeddings", 1, 1 + grid**2, tower.width)
        class_token = model["embeddings.cls_token"].ravel() + positions[0]
        return [positions[1:].reshape(grid, grid, -1), class_token]

    tower.patches("embeddings.patch_embeddings.projection", IMAGENET)
    sizes = [grid**2 * tower.width, tower.width]
    tower.python("tokens", "PatchTokens", (), sizes, embeddings, grid=grid, class_token=1)
    tower.tokens += 1
    tower.blocks("encoder.layer", only_token=0)
    net.comment("Features")
    tower.norm("norm", "layernorm")


def siglip(net: Builder) -> None:
    """Append SigLIP-base's image tower, up to the embedding that is compared with text."""
    tower, grid, width = _Transformer(net, "siglip", SIGLIP_WIDTH, _SIGLIP), 14, SIGLIP_WIDTH
    embeddings, head = "vision_model.embeddings", "vision_model.head"

    def positions(model: Published) -> list[NDArray[Any]]:
        rows = _tensor(model, f"{embeddings}.position_embedding.weight", grid**2, width)
        return [rows.reshape(grid, grid, width)]

    def projection(model: Published, rows: slice) -> list[NDArray[Any]]:
        return [model[f"{head}.attention.in_proj_{part}"][rows] for part in ("weight", "bias")]

    def query(model: Published) -> list[NDArray[Any]]:
        weights, bias = projection(model, slice(width))
        return [weights @ model[f"{head}.probe"].ravel() + bias]

    tower.patches(f"{embeddings}.patch_embedding", Normalisation((0.5,) * 3, (0.5,) * 3))
    tower.python("tokens", "PatchTokens", (), [grid**2 * width], positions, grid=grid)
    tower.blocks("vision_model.encoder.layers")
    net.comment("Features: the tokens, pooled by attention")
    tower.norm("norm", "vision_model.post_layernorm")
    tower.linear("pool_kv", lambda model: projection(model, slice(width, None)), outputs=2)
    tower.python("pool_attention", "AttentionPool", (), [width], query, heads=tower.heads)
    tower.tokens = 1
    tower.linear("pool_out", _stacked(f"{head}.attention.out_proj"))
    tower.mlp("pool", head, "layernorm")


def siglip_text(net: Builder) -> None:
    """Append SigLIP-base's text tower, from the embeddings of the tokens to that of the text."""
    tower, key = _Transformer(net, "text", SIGLIP_WIDTH, _SIGLIP), "text_model"
    tower.tokens = TEXT_TOKENS
    positions = f"{key}.embeddings.position_embedding.weight"
    net.add(
        "text_tokens",
        "Bias",
        bias_param={"num_axes": 2},
        origin=lambda model: [_tensor(model, positions, TEXT_TOKENS, SIGLIP_WIDTH)],
    )
    tower.blocks(f"{key}.encoder.layers", only_token=-1)
    tower.norm("norm", f"{key}.final_layer_norm")
    tower.linear("embedding", _stacked(f"{key}.head"))
