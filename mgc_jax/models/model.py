"""The base class of architectures, which composes `embed` and `classify`."""

from collections.abc import Callable

import jax
from flax import nnx

from mgc_jax.features.frontend import LOG_MEL


class Model(nnx.Module):
    """A subclass defines `embed`, and either a `head` layer or `classify`."""

    hears = LOG_MEL
    head: Callable[[jax.Array], jax.Array]

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        """Return `[batch, embedding_size]`. `key` is a PRNG key in training, otherwise `None`."""
        raise NotImplementedError

    def classify(self, embeddings: jax.Array) -> jax.Array:
        """Return the logits, `[batch, num_classes]`."""
        return self.head(embeddings)

    def __call__(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        return self.classify(self.embed(segments, key))
