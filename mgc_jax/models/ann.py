"""ANN: dense layers on the standardized descriptors. A baseline of Ghosh et al. 2023."""

from collections.abc import Sequence
from itertools import pairwise

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.features.frontend import DESCRIPTORS
from mgc_jax.models.layers import Dense
from mgc_jax.models.layers.dropout import dropout, split_key
from mgc_jax.models.model import Model


class Ann(Model):
    """A dense layer, a ReLU and dropout for each of `widths`, and a dense head."""

    display_name = "ANN"
    hears = DESCRIPTORS

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int],
        *,
        widths: Sequence[int],
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.dropout_rate = dropout
        sizes = [*input_shape, *widths]
        # Some descriptors vary by millionths, which the default epsilon would dominate.
        self.standardise = nnx.BatchNorm(
            sizes[0],
            epsilon=1e-12,
            use_bias=False,
            use_scale=False,
            use_fast_variance=False,
            rngs=rngs,
        )
        self.layers = nnx.List(Dense(*pair, dtype=dtype, rngs=rngs) for pair in pairwise(sizes))
        self.head = Dense(sizes[-1], num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = self.standardise(segments, use_running_average=key is None)
        for layer, layer_key in zip(self.layers, split_key(key, len(self.layers)), strict=True):
            x = dropout(nnx.relu(layer(x)), self.dropout_rate, layer_key)
        return x
