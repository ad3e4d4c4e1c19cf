"""Averaging channels to mono, with inverted channels restored so that they do not cancel."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import batched, groupby

import numpy as np

_WINDOW_SECONDS = 6.0  # An ordinary mix can be out of phase for a shorter time.
_MAX_WINDOW_BLOCKS = 128  # Bounds memory, whatever sample rate a header declares.
_FADE_SECONDS = 0.05
_MIN_POWER_GAIN = 4.0  # For two channels of equal level, a correlation under -0.6.
_MIN_POWER = 1e-8  # -80 dBFS. The polarity of dither is irrelevant.
_COVARIANCE_SAMPLES = 512


def downmix(
    blocks: Iterable[np.ndarray], sample_rate: int, block_size: int
) -> Iterator[np.ndarray]:
    """Yield the mean of each `[channels, samples]` block, which has about `block_size` samples."""
    window_blocks = min(math.ceil(_WINDOW_SECONDS * sample_rate / block_size), _MAX_WINDOW_BLOCKS)
    for channel_count, group in groupby(blocks, len):
        if channel_count == 1:
            yield from (np.ascontiguousarray(block[0]) for block in group)
        else:
            for block in _correct_polarity(batched(group, window_blocks), sample_rate):
                samples = reduce(np.add, block)
                samples /= channel_count  # As librosa downmixes.
                yield samples


def _correct_polarity(
    windows: Iterable[Sequence[np.ndarray]], sample_rate: int
) -> Iterator[np.ndarray]:
    """Yield the blocks of `windows`, unchanged unless their channels cancel."""
    previous_signs: np.ndarray | None = None
    previous_covariance, previous_count = np.zeros(0), 0
    for window in windows:
        sample_count = sum(block.shape[1] for block in window)
        covariance = _estimate_covariance(window, sample_count)
        if sample_count < 0.9 * previous_count:  # The last window is too short to decide alone.
            covariance = np.average(
                [covariance, previous_covariance], axis=0, weights=[sample_count, previous_count]
            )
        signs = _select_signs(covariance, previous_signs)
        blocks = [block * signs[:, None] for block in window] if signs.min() < 0 else list(window)
        if previous_signs is not None and (previous_signs != signs).any():
            fade_count = min(round(_FADE_SECONDS * sample_rate), blocks[0].shape[1])
            blocks[0] = blocks[0].copy()
            blocks[0][:, :fade_count] *= np.linspace(previous_signs * signs, 1, fade_count, axis=1)
        yield from blocks
        previous_signs, previous_covariance, previous_count = signs, covariance, sample_count


def _estimate_covariance(window: Sequence[np.ndarray], sample_count: int) -> np.ndarray:
    stride = sample_count // _COVARIANCE_SAMPLES | 1
    samples = np.concatenate([block[:, ::stride] for block in window], axis=1, dtype=np.float64)
    with np.errstate(invalid="ignore"):  # The caller rejects infinite samples.
        samples -= samples.mean(axis=1, keepdims=True)
        return samples @ samples.T / samples.shape[1]


def _select_signs(covariance: np.ndarray, previous_signs: np.ndarray | None) -> np.ndarray:
    """Return -1 for each channel to invert, and 1 for the others."""
    if covariance.min() >= 0:
        return np.ones(len(covariance), np.float32)
    sum_power = covariance.sum()
    signs = np.where(covariance[covariance.diagonal().argmax()] < 0, -1, 1).astype(np.float32)
    if signs @ covariance @ signs > _MIN_POWER_GAIN * sum_power + _MIN_POWER:
        return signs * signs[0]
    # Hysteresis: an inversion lasts for as long as it increases the power.
    if previous_signs is not None and previous_signs @ covariance @ previous_signs > sum_power:
        return previous_signs
    return np.ones_like(signs)
