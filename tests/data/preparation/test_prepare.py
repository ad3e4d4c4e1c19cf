import os

import pytest

from mgc_jax import UserError
from mgc_jax.config import CorpusConfig
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.features.config import FeatureConfig
from tests.support.corpora import SMALL_FEATURES, get_genres


def test_prepare_dataset_reuses_cached_dataset(small_corpus, decoded_paths):
    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)
    assert prepare_dataset(small_corpus, SMALL_FEATURES) == dataset
    assert len(decoded_paths) == 24


def test_prepare_dataset_opens_prepared_dataset(corpus):
    dataset = prepare_dataset(corpus, SMALL_FEATURES)
    assert prepare_dataset(dataset.path, SMALL_FEATURES) == dataset


def test_cache_key_depends_on_features(small_corpus):
    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)
    other_dataset = prepare_dataset(small_corpus, FeatureConfig(bands=16))
    assert other_dataset.path != dataset.path
    assert other_dataset.features.bands == 16


def test_prepare_dataset_detects_edit_that_preserves_size_and_mtime(small_corpus):
    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)
    path = small_corpus / "dub/00.wav"
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Ada", b"Eve", 1))  # As a tag editor does.
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    edited_dataset = prepare_dataset(small_corpus, SMALL_FEATURES)

    assert edited_dataset.tracks[0].artist == "Eve"
    assert edited_dataset.fingerprint != dataset.fingerprint


def test_prepare_dataset_detects_removed_file(small_corpus):
    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)
    (small_corpus / "dub/00.wav").unlink()
    assert prepare_dataset(small_corpus, SMALL_FEATURES).tracks == dataset.tracks[1:]


def test_fingerprint_is_independent_of_corpus_location(small_corpus, prepare_copy):
    dataset = prepare_dataset(small_corpus, SMALL_FEATURES)
    assert prepare_copy(small_corpus).fingerprint == dataset.fingerprint


def test_prepare_dataset_merges_genres_without_decoding(corpus, decoded_paths):
    prepare_dataset(corpus, SMALL_FEATURES)
    decoded_paths.clear()
    config = CorpusConfig(merge_genres=(("Dance", "DUB", "techno"),))
    assert get_genres(prepare_dataset(corpus, SMALL_FEATURES, config)) == {"ambient", "Dance"}
    assert decoded_paths == []


def test_prepare_dataset_logs_unmatched_merge(corpus, capsys):
    prepare_dataset(corpus, SMALL_FEATURES, CorpusConfig(merge_genres=(("dub", "tehcno"),)))
    assert "corpus.merge_genres: tehcno." in capsys.readouterr().err


def test_prepare_dataset_applies_corpus_limits(corpus):
    dataset = prepare_dataset(corpus, SMALL_FEATURES, CorpusConfig(max_tracks=9, max_seconds=1.5))
    assert [track.seconds for track in dataset.tracks] == [1.5] * 9
    assert dataset.manifest.sampled_from == 48
    assert dataset.manifest.max_seconds == 1.5


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"features": FeatureConfig()}, "bands=32, not 128"),
        ({"corpus_config": CorpusConfig(max_tracks=2)}, r"corpus\.max_tracks=2"),
        ({"corpus_config": CorpusConfig(max_seconds=2.0)}, r"corpus\.max_seconds=2"),
        ({"augmentations": ["noise"]}, r"augment\.waveform: noise"),
    ],
    ids=["features", "max_tracks", "max_seconds", "augmentations"],
)
def test_prepare_dataset_rejects_incompatible_prepared_dataset(corpus, options, pattern):
    dataset = prepare_dataset(corpus, SMALL_FEATURES)
    with pytest.raises(UserError, match=pattern):
        prepare_dataset(dataset, **{"features": SMALL_FEATURES} | options)
