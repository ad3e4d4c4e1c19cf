"""ViT: a Transformer encoder on patches of the spectrogram.

Dosovitskiy et al. 2021, "An Image is Worth 16x16 Words", as a comparison in Chen et al. 2024.
"""

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import Dense, Encoder, LearnedPositions, PatchEmbedding
from mgc_jax.models.model import Model


class Vit(Model):
    """Patch embedding, learned positions, encoder, the mean token, and a dense head.

    Args:
        patch: the side of each square patch.
        width: the width of each token.
        depth: the number of encoder layers.
        feed_forward: the hidden width of each feed-forward block.
    """

    display_name = "ViT"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        patch: int,
        width: int,
        depth: int,
        heads: int,
        feed_forward: int,
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        if not 1 <= patch <= min(input_shape):
            raise ValueError(
                f"patch must be at least 1 and fit the input {input_shape}, not {patch}"
            )
        frames, bands = input_shape
        self.patches = PatchEmbedding(patch, width, dtype=dtype, rngs=rngs)
        self.positions = LearnedPositions((frames // patch) * (bands // patch), width, rngs=rngs)
        self.encoder = Encoder(
            width,
            depth=depth,
            heads=heads,
            hidden=feed_forward,
            dropout_rate=dropout,
            dtype=dtype,
            rngs=rngs,
        )
        self.head = Dense(width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        return self.encoder(self.positions(self.patches(segments)), key).mean(axis=1)
