"""Each built-in config at a small size, from audio files to an exported model's predictions."""

from functools import cache

import jax
import numpy as np
import pytest

import mgc_jax
from mgc_jax.data.sampling import create_examples
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.data.splits import Split
from mgc_jax.features.frontend import DESCRIPTORS, get_frontend
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.storage.paths import list_builtin_files
from tests.support.configs import ARCHITECTURE_OPTIONS, SMALL_OVERRIDES, create_small_overrides
from tests.support.files import read_csv
from tests.support.signals import synthesize_music

# `recommended` has its own module, where one run serves all of its tests.
CONFIG_NAMES = [name for name in ARCHITECTURE_OPTIONS if name != "recommended"]
# The reference backend compiles fastest. Prediction uses the device's own, and must agree with it.
TRAIN_OVERRIDES = {
    "train.backend": "reference",
    "train.precision": "float32",
    "train.epochs": 10,
    "train.learning_rate": 5e-3,
}
EMBEDDING_SIZES = {
    "aecnn": 16,
    "cnn": 128,
    "cnn_lstm": 16,
    "crnn": 64,
    "pcrnn": 6 * 8 * 8 + 2 * 8,
    "resnet18": 16,
    "vit": 32,
    "ann": 16,
} | dict.fromkeys(["svc", "logistic", "random_forest", "adaboost"], 50)


@pytest.fixture(scope="module")
def train_once(corpus, tmp_path_factory):
    @cache
    def train_config(name):
        overrides = create_small_overrides(name) | TRAIN_OVERRIDES
        return mgc_jax.train(name, corpus, tmp_path_factory.mktemp(name), overrides=overrides)

    return train_config


def test_architecture_options_cover_builtin_configs():
    # `trained_run` is CNN-TE, and ResNet-34 differs from ResNet-18 only in `model.depths`.
    assert list_builtin_files("configs").keys() == {"cnn_te", "resnet34", *ARCHITECTURE_OPTIONS}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_exported_model_reproduces_accurate_test_predictions(name, train_once, corpus, tmp_path):
    run = train_once(name)
    assert run.metrics["test"]["segment"]["accuracy"] > 0.65  # Chance is a third.

    rows = read_csv(run.predictions_table_file)
    classifier = mgc_jax.load(mgc_jax.export(run, tmp_path / "model"))
    predictions = classifier.predict([corpus / row["path"] for row in rows])
    assert [p.genre for p in predictions] == [row["predicted"] for row in rows]
    expected_confidences = [float(row["confidence"]) for row in rows]
    np.testing.assert_allclose([p.confidence for p in predictions], expected_confidences, atol=1e-4)
    assert (
        classifier.model.with_backend("reference").compute_embedding_size() == EMBEDDING_SIZES[name]
    )


@pytest.mark.slow
def test_classical_standardization_uses_only_training_split(train_once, corpus):
    run, dataset = train_once("svc"), mgc_jax.prepare("svc", corpus, overrides=SMALL_OVERRIDES)
    reader = ShardReader(dataset)
    train, _ = create_examples(dataset, Split.read(run.split_file), 32, [], reader.record_offsets)
    segments = reader.read_segments(train.windows[0], 32)
    descriptors = np.asarray(jax.jit(get_frontend(DESCRIPTORS).normalize)(segments))
    stored = ModelFile.read(run.model_file).variables.batch_stats
    np.testing.assert_allclose(stored["mean"], descriptors.mean(axis=0), rtol=1e-3)
    np.testing.assert_allclose(stored["scale"], descriptors.std(axis=0), rtol=1e-3)


@pytest.fixture(scope="module")
def song():
    return synthesize_music(3)[: 128 * 512]


@pytest.mark.slow
def test_classical_prediction_is_invariant_to_gain(train_once, song):
    loud, quiet = mgc_jax.load(train_once("svc")).predict([song, song / 10], 22_050)
    assert quiet.probabilities == pytest.approx(loud.probabilities, abs=0.01)


@pytest.mark.slow
def test_classical_prediction_excludes_silent_segments(train_once, song):
    inputs = [song, np.pad(song, (0, 3 * len(song)))]
    original, padded = mgc_jax.load(train_once("svc")).predict(inputs, 22_050, timeline=True)
    assert padded.genre == original.genre
    assert padded.timeline[-1].genre is None


@pytest.mark.slow
def test_classical_prediction_plots_timeline(train_once, song, tmp_path):
    mgc_jax.load(train_once("svc")).predict(np.pad(song, (0, len(song))), 22_050, pictures=tmp_path)
    [plot_file] = tmp_path.iterdir()
    assert plot_file.read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_load_rejects_classical_arrays_of_inconsistent_lengths(train_once, tmp_path):
    model_file = ModelFile.read(train_once("svc").model_file)
    model_file.variables.params["weights"] = model_file.variables.params["weights"][:-1]
    model_file.write(tmp_path / "model")
    with pytest.raises(mgc_jax.UserError, match=r"weights.*Svc"):
        mgc_jax.load(tmp_path / "model")


def test_classical_training_rejects_init(tmp_path):
    with pytest.raises(mgc_jax.UserError, match=r"Svc.*--init"):
        mgc_jax.train("svc", tmp_path, tmp_path / "run", init="shipped")


@pytest.mark.parametrize(
    ("key", "value"), [("train.balance", True), ("augment.crop", True), ("train.refit", 0.5)]
)
def test_classical_training_rejects_unsupported_option(tmp_path, key, value):
    overrides = {key: value, "train.schedule": "cycle"}
    with pytest.raises(mgc_jax.UserError, match=f"{key}={value}"):
        mgc_jax.train("svc", tmp_path, tmp_path / "run", overrides=overrides)
