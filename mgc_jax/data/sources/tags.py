"""Reading genres from tags, as in a personal library."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from mgc_jax.audio.container import AudioMetadata
from mgc_jax.audio.metadata import read_metadata
from mgc_jax.data.artists import normalize_name
from mgc_jax.data.records import Corpus, SkippedFile
from mgc_jax.data.sources.directory import suggest_manifest
from mgc_jax.data.sources.genre_names import parse_genre
from mgc_jax.errors import UserError


def apply_tag_genres(corpus: Corpus, kept_genres: Collection[str] = ()) -> Corpus:
    """Return `corpus` with each track's genre from its tags. Any official split is kept.

    Args:
        kept_genres: the tracks that have one of these keep it, and their tags are not read.
    """
    paths = [track.path for track in corpus.tracks if track.genre not in kept_genres]
    results = dict(zip(paths, read_metadata([corpus.root / path for path in paths]), strict=True))
    tracks, skipped = [], list(corpus.skipped)
    for track in corpus.tracks:
        result = results.get(track.path)
        if result is None:
            tracks.append(track)
        elif isinstance(result, AudioMetadata):
            tracks.append(replace(track, genre=parse_genre(result.genre)))
        else:
            skipped.append(SkippedFile(track.path, result.reason))
    if not any(track.genre for track in tracks):
        raise UserError(
            f"{corpus.root} has no genre directories, and no file in it has a genre tag. Tag the "
            f"files, give each genre a directory, or {suggest_manifest(corpus)}."
        )
    # Hip-Hop, Hip Hop and HipHop all take the most common of those spellings.
    genre_counts = Counter(track.genre for track in tracks).most_common()
    spellings = {normalize_name(genre): genre for genre, _ in reversed(genre_counts)}
    tracks = [replace(track, genre=spellings[normalize_name(track.genre)]) for track in tracks]
    return replace(corpus, tracks=tracks, skipped=skipped, has_tag_genres=True)
