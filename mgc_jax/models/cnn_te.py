"""CNN-TE: convolutions find local patterns, and a Transformer encoder relates them.

Chen et al. 2024, "A Hybrid Parallel Computing Architecture Based on CNN and Transformer for
Music Genre Classification".
"""

from collections.abc import Sequence

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import ConvStack, Dense, Encoder, PatchEmbedding, sinusoidal_positions
from mgc_jax.models.model import Model

_PATCH_SIZE = 16  # The stride of four conv blocks.


class CnnTe(Model):
    """Conv blocks, sinusoidal positions, encoder, the mean token, and a two-layer head.

    Args:
        channels: the output channels of each conv block. With none, the tokens are patches.
        depth: the number of encoder layers. With 0, there is no encoder.
        feed_forward: the hidden width of each feed-forward block.
        head_width: the hidden width of the classification head.
    """

    display_name = "CNN-TE"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        depth: int,
        heads: int,
        feed_forward: int,
        head_width: int,
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        width = channels[-1] if channels else _PATCH_SIZE**2
        if channels:
            self.blocks = ConvStack(channels, input_shape, dtype=dtype, rngs=rngs)
        else:
            self.patches = PatchEmbedding(_PATCH_SIZE, width, dtype=dtype, rngs=rngs)
        if depth:
            self.encoder = Encoder(
                width,
                depth=depth,
                heads=heads,
                hidden=feed_forward,
                dropout_rate=dropout,
                dtype=dtype,
                rngs=rngs,
            )
        self.hidden = Dense(width, head_width, dtype=dtype, rngs=rngs)
        self.head = Dense(head_width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        if hasattr(self, "blocks"):
            x = self.blocks(segments, key)
            tokens = x.reshape(len(x), -1, x.shape[-1])
        else:
            tokens = self.patches(segments)
        if hasattr(self, "encoder"):
            tokens += sinusoidal_positions(*tokens.shape[1:]).astype(tokens.dtype)
            tokens = self.encoder(tokens, key)
        return tokens.mean(axis=1)

    def classify(self, embeddings: jax.Array) -> jax.Array:
        return self.head(nnx.relu(self.hidden(embeddings)))
