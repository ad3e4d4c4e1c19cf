"""Count the files that are taken for non-music: as they are, 40 dB quieter, and at 8 kHz.

python -m scripts.check_music_detection path/to/music [MORE_PATHS]
"""

import argparse
from collections import Counter

import numpy as np
import soxr

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.discovery import expand_paths
from mgc_jax.audio.errors import DecodeError
from mgc_jax.audio.file_source import FileSource
from mgc_jax.config import get_feature_config, load_config
from mgc_jax.features.extraction import ExtractedFeatures, extract_features
from mgc_jax.storage.paths import resolve_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--config", default="recommended", help="whose features to use")
    args = parser.parse_args()
    features = get_feature_config(load_config(args.config))
    sample_rate, results = features.sample_rate, Counter[tuple[str, str]]()
    for path in expand_paths(args.paths):
        try:
            samples = np.concatenate(list(FileSource(resolve_path(path)).iter_blocks(sample_rate)))
        except DecodeError:
            continue
        versions = {
            "original": ArraySource(samples, sample_rate),
            "quiet": ArraySource((samples * 2**15 / 100).round().astype(np.int16), sample_rate),
            "8 kHz": ArraySource(soxr.resample(samples, sample_rate, 8000), 8000),
        }
        for name, source in versions.items():
            result = extract_features(source, features)
            assert isinstance(result, ExtractedFeatures)
            non_music_count = sum(stop - start for start, stop in result.non_music_intervals)
            results[name, "files"] += 1
            results[name, "without music"] += non_music_count == len(result.frames)
            results[name, "partly without music"] += 0 < non_music_count < len(result.frames)
    for (name, outcome), count in results.items():
        print(f"{name}: {count} {outcome}")


if __name__ == "__main__":
    main()
