"""Sounds that are not music get no genre, and have no weight in a track's genre or in training."""

import csv
import io

import numpy as np
import pytest
import soundfile

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.caveats import CaveatCode
from tests.support.configs import TINY_CONFIG
from tests.support.files import read_csv
from tests.support.signals import generate_noise

pytestmark = pytest.mark.slow

SAMPLE_RATE = 22_050
HISS = generate_noise(30) / 30


def read_clip(corpus, genre):
    paths = sorted(corpus.glob(f"{genre}/*"))[:4]
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])


def test_noise_and_tone_have_no_genre(classifier):
    tone = np.sin(np.arange(4 * SAMPLE_RATE, dtype=np.float32) / 8)
    predictions = classifier.predict([generate_noise(4), tone], SAMPLE_RATE)
    assert [(p.status, p.genre) for p in predictions] == [("no_music", None)] * 2


def test_shipped_model_reports_no_music_in_csv(run_cli, tmp_path):
    write_audio(tmp_path / "noise.wav", generate_noise(4))
    result = run_cli("predict", tmp_path, "--format", "csv")
    [row] = csv.DictReader(io.StringIO(result.stdout))
    assert (row["status"], row["genre"], row["confidence"]) == ("no_music", "", "")


@pytest.mark.parametrize("genre", ["ambient", "dub", "techno"])
def test_leading_hiss_does_not_change_genre(classifier, corpus, genre):
    clip = read_clip(corpus, genre)
    expected, actual = classifier.predict([clip, np.append(HISS, clip)], SAMPLE_RATE)
    assert actual.genre == expected.genre == genre
    assert actual.confidence == pytest.approx(expected.confidence, abs=0.1)


def test_timeline_marks_spans_without_music(classifier, corpus):
    samples = np.append(HISS, read_clip(corpus, "techno"))
    [prediction] = classifier.predict(samples, SAMPLE_RATE, timeline=True, window=6)
    spans = [(span.status, span.genre) for span in prediction.timeline]
    assert spans == [("no_music", None)] * 5 + [("ok", "techno")] * 2


def test_training_skips_tracks_without_music(corpus_copy, tmp_path):
    write_audio(corpus_copy / "dub" / "noise.wav", generate_noise(4))
    run = mgc_jax.train(TINY_CONFIG, corpus_copy, tmp_path / "run", overrides={"train.epochs": 1})
    assert [row["path"] for row in read_csv(run.path / "skipped.csv")] == ["dub/noise.wav"]
    assert "dub/noise.wav" not in {row["path"] for row in read_csv(run.path / "split.csv")}
    assert CaveatCode.NO_MUSIC in run.metrics["caveat_codes"]
