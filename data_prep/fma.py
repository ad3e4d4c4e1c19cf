"""The Free Music Archive's small, medium and large subsets: 30 s clips, as `000/000002.mp3`.

Genres are FMA's top-level ones, which the artists chose, and over half of the large subset has
none. The metadata is under CC BY 4.0, and each clip under its artist's license.
"""

import csv
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mgc_jax.data.records import SPLIT_ALIASES, Corpus
from mgc_jax.data.sources.recipes import Download, Recipe, Track
from mgc_jax.errors import UserError
from mgc_jax.storage.archives import extract_to_cache

CITATION = 'Defferrard et al. 2017, "FMA: A Dataset for Music Analysis".'
SUBSETS = ("small", "medium", "large", "full")  # Each contains the preceding ones.
_BASE_URL = "https://os.unil.cloud.switch.ch/fma"
METADATA = Download(
    f"{_BASE_URL}/fma_metadata.zip", "sha1:f0df49ffe5f2a6008d7dc83c6915b31835dfe733", "*tracks.csv"
)
# A column is named by its cells in the two header rows.
_COLUMNS = [("set", "subset"), ("track", "genre_top"), ("artist", "id"), ("set", "split")]
_CLIP_PATH_PATTERN = re.compile(r"(?P<prefix>.*/|)(\d{3})/(\2\d{3})\.mp3")
_MAX_CELL_LENGTH = 2**24  # Some artist biographies exceed the `csv` module's default limit.


def _list_downloaded_tracks(
    subset: str, audio_directory: Path, metadata_directory: Path
) -> list[Track]:
    rows = _read_track_table(metadata_directory / "fma_metadata/tracks.csv", f"fma_{subset}/")
    return [track for subset_index, track in rows if subset_index <= SUBSETS.index(subset)]


def _create_recipe(subset: str, sha1: str) -> Recipe:
    return Recipe(
        f"fma_{subset}",
        partial(_list_downloaded_tracks, subset),
        [Download(f"{_BASE_URL}/fma_{subset}.zip", f"sha1:{sha1}"), METADATA],
        CITATION,
        own_copy=f"its directory or fma_{subset}.zip, with fma_metadata or its zip beside it",
    )


SMALL = _create_recipe("small", "ade154f733639d52e35e32f5593efe5be76c6d70")
MEDIUM = _create_recipe("medium", "c67b69ea232021025fca9231fc1c7c1a063ab50b")
LARGE = _create_recipe("large", "497109f4dd721066b5ce5e5f250ec604dc78939e")


def recognise(corpus: Corpus, source_path: Path) -> tuple[str, list[Track]] | None:
    """If most paths of `corpus` follow FMA's layout, return a message and their subset's tracks.

    The tracks include those whose files are missing, so that an incomplete copy is reported.
    """
    paths = (track.path for track in corpus.tracks)
    matches = [match for path in paths if (match := _CLIP_PATH_PATTERN.fullmatch(path))]
    if 2 * len(matches) <= len(corpus.tracks):
        return None
    prefix, *other_prefixes = sorted({match["prefix"] for match in matches})
    if other_prefixes:
        raise UserError(f"{source_path} holds several FMA subsets. Give one, such as {prefix}.")
    audio_directory, present_paths = corpus.root / prefix, {match[0] for match in matches}
    rows = list(_read_track_table(_find_track_table(audio_directory, source_path), prefix))

    # A partly extracted subset can look like a smaller one, so the directory's name has priority.
    directory_names = [f"fma_{subset}" for subset in SUBSETS]
    if audio_directory.name in directory_names:
        subset_index = directory_names.index(audio_directory.name)
    else:
        subset_index = max((i for i, track in rows if track.path in present_paths), default=0)
    tracks = [track for index, track in rows if index <= subset_index]
    present_count = sum(track.path in present_paths for track in tracks)
    return (
        f"Recognized fma_{SUBSETS[subset_index]}, with its official split: found {present_count} "
        f"of its {len(tracks)} tracks. It is from {CITATION}"
    ), tracks


def _find_track_table(audio_directory: Path, source_path: Path) -> Path:
    """Return the path of a nearby tracks.csv, extracting fma_metadata.zip if necessary."""
    directories = [audio_directory, *audio_directory.parents[:2], source_path, source_path.parent]
    for name in "fma_metadata/tracks.csv", "fma_metadata/fma_metadata/tracks.csv", "tracks.csv":
        for directory in directories:
            if (directory / name).is_file():
                return directory / name
    for archive in (directory / METADATA.name for directory in directories):
        if archive.is_file():
            return extract_to_cache(archive, METADATA.only) / "fma_metadata/tracks.csv"
    raise UserError(
        f"{source_path} holds FMA's audio, whose genres are in {METADATA.url}. Put that file, or "
        "the directory extracted from it, beside the audio."
    )


def _read_track_table(table_path: Path, prefix: str) -> Iterator[tuple[int, Track]]:
    """Yield the index in `SUBSETS` of each track's smallest subset, and the track.

    Args:
        prefix: the start of each track's path: empty, or a directory with a trailing slash.
    """
    csv.field_size_limit(_MAX_CELL_LENGTH)
    try:
        with table_path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, strict=True)
            header = list(zip(next(rows), next(rows), strict=True))
            column_indices = [header.index(column) for column in _COLUMNS]
            for row in rows:
                if row and row[0] != "track_id":
                    subset, genre, artist_id, split_name = (row[index] for index in column_indices)
                    track_id = int(row[0])
                    path = f"{prefix}{track_id // 1000:03}/{track_id:06}.mp3"
                    artist = artist_id and f"FMA artist {artist_id}"  # In dataset fingerprints.
                    yield (
                        SUBSETS.index(subset or "full"),
                        Track(path, genre, artist, SPLIT_ALIASES[split_name]),
                    )
    except (csv.Error, LookupError, StopIteration, ValueError) as error:
        raise UserError(
            f"{table_path} is truncated, or is not FMA's table of tracks ({error}). Extract it "
            f"from {METADATA.name} again."
        ) from error
