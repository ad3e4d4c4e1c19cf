"""The loss and the accuracy."""

from typing import Any

import jax
import optax
from jax.typing import ArrayLike


def compute_losses(logits: ArrayLike, targets: ArrayLike, label_smoothing: float) -> jax.Array:
    """Return each example's cross-entropy, for `logits` and `targets` of `[..., classes]`."""
    return optax.softmax_cross_entropy(logits, optax.smooth_labels(targets, label_smoothing))


def compute_accuracy(logits: Any, labels: Any) -> Any:
    """Return the fraction of NumPy or JAX `logits`, `[batch, classes]`, that peak at `labels`."""
    return (logits.argmax(axis=-1) == labels).mean()
