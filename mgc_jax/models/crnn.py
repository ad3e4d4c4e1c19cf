"""CRNN: convolutions along time, with the bands as channels, and then a recurrent layer.

Ghosh et al. 2023, "A Study on Music Genre Classification using Machine Learning".
"""

from collections.abc import Sequence
from itertools import pairwise

import jax
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import Conv, Dense, Gru, Lstm, batch_norm, max_pool
from mgc_jax.models.layers.dropout import dropout, split_key
from mgc_jax.models.model import Model

_CELLS = {"lstm": Lstm, "gru": Gru}


class Crnn(Model):
    """Blocks of conv, ReLU, batch norm, max-pool and dropout; a recurrent layer; a two-layer head.

    Args:
        channels: the output channels of each block.
        kernel: the length of each convolution, in frames.
        cell: `lstm` or `gru`.
        width: the hidden size of the recurrent layer.
        head_width: the hidden width of the classification head.
    """

    display_name = "CRNN"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        kernel: int,
        cell: str,
        width: int,
        head_width: int,
        dropout: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        frames, bands = input_shape
        if cell not in _CELLS:
            raise ValueError(f"cell must be {' or '.join(_CELLS)}, not {cell!r}")
        if frames < (min_frames := kernel * 2 ** len(channels) - kernel + 1):
            raise ValueError(f"CRNN needs {min_frames} frames, not {frames}: raise segment_seconds")
        self.dropout_rate = dropout
        widths = [bands, *channels]
        self.convs = nnx.List(
            Conv(in_features, out_features, (kernel, 1), padded=False, dtype=dtype, rngs=rngs)
            for in_features, out_features in pairwise(widths)
        )
        self.norms = nnx.List(batch_norm(features, dtype=dtype, rngs=rngs) for features in channels)
        self.recurrent = _CELLS[cell](widths[-1], width, dtype=dtype, rngs=rngs)
        self.hidden = Dense(width, head_width, dtype=dtype, rngs=rngs)
        self.head = Dense(head_width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        x = segments[:, :, None, :]
        keys = split_key(key, len(self.convs))
        for conv, norm, block_key in zip(self.convs, self.norms, keys, strict=True):
            x = norm(nnx.relu(conv(x)), use_running_average=key is None)
            x = dropout(max_pool(x, (2, 1)), self.dropout_rate, block_key)
        return nnx.relu(self.hidden(self.recurrent(x[:, :, 0])))
