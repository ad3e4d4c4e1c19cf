"""A pre-norm Transformer encoder."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.kernels import ops
from mgc_jax.models.layers.dropout import drop_path, dropout, split_key
from mgc_jax.models.layers.linear import Dense
from mgc_jax.models.layers.normalization import LayerNorm


@dataclass(frozen=True)
class EncoderConfig:
    width: int
    heads: int
    head_width: int
    hidden: int
    activation: Callable[[jax.Array], jax.Array]
    dropout_rate: float


class SelfAttention(nnx.Module):
    def __init__(self, config: EncoderConfig, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.head_count, self.dropout_rate = config.heads, config.dropout_rate
        qkv_features = config.heads * config.head_width
        self.query = Dense(config.width, qkv_features, dtype=dtype, rngs=rngs)
        self.key = Dense(config.width, qkv_features, dtype=dtype, rngs=rngs)
        self.value = Dense(config.width, qkv_features, dtype=dtype, rngs=rngs)
        self.output = Dense(qkv_features, config.width, dtype=dtype, rngs=rngs)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        y = ops.self_attention(
            x,
            [layer.get_params() for layer in (self.query, self.key, self.value)],
            head_count=self.head_count,
            dropout_rate=self.dropout_rate,
            key=key,
            dtype=self.output.dtype,
        )
        return self.output(y)


class EncoderLayer(nnx.Module):
    def __init__(
        self, config: EncoderConfig, drop_path_rate: float, *, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        self.dropout_rate, self.drop_path_rate = config.dropout_rate, drop_path_rate
        self.activation = config.activation
        self.attention_norm = LayerNorm(config.width, dtype=dtype, rngs=rngs)
        self.attention = SelfAttention(config, dtype=dtype, rngs=rngs)
        self.feed_forward_norm = LayerNorm(config.width, dtype=dtype, rngs=rngs)
        self.expand = Dense(config.width, config.hidden, dtype=dtype, rngs=rngs)
        self.contract = Dense(config.hidden, config.width, dtype=dtype, rngs=rngs)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        keys = split_key(key, 6)
        branch = dropout(
            self.attention(self.attention_norm(x), keys[0]), self.dropout_rate, keys[1]
        )
        x += drop_path(branch, self.drop_path_rate, keys[4])
        hidden = self.activation(self.expand(self.feed_forward_norm(x)))
        branch = dropout(
            self.contract(dropout(hidden, self.dropout_rate, keys[2])), self.dropout_rate, keys[3]
        )
        return x + drop_path(branch, self.drop_path_rate, keys[5])


class Encoder(nnx.Module):
    """`depth` layers and a final layer norm, over tokens `[batch, count, width]`.

    Args:
        hidden: the width of each feed-forward block.
        head_width: the width of each head. By default, `width // heads`.
        stochastic_depth: the probability that an example skips a branch of the last layer. It
            rises linearly to that from zero before the first layer (Huang et al. 2016).
    """

    def __init__(
        self,
        width: int,
        *,
        depth: int,
        heads: int,
        hidden: int,
        dropout_rate: float,
        head_width: int | None = None,
        activation: Callable[[jax.Array], jax.Array] = nnx.relu,
        stochastic_depth: float = 0.0,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        if min(depth, heads) < 1:
            raise ValueError(f"depth and heads must be at least 1, not {depth} and {heads}")
        if head_width is None and width % heads:
            raise ValueError(f"heads must divide the width, {width}, but is {heads}")
        head_width = width // heads if head_width is None else head_width
        config = EncoderConfig(width, heads, head_width, hidden, activation, dropout_rate)
        self.layers = nnx.List(
            EncoderLayer(config, stochastic_depth * (n + 1) / depth, dtype=dtype, rngs=rngs)
            for n in range(depth)
        )
        self.norm = LayerNorm(width, dtype=dtype, rngs=rngs)

    def __call__(self, x: jax.Array, key: jax.Array | None) -> jax.Array:
        for layer, layer_key in zip(self.layers, split_key(key, len(self.layers)), strict=True):
            x = layer(x, layer_key)
        return self.norm(x)
