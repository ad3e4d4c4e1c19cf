"""The streaming power spectrogram, from which the front ends start."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mgc_jax.features.config import FeatureConfig

_CHUNK_FRAMES = 64  # Their spectra fit in the CPU's cache.


def iter_power_spectra(
    blocks: Iterable[np.ndarray], config: FeatureConfig
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield chunks of windows, `[frames, fft_size]`, and their float32 power, `[frames, bins]`.

    `blocks` are mono samples, of any lengths. Each power array is overwritten by the next.
    """
    fft_size = config.fft_size
    hann_window = np.hanning(fft_size + 1)[:-1]
    # The buffers are reused, as new ones cost more in page faults than the FFT does. It runs in
    # float64 like librosa's: float32 rounding would fill the bands that an MP3 leaves empty.
    windowed = np.empty((_CHUNK_FRAMES, fft_size))
    spectrum = np.empty((_CHUNK_FRAMES, fft_size // 2 + 1), complex)
    power = np.empty(spectrum.shape, np.float32)
    for windows in _iter_windows(blocks, fft_size, config.hop):
        rows = slice(len(windows))
        np.multiply(windows, hann_window, out=windowed[rows])
        components = np.fft.rfft(windowed[rows], out=spectrum[rows]).view(float)
        np.square(components, out=components)
        yield windows, np.add(components[:, ::2], components[:, 1::2], out=power[rows])


def _iter_windows(blocks: Iterable[np.ndarray], fft_size: int, hop: int) -> Iterator[np.ndarray]:
    """Yield chunks of overlapping windows. The first is centered on the first sample."""
    pending = padding = np.zeros(fft_size // 2)
    for block in chain(blocks, [padding]):
        pending = np.concatenate([pending, block])
        if len(pending) >= fft_size:
            windows = sliding_window_view(pending, fft_size)[::hop]
            yield from np.array_split(windows, math.ceil(len(windows) / _CHUNK_FRAMES))
            pending = pending[len(windows) * hop :]
