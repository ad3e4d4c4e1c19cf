"""A small synthesizer of music in styles that differ in rhythm, harmony and timbre.

Each artist perturbs a style's parameters, and each track has its own key, tempo, melody, mix and
noise. So a model has to learn the style, and cannot rely on loudness or pitch.
"""

from dataclasses import dataclass

import numpy as np

SAMPLE_RATE = 22_050

_MAJOR, _MINOR, _SEVENTH, _FIFTHS = (0, 4, 7), (0, 3, 7), (0, 3, 7, 10, 14), (0, 7, 12)


@dataclass(frozen=True)
class Style:
    """A style's parameters. A pattern has a character for each half beat: `x` plays, `.` rests."""

    tempo: float  # Beats per minute.
    kick: str
    snare: str
    cymbal: str
    chords: str
    melody: str
    chord: tuple[int, ...]  # Semitones above the root.
    brightness: float  # Each harmonic's level relative to the one below.
    decay_seconds: float  # The time constant of a note's envelope.
    drive: float  # Gain into a soft clipper.


STYLES = {
    "ambient": Style(60, "....", "....", "....", "x...", "..x.", _SEVENTH, 0.35, 2.5, 0.3),
    "dub": Style(76, "....x...", "....x...", "x.x.x.x.", "..x...x.", "x..x", _MINOR, 0.6, 0.1, 1),
    "techno": Style(132, "x.", "..x.", ".x", "...x....", "xx.x", _MINOR, 0.75, 0.07, 1),
    "thrash": Style(170, "xx.x", "..x.", "x.", "x", "x..x..x.", _FIFTHS, 0.85, 0.3, 8),
    "waltz": Style(140, "x.....", "......", "......", "..x.x.", "x.xx.x", _MAJOR, 0.5, 0.35, 0.5),
}


def synthesize_track(
    style: Style, seconds: float, artist_rng: np.random.Generator, track_rng: np.random.Generator
) -> np.ndarray:
    """Return mono float32 samples. `artist_rng` perturbs the style, and `track_rng` the rest."""
    tempo = style.tempo * artist_rng.uniform(0.88, 1.12) * track_rng.uniform(0.95, 1.05)
    brightness = np.clip(style.brightness + artist_rng.uniform(-0.15, 0.15), 0.1, 0.92)
    decay_seconds = style.decay_seconds * artist_rng.uniform(0.6, 1.6)
    levels = artist_rng.uniform(0.4, 1.2, 5) * track_rng.uniform(0.7, 1.3, 5)
    key = track_rng.integers(43, 55)
    roots = key + track_rng.choice([0, 0, 3, 5, 7, 10], 4)

    time = np.arange(int(3 * SAMPLE_RATE)) / SAMPLE_RATE
    cycle = np.arange(1024) / 1024
    wavetable = brightness ** np.arange(10) @ np.sin(2 * np.pi * np.outer(range(1, 11), cycle))

    def synthesize_notes(pitches: np.ndarray) -> np.ndarray:
        t = time[: int(5 * decay_seconds * SAMPLE_RATE)]
        frequencies_hz = 440 * 2 ** ((pitches[:, None] - 69) / 12)
        indices = (frequencies_hz * t * len(wavetable)).astype(int) & (len(wavetable) - 1)
        attack, release = np.minimum(t / (decay_seconds / 30), 1), 1 - t / t[-1]
        return wavetable[indices].mean(axis=0) * np.exp(-t / decay_seconds) * attack * release

    drum_time = time[: SAMPLE_RATE // 3]
    noise = track_rng.standard_normal(len(drum_time) + 1)
    kick_phase = 2 * np.pi * (50 * drum_time - 3 * np.exp(-30 * drum_time))
    kick = np.sin(kick_phase) * np.exp(-14 * drum_time)
    snare = 0.3 * (noise[1:] + noise[:-1]) * np.exp(-25 * drum_time)
    cymbal = 0.12 * np.diff(noise) * np.exp(-60 * drum_time)

    mix = np.zeros(int(seconds * SAMPLE_RATE))
    half_beat = 30 / tempo
    start_step = track_rng.integers(8)
    for step in range(start_step, start_step + int(seconds / half_beat)):
        chord = roots[step // 8 % len(roots)] + np.array(style.chord)
        voices = [
            (style.kick, kick),
            (style.snare, snare),
            (style.cymbal, cymbal),
            (style.chords, chord),
            (style.melody, track_rng.choice(chord, 1) + 12),
        ]
        start = int(((step - start_step) * half_beat + track_rng.uniform(0, 0.012)) * SAMPLE_RATE)
        for level, (pattern, voice) in zip(levels, voices, strict=True):
            if pattern[step % len(pattern)] == "x" and track_rng.random() < 0.93:
                samples = voice if voice.dtype.kind == "f" else synthesize_notes(voice)
                mix[start : start + len(samples)] += level * samples[: len(mix) - start]

    mix = np.tanh(style.drive * artist_rng.uniform(0.6, 1.5) * mix)
    mix += mix.std() * 10 ** track_rng.uniform(-2.5, -1.2) * track_rng.standard_normal(len(mix))
    peak = np.abs(mix).max() or 1  # A very short track can fall between two notes.
    return (mix / peak * 10 ** track_rng.uniform(-1, -0.1)).astype(np.float32)
