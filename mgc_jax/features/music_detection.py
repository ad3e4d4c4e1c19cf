"""Finding the parts of a track that are not music: silence, noise, test tones and speech.

The rules read a track's frames and need no model, so they are the same for every model. Their
thresholds were chosen on GTZAN's training and validation tracks, against synthetic noise and tones,
and recorded and synthetic speech. `docs/data.md` gives their error rates.
"""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frame_buffer import Frames

type Interval = tuple[int, int]  # A start frame, and the frame after the last.

_WINDOW_SECONDS = 3.0
# Music has rests and held notes, so a shorter run counts only if it is the whole track.
_MIN_RUN_WINDOWS = 2
_MIN_PATTERN_SECONDS = 1.6  # In less time, a note resembles a beep, and a drum fill speech.
_DYNAMIC_RANGE_DB = 50
_PAUSE_DEPTH_DB = 15

_BLOCK_SECONDS = 0.09
_MIN_BLOCK_COUNT = 3
_GAIN_SMOOTHING_BLOCKS = 11
_GAIN_RANGE_DB = 30
_MAX_GAIN_SLOPE = 1.5
_MAX_STATIONARY_CORRELATION = 0.09  # Noise is within 0.07 of 0, and 99% of GTZAN is over 0.17.
_MAX_BRIEF_CORRELATION = 0.07  # One second of a held chord is barely over that of noise.
_MIN_NOTE_AUTOCOVARIANCE = 12.0  # In dB².
_MIN_NOTE_BANDS = 3
_MAX_NOTE_BLOCKS, _NOTE_RANGE_DB = 24, 25

_TONE_RANGE_DB = 40
_MAX_TONE_BAND_FRACTION = 0.1
_MIN_BEEP_FRAME_FRACTION, _MIN_SWEEP_FRAME_FRACTION = 0.7, 0.95
_MIN_SWEEP_STEPS = 5

_SPEECH_CONTEXT_WINDOWS = 3  # On each side.
_SPEECH_BAND_FRACTION = 0.7  # The higher bands have few harmonics, and telephones remove them.
_SPEECH_CORRELATION_RANGE = 0.15, 0.8  # Of the harmonics. Drums are below it, and notes above.
_PHONEME_SECONDS, _SYLLABLE_SECONDS = 0.065, 0.2
_BEAT_PERIOD_SECONDS = 0.3, 1.5
_MAX_SPEECH_PERIODICITY = 0.42


class _SpeechThresholds(NamedTuple):
    min_pause_fraction: float
    min_envelope_deviation_db: float
    max_syllable_correlation: float


_SPEECH_THRESHOLDS = _SpeechThresholds(0.14, 4.8, 0.44)
_SINGLE_WINDOW_SPEECH_THRESHOLDS = _SpeechThresholds(0.2, 5.2, 0.4)  # It has no neighbors' votes.


class _Content(Enum):
    MUSIC = auto()
    STATIONARY = auto()  # Silence, noise or a tone.
    SPEECH = auto()


def find_non_music_intervals(frames: Frames, config: FeatureConfig) -> tuple[Interval, ...]:
    """Return the sorted, disjoint intervals of `frames` that hold no music."""
    window_count = max(1, round(len(frames) * config.hop / config.sample_rate / _WINDOW_SECONDS))
    edges = np.linspace(0, len(frames), window_count + 1).round().astype(int).tolist()
    margin = math.ceil(config.fft_size / config.hop / 2)  # These frames include the STFT's padding.
    last_frame = max(margin, len(frames) - margin)
    thresholds = _SPEECH_THRESHOLDS if window_count > 1 else _SINGLE_WINDOW_SPEECH_THRESHOLDS
    contents = [
        _classify_window(frames[max(start, margin) : min(stop, last_frame)], config, thresholds)
        for start, stop in pairwise(edges)
    ]
    intervals, start = [], 0
    for is_non_music, run in groupby(_smooth_decisions(contents)):
        stop = start + len(list(run))
        if is_non_music and stop - start >= min(_MIN_RUN_WINDOWS, window_count):
            intervals.append((edges[start], edges[stop]))
        start = stop
    return tuple(intervals)


def compute_music_mask(
    starts: np.ndarray, segment_frames: int, frame_count: int, intervals: Sequence[Interval]
) -> np.ndarray:
    """Return which segments of a track are mostly music or, failing that, have the most of it.

    Args:
        starts: the segments' start frames.
        intervals: the track's non-music intervals.
    """
    stops = np.minimum(starts + segment_frames, frame_count)
    music_counts = stops - starts
    for start, stop in intervals:
        music_counts = music_counts - (stops.clip(start, stop) - starts.clip(start, stop))
    threshold = min(min(segment_frames, frame_count) / 2, music_counts.max())
    return music_counts >= max(threshold, 1)


def _smooth_decisions(contents: Sequence[_Content]) -> Iterator[bool]:
    """Yield whether each window is non-music. Speech takes a majority of the windows around it."""
    for index, content in enumerate(contents):
        start = max(0, index - _SPEECH_CONTEXT_WINDOWS)
        context = contents[start : index + _SPEECH_CONTEXT_WINDOWS + 1]
        is_speech = context.count(_Content.SPEECH) > context.count(_Content.MUSIC)
        yield content == _Content.STATIONARY or is_speech


def _classify_window(
    frames: np.ndarray, config: FeatureConfig, thresholds: _SpeechThresholds
) -> _Content:
    frame_rate = config.sample_rate / config.hop
    block_frames = max(round(_BLOCK_SECONDS * frame_rate), config.fft_size // config.hop)
    if len(frames) < _MIN_BLOCK_COUNT * block_frames:
        return _Content.MUSIC  # Too short to tell.
    log_mel = config.frontend.to_log_mel(frames, config).astype(np.float32)
    levels_db = log_mel.max(axis=1)
    loud_level_db = np.sort(levels_db)[int(0.85 * (len(levels_db) - 1))]  # It ignores clicks.
    is_active = levels_db > loud_level_db - _PAUSE_DEPTH_DB
    floored = np.maximum(log_mel, loud_level_db - _DYNAMIC_RANGE_DB)
    fluctuations = _compute_fluctuations(floored, block_frames)
    if _is_stationary(fluctuations) and not _is_short_note(fluctuations, floored):
        return _Content.STATIONARY
    if len(frames) < _MIN_PATTERN_SECONDS * frame_rate:
        return _Content.MUSIC
    if _is_test_tone(log_mel[is_active], levels_db[is_active]):
        return _Content.STATIONARY
    if _is_speech(log_mel, levels_db, is_active, frame_rate, thresholds):
        return _Content.SPEECH
    return _Content.MUSIC


def _compute_fluctuations(log_mel: np.ndarray, block_frames: int) -> np.ndarray:
    """Return each band's deviation in dB, `[blocks, bands]`, without outliers or slow gain."""
    block_count = len(log_mel) // block_frames
    blocks = log_mel[: block_count * block_frames].reshape(block_count, block_frames, -1).mean(1)
    ranked, outlier_count = np.sort(blocks, axis=0), block_count // 8
    blocks = np.minimum(np.maximum(blocks, ranked[outlier_count]), ranked[-1 - outlier_count])
    x = blocks - blocks.mean(axis=0)
    if block_count > _GAIN_SMOOTHING_BLOCKS:  # A fade, a swell or a start is no structure.
        radius = _GAIN_SMOOTHING_BLOCKS // 2
        peaks_db = ranked[-1 - outlier_count]
        gain = x[:, peaks_db > peaks_db.max() - _GAIN_RANGE_DB].mean(axis=1)
        neighbors = np.arange(block_count)[:, None] + np.arange(-radius, radius + 1)
        gain = np.sort(gain.take(neighbors, mode="clip"))[:, radius]  # A running median.
        gain = gain - gain.mean()
        x -= np.outer(gain, (gain @ x / (gain @ gain + 1)).clip(0, _MAX_GAIN_SLOPE))
    return x


def _is_stationary(fluctuations: np.ndarray) -> bool:
    """The fluctuations of noise are independent in time and frequency, and a tone has none."""
    autocovariances = (fluctuations[1:] * fluctuations[:-1]).mean(axis=0)
    if np.count_nonzero(autocovariances > _MIN_NOTE_AUTOCOVARIANCE) >= _MIN_NOTE_BANDS:
        return False  # A sparse melody moves too few bands to raise the mean correlation.
    x = fluctuations / np.sqrt(np.square(fluctuations).mean(axis=0) + 1)  # Under 1 dB is little.
    lag = max(2, x.shape[1] // 8)
    band_correlation = (x[:, lag:] * x[:, :-lag]).sum() / x.size
    correlation = abs((x[1:] * x[:-1]).mean()) + band_correlation
    is_brief = len(x) <= _GAIN_SMOOTHING_BLOCKS
    return correlation < (_MAX_BRIEF_CORRELATION if is_brief else _MAX_STATIONARY_CORRELATION)


def _is_short_note(fluctuations: np.ndarray, log_mel: np.ndarray) -> bool:
    """A brief clip may hold only one note or chord, whose strongest bands swell or decay."""
    if len(fluctuations) > _MAX_NOTE_BLOCKS:
        return False
    spectrum_db = log_mel.mean(axis=0)
    x = fluctuations[:, spectrum_db > spectrum_db.max() - _NOTE_RANGE_DB]
    is_smooth = (x[1:] * x[:-1]).sum(axis=0) > 0.5 * np.square(x).sum(axis=0) + 0.1 * len(x)
    return bool(is_smooth.sum() >= max(_MIN_NOTE_BANDS, 0.25 * len(is_smooth)))


def _is_test_tone(log_mel: np.ndarray, levels_db: np.ndarray) -> bool:
    """Return whether the frames hold one sinusoid, steady or sweeping in one direction."""
    band_fractions = (log_mel > levels_db[:, None] - _TONE_RANGE_DB).mean(axis=1)
    is_narrow = band_fractions <= _MAX_TONE_BAND_FRACTION
    if is_narrow.mean() < _MIN_BEEP_FRAME_FRACTION:
        return False
    steps = np.diff(log_mel[is_narrow].argmax(axis=1))
    is_continuous = (
        is_narrow.mean() >= _MIN_SWEEP_FRAME_FRACTION
    )  # The notes of a scale have attacks.
    is_glide = is_continuous and np.count_nonzero(steps) >= _MIN_SWEEP_STEPS
    return bool(not steps.any() or (is_glide and ((steps >= 0).all() or (steps <= 0).all())))


def _is_speech(
    log_mel: np.ndarray,
    levels_db: np.ndarray,
    is_active: np.ndarray,
    frame_rate: float,
    thresholds: _SpeechThresholds,
) -> bool:
    """Speech has pauses, moving formants, no sustained pitch and no beat."""
    if 1 - is_active.mean() < thresholds.min_pause_fraction:
        return False
    bands = np.arange(math.ceil(_SPEECH_BAND_FRACTION * log_mel.shape[1]))
    spectra = np.maximum(log_mel[:, bands], levels_db[:, None] - _DYNAMIC_RANGE_DB)
    smoothing = np.abs(bands[:, None] - bands) <= max(1, log_mel.shape[1] // 20)
    envelopes = np.einsum("tb,bc->tc", spectra, (smoothing / smoothing.sum(axis=0)).astype("f4"))
    shapes = (envelopes - envelopes.mean(axis=1, keepdims=True))[is_active]
    phoneme_correlation, syllable_correlation = (
        _correlate_active(spectra - envelopes, is_active, max(1, round(seconds * frame_rate)))
        for seconds in (_PHONEME_SECONDS, _SYLLABLE_SECONDS)
    )
    return bool(
        np.sqrt(shapes.var(axis=0).mean()) > thresholds.min_envelope_deviation_db
        and _SPEECH_CORRELATION_RANGE[0] < phoneme_correlation < _SPEECH_CORRELATION_RANGE[1]
        and syllable_correlation < thresholds.max_syllable_correlation
        and _measure_periodicity(levels_db, frame_rate) < _MAX_SPEECH_PERIODICITY
    )


def _correlate_active(spectra: np.ndarray, is_active: np.ndarray, lag: int) -> float:
    """Return the correlation of the active frames that are `lag` apart, or 1 if there are none."""
    is_pair = is_active[lag:] & is_active[:-lag]
    later, earlier = spectra[lag:][is_pair], spectra[:-lag][is_pair]
    norm = np.sqrt(np.square(later).sum() * np.square(earlier).sum())
    return float((later * earlier).sum() / norm) if norm else 1.0


def _measure_periodicity(levels_db: np.ndarray, frame_rate: float) -> float:
    """Return the peak autocorrelation of the onsets, over the lags of a beat."""
    onsets = np.maximum(np.diff(np.maximum(levels_db, levels_db.max() - 30)), 0)
    onsets -= onsets.mean()
    correlations = np.correlate(onsets, onsets, "full")[len(onsets) - 1 :]
    min_lag, max_lag = (round(seconds * frame_rate) for seconds in _BEAT_PERIOD_SECONDS)
    return float(correlations[min_lag:max_lag].max(initial=0) / (correlations[0] + 1e-9))
