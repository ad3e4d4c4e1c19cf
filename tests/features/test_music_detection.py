import numpy as np
import pytest
from scipy import signal

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.data.synthetic.synthesizer import STYLES, synthesize_track
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import extract_features
from mgc_jax.features.music_detection import compute_music_mask
from tests.support.signals import generate_noise, synthesize_melody, synthesize_music

SAMPLE_RATE = 22_050
TIME = np.arange(7 * SAMPLE_RATE) / SAMPLE_RATE
SHIPPED_FEATURES = FeatureConfig(16_000, 1024, 512, 128, 8000.0)
ALL_FEATURES = {
    "default": FeatureConfig(),
    "shipped": SHIPPED_FEATURES,
    "32_bands": FeatureConfig(bands=32),
    "descriptors": FeatureConfig(kind="descriptors"),
}


def generate_colored_noise(exponent):
    spectrum = np.fft.rfft(generate_noise(7))
    noise = np.fft.irfft(spectrum * np.arange(1, len(spectrum) + 1) ** (-exponent / 2))
    return noise / np.abs(noise).max()


def generate_tone(frequency_hz):
    return 0.3 * np.sin(2 * np.pi * frequency_hz * TIME)


def synthesize_speech(rng):
    """Return syllables with a gliding pitch and random formants, and pauses between some."""
    syllables = []
    for _ in range(40):
        glide = np.linspace(1, rng.uniform(0.8, 1.2), int(SAMPLE_RATE * rng.uniform(0.1, 0.25)))
        pitch_hz = rng.uniform(100, 180) * glide
        samples = np.diff(np.floor(np.cumsum(pitch_hz) / SAMPLE_RATE))
        for formant_hz in rng.uniform([250, 900, 2300], [850, 2200, 3200]):
            samples = signal.lfilter(*signal.iirpeak(formant_hz, 10, fs=SAMPLE_RATE), samples)
        envelope = np.hanning(len(samples)) ** 0.5 * rng.uniform(0.2, 0.5) / np.abs(samples).max()
        syllables += [samples * envelope, np.zeros(int(SAMPLE_RATE * rng.exponential(0.1)))]
    return np.concatenate(syllables)


NON_MUSIC = {
    "white_noise": generate_colored_noise(0),
    "pink_noise": generate_colored_noise(1),
    "brown_noise": generate_colored_noise(2),
    "blue_noise": generate_colored_noise(-1),
    "hiss": generate_colored_noise(0) / 1000,
    "faded_noise": generate_colored_noise(1) * np.minimum(1, np.minimum(TIME, TIME[::-1])),
    "tone": generate_tone(440),
    "dial_tone": generate_tone(350) + generate_tone(440),
    "hum": sum(generate_tone(50 * harmonic) / harmonic for harmonic in range(1, 8)),
    "dc": np.full(len(TIME), 0.3),
    "click": np.where(np.arange(len(TIME)) == 50_000, 0.9, 0),
}


def measure_non_music_fraction(samples, features):
    result = extract_features(ArraySource(samples, SAMPLE_RATE), features)
    return sum(stop - start for start, stop in result.non_music_intervals) / len(result.frames)


@pytest.mark.parametrize("features", ALL_FEATURES.values(), ids=ALL_FEATURES)
@pytest.mark.parametrize("name", NON_MUSIC)
def test_detector_rejects_stationary_sound(name, features):
    assert measure_non_music_fraction(NON_MUSIC[name], features) == 1


def test_detector_rejects_beeps():
    assert measure_non_music_fraction(generate_tone(1000) * (TIME % 1 < 0.5), SHIPPED_FEATURES) == 1


@pytest.mark.parametrize("seed", range(3))
def test_detector_rejects_speech(seed):
    speech = synthesize_speech(np.random.default_rng(seed))
    assert measure_non_music_fraction(speech, SHIPPED_FEATURES) == 1


@pytest.mark.parametrize("style", STYLES)
def test_detector_accepts_music_at_any_gain(style):
    samples = synthesize_track(STYLES[style], 7, *map(np.random.default_rng, (0, 1)))
    for gain in 1, 0.003:
        for features in ALL_FEATURES.values():
            assert measure_non_music_fraction(gain * samples, features) == 0


def test_detector_accepts_sparse_melody():
    melody = synthesize_melody(7, [440, 494, 554, 659], np.random.default_rng(0))
    assert measure_non_music_fraction(melody, SHIPPED_FEATURES) == 0


@pytest.mark.parametrize("note_count", [1, 8])
def test_detector_accepts_rising_scale_of_sinusoids(note_count):
    time = TIME[: SAMPLE_RATE // 2]
    attack = generate_noise(0.5) * (time < 0.08) / 3
    pitches_hz = 220 + 55 * np.arange(note_count)
    notes = [attack + 0.3 * np.sin(2 * np.pi * pitch_hz * time) for pitch_hz in pitches_hz]
    assert measure_non_music_fraction(np.concatenate(notes), SHIPPED_FEATURES) == 0


def test_detector_locates_noise_before_music():
    samples = np.concatenate([generate_noise(12) / 300, synthesize_music(6)])
    result = extract_features(ArraySource(samples, SAMPLE_RATE), FeatureConfig())
    [(start, stop)] = result.non_music_intervals
    assert start == 0
    assert stop * 512 / SAMPLE_RATE == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize(
    ("intervals", "expected_mask"),
    [
        ([], [1, 1, 1]),
        ([(0, 140)], [0, 1, 1]),
        ([(0, 160)], [0, 0, 1]),
        ([(0, 120), (150, 300)], [0, 1, 0]),  # No segment is mostly music.
        ([(0, 300)], [0, 0, 0]),
    ],
)
def test_music_mask_selects_segments_by_overlap(intervals, expected_mask):
    assert (
        compute_music_mask(np.array([0, 100, 200]), 100, 300, intervals).tolist() == expected_mask
    )
