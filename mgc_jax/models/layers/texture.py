"""Texture statistics of a spectrogram's modulations. Nothing here is learned.

Fixed filters separate the modulations by their scale along frequency and their rate along time, as
in the joint scattering of Andén, Lostanlen and Mallat 2019. The statistics of each follow the sound
textures of McDermott and Simoncelli 2011: magnitude, sparsity, skewness and cross-correlations.
"""

import jax
import jax.numpy as jnp
import numpy as np

from mgc_jax.kernels import ops

# Scales and rates are center frequencies, as fractions of their axis's Nyquist frequency.
# Each scale maps to the fraction of the bands at which it is sampled. Scale 0 is the overall level.
_SCALES = {0.0: 1 / 16, 0.045: 1 / 8, 0.135: 1 / 4, 0.33: 1 / 2, 0.75: 1.0}
RATES = 0.047, 0.094, 0.19, 0.38, 0.75  # At 32 ms a frame, from 0.7 to 12 Hz.
_SECOND_ORDER_RATES = 0.03, 0.08, 0.2  # These filter the envelopes of the highest `RATES`.
_ENVELOPE_COUNT = 2  # The number of those envelopes.
_FINE_BINS, _COARSE_BINS = 6, 3  # The frequency bins into which each scale is pooled.
_EPSILON = 1e-3
STATISTIC_COUNT = 765  # It follows from the constants above, for a segment of any size.


def compute_texture_statistics(segments: jax.Array) -> jax.Array:
    """Map normalized log-mels, `[batch, frames, bands]`, to `[batch, STATISTIC_COUNT]`."""
    example_size = 4 * len(RATES) * segments[0].size
    return ops.map_examples(_compute_statistics, segments, example_size=example_size)


def _compute_statistics(x: jax.Array) -> jax.Array:
    batch, frames, bands = x.shape
    sizes = [max(_FINE_BINS, round(fraction * bands)) for fraction in _SCALES.values()]
    scale_filters = np.vstack(
        [_create_filter(bands, scale, size) for scale, size in zip(_SCALES, sizes, strict=True)]
    )
    fine, coarse = (_create_pooling_matrix(sizes, count) for count in (_FINE_BINS, _COARSE_BINS))
    rate_filters = np.stack(
        [[_create_filter(frames, r, frames, basis) for r in RATES] for basis in (np.cos, np.sin)]
    )

    filtered = x @ scale_filters.T  # [batch, frames, sum(sizes)]
    time_mean = filtered.mean(axis=1, keepdims=True)
    # The quadrature pair, each [rates, frames, batch, sum(sizes)].
    even, odd = jnp.einsum("wrut,btc->wrubc", rate_filters, filtered - time_mean)
    power = even**2 + odd**2
    envelope = jnp.sqrt(power)
    magnitude, mean_power = envelope.mean(axis=1), power.mean(axis=1)
    rms = jnp.sqrt(mean_power @ coarse + _EPSILON**2)
    rate_statistics = [
        _safe_log(magnitude @ fine),
        _safe_log(jnp.sqrt(mean_power @ fine)) - _safe_log(magnitude @ fine),  # Sparsity.
        (even**3).mean(axis=1) @ coarse / rms**3,  # Skewness: peaks versus dips.
        (odd**3).mean(axis=1) @ coarse / rms**3,  # Asymmetry: fast attacks versus fast decays.
        # The correlation of each rate with the envelope of the next.
        (even[:-1] * envelope[1:]).mean(axis=1) @ coarse / (rms[:-1] * rms[1:]),
    ]
    contrast = envelope[-_ENVELOPE_COUNT:] @ coarse
    contrast = contrast / (contrast.mean(axis=1, keepdims=True) + _EPSILON)
    contrast = contrast - contrast.mean(axis=1, keepdims=True)
    second_filters = np.stack([_create_filter(frames, r, frames) for r in _SECOND_ORDER_RATES])
    second_order = jnp.einsum("put,rtbz->prubz", second_filters, contrast)
    rate_statistics.extend(_safe_log(jnp.abs(second_order).mean(axis=2)))
    statistics = [
        *(statistic.swapaxes(0, 1).reshape(batch, -1) for statistic in rate_statistics),
        _compute_correlations(contrast.mean(axis=0)),
        _safe_log(jnp.abs(filtered).mean(axis=1) @ fine),
        _safe_log(jnp.abs(time_mean[:, 0]) @ fine),
    ]
    return jnp.concatenate(statistics, axis=1)


def _compute_correlations(series: jax.Array) -> jax.Array:
    """Return `[batch, pairs]` for zero-mean `series` of `[frames, batch, series_count]`."""
    series /= series.std(axis=0) + _EPSILON
    correlations = jnp.einsum("tbi,tbj->bij", series, series) / len(series)
    return correlations[:, *np.triu_indices(series.shape[-1], 1)]


def _create_filter(
    in_size: int, center: float, out_size: int, basis: np.ufunc = np.cos
) -> np.ndarray:
    """Return a resampling band-pass filter of about an octave, `[out_size, in_size]`.

    It is defined on a cosine transform, whose even extension adds no edge at either end.

    Args:
        center: a fraction of the Nyquist frequency, or 0 for a low-pass filter.
        basis: `np.sin` gives the quadrature filter.
    """
    frequencies = (np.arange(in_size) + 1e-3) / in_size
    distance = np.log(frequencies / center) / 0.45 if center else frequencies / 0.03
    in_phases, out_phases = (
        np.pi * np.outer(np.arange(size) + 0.5, range(in_size)) / size
        for size in (in_size, out_size)
    )
    return (basis(out_phases) * np.exp(-(distance**2) / 2)) @ np.cos(in_phases).T * 2 / in_size


def _create_pooling_matrix(sizes: list[int], bin_count: int) -> np.ndarray:
    """Return block-diagonal weights that pool each of the concatenated scales to `bin_count`."""
    blocks = zip(np.eye(len(sizes)), sizes, strict=True)
    return np.vstack(
        [np.kron(one_hot, _create_triangular_windows(size, bin_count)) for one_hot, size in blocks]
    )


def _create_triangular_windows(size: int, count: int) -> np.ndarray:
    """Return overlapping windows, `[size, count]`. Each sums to 1."""
    positions = np.linspace(0, count - 1, size)
    weights = np.maximum(_EPSILON**2, 1 - np.abs(positions[:, None] - np.arange(count)))
    return weights / weights.sum(axis=0)


def _safe_log(x: jax.Array) -> jax.Array:
    return jnp.log(x + _EPSILON)
