"""librosa's mel and chroma filterbanks, cached on disk because librosa is slow to import."""

import io
import math
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np

from mgc_jax.features.config import FeatureConfig
from mgc_jax.storage.cache import (
    get_cache_directory,
    read_cache_file,
    redirect_library_caches,
    write_cache_file,
)

TUNING_BIN_EDGES = np.linspace(-0.5, 0.5, 101)  # In semitones, one cent apart.
_MIN_POWER = 1e-10  # -100 dB. It is fixed, so that a frame does not depend on its track.
_BANDS_PER_BLOCK = 16


@cache
def load_mel_filterbank(config: FeatureConfig) -> np.ndarray:
    """Return the mel filterbank, `[bins, bands]`."""
    rate, fft_size, bands = config.sample_rate, config.fft_size, config.bands
    return _load_or_create(
        f"mel-{rate}-{fft_size}-{bands}-{config.max_frequency}",
        lambda filters: (
            filters.mel(sr=rate, n_fft=fft_size, n_mels=bands, fmax=config.max_frequency).T
        ),
    )


@cache
def load_chroma_filterbanks(config: FeatureConfig) -> np.ndarray:
    """Return a chroma filterbank for the lower edge of each tuning bin, `[tunings, bins, 12]`."""
    rate, fft_size = config.sample_rate, config.fft_size
    return _load_or_create(
        f"chroma-{rate}-{fft_size}",
        lambda filters: [
            filters.chroma(sr=rate, n_fft=fft_size, tuning=tuning).T
            for tuning in TUNING_BIN_EDGES[:-1]
        ],
    )


def compute_mel_db(power: np.ndarray, config: FeatureConfig) -> np.ndarray:
    """Map power spectra, `[frames, bins]`, to mel bands in dB, `[frames, bands]`."""
    blocks = _split_mel_filterbank(config)
    mel_power = np.concatenate([power[:, bins] @ block for bins, block in blocks], axis=1)
    return 10 * np.log10(np.maximum(mel_power, _MIN_POWER))


@cache
def _split_mel_filterbank(config: FeatureConfig) -> list[tuple[slice, np.ndarray]]:
    """Split the sparse filterbank into dense blocks of bands, each with the bins that it covers."""
    block_count, blocks = math.ceil(config.bands / _BANDS_PER_BLOCK), []
    for filters in np.array_split(load_mel_filterbank(config), block_count, axis=1):
        is_covered = filters.any(axis=1)
        bins = slice(is_covered.argmax(), len(is_covered) - is_covered[::-1].argmax())
        blocks.append((bins, filters[bins].copy()))
    return blocks


def _load_or_create(name: str, create: Callable[[ModuleType], object]) -> np.ndarray:
    """Return the cached array `name`. `create` makes it from the module `librosa.filters`."""
    path = get_cache_directory() / "filters" / f"{name}.npy.gz"
    if content := read_cache_file(path):
        return np.load(io.BytesIO(content))
    redirect_library_caches()
    import librosa.filters

    array, buffer = np.ascontiguousarray(create(librosa.filters)), io.BytesIO()
    np.save(buffer, array)
    write_cache_file(path, buffer.getvalue())
    return array
