"""Genres as class labels: encoding them, and merging them."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from mgc_jax.config import CorpusConfig
from mgc_jax.utils.text import normalize_genre

UNKNOWN_LABEL = -1


def encode_labels(genres: Iterable[str], vocabulary: Sequence[str]) -> np.ndarray:
    """Return the index in `vocabulary` of each of `genres`, by normalized name, or -1."""
    genres = list(genres)
    labels = {normalize_genre(genre): label for label, genre in enumerate(vocabulary)}
    by_name = {genre: labels.get(normalize_genre(genre), UNKNOWN_LABEL) for genre in set(genres)}
    return np.array([by_name[genre] for genre in genres], int)


def get_merged_genres(genres: Collection[str], config: CorpusConfig) -> dict[str, str]:
    """Map each of the distinct `genres` to its name after `corpus.merge_genres`."""
    targets = {
        normalize_genre(genre): group[0].strip() for group in config.merge_genres for genre in group
    }
    return {genre: targets.get(normalize_genre(genre), genre) for genre in genres}


def find_unmatched_merges(genres: Collection[str], config: CorpusConfig) -> list[str]:
    """Return the names that `corpus.merge_genres` would rename but are not among `genres`."""
    present_keys = set(map(normalize_genre, genres))
    sources = (genre for group in config.merge_genres for genre in group[1:])
    return [genre for genre in sources if normalize_genre(genre) not in present_keys]
