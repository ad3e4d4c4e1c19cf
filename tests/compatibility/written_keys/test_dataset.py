"""The keys of a prepared dataset."""

import shutil

import pytest

import mgc_jax
from tests.compatibility.archives import read_json, read_json_lines
from tests.compatibility.written_keys.keys import FEATURE_KEYS, parse_keys

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dataset_directory(small_corpus, tmp_path_factory):
    """A dataset prepared from a corpus that has one undecodable file."""
    root = tmp_path_factory.mktemp("dataset")
    corpus_directory = shutil.copytree(small_corpus, root / "music")
    (corpus_directory / "dub" / "corrupt.flac").write_text("not audio")
    mgc_jax.prepare("cnn_te", corpus_directory, output=root / "dataset")
    return root / "dataset"


def test_dataset_json_format(dataset_directory):
    assert read_json(dataset_directory / "dataset.json")["format"] == 4


def test_dataset_json_keys(dataset_directory):
    manifest = read_json(dataset_directory / "dataset.json")
    assert manifest.keys() == parse_keys(
        "format name features skipped unlabelled max_seconds sampled_from augmentations annotated"
    )
    assert manifest["features"].keys() == FEATURE_KEYS
    assert manifest["skipped"][0].keys() == {"path", "reason"}


def test_tracks_jsonl_keys(dataset_directory):
    assert read_json_lines(dataset_directory / "tracks.jsonl")[0].keys() == parse_keys(
        "path genre artist part frames seconds audio_hash stream_hash sketch album_artist "
        "copy_frames title album non_music overlap_id subdirectory"
    )


def test_dataset_record_keys(dataset_directory):
    features = read_json(dataset_directory / "features.json")["featuresDict"]["features"]
    assert features.keys() == {"frames", "track", "genre", "variant", "start"}
