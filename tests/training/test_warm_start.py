import re

import jax
import numpy as np
import pytest

from mgc_jax import UserError
from mgc_jax.config import CorpusConfig, get_feature_config, load_config, serialize_config
from mgc_jax.inference.model_file import ModelFile, ModelMetadata
from mgc_jax.training.train_state import create_model
from mgc_jax.training.warm_start import check_warm_start, transfer_variables
from tests.support.training_loop import MINIMAL_CONFIG

SOURCE_GENRES = ["ambient", "dub", "techno"]


@pytest.fixture(scope="module")
def config():
    return load_config(MINIMAL_CONFIG)


@pytest.fixture(scope="module")
def source(config):
    metadata = ModelMetadata(
        model=serialize_config(config)["model"],
        features=get_feature_config(config),
        segment_frames=32,
        genres=SOURCE_GENRES,
        protocol="artist",
        own_code=None,
        corpus=CorpusConfig(),
    )
    return ModelFile(metadata, np.zeros((0, 6)), sample_variables(config, 3, seed=0))


def sample_variables(config, num_classes, seed):
    rng, shapes = np.random.default_rng(seed), create_model(config, num_classes).abstract_variables
    return jax.tree.map(lambda array: rng.standard_normal(array.shape, np.float32), shapes)


def test_transfer_variables_keeps_everything_for_same_genres(source, config):
    initial = sample_variables(config, 3, seed=1)
    variables = transfer_variables(source, initial, SOURCE_GENRES, config)
    np.testing.assert_equal(variables, source.variables)


@pytest.mark.parametrize(
    ("genres", "source_labels"),
    [
        (["Techno", "dub", "thrash", "waltz"], [2, 1]),
        (["dub", "ambient", "techno"], [1, 0, 2]),
        (["ambient", "dub"], [0, 1]),
    ],
    ids=["new", "reordered", "fewer"],
)
def test_transfer_variables_maps_head_by_genre(source, config, genres, source_labels):
    initial = sample_variables(config, len(genres), seed=1)
    expected_params = dict(source.variables.params)
    for name in "head/kernel", "head/bias":
        known_rows = source.variables.params[name][..., source_labels]
        new_rows = initial.params[name][..., len(source_labels) :]
        expected_params[name] = np.concatenate([known_rows, new_rows], axis=-1)

    variables = transfer_variables(source, initial, genres, config)

    np.testing.assert_equal(variables.params, expected_params)
    np.testing.assert_equal(variables.batch_stats, source.variables.batch_stats)


@pytest.mark.parametrize(
    ("key", "source_value", "value"), [("features.hop", 512, 256), ("model.head_width", 8, 4)]
)
def test_check_warm_start_rejects_incompatible_config(source, config, key, source_value, value):
    with pytest.raises(UserError, match=f"--init.*{key}.*{source_value}.*{value}"):
        check_warm_start(source, load_config(config, {key: value}))


def test_check_warm_start_logs_compatible_difference(source, config, capsys):
    check_warm_start(source, load_config(config, {"model.dropout": 0.5}))
    assert re.search("model.dropout.*0.3.*0.5", capsys.readouterr().err)
