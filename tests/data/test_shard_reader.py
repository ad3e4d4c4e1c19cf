import re
import shutil

import numpy as np
import pytest

from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.dataset import CorruptDatasetError, Dataset
from mgc_jax.data.preparation import shard_tasks
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.features.extraction import extract_features
from tests.support.corpora import SMALL_FEATURES
from tests.support.signals import generate_noise


def test_load_tracks_returns_selected_frames_across_shards(corpus_copy, monkeypatch):
    monkeypatch.setattr(shard_tasks, "TRACKS_PER_SHARD", 20)
    write_audio(corpus_copy / "dub/long.wav", generate_noise(20))  # It takes four records.
    dataset = prepare_dataset(corpus_copy, SMALL_FEATURES)
    paths = [track.path for track in dataset.tracks]
    indices = [0, paths.index("dub/long.wav"), 48]

    frames, [offsets] = ShardReader(dataset).load_tracks(np.isin([range(49)], indices))

    expected = [extract_features(corpus_copy / paths[i], SMALL_FEATURES).frames for i in indices]
    assert offsets[indices].tolist() == [0, len(expected[0]), len(expected[0]) + len(expected[1])]
    np.testing.assert_allclose(frames, np.concatenate(expected), atol=0.07)


@pytest.mark.parametrize("corruption", ["truncated", "overwritten", "missing"])
def test_shard_reader_reports_corrupt_shard(corpus, tmp_path, corruption):
    directory = shutil.copytree(prepare_dataset(corpus, SMALL_FEATURES), tmp_path / "copy")
    [shard] = directory.glob("*.array_record-*")
    content = shard.read_bytes()
    if corruption == "missing":
        shard.unlink()
    elif corruption == "truncated":
        shard.write_bytes(content[:9000])
    else:
        shard.write_bytes(content[:9000] + b"\1\2\3" + content[9003:])

    with pytest.raises(CorruptDatasetError, match=re.escape(str(directory))):
        ShardReader(Dataset.open(directory)).load_tracks(np.ones((1, 48), bool))
