"""What a track's path and title say about the song or the artist that it belongs to."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from mgc_jax.data.artists import normalize_name, parse_artist_keys
from mgc_jax.data.records import StoredTrack
from mgc_jax.utils.text import normalize_genre

# As in `song_part2` and `song.00003.5`.
_PART_PATTERN = re.compile(
    r"((?=.*[^\W\d_]).*?[^\W_])(?:[\W_]+(?:part|pt|seg|segment|chunk|slice|excerpt|piece)[\W_]*\d+\W?"
    r"|(?<=\d)(?:(?:part|pt|seg|segment|chunk)[\W_]*|\.)\d+)",
    re.IGNORECASE,
)
# As in `song_2`, which may instead be another song of the same album.
_SERIES_PATTERN = re.compile(r"(.*?[^\W_])[\W_]+[^\W\d_]*\d+\W?")
_GENERIC_NAME_PATTERN = re.compile(
    r"(audio|clip|file|sample|song|track|recording|untitled|unknown|notitle)(album|title|track)?\d*|"
)
_GENERIC_STEM_PATTERN = re.compile(r"audio|clip|file|sample|song|track|recording")


def get_subdirectory(path: str, genre: str) -> str:
    """Return the directories of `path` below the one named `genre`, or "" if there is none."""
    names = path.split("/")[:-1]
    keys = list(map(normalize_genre, names))
    genre_key = normalize_genre(genre)
    return "/".join(names[keys.index(genre_key) + 1 :]) if genre_key in keys else ""


def list_recording_keys(track: StoredTrack) -> Iterator[Hashable]:
    """Yield keys that only other formats or parts of the same song share."""
    directory, stem = _split_path(track.path)
    yield "path", directory, stem
    if (match := _PART_PATTERN.fullmatch(stem)) and not _is_generic_stem(match[1], track.genre):
        yield "part", track.genre, track.subdirectory, match[1].casefold()
    if track.title and track.album:
        title, album = normalize_name(track.title), normalize_name(track.album)
        if not any(map(_GENERIC_NAME_PATTERN.fullmatch, (title, album))):
            yield "title", title, album, normalize_name(track.artist)


def list_directory_keys(track: StoredTrack) -> tuple[Hashable, ...]:
    """Return a key for the track's presumed artist directory, and then for its album directory."""
    return _list_directory_keys(track.genre, track.subdirectory) if track.subdirectory else ()


def get_series_key(track: StoredTrack) -> Hashable:
    """Return a key that the files with the same name but for a last number share, or `None`."""
    match = _SERIES_PATTERN.fullmatch(_split_path(track.path)[1])
    if not match or _is_generic_stem(match[1], track.genre):
        return None
    return "series", track.genre, track.subdirectory, match[1].casefold()


@lru_cache(maxsize=1024)
def _list_directory_keys(genre: str, subdirectory: str) -> tuple[Hashable, ...]:
    """The first key is an artist's, so it also links that artist's tags and other genres."""
    names = [name for name in subdirectory.split("/") if parse_artist_keys(name)]
    return (normalize_name(names[0]), ("directory", genre, subdirectory)) if names else ()


def _split_path(path: str) -> tuple[str, str]:
    """Return the directory, and the name without its suffix."""
    directory, _, name = path.rpartition("/")
    return directory, name.rpartition(".")[0] or name


def _is_generic_stem(stem: str, genre: str) -> bool:
    name = normalize_name(stem)
    return name == normalize_name(genre) or bool(_GENERIC_STEM_PATTERN.fullmatch(name))
