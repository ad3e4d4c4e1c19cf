"""Texture-CNN: an ensemble of two members with different errors, whose logits are averaged.

One is a small CNN. The other is linear discriminant analysis (LDA) of fixed texture statistics.
They are fitted separately: the CNN would otherwise rely on the LDA's fit to the training tracks.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import ConvStack, Dense
from mgc_jax.models.layers.dropout import dropout
from mgc_jax.models.layers.lda import Discriminant
from mgc_jax.models.layers.spectral import apply_masking_spread, halve_bands
from mgc_jax.models.layers.texture import STATISTIC_COUNT, compute_texture_statistics
from mgc_jax.models.model import Model


class TextureCnn(Model):
    """In training, the logits are those of the CNN alone.

    Args:
        channels: the output channels of each conv block.
        texture_share: the weight of the LDA's logits, from 0 to 1. The CNN's have the remainder.
    """

    display_name = "Texture-CNN"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        dropout: float,
        texture_share: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        if not 0 <= texture_share <= 1:
            raise ValueError(f"texture_share must be from 0 to 1, not {texture_share}")
        frames, bands = input_shape
        if bands < (min_bands := 2 << len(channels)):
            raise ValueError(
                f"features.bands must be at least {min_bands} for {len(channels)} conv blocks, "
                f"not {bands}"
            )
        self.dropout_rate, self.texture_weight = dropout, texture_share
        self.cnn_embedding_size = 2 * channels[-1]
        self.blocks = ConvStack(channels, (frames, bands // 2), dtype=dtype, rngs=rngs)
        self.head = Dense(self.cnn_embedding_size, num_classes, dtype=dtype, rngs=rngs)
        self.discriminant = Discriminant(STATISTIC_COUNT, num_classes)

    def __call__(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        if key is None:
            return super().__call__(segments)
        return self.head(self._embed_with_cnn(segments, key))

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        fixed_features = self.discriminant.standardize(self.describe(segments))
        return jnp.concatenate([self._embed_with_cnn(segments, key), fixed_features], axis=1)

    def classify(self, embeddings: jax.Array) -> jax.Array:
        cnn_features, fixed_features = jnp.split(embeddings, [self.cnn_embedding_size], axis=1)
        weight = self.texture_weight
        return (1 - weight) * self.head(cnn_features) + weight * self.discriminant(fixed_features)

    def describe(self, segments: jax.Array) -> jax.Array:
        # An accelerator's default precision rounds weak modulations away.
        with jax.default_matmul_precision("highest"):
            return compute_texture_statistics(apply_masking_spread(segments))

    def solve(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.discriminant.fit(features, labels)

    def _embed_with_cnn(self, segments: jax.Array, key: jax.Array | None) -> jax.Array:
        """Return each CNN feature's mean and maximum over time, averaged over frequency."""
        x = self.blocks(halve_bands(apply_masking_spread(segments)), key)
        pooled = jnp.concatenate([x.mean(axis=1), x.max(axis=1)], axis=-1)
        return dropout(pooled.mean(axis=1), self.dropout_rate, key)
