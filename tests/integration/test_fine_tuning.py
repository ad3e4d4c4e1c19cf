"""Training with `--init`."""

import shutil

import numpy as np
import pytest

import mgc_jax
from mgc_jax.data.synthetic.corpus import write_corpus
from mgc_jax.inference.model_file import ModelFile
from tests.support.files import read_csv
from tests.support.training_loop import MINIMAL_CONFIG

pytestmark = pytest.mark.slow

FROZEN_WEIGHTS = {"train.epochs": 1, "train.learning_rate": 1e-12}


@pytest.fixture(scope="module")
def parent_run(corpus, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("parent")
    return mgc_jax.train(MINIMAL_CONFIG, corpus, workdir, overrides={"train.epochs": 1})


@pytest.fixture(scope="module")
def new_corpus(tmp_path_factory):
    """It drops one of the parent's genres, respells one, keeps one and adds two."""
    directory = tmp_path_factory.mktemp("music")
    write_corpus(directory, style_count=5, artist_count=3, seconds=2, seed=1)
    shutil.rmtree(directory / "ambient")
    (directory / "techno").rename(directory / "Techno")
    return directory


@pytest.fixture(scope="module")
def fine_tuned_run(parent_run, new_corpus, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("fine_tuned")
    return mgc_jax.train(
        MINIMAL_CONFIG, new_corpus, workdir, overrides=FROZEN_WEIGHTS, init=parent_run
    )


def test_fine_tuning_starts_from_parent_params(parent_run, fine_tuned_run):
    model = ModelFile.read(fine_tuned_run.model_file)
    params, expected = (
        model.variables.params,
        ModelFile.read(parent_run.model_file).variables.params,
    )
    assert model.metadata.genres == ["Techno", "dub", "thrash", "waltz"]
    np.testing.assert_allclose(params["hidden/kernel"], expected["hidden/kernel"], atol=1e-7)
    np.testing.assert_allclose(
        params["head/kernel"][:, :2], expected["head/kernel"][:, [2, 1]], atol=1e-7
    )


def test_evaluating_fine_tuned_model_excludes_parent_tracks(parent_run, fine_tuned_run, corpus):
    rows = read_csv(parent_run.split_table_file)
    expected_count = sum(row["split"] == "test" and row["genre"] != "ambient" for row in rows)
    assert mgc_jax.evaluate(fine_tuned_run, corpus)["test"]["track"]["count"] == expected_count


def test_fine_tuned_run_resumes_only_with_same_init(
    parent_run, fine_tuned_run, new_corpus, tmp_path
):
    workdir = shutil.copytree(fine_tuned_run.path, tmp_path / "run")
    overrides = FROZEN_WEIGHTS | {"train.epochs": 2}
    with pytest.raises(mgc_jax.UserError, match=f"--init.*{parent_run.model_file}"):
        mgc_jax.train(MINIMAL_CONFIG, new_corpus, workdir, overrides=overrides)
    run = mgc_jax.train(MINIMAL_CONFIG, new_corpus, workdir, overrides=overrides, init=parent_run)
    assert run.metrics["epochs"] == 2
