"""Audio from any origin, as a stream of mono samples at a requested rate."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
import soxr

from mgc_jax.audio.downmix import downmix
from mgc_jax.audio.errors import DecodeError, DecodeFailure, FailureCode

BLOCK_SAMPLES = 2**15
MAX_HOURS = 24
MIN_SAMPLE_RATE = 1000
_MAX_AMPLITUDE = 2**32  # Some float files are scaled like integers, but none beyond this.


class AudioSource(ABC):
    """One pass over some audio.

    The attributes cover the samples decoded so far, so read them after `iter_blocks` ends.

    Attributes:
        artist, album_artist, title, album: from the tags, or empty.
        seconds: the decoded duration, which headers often misstate.
        peak: the largest absolute sample value.
    """

    def __init__(self) -> None:
        self.artist = self.album_artist = self.title = self.album = ""
        self.seconds = 0.0
        self.peak = 0.0
        self._sample_hasher, self._packet_hasher = hashlib.sha256(), hashlib.sha256()

    @property
    def audio_hash(self) -> str:
        """The hash of the decoded samples, which ignores the file's name and tags."""
        return self._sample_hasher.hexdigest()[:16]

    @property
    def stream_hash(self) -> str:
        """The hash of all the encoded packets, which does not depend on the decoder."""
        return self._packet_hasher.hexdigest()[:16]

    @abstractmethod
    def _iter_channel_blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each block's sample rate and its float32 samples, `[channels, samples]`."""

    def iter_blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        """Yield blocks of mono float32 samples at `sample_rate` Hz, or raise `DecodeError`."""
        # Concatenated files can change their rate.
        for source_rate, blocks in groupby(self._iter_channel_blocks(), itemgetter(0)):
            if source_rate < MIN_SAMPLE_RATE:
                reason = f"has a sample rate of {source_rate} Hz, under {MIN_SAMPLE_RATE}"
                raise DecodeError(DecodeFailure(FailureCode.OUT_OF_RANGE, reason))
            resampler = soxr.ResampleStream(source_rate, sample_rate, 1)
            for samples in downmix(map(itemgetter(1), blocks), source_rate, BLOCK_SAMPLES):
                self._update_statistics(samples, source_rate)
                yield samples if source_rate == sample_rate else resampler.resample_chunk(samples)
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        if not self.seconds:
            raise DecodeError(DecodeFailure.from_decoder_error("no audio samples"))

    def _update_statistics(self, samples: np.ndarray, sample_rate: int) -> None:
        peak = float(max(samples.max(), -samples.min()))
        if not peak < _MAX_AMPLITUDE:
            raise DecodeError(DecodeFailure.from_decoder_error("it has infinite or NaN samples"))
        self.peak = max(self.peak, peak)
        self.seconds += len(samples) / sample_rate
        self._sample_hasher.update(samples.data)
        check_duration(self.seconds)


def check_duration(seconds: float) -> None:
    """Raise `DecodeError` if `seconds` exceeds `MAX_HOURS`."""
    if seconds > MAX_HOURS * 3600 + 1:
        reason = f"is longer than the limit of {MAX_HOURS} hours: split it into shorter files"
        raise DecodeError(DecodeFailure(FailureCode.OUT_OF_RANGE, reason))
