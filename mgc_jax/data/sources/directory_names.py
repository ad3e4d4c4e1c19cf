"""Classifying a top-level directory by its name and its files' tags."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from mgc_jax.audio.container import AudioMetadata
from mgc_jax.data.artists import normalize_name, parse_artist_keys
from mgc_jax.data.sources.genre_names import is_known_genre, parse_genre, resembles_genre

_COLLECTION_PATTERN = re.compile(
    r"itunes.*|mymusic|albums|singles|eps|playlists|downloads?|incoming|inbox|unsorted|tosort"
    r"|un(labell?ed|tagged)|newfolder\d*|untitledfolder\d*|backups?|duplicates|te?mp|trash"
    r"|flacs?|mp3s?|wavs?|ogg|m4a|aac|alac|loss(less|y)"
    r"|(cd|dis[ck]|vol|volume|fold|part|batch|shard|chunk)\d+"
)
_YEAR_PATTERN = re.compile(r"\b(19|20)\d\d\b")


class DirectoryKind(Enum):
    GENRE = auto()
    UNFAMILIAR = auto()  # It may be the user's own label.
    NOT_GENRE = auto()  # An artist, an album, a date, a file format or a collection.


def classify_directory(name: str, sample: Sequence[AudioMetadata]) -> DirectoryKind:
    """Classify the directory `name`, given the tags of a `sample` of its files."""
    key = normalize_name(name)
    if is_known_genre(name) or key in (normalize_name(parse_genre(tags.genre)) for tags in sample):
        return DirectoryKind.GENRE
    if is_majority(is_named_after_artist(name, tags) for tags in sample):
        return DirectoryKind.NOT_GENRE
    if resembles_genre(name):
        return DirectoryKind.GENRE
    # A collector may write the label into the album tag, but then the artists vary.
    is_album = len({tags.artist for tags in sample} - {""}) == 1 and all(
        normalize_name(tags.album) == key for tags in sample
    )
    is_collection = _COLLECTION_PATTERN.fullmatch(key) or not parse_artist_keys(name)
    if is_album or is_collection or _YEAR_PATTERN.search(name):
        return DirectoryKind.NOT_GENRE
    return DirectoryKind.UNFAMILIAR


def is_named_after_artist(name: str, metadata: AudioMetadata) -> bool:
    """This also matches `Artist - Album`, `Artist (1959)` and `Davis, Miles`."""
    variants = [name, *re.split(r"\s[-\u2013]\s|\s[(\[]", name), " ".join(name.split(",")[::-1])]
    return not parse_artist_keys(metadata.credits).isdisjoint(map(normalize_name, variants))


def is_majority(conditions: Iterable[object]) -> bool:
    return sum(1 if condition else -1 for condition in conditions) > 0
