"""GTZAN: 1,000 clips of 30 s in ten genres, named like `blues.00000.wav`.

The corpus is from Tzanetakis and Cook 2002, "Musical Genre Classification of Audio Signals". It
has no license, and is for research only.

It repeats recordings and artists, so a random split inflates every score. The split below is the
fault-filtered one of Kereliuk, Sturm and Larsen 2015, "Deep Learning and Music Adversaries",
which excludes 70 clips. The artists were identified by Bob L. Sturm and the contributors to his
index of the corpus: Sturm 2014, "The State of the Art Ten Years After a State of the Art".
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mgc_jax.data.records import Corpus
from mgc_jax.data.sources.directory import read_directory
from mgc_jax.data.sources.recipes import Download, Recipe, Track

CITATION = (
    'Tzanetakis and Cook 2002, "Musical Genre Classification of Audio Signals", and is for '
    "research only. Its split is from Kereliuk, Sturm and Larsen 2015."
)
ARCHIVE = Download(
    "https://huggingface.co/datasets/marsyas/gtzan/resolve/"
    "d2146561ecc7df707d9e6b8318885fe6a39668a2/data/genres.tar.gz",
    "sha256:b28cc067ff6199bd826f5d1a6931458586d64acae7f44b2e882b7a97af057531",
)

SPLIT = {
    "train": """
        blues 29-49 73-97
        classical 30-33 43-48 50-67 80-99
        country 19-26 28-29 65-99
        disco 5 15-20 22-37 39-45 47 49 53-54 56-57 59 61 70 73-74 89
        hiphop 2-25 28-29 31-38 41-42 55-61 77-80
        jazz 0-1 11-24 41 47-72
        metal 2-3 5 21 24 35 46-57 59-66 69 71-72 79-80 84 86 89-99
        pop 2-9 11-12 16-20 23-29 31-36 38-42 44 46 49-50 80 97-99
        reggae 0-2 4 6 9 11-12 14-32 42-45 49-51 54-60 63 69
        rock 0-9 16-26 57-70 91-99
    """,
    "validation": """
        blues 0-11 50-60
        classical 0-10 68-76
        country 0-7 9-18 27 41-42 45 49
        disco 0 2-4 6-14 46 48 52 67-68 72 75 90 95
        hiphop 81-98
        jazz 2-10 25-32
        metal 0-1 6-11 16-20 36-37 68 76-77 81-82
        pop 10 53 55 58-62 81 83-86
        reggae 61-62 70 72 74 76-78 85 92-99
        rock 38 49-56 71-85
    """,
    "test": """
        blues 12-28 61-72 98-99
        classical 11-29 34-41 49 77-79
        country 30-40 43-44 46-48 50-51 53-64
        disco 1 21 58 62-66 69 76-88 91-94 96-97 99
        hiphop 0 26-27 30 40 43-45 51-54 62-75 99
        jazz 73-99
        metal 12-15 22-23 25-33 38-39 67 70 73-75 78 83 85 87-88
        pop 0-1 13-14 43 63-66 69-79 82 88-96
        reggae 34-40 46-48 52-53 64-68 71 79 82-84 87-90
        rock 10-15 27-37 39-48 86-90
    """,
}

# Each comma-separated entry lists one artist's clips. Artists with a single clip are omitted.
ARTISTS = """
    blues 0-11, blues 12-28, blues 29-39, blues 40-49, blues 50-60, blues 61-72, blues 73-84,
    blues 85-97, blues 98-99,
    classical 0-4, classical 5-10, classical 11-29, classical 30-33, classical 34-37,
    classical 38-41, classical 42 53, classical 43 45, classical 44 48,
    classical 47 52 55 57 jazz 0-1, classical 49 77-79, classical 51 80-81, classical 58-60,
    classical 63-67, classical 68-76, classical 82-88, classical 89-99,
    country 5 45 pop 12, country 8 50-64, country 12 27, country 15 49, country 16 41,
    country 19 26 65-80, country 81-93, country 94-99,
    disco 1 21 38 78, disco 4 48, disco 13 46-47 95, disco 15 41, disco 16 56 58-59,
    disco 17 24 44-45, disco 22 28 30 35 37, disco 23 26, disco 25 29 34, disco 32 40,
    disco 49-51 69-71 73-74, disco 52 75 90, disco 55 60 89, disco 57 63 98-99, disco 62 79,
    disco 67-68 72,
    hiphop 1 7 41-42, hiphop 2 4 32, hiphop 3 5-6, hiphop 8-25 36, hiphop 39-40 45 reggae 87,
    hiphop 43-44, hiphop 46-51 62-75, hiphop 52-54, hiphop 55-61, hiphop 76 78, hiphop 79-80,
    hiphop 81-98,
    jazz 2-10, jazz 11-24, jazz 25-32, jazz 33-46 51 53 55 57-58 60 62 65 67-72, jazz 73-78,
    jazz 79-86, jazz 87-92, jazz 94-99,
    metal 2 5 34 92-94, metal 3 26-27, metal 4 10 12-15, metal 16-20 35-36, metal 22 85,
    metal 25 30, metal 28 31, metal 33 38-39 73 75-76 78 83 87, metal 40-45 61-66, metal 46-57,
    metal 58-60 rock 16-26, metal 67 70, metal 68 77, metal 69 84 90-91, metal 71 79-80,
    metal 81-82 rock 38, metal 88-89, metal 95-99,
    pop 0 87-96, pop 2 12 97-99, pop 3-9, pop 11-12 39-40 42, pop 15-38, pop 44-51 80, pop 52-62,
    pop 67-73, pop 74-78 82, pop 83-86,
    reggae 0-27 54-60 87, reggae 28-40 42 44 50 62-63, reggae 41 49 69, reggae 46-48 64-68 71,
    reggae 61 73-74, reggae 70 76-78, reggae 75 90-93, reggae 80-82, reggae 83-84, reggae 85 94-99,
    rock 0-9, rock 10-15, rock 28-31 33 35 37, rock 32 39-48, rock 49-56, rock 57-63, rock 64-70,
    rock 71-78, rock 79-85, rock 91-99
"""

# The clips whose artist is unknown.
UNIDENTIFIED = (
    "classical 61-62 country 2 30 disco 84 jazz 47-48 50 54 56 61 64 66 93 metal 11 23 pop 14"
)

_CLIP_NAME_PATTERN = re.compile(
    r"(blues|classical|country|disco|hiphop|jazz|metal|pop|reggae|rock)\.000\d\d", re.IGNORECASE
)
_MIN_CLIPS_FOR_SPLIT = 990  # Copies often lack a few corrupt clips.


def _list_downloaded_tracks(directory: Path) -> list[Track]:
    _, tracks = _annotate_tracks(read_directory(directory).tracks)
    return tracks


GTZAN = Recipe(
    "gtzan", _list_downloaded_tracks, [ARCHIVE], CITATION, own_copy="its directory or its archive"
)


def recognise(corpus: Corpus, source_path: Path) -> tuple[str, list[Track]] | None:
    """Return a message and the annotated tracks of `corpus`, if any is named as a GTZAN clip."""
    names = (PurePosixPath(track.path).stem for track in corpus.tracks)
    has_clips = any(map(_CLIP_NAME_PATTERN.fullmatch, names))
    return _annotate_tracks(corpus.tracks) if has_clips else None


def _annotate_tracks(tracks: list[Track]) -> tuple[str, list[Track]]:
    """Return a message, and `tracks` with their artists and, for a complete copy, their split."""
    names = [PurePosixPath(track.path).stem.lower() for track in tracks]
    clip_names = set(filter(_CLIP_NAME_PATTERN.fullmatch, names))
    artists = _get_artists_by_clip(clip_names)
    tracks = [
        replace(track, artist="; ".join(artists.get(name, [])))
        for track, name in zip(tracks, names, strict=True)
    ]

    other_paths = [
        track.path for track, name in zip(tracks, names, strict=True) if name not in clip_names
    ]
    if len(clip_names) < _MIN_CLIPS_FOR_SPLIT or other_paths or any(track.part for track in tracks):
        reason = (
            f"there is other music too, such as {other_paths[0]}"
            if other_paths
            else "this copy is partial or already split"
        )
        return (
            f"Recognized {len(clip_names)} clips of GTZAN, whose artists are known. Its official "
            f"split is not used, as {reason}."
        ), tracks
    split_names = {
        clip_name: split_name
        for split_name, ranges in SPLIT.items()
        for clip_name in _expand_clip_ranges(ranges)
    }
    return "Recognized GTZAN. Its official split is the fault-filtered one.", [
        replace(track, part=split_names.get(name, ""))
        for track, name in zip(tracks, names, strict=True)
    ]


def _get_artists_by_clip(clip_names: set[str]) -> dict[str, list[str]]:
    """Return each clip's artists. Dataset fingerprints include these strings, so they are fixed."""
    artists = defaultdict(list)
    for artist_number, ranges in enumerate(ARTISTS.split(","), 1):
        for clip_name in _expand_clip_ranges(ranges):
            artists[clip_name].append(f"GTZAN artist {artist_number}")
    for clip_name in clip_names - artists.keys() - set(_expand_clip_ranges(UNIDENTIFIED)):
        artists[clip_name].append(f"GTZAN artist of {clip_name}")
    return artists


def _expand_clip_ranges(ranges: str) -> Iterator[str]:
    """Yield clip names: for `jazz 2-3 pop 7`, `jazz.00002`, `jazz.00003` and `pop.00007`."""
    for genre, genre_ranges in re.findall(r"([a-z]+)([^a-z]+)", ranges):
        for first, last in re.findall(r"(\d+)-?(\d*)", genre_ranges):
            yield from (f"{genre}.{n:05}" for n in range(int(first), int(last or first) + 1))
