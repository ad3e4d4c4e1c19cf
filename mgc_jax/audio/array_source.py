"""Audio that the caller passes as an array."""

from collections.abc import Iterator
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from mgc_jax.audio.source import BLOCK_SAMPLES, MIN_SAMPLE_RATE, AudioSource
from mgc_jax.errors import UserError

_MAX_CHANNELS = 8


class ArraySource(AudioSource):
    """The audio in an array.

    Args:
        samples: `[samples]`, or with channels on either axis. Floats have a full scale of 1, and
            integers that of their type.
        sample_rate: in Hz.
    """

    def __init__(self, samples: ArrayLike, sample_rate: object):
        super().__init__()
        if not (isinstance(sample_rate, Real) and MIN_SAMPLE_RATE <= float(sample_rate) < 2**31):
            raise UserError(
                f"An array needs a sample_rate of at least {MIN_SAMPLE_RATE} Hz, not "
                f"{sample_rate}: predict(samples, sample_rate=44100)."
            )
        array = np.asarray(samples)
        if (
            array.dtype.kind not in "fiu"
            or array.ndim not in (1, 2)
            or (array.ndim == 2 and min(array.shape) > _MAX_CHANNELS)
        ):
            raise UserError(
                f"An array must hold real samples in at most {_MAX_CHANNELS} channels, and this "
                f"is {array.dtype} of shape {array.shape}. Give several clips as a list of arrays."
            )
        array = np.atleast_2d(array)
        self._channels = array.T if len(array) > array.shape[1] > 0 else array
        self._sample_rate = round(float(sample_rate))

    def _iter_channel_blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        sample_count = self._channels.shape[1] if self._channels.size else 0
        for start in range(0, sample_count, BLOCK_SAMPLES):
            block = self._channels[:, start : start + BLOCK_SAMPLES]
            yield self._sample_rate, _convert_to_float(block)


def _convert_to_float(block: np.ndarray) -> np.ndarray:
    samples = block.astype(np.float32)
    if block.dtype.kind == "f":
        return samples
    # No audio has 64-bit integers: those come from Python's `int`, most likely of a 16-bit file.
    full_scale = 2.0 ** (8 * block.itemsize - 1 if block.itemsize < 8 else 15)
    return samples / full_scale - (block.dtype.kind == "u")
