import re
import shutil

import numpy as np
import pytest

from mgc_jax.config import load_config
from mgc_jax.data.blocks import load_block
from mgc_jax.data.dataset import CorruptDatasetError, Dataset
from mgc_jax.data.input_pipeline import load_training_data, prefetch_segments, should_stream
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.data.protocols import create_split
from mgc_jax.data.sampling import create_examples, select_training_variants
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.distributed import platform
from mgc_jax.distributed.sharding import create_mesh
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.segments import gather_segments
from tests.support.configs import TINY_CONFIG
from tests.support.corpora import SMALL_FEATURES
from tests.support.track_tables import DATASET_WITHOUT_ARTISTS, SEGMENT_FRAMES

AUGMENTATIONS = ["stretch"]


@pytest.fixture(scope="module")
def augmented_dataset(corpus):
    """Each track has 662 frames, in three records."""
    features = FeatureConfig(bands=32, hop=100, fft_size=512)
    return prepare_dataset(corpus, features, augmentations=AUGMENTATIONS)


@pytest.mark.parametrize(
    "segment_frames", [16, 300, 1200], ids=["within-record", "across-records", "tiled"]
)
def test_streamed_segments_match_resident_segments(augmented_dataset, segment_frames):
    dataset, reader = augmented_dataset, ShardReader(augmented_dataset)
    split = create_split(dataset, segment_frames)
    frames, frame_offsets = reader.load_tracks(
        select_training_variants(dataset, split, AUGMENTATIONS)
    )

    def sample_windows(offsets):
        examples, _ = create_examples(dataset, split, segment_frames, AUGMENTATIONS, offsets)
        return examples.sample_epoch((20, 7), 0, 1, crop=True).windows

    blocks = prefetch_segments(reader, sample_windows(reader.record_offsets), segment_frames, 3)

    expected = [gather_segments(frames, w, segment_frames) for w in sample_windows(frame_offsets)]
    np.testing.assert_array_equal(np.concatenate(list(blocks)), expected)


@pytest.mark.parametrize(
    ("feed", "spare_bytes", "expected"),
    [("auto", 0, False), ("auto", -1, True), ("resident", -1, False), ("streamed", 0, True)],
)
def test_should_stream_follows_feed_and_memory_limit(monkeypatch, feed, spare_bytes, expected):
    required_bytes = 160 * 1290 * 128 * 2  # The float16 frames of training and validation.
    monkeypatch.setattr(platform, "get_max_resident_bytes", lambda: required_bytes + spare_bytes)
    config = load_config(TINY_CONFIG, {"train.feed": feed})
    split = create_split(DATASET_WITHOUT_ARTISTS, SEGMENT_FRAMES)
    assert should_stream(config, DATASET_WITHOUT_ARTISTS, split) is expected


@pytest.mark.parametrize("streamed", [False, True])
def test_loader_reports_corrupt_shard(corpus, tmp_path, streamed):
    directory = shutil.copytree(prepare_dataset(corpus, SMALL_FEATURES), tmp_path / "copy")
    [shard] = directory.glob("*.array_record-*")
    content = bytearray(shard.read_bytes())
    content[1000:100_000:997] = bytes(100)
    shard.write_bytes(content)
    config, dataset = load_config(TINY_CONFIG), Dataset.open(directory)

    def load_epoch():
        split = create_split(dataset, 32)
        data = load_training_data(config, dataset, split, create_mesh(16), streamed=streamed)
        load_block(data.loader, data.train.sample_epoch((8, 16), 0, 0))

    with pytest.raises(CorruptDatasetError, match=re.escape(str(directory))):
        load_epoch()
