"""CNN: conv blocks, the mean over time and frequency, and a dense head.

A baseline of Pushparajan et al. 2026 and of Ghosh et al. 2023.
"""

from collections.abc import Sequence

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import ConvStack, Dense
from mgc_jax.models.layers.dropout import dropout
from mgc_jax.models.model import Model


class Cnn(Model):
    """A conv block for each of `channels`, and a hidden dense layer of `head_width` features."""

    display_name = "CNN"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        head_width: int,
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.dropout_rate = dropout
        self.blocks = ConvStack(channels, input_shape, dtype=dtype, rngs=rngs)
        self.hidden = Dense(channels[-1], head_width, dtype=dtype, rngs=rngs)
        self.head = Dense(head_width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = self.blocks(segments, key).mean(axis=(1, 2))
        return dropout(nnx.relu(self.hidden(x)), self.dropout_rate, key)
