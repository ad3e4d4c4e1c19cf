import numpy as np

from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import DecodeFailure
from mgc_jax.data.preparation import shard_tasks, shard_writer
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.features.extraction import extract_features
from tests.support.corpora import SMALL_FEATURES, read_records
from tests.support.signals import generate_noise


def test_shards_are_readable_by_tfds(small_corpus, monkeypatch):
    monkeypatch.setattr(shard_tasks, "TRACKS_PER_SHARD", 10)
    write_audio(small_corpus / "dub/long.wav", generate_noise(20))

    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)

    assert len(list(dataset.path.glob("*.array_record-*-of-00003"))) == 3
    assert dataset.tracks[12].path == "dub/long.wav"
    records = [record for record in read_records(dataset) if record["track"] == 12]
    assert [record["start"] for record in records] == [0, 256, 512, 768]
    assert {(record["genre"], record["variant"]) for record in records} == {(b"dub", 0)}


def test_unusable_files_are_skipped_with_reason(corpus_copy, capsys):
    (corpus_copy / "dub/corrupt.mp3").write_text("not audio")
    write_audio(corpus_copy / "dub/short.wav", generate_noise(0.5))
    write_audio(corpus_copy / "dub/silent.flac", np.zeros(50_000, np.float32))
    (corpus_copy / "dub/dangling.wav").symlink_to(corpus_copy / "missing")
    (corpus_copy / "jazz").symlink_to(corpus_copy / "unmounted")

    dataset = prepare_dataset(corpus_copy, SMALL_FEATURES)

    assert len(dataset.tracks) == 48
    assert {file.path: file.reason.split(":")[0] for file in dataset.manifest.skipped} == {
        "dub/corrupt.mp3": "cannot be decoded",
        "dub/short.wav": "too short",
        "dub/silent.flac": "silent",
        "dub/dangling.wav": "cannot be read",
        "jazz": "a broken link",
    }
    assert "dub/corrupt.mp3" in capsys.readouterr().err


def test_skipped_files_are_not_decoded_again(small_corpus, decoded_paths):
    (small_corpus / "dub/corrupt.mp3").write_text("not audio")
    (small_corpus / "dub/dangling.wav").symlink_to(small_corpus / "missing")
    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)
    decoded_paths.clear()
    assert prepare_dataset(small_corpus, SMALL_FEATURES) == dataset
    assert decoded_paths == []


def test_missing_file_is_decoded_once_it_exists(small_corpus, tmp_path):
    (small_corpus / "dub/link.wav").symlink_to(tmp_path / "target.wav")
    assert len(prepare_dataset(small_corpus, SMALL_FEATURES).tracks) == 24
    write_audio(tmp_path / "target.wav", generate_noise(seed=99))
    assert len(prepare_dataset(small_corpus, SMALL_FEATURES).tracks) == 25


def test_transient_failure_is_retried(small_corpus, monkeypatch):
    def fail_first_file(paths, config, **_):
        yield DecodeFailure.from_io_error("Input/output error")
        yield from (extract_features(path, config) for path in paths[1:])

    with monkeypatch.context() as patch:
        patch.setattr(shard_writer, "extract_features_parallel", fail_first_file)
        assert len(prepare_dataset(small_corpus, SMALL_FEATURES).tracks) == 23
    assert len(prepare_dataset(small_corpus, SMALL_FEATURES).tracks) == 24
