"""Reading Hugging Face's AudioFolder layout: audio files beside one or more `metadata.csv`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mgc_jax.data.records import Corpus, Track
from mgc_jax.data.sources.directory import parse_split_name
from mgc_jax.data.sources.manifest import read_manifest
from mgc_jax.data.sources.table import MissingColumnsError
from mgc_jax.utils.logging import logger
from mgc_jax.utils.text import format_list

METADATA_FILES = ("metadata.csv", "metadata.jsonl")
_MIN_DIRECTORY_SHARE = 0.001  # Of the files. It bounds the number of directories to search.


def read_audiofolder(root: Path, audio_paths: Sequence[str]) -> Corpus | None:
    """Return the tracks of the metadata files below `root`, unless most files are beside none.

    Args:
        audio_paths: all audio files, relative to `root`. Any that is not listed gets no genre.
    """
    file_counts = Counter(parent for path in audio_paths for parent in PurePosixPath(path).parents)
    manifests: dict[PurePosixPath, Corpus] = {}
    for directory, file_count in sorted(file_counts.items()):
        is_small = file_count < _MIN_DIRECTORY_SHARE * len(audio_paths)
        if is_small and not parse_split_name(directory.name):
            continue
        for path in (root / str(directory / name) for name in METADATA_FILES):
            if manifests.keys().isdisjoint([directory, *directory.parents]) and path.is_file():
                with suppress(MissingColumnsError):  # It may hold only captions.
                    manifests[directory] = read_manifest(path)
    has_training_manifest = any(parse_split_name(path.name) == "train" for path in manifests)
    covered_count = sum(file_counts[directory] for directory in manifests)
    if not has_training_manifest and 2 * covered_count <= len(audio_paths):
        return None
    names = [str(manifest.root) for manifest in manifests.values()]
    logger.info(f"The genres are taken from the metadata file in {format_list(names, 3)}.")
    tracks = [
        replace(track, path=str(directory / track.path))
        for directory, manifest in manifests.items()
        for track in manifest.tracks
    ]
    unlisted_paths = sorted(set(audio_paths) - {track.path for track in tracks})
    corpus = infer_split(Corpus(root.name, root, tracks))
    return replace(corpus, tracks=corpus.tracks + [Track(path, "") for path in unlisted_paths])


def infer_split(corpus: Corpus) -> Corpus:
    """Take the split from directories such as `train/` and `test/`, if `corpus` has none."""
    split_names = [
        next(filter(None, map(parse_split_name, track.path.split("/")[:-1])), "")
        for track in corpus.tracks
    ]
    is_split = all(split_names) and set(split_names) > {"train"}
    if not is_split or any(track.part for track in corpus.tracks):
        return corpus
    pairs = zip(corpus.tracks, split_names, strict=True)
    return replace(corpus, tracks=[replace(track, part=name) for track, name in pairs])
