"""The pretrained model in the package."""

import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.config import OPERATIONAL_KEYS, flatten_config, load_config, serialize_config
from mgc_jax.data.track_fingerprints import compute_track_fingerprints
from mgc_jax.distributed.platform import get_prediction_batch_size
from mgc_jax.inference.loading import SHIPPED_MODEL_PATH
from mgc_jax.training.train_state import create_model
from mgc_jax.training.warm_start import check_warm_start, transfer_variables
from tests.support.files import REPOSITORY_ROOT
from tests.support.signals import synthesize_music

# For `synthesize_music(9)`. The texture statistics are code and not weights, so an edit to them
# would change the predictions of stored models.
RELEASED_PROBABILITIES = [
    0.003,
    0.0635,
    0.0013,
    0.0004,
    0.0026,
    0.8917,
    0.0008,
    0.0339,
    0.0015,
    0.0013,
]


@pytest.fixture(scope="module")
def shipped_model():
    return mgc_jax.load("shipped")


@pytest.fixture(scope="module")
def song():
    return synthesize_music(9)


def test_shipped_model_is_under_five_megabytes():
    assert SHIPPED_MODEL_PATH.stat().st_size < 5e6


def test_shipped_model_was_trained_with_recommended_config(shipped_model):
    stored = flatten_config(shipped_model.description.training["config"])
    current = flatten_config(serialize_config(load_config("recommended")))
    assert stored | {key: current[key] for key in OPERATIONAL_KEYS} == current


def test_shipped_model_is_calibrated(shipped_model):
    assert shipped_model.description.is_calibrated


def test_model_card_has_stored_accuracy_and_confusion_matrix(shipped_model):
    card = (REPOSITORY_ROOT / "docs/model-card.md").read_text().replace("*", "")
    scores = shipped_model.description.scores["test"]["track"]
    assert f"{scores['accuracy']:.1%}" in card
    for genre, counts in zip(shipped_model.genres, scores["confusion"], strict=True):
        assert f"| {genre} | {' | '.join(str(count or '') for count in counts)} |" in card


@pytest.mark.slow
def test_shipped_model_reproduces_released_probabilities(shipped_model, song):
    [prediction] = shipped_model.predict(song, sample_rate=22_050)
    assert list(prediction.probabilities.values()) == pytest.approx(
        RELEASED_PROBABILITIES, abs=2e-3
    )


@pytest.mark.slow
def test_predict_command_defaults_to_shipped_model(song, tmp_path, run_cli):
    write_audio(tmp_path / "song.flac", song / 2)
    record = json.loads(run_cli("predict", tmp_path / "song.flac", "--format", "jsonl").stdout)
    assert list(record["probabilities"].values()) == pytest.approx(RELEASED_PROBABILITIES, abs=0.02)


@pytest.mark.slow
def test_shipped_model_is_invariant_to_gain(shipped_model, song):
    loud, quiet = shipped_model.predict([song / 2, song / 20], sample_rate=22_050)
    assert quiet.probabilities == pytest.approx(loud.probabilities, abs=0.02)


@pytest.mark.slow
def test_shipped_model_ignores_content_above_8_khz(shipped_model, song):
    assert shipped_model.description.features.max_frequency == 8000
    tone = 0.02 * np.sin(2 * np.pi * 9000 * np.arange(len(song)) / 22_050)
    original, with_tone = shipped_model.predict([song / 2, song / 2 + tone], sample_rate=22_050)
    assert with_tone.probabilities == pytest.approx(original.probabilities, abs=0.02)


def test_shipped_model_warm_starts_recommended_config_on_other_genres(shipped_model):
    config, source = load_config("recommended"), shipped_model.model_file
    check_warm_start(source, config)
    initial = jax.tree.map(lambda x: np.zeros(x.shape), create_model(config, 2).abstract_variables)
    variables = transfer_variables(source, initial, ["dub", "Jazz"], config)
    jazz_bias = source.variables.params["head/bias"][shipped_model.genres.index("jazz")]
    assert variables.params["head/bias"].tolist() == [0, jazz_bias]


@pytest.mark.parametrize(("setting", "expected"), [(None, "false"), ("true", "true")])
def test_load_disables_gpu_preallocation_unless_set(monkeypatch, setting, expected):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.setenv(name, setting or "")  # This also restores the variable afterward.
    if not setting:
        monkeypatch.delenv(name)
    mgc_jax.load()
    assert os.environ[name] == expected


@pytest.mark.parametrize(
    ("platform", "segment_shape", "expected"),
    [
        ("cpu", (128, 128), 10),
        ("gpu", (128, 128), 512),
        ("gpu", (640, 128), 102),
        ("tpu", (9, 9), 512),
    ],
)
def test_prediction_batch_size_depends_on_platform(platform, segment_shape, expected):
    assert get_prediction_batch_size(platform, segment_shape) == expected


@pytest.mark.realdata
def test_shipped_model_was_not_trained_on_test_tracks(shipped_model, real_data):
    tracks = mgc_jax.prepare("recommended", real_data / "gtzan").tracks
    training_hashes = shipped_model.model_file.training_fingerprints[:, 1]
    is_seen = np.isin(compute_track_fingerprints(tracks, 0)[:, 1], training_hashes)
    assert {tracks[index].split_name for index in np.flatnonzero(is_seen)} == {
        "train",
        "validation",
    }


@pytest.mark.realdata
def test_lossless_clips_and_mp3_copies_get_same_genre(shipped_model, real_data):
    for lossless in shipped_model.predict(real_data / "lossless"):
        [mp3] = shipped_model.predict(real_data.glob(f"gtzan/*/{Path(lossless.path).stem}.mp3"))
        assert lossless.genre == mp3.genre
