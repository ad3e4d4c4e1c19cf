from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import soundfile
import soxr

from mgc_jax import UserError
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import FailureCode
from mgc_jax.inference.classifier import Classifier
from mgc_jax.models.cnn_te import CnnTe
from tests.support.files import read_csv
from tests.support.signals import generate_noise, synthesize_music

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus_predictions(classifier, corpus):
    return classifier.predict(corpus)


@pytest.fixture(scope="module")
def embedded_predictions(classifier, corpus):
    return classifier.predict(corpus, embeddings=True)


def test_predict_matches_predictions_of_run(trained_run, corpus, corpus_predictions):
    predictions = {prediction.path: prediction for prediction in corpus_predictions}
    assert list(predictions) == sorted(map(str, corpus.glob("*/*")))
    rows = read_csv(trained_run.predictions_table_file)
    assert len(rows) == 12
    for row in rows:
        prediction = predictions[str(corpus / row["path"])]
        assert prediction.genre == row["predicted"]
        assert prediction.confidence == pytest.approx(float(row["confidence"]), abs=1e-4)


def test_predict_is_invariant_to_gain_channels_and_sample_rate(classifier, corpus, tmp_path):
    original, converted = min(corpus.glob("techno/*")), tmp_path / "converted.wav"
    samples = soxr.resample(soundfile.read(original)[0], 22_050, 48_000) / 10
    soundfile.write(converted, np.c_[samples, samples], 48_000, "FLOAT")
    expected, actual = classifier.predict([original, converted])
    assert actual.probabilities == pytest.approx(expected.probabilities, abs=0.03)


def test_predict_excludes_silent_segments(classifier):
    clips = [np.pad(synthesize_music(3), (0, 22_050 * seconds)) for seconds in (1, 20)]
    expected, actual = classifier.predict(clips, 22_050)
    assert actual.probabilities == pytest.approx(expected.probabilities, abs=1e-4)


def test_predict_reports_status_and_failure_code_of_each_file(classifier, tmp_path):
    (tmp_path / "1.mp3").touch()
    write_audio(tmp_path / "2.wav", generate_noise(0.3))
    write_audio(tmp_path / "3.wav", np.zeros(22_050, np.float32))
    write_audio(tmp_path / "4.wav", np.tile(synthesize_music(5), 20))

    predictions = classifier.predict([tmp_path, tmp_path / "missing.mp3"])

    assert [(p.status, p.seconds, p.failure_code) for p in predictions] == [
        ("error", 0, FailureCode.UNDECODABLE),
        ("short", 0.3, None),
        ("silent", 1, None),
        ("ok", 100, None),
        ("error", 0, FailureCode.IO_ERROR),
    ]
    undecodable, short, silent, complete, missing = predictions
    assert "No such file" in missing.reason
    assert {undecodable.genre, silent.genre, missing.genre} == {None}
    for prediction in short, complete:
        assert sum(prediction.probabilities.values()) == pytest.approx(1)
        assert prediction.probabilities[prediction.genre] == prediction.confidence


def test_predict_marks_low_confidence_as_doubtful(corpus_predictions):
    expected = [prediction.confidence < 0.6 for prediction in corpus_predictions]
    assert [prediction.doubtful for prediction in corpus_predictions] == expected


def test_predict_returns_unknown_genre_under_threshold(classifier, corpus, corpus_predictions):
    threshold = float(np.median([prediction.confidence for prediction in corpus_predictions]))
    predictions = classifier.predict(corpus, threshold=threshold)
    for prediction, original in zip(predictions, corpus_predictions, strict=True):
        is_rejected = original.confidence < threshold
        assert prediction.genre == ("unknown" if is_rejected else original.genre)
        assert prediction.doubtful == is_rejected
        assert prediction.probabilities == original.probabilities


def test_timeline_follows_genre_changes(classifier, mixed_genre_file):
    [prediction] = classifier.predict(mixed_genre_file, timeline=True, window=3)
    genres = [span.genre for span in prediction.timeline]
    assert genres == ["ambient", "ambient", None, "techno", "techno"]


def test_timeline_covers_track_with_one_span_per_segment(classifier, mixed_genre_file):
    [prediction] = classifier.predict(mixed_genre_file, timeline=True)
    spans = prediction.timeline
    assert len(spans) == 20
    assert [span.start for span in spans] + [15] == [0] + [span.end for span in spans]
    assert prediction.probabilities == classifier.predict(mixed_genre_file)[0].probabilities


def test_predict_plots_each_file_with_genre(classifier, mixed_genre_file, tmp_path):
    same_name_file, directory = tmp_path / mixed_genre_file.name, tmp_path / "plots"
    write_audio(same_name_file, generate_noise(0.2))
    paths = [mixed_genre_file, same_name_file, tmp_path / "missing.mp3"]
    *plotted, missing = classifier.predict(paths, pictures=directory)
    assert sorted(Path(prediction.picture) for prediction in plotted) == sorted(directory.iterdir())
    assert missing.picture is None
    assert plotted[0].timeline is None


def test_embeddings_separate_genres(embedded_predictions):
    embeddings = np.stack([prediction.embedding for prediction in embedded_predictions])
    genres = np.array([Path(prediction.path).parent.name for prediction in embedded_predictions])
    distances = np.linalg.norm(embeddings[:, None] - embeddings, axis=2)
    np.fill_diagonal(distances, np.inf)
    assert np.mean(genres[distances.argmin(axis=1)] == genres) > 0.8


def test_embeddings_do_not_change_confidence(embedded_predictions, corpus_predictions):
    expected = [prediction.confidence for prediction in corpus_predictions]
    actual = [prediction.confidence for prediction in embedded_predictions]
    assert actual == pytest.approx(expected, abs=1e-4)


def test_predict_does_not_recompile_for_new_durations(classifier):
    classifier.predict(generate_noise(1), 22_050)
    music = synthesize_music(7)
    clips = [music[:2205], music, np.tile(music, 10)]
    with jax.no_tracing():
        predictions = classifier.predict(clips, 22_050)
    assert [prediction.status for prediction in predictions] == ["short", "ok", "ok"]


def test_predict_on_arrays_matches_file(classifier, tmp_path):
    stereo = (np.c_[synthesize_music(3), synthesize_music(3, seed=1)] * 30_000).astype(np.int16)
    soundfile.write(path := tmp_path / "stereo.wav", stereo, 32_000)
    floats = stereo / 32_768
    mono = floats.mean(axis=1)
    arrays = [stereo, floats.T, jnp.asarray(floats), mono, mono.tolist()]

    expected, *predictions = classifier.predict([path, *arrays], sample_rate=32_000)
    predictions += classifier.predict((floats, 32_000)) + classifier.predict([(32_000, stereo)])

    assert [p.path for p in predictions] == [f"<array {index}>" for index in (1, 2, 3, 4, 5, 0, 0)]
    for prediction in predictions:
        assert prediction.seconds == expected.seconds
        assert prediction.probabilities == pytest.approx(expected.probabilities, abs=1e-3)


@pytest.mark.parametrize(
    ("samples", "status"),
    [
        (np.zeros(0), "error"),
        (np.zeros((2, 0)), "error"),
        (np.full(9000, np.nan), "error"),
        (np.full(9000, 128, np.uint8), "silent"),
    ],
)
def test_predict_reports_status_of_unusable_array(classifier, samples, status):
    [prediction] = classifier.predict(samples, 22_050)
    assert prediction.status == status
    assert (prediction.failure_code is not None) == (status == "error")


@pytest.mark.parametrize(
    "name", ["os.system", "mgc_jax.models.functional.FunctionalModel", "config.Custom"]
)
def test_classifier_imports_only_builtin_architectures(classifier, name):
    model_section = classifier.description.model | {"architecture": name}
    model_file = classifier.model_file.with_metadata(model=model_section)
    with pytest.raises(UserError, match=f"{name}.*architecture="):
        Classifier(model_file)
    assert Classifier(model_file, CnnTe).genres == classifier.genres


def test_classifier_rejects_variables_of_another_shape(classifier):
    with pytest.raises(UserError, match="CnnTe"):
        Classifier(classifier.model_file.with_metadata(genres=["ambient", "dub"]))
