"""The `recommended` config at a small size: its closed-form head, class balancing and refit."""

import shutil

import numpy as np
import pytest

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.caveats import CaveatCode
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.training.trainer import Trainer
from tests.support.configs import create_small_overrides
from tests.support.files import read_csv
from tests.support.runs import assert_same_run
from tests.support.signals import synthesize_melody

pytestmark = pytest.mark.slow

OVERRIDES = create_small_overrides("recommended") | {
    "train.backend": "reference",  # It compiles fastest.
    "train.epochs": 4,
    "train.refit": 0.5,
}
TRACK_COUNTS = {"train": (200, 2), "validation": (6, 2), "test": (6, 6)}  # Common, rare.
PITCH_RANGES_HZ = {"common": (200, 600), "rare": (1500, 3000)}


class SimulatedCrash(BaseException):
    pass


@pytest.fixture(scope="module")
def imbalanced_corpus(tmp_path_factory):
    """Melodies, and a hundred times rarer genre in a higher register."""
    directory = tmp_path_factory.mktemp("imbalanced")
    for split_name, counts in TRACK_COUNTS.items():
        for (genre, (low_hz, high_hz)), count in zip(PITCH_RANGES_HZ.items(), counts, strict=True):
            for index in range(count):
                rng = np.random.default_rng([len(split_name), len(genre), index])
                samples = synthesize_melody(1.1, rng.uniform(low_hz, high_hz, 8), rng)
                write_audio(directory / f"{split_name}/{genre}/{index}.wav", samples)
    return directory


@pytest.fixture(scope="module")
def train(imbalanced_corpus):
    def train_recommended(workdir, overrides=None):
        overrides = OVERRIDES | (overrides or {})
        return mgc_jax.train("recommended", imbalanced_corpus, workdir, overrides=overrides)

    return train_recommended


@pytest.fixture(scope="module")
def refitted_run(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("refitted"))


@pytest.fixture
def run_copy(refitted_run, tmp_path):
    return RunDirectory(shutil.copytree(refitted_run, tmp_path / "run"))


def test_recommended_recognizes_rare_genre(refitted_run):
    assert refitted_run.metrics["test"]["track"]["balanced_accuracy"] > 0.9


def test_exported_model_reproduces_test_predictions(refitted_run, imbalanced_corpus, tmp_path):
    classifier = mgc_jax.load(mgc_jax.export(refitted_run, tmp_path / "model"))
    rows = read_csv(refitted_run.predictions_table_file)
    predictions = classifier.predict([imbalanced_corpus / row["path"] for row in rows])
    assert [p.genre for p in predictions] == [row["predicted"] for row in rows]
    expected_confidences = [float(row["confidence"]) for row in rows]
    np.testing.assert_allclose([p.confidence for p in predictions], expected_confidences, atol=1e-4)
    assert classifier.model.compute_embedding_size() == 2 * 16 + 765


def test_refit_epochs_are_not_validated(refitted_run):
    rows = read_csv(refitted_run.history_file)
    assert [row["epoch"] for row in rows] == ["1", "2", "3", "4"]
    assert [row["epoch"] for row in rows if row["validation_loss"]] == ["1", "2"]


def test_refit_keeps_calibration_of_held_out_model(refitted_run):
    metadata = ModelFile.read(refitted_run.model_file).metadata
    assert metadata.is_calibrated
    assert metadata == ModelFile.read(refitted_run.held_out_model_file).metadata


def test_refit_updates_both_ensemble_members(refitted_run):
    final = ModelFile.read(refitted_run.model_file).variables
    held_out = ModelFile.read(refitted_run.held_out_model_file).variables
    assert not np.allclose(final.params["head/kernel"], held_out.params["head/kernel"])
    name = "discriminant/kernel"
    assert not np.allclose(final.batch_stats[name], held_out.batch_stats[name])


def test_validation_metrics_come_from_held_out_model(refitted_run, imbalanced_corpus):
    classifier = mgc_jax.load(refitted_run.held_out_model_file)
    predictions = classifier.predict(imbalanced_corpus / "validation")
    assert refitted_run.metrics["validation"]["track"]["mean_confidence"] == pytest.approx(
        np.mean([p.confidence for p in predictions]), abs=1e-3
    )


def test_evaluate_reproduces_validation_metrics_with_refit_caveat(refitted_run):
    metrics = mgc_jax.evaluate(refitted_run)
    assert metrics["validation"] == refitted_run.metrics["validation"]
    assert CaveatCode.REFIT in metrics["caveat_codes"]


def test_evaluate_requires_held_out_model(run_copy):
    run_copy.held_out_model_file.unlink()
    with pytest.raises(mgc_jax.UserError, match=run_copy.held_out_model_file.name):
        mgc_jax.evaluate(run_copy)


def test_train_restores_held_out_model_from_checkpoints(train, run_copy, refitted_run):
    run_copy.held_out_model_file.unlink()
    run_copy.metrics_file.unlink()
    assert_same_run(train(run_copy), refitted_run)
    assert (
        run_copy.held_out_model_file.read_bytes() == refitted_run.held_out_model_file.read_bytes()
    )


def test_train_rejects_extending_cycle(train, run_copy):
    with pytest.raises(mgc_jax.UserError, match=r"train\.epochs\D+4\D+5"):
        train(run_copy, {"train.epochs": 5})


def test_streamed_run_resumed_during_refit_matches_uninterrupted_run(
    train, refitted_run, tmp_path, monkeypatch
):
    iter_checkpoints = Trainer.iter_checkpoints
    overrides = {"train.feed": "streamed", "train.checkpoint_minutes": 1e-9}

    def crash_during_refit(trainer, start):
        for checkpoint in iter_checkpoints(trainer, start):
            yield checkpoint
            if len(checkpoint.history.rows) == 2 and checkpoint.progress.steps:
                raise SimulatedCrash

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "iter_checkpoints", crash_during_refit)
        with pytest.raises(SimulatedCrash):
            train(tmp_path, overrides)
    assert_same_run(train(tmp_path, overrides), refitted_run)
