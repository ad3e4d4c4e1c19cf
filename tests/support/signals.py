"""Seeded mono float32 signals at 22,050 Hz."""

import numpy as np


def generate_noise(seconds=1.1, seed=0):
    """Faster than music, and sufficient for a test that trains nothing."""
    return np.random.default_rng(seed).uniform(-0.3, 0.3, int(22_050 * seconds)).astype(np.float32)


def synthesize_music(seconds=2.0, seed=0):
    from mgc_jax.data.synthetic.synthesizer import STYLES, synthesize_track

    rng = np.random.default_rng(seed)
    return synthesize_track(STYLES["waltz"], seconds, rng, rng)


def synthesize_melody(seconds, pitches_hz, rng):
    """Return random decaying notes of `pitches_hz`. It is much faster than `synthesize_music`."""
    notes, sample_count = [], int(22_050 * seconds)
    while sum(map(len, notes)) < sample_count:
        time = np.arange(int(22_050 * rng.uniform(0.12, 0.4)), dtype=np.float32) / 22_050
        phase = np.float32(2 * np.pi * rng.choice(pitches_hz)) * time
        notes.append((np.sin(phase) + 0.4 * np.sin(2 * phase)) * np.exp(-8 * time) / 4)
    return np.concatenate(notes)[:sample_count]
