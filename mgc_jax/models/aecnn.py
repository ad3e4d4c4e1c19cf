"""AECNN: conv blocks tokenize a resized spectrogram for an encoder with attention pooling.

Pushparajan et al. 2026, "Attention-Enhanced Convolutional Neural Network for Music Genre
Classification".
"""

from collections.abc import Sequence

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import AttentionPool, ConvStack, Dense, Encoder, LearnedPositions
from mgc_jax.models.model import Model


class Aecnn(Model):
    """Resize, conv blocks, average pooling to tokens, encoder, attention pooling, dense head.

    Args:
        size: the side of the resized spectrogram.
        channels: the output channels of each conv block.
        grid: there are `grid` × `grid` tokens, for any number of blocks.
        depth: the number of encoder layers. With 0, the embedding is the mean token.
        head_width: the width of each attention head.
        feed_forward: the hidden width of each feed-forward block.
    """

    display_name = "AECNN"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        size: int,
        channels: Sequence[int],
        batch_norm: bool,
        grid: int,
        depth: int,
        heads: int,
        head_width: int,
        feed_forward: int,
        dropout: float,
        stochastic_depth: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.size, self.grid = size, grid
        self.blocks = ConvStack(channels, (size, size), norm=batch_norm, dtype=dtype, rngs=rngs)
        side, _, width = self.blocks.shape
        if grid < 1 or side % grid:
            raise ValueError(f"grid must divide the side of the feature map, {side}, but is {grid}")
        if depth:
            self.positions = LearnedPositions(grid * grid, width, rngs=rngs)
            self.encoder = Encoder(
                width,
                depth=depth,
                heads=heads,
                head_width=head_width,
                hidden=feed_forward,
                activation=nnx.gelu,
                dropout_rate=dropout,
                stochastic_depth=stochastic_depth,
                dtype=dtype,
                rngs=rngs,
            )
            self.pool = AttentionPool(width, dtype=dtype, rngs=rngs)
        self.head = Dense(width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        batch, grid = len(segments), self.grid
        x = self.blocks(jax.image.resize(segments, (batch, self.size, self.size), "linear"), key)
        cells = x.reshape(batch, grid, x.shape[1] // grid, grid, x.shape[2] // grid, -1)
        tokens = cells.mean(axis=(2, 4)).reshape(batch, grid * grid, -1)
        if not hasattr(self, "encoder"):
            return tokens.mean(axis=1)
        return self.pool(self.encoder(self.positions(tokens), key))
