"""The demo corpus: synthetic, tagged files in genre directories."""

from itertools import product
from pathlib import Path

import numpy as np

from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.synthetic import synthesizer
from mgc_jax.data.synthetic.synthesizer import SAMPLE_RATE, STYLES, synthesize_track
from mgc_jax.storage.atomic import atomic_write
from mgc_jax.storage.cache import get_cache_directory
from mgc_jax.utils.hashing import hash_json

DEMO_NAME = "demo"


def ensure_demo_corpus() -> Path:
    """Return the demo's directory in the cache, creating it if it is missing or outdated."""
    sources = [Path(file).read_bytes().hex() for file in (__file__, synthesizer.__file__)]
    directory = get_cache_directory() / "demo" / hash_json(sources) / DEMO_NAME
    if not directory.is_dir():
        with atomic_write(directory) as temporary_path:
            write_corpus(temporary_path)
    return directory


def write_corpus(
    directory: Path,
    *,
    style_count: int = len(STYLES),
    artist_count: int = 20,
    tracks_per_artist: int = 2,
    seconds: float = 6.0,
    seed: int = 0,
) -> None:
    """Write `directory/STYLE/NAME.flac`, with `artist_count` artists in each style."""
    indices = product(range(style_count), range(artist_count), range(tracks_per_artist))
    for style_index, artist_index, track_index in indices:
        name = list(STYLES)[style_index]
        artist_seed = [seed, style_index, artist_index]
        samples = synthesize_track(
            STYLES[name],
            seconds,
            np.random.default_rng(artist_seed),
            np.random.default_rng([*artist_seed, track_index + 1]),
        )
        path = directory / name / f"{name}-{seed}-{artist_index:02}-{track_index}.flac"
        artist = f"{name.title()} Band {seed}-{artist_index}"
        write_audio(path, samples, sample_rate=SAMPLE_RATE, artist=artist)
