"""CNN-LSTM: conv blocks, and then an LSTM over time. A baseline of Pushparajan et al. 2026."""

from collections.abc import Sequence

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import ConvStack, Dense, Lstm
from mgc_jax.models.layers.dropout import dropout
from mgc_jax.models.model import Model


class CnnLstm(Model):
    """A conv block for each of `channels`, an LSTM of hidden size `width`, and a dense head."""

    display_name = "CNN-LSTM"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        width: int,
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.dropout_rate = dropout
        self.blocks = ConvStack(channels, input_shape, dtype=dtype, rngs=rngs)
        _, bands, features = self.blocks.shape
        self.lstm = Lstm(bands * features, width, dtype=dtype, rngs=rngs)
        self.head = Dense(width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = self.blocks(segments, key)
        return dropout(self.lstm(x.reshape(*x.shape[:2], -1)), self.dropout_rate, key)
