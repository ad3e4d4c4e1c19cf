import shutil

import pytest

from mgc_jax.data.preparation import shard_writer
from mgc_jax.data.preparation.prepare import prepare_dataset
from tests.support.corpora import SMALL_FEATURES, write_tagged_files


@pytest.fixture
def small_corpus(tmp_path):
    """Two genres of twelve 1.1 s tracks, so that up to two files can be skipped."""
    paths = [f"{genre}/{index:02}.wav" for genre in ("dub", "ska") for index in range(12)]
    return write_tagged_files(tmp_path / "music", {path: {"artist": "Ada"} for path in paths})


@pytest.fixture
def decoded_paths(monkeypatch):
    """The paths that have been submitted for decoding."""
    paths, extract_features_parallel = [], shard_writer.extract_features_parallel

    def record_paths(new_paths, **settings):
        paths.extend(new_paths)
        return extract_features_parallel(new_paths, **settings)

    monkeypatch.setattr(shard_writer, "extract_features_parallel", record_paths)
    return paths


@pytest.fixture
def prepare_copy(tmp_path):
    """A function that prepares a copy of a corpus, for which no shard can be reused."""

    def prepare_corpus_copy(directory, **options):
        copy = shutil.copytree(directory, tmp_path / "copy" / directory.name)
        return prepare_dataset(copy, SMALL_FEATURES, **options)

    return prepare_corpus_copy
