"""The corpus and the run that the golden tests share."""

import pytest

import mgc_jax
from tests.compatibility.archives import unpack_archive
from tests.support.configs import TINY_CONFIG


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """Nine one-second tracks in three genres."""
    return unpack_archive("release-0.5.0", tmp_path_factory.mktemp("small_corpus")) / "music"


@pytest.fixture(scope="session")
def run_directory(small_corpus, tmp_path_factory):
    """A run with the array shapes of the stored runs, so that it reuses their compiled programs."""
    directory = tmp_path_factory.mktemp("run")
    return mgc_jax.train(TINY_CONFIG, small_corpus, directory, overrides={"train.epochs": 1}).path
