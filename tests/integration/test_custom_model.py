"""A user's own architecture, defined in a config file."""

import shutil

import pytest

import mgc_jax
from mgc_jax.config import load_config
from mgc_jax.experiments.plan import validate_training
from mgc_jax.models.source_hash import hash_custom_code
from tests.support.files import read_csv

CONFIG_SOURCE = """
from flax import nnx
from mgc_jax.config import defaults

def pool_frames(segments):
    return segments.mean(axis=1)

class CustomModel(nnx.Module):
    def __init__(self, num_classes, input_shape, *, dtype, rngs):
        self.dropout = nnx.Dropout(0.1)
        self.head = nnx.Linear(input_shape[1], num_classes, rngs=rngs)

    def __call__(self, segments, key):
        return self.head(self.dropout(pool_frames(segments), deterministic=key is None, rngs=key))

def get_config():
    config = defaults()
    config.segment_seconds = 0.75
    config.features.bands = 32
    config.model.architecture = CustomModel
    config.train.epochs = 1
    return config
"""


def write_config(directory, source=CONFIG_SOURCE):
    (path := directory / "custom.py").write_text(source)
    return path


@pytest.fixture(scope="module")
def custom_run(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("custom")
    return mgc_jax.train(write_config(directory), corpus, directory / "run")


@pytest.fixture
def train(corpus, tmp_path, run_cli):
    def train_source(source):
        config_file = write_config(tmp_path, source)
        return run_cli("--config", config_file, "--data", corpus, "--workdir", tmp_path / "run")

    return train_source


@pytest.fixture
def predict(custom_run, corpus, tmp_path, run_cli):
    def predict_with_source(source, *flags):
        audio_file, config_file = min(corpus.glob("dub/*")), write_config(tmp_path, source)
        return run_cli(
            "predict", audio_file, "--model", custom_run.path, "--config", config_file, *flags
        )

    return predict_with_source


@pytest.mark.slow
def test_custom_model_resumes_after_edits_to_comments_and_epochs(custom_run, train, tmp_path):
    shutil.copytree(custom_run, tmp_path / "run")
    result = train(CONFIG_SOURCE.replace("epochs = 1", "epochs = 2") + "# A comment.")
    assert result.status == 0, result.stderr
    first_row, second_row = read_csv(tmp_path / "run/history.csv")
    assert [first_row] == read_csv(custom_run.history_file)  # Its timings show it was not rerun.
    assert second_row["epoch"] == "2"


@pytest.mark.slow
def test_custom_model_does_not_resume_after_code_edit(custom_run, train, tmp_path):
    shutil.copytree(custom_run, tmp_path / "run")
    result = train(CONFIG_SOURCE.replace("mean", "max"))
    assert result.status == 2
    assert "code" in result.stderr.replace(str(tmp_path), "")


@pytest.mark.slow
def test_custom_model_predicts_without_warning(predict):
    result = predict(CONFIG_SOURCE)
    assert result.status == 0
    assert result.stderr == ""


@pytest.mark.slow
def test_predict_warns_after_code_edit(predict):
    result = predict(CONFIG_SOURCE.replace("mean", "max"))
    assert result.status == 0
    assert "code" in result.stderr


@pytest.mark.slow
def test_predict_rejects_embeddings_without_embed_method(predict):
    result = predict(CONFIG_SOURCE, "--embeddings", "--format", "csv")
    assert result.status == 2
    assert "CustomModel" in result.stderr
    assert "embed(" in result.stderr


def test_config_imports_model_from_sibling_file(tmp_path):
    (tmp_path / "sibling_network.py").write_text(CONFIG_SOURCE)
    config = load_config(write_config(tmp_path, "from sibling_network import get_config"))
    assert config.model.architecture.__module__ == "sibling_network"
    validate_training(config)
    assert hash_custom_code(config.model.architecture) == hash_custom_code(
        load_config(write_config(tmp_path)).model.architecture
    )


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("Dropout(0.1)", "Dropout(0.1, rngs=rngs)", "rngs="),
        ("config.train.epochs = 1", "config.model.activation = nnx.gelu", "model.activation"),
        (".mean(axis=1)", "", "[batch, num_classes]"),
    ],
    ids=["rng_state", "function_option", "logits_shape"],
)
def test_contract_violation_fails_before_run_is_created(train, tmp_path, old, new, expected_text):
    result = train(CONFIG_SOURCE.replace(old, new))
    assert result.status == 2
    assert expected_text in result.stderr
    assert not (tmp_path / "run").exists()
