"""A file's text tags, with all of their values."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import mutagen
from mutagen.apev2 import APEv2
from mutagen.id3 import ID3, TCON

# Each field's keys in Vorbis comments and APEv2, ID3, MP4 and ASF, in lowercase without spacing.
_FIELD_KEYS = {
    "artist": ("artist", "artists", "tpe1", "txxx:artists", "©art", "author"),
    "album_artist": ("albumartist", "tpe2", "aart", "wm/albumartist"),
    "genre": ("genre", "tcon", "©gen", "wm/genre"),
    "title": ("title", "tit2", "©nam"),
    "album": ("album", "talb", "©alb", "wm/albumtitle"),
}


def read_tags(path: Path, ffmpeg_tags: Mapping[str, str]) -> dict[str, str]:
    """Return the artist, album_artist, genre, title and album, with values joined by "; ".

    `ffmpeg_tags` supplies only what mutagen does not read, as in Matroska or WAV's INFO chunk.
    FFmpeg drops all values but the first, and reads the ID3 genre "80s" as index 80, Folk.
    """
    sources = map(_select_fields, [*_iter_tag_sets(path), ffmpeg_tags])
    return dict(ChainMap(*sources, dict.fromkeys(_FIELD_KEYS, "")))


def _iter_tag_sets(path: Path) -> Iterator[Any]:
    """Yield the format's own tags, and then the two kinds that taggers add to any file."""
    for read in lambda file: getattr(mutagen.File(file), "tags", None), ID3, APEv2:
        # A malformed tag, whatever it raises, must not make a decodable file fail.
        with suppress(Exception), path.open("rb") as file:
            yield read(file) or {}


def _select_fields(tags: Any) -> dict[str, str]:
    values_by_key = {re.sub("[ _]", "", key.lower()): values for key, values in tags.items()}
    fields = {}
    for field, keys in _FIELD_KEYS.items():
        texts = (text for key in keys for text in _list_texts(values_by_key.get(key, [])))
        if distinct_texts := dict.fromkeys(filter(None, map(_repair_encoding, texts))):
            fields[field] = "; ".join(distinct_texts)
    return fields


def _list_texts(values: Any) -> list[str]:
    if isinstance(values, TCON):  # This resolves genre indices, and unassigned ones to "Unknown".
        return values.genres
    return list(map(str, values)) if isinstance(values, list) else str(values).split("\0")


def _repair_encoding(text: str) -> str:
    """Taggers write UTF-8 where a format specifies Latin-1, and Windows-1252 in place of either."""
    data = text.encode("latin-1" if max(text, default="") <= "\xff" else "utf-8", "surrogateescape")
    try:
        return data.decode().strip()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace").strip()
