"""`ShardReader` on a bucket, with four shards of 4 MB."""

import re
import threading
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from mgc_jax.data import shards
from mgc_jax.data.dataset import CorruptDatasetError
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.features.segments import pack_windows
from mgc_jax.storage.errors import BucketError
from mgc_jax.storage.paths import resolve_path
from tests.support.bucket_server import serve_bucket
from tests.support.track_tables import create_dataset, create_track

URI = "gs://bucket/data"
SHARD_COUNT, TRACKS_PER_SHARD, TRACK_COUNT = 4, 6, 24
FRAMES = np.random.default_rng(0).random((2, TRACK_COUNT, 1290, 128), np.float32).astype("float16")


@pytest.fixture(scope="module")
def local_dataset(tmp_path_factory):
    """Each track has two variants of six records."""
    track = structs.replace(create_track(0, "dub"), augmented_frame_counts=(1290,))
    dataset = replace(create_dataset([track] * TRACK_COUNT), path=tmp_path_factory.mktemp("data"))
    for index, tracks in enumerate(np.split(FRAMES.swapaxes(0, 1), SHARD_COUNT)):
        path = dataset.path / shards.format_shard_name(dataset.features, index, SHARD_COUNT)
        variants = [("dub", list(frames)) for frames in tracks]
        shards.write_shard(path, variants, index * TRACKS_PER_SHARD, dataset.features)
    record_counts = [12 * TRACKS_PER_SHARD] * SHARD_COUNT
    shards.write_tfds_metadata(dataset.path, dataset.features, record_counts, FRAMES.nbytes)
    return dataset


@pytest.fixture
def bucket(local_dataset):
    with serve_bucket() as server:
        for path in local_dataset.path.iterdir():
            server.put_object(f"data/{path.name}", path.read_bytes())
        yield server


@pytest.fixture
def dataset(bucket, local_dataset):
    return replace(local_dataset, path=resolve_path(URI))


def is_shard_download(request):
    return request.kind == "download" and "array_record" in request.name


def list_downloaded_shards(bucket):
    return sorted(int(name[-14:-9]) for _, name in filter(is_shard_download, bucket.requests))


def load_all_tracks(reader):
    return reader.load_tracks(np.ones((2, TRACK_COUNT), bool))


def read_first_segment(reader):
    return reader.read_segments(pack_windows([0], 1290, 0), 128)


def test_load_tracks_downloads_each_shard_once_and_concurrently(bucket, dataset):
    all_downloading = threading.Barrier(SHARD_COUNT, timeout=30)
    bucket.on_request = lambda request: is_shard_download(request) and all_downloading.wait()
    frames, _ = load_all_tracks(ShardReader(dataset))
    assert frames.tobytes() == FRAMES.tobytes()
    assert list_downloaded_shards(bucket) == [0, 1, 2, 3]


def test_iter_tracks_downloads_only_required_shards(bucket, dataset):
    tracks = list(ShardReader(dataset).iter_tracks(indices := [0, 5, 12, 13], variant=1))
    np.testing.assert_array_equal(tracks, FRAMES[1, indices])
    assert list_downloaded_shards(bucket) == [0, 2]


def test_iter_segment_batches_downloads_each_shard_once(bucket, dataset):
    reader = ShardReader(dataset)
    windows = pack_windows(reader.record_offsets[0], 1290, starts=200)
    batches = list(reader.iter_segment_batches(windows, 128, batch_size=10))
    assert list(map(len, batches)) == [10, 10, 4]
    np.testing.assert_array_equal(np.concatenate(batches), FRAMES[0, :, 200:328])
    assert list_downloaded_shards(bucket) == [0, 1, 2, 3]


def test_read_segments_reads_ranges_of_large_shards(dataset):
    reader = ShardReader(dataset)
    segments = reader.read_segments(pack_windows(reader.record_offsets[1], 1290, 200), 128)
    np.testing.assert_array_equal(segments, FRAMES[1, :, 200:328])


@pytest.mark.parametrize(
    ("read", "status", "pattern", "skip"),
    [
        (load_all_tracks, 403, "dataset_info", 0),
        (load_all_tracks, 403, "array_record", 0),
        (load_all_tracks, 503, "array_record", 0),
        (load_all_tracks, None, "array_record", 0),
        (read_first_segment, 403, "array_record", 0),
        (read_first_segment, 403, "array_record", 1),
    ],
)
def test_failed_request_is_not_corruption(bucket, dataset, read, status, pattern, skip):
    bucket.inject_fault(status, "download", pattern, skip=skip)
    with pytest.raises(BucketError, match=URI):
        read(ShardReader(dataset))


def test_single_failed_range_request_is_not_corruption(bucket, dataset):
    bucket.inject_fault(403, "download", "array_record", skip=1, times=1)
    with pytest.raises(BucketError, match=URI):
        read_first_segment(ShardReader(dataset))


@pytest.mark.parametrize("read", [load_all_tracks, read_first_segment])
@pytest.mark.parametrize("corruption", ["empty", "truncated", "overwritten", "missing"])
def test_corrupt_remote_shard_is_reported(bucket, dataset, read, corruption):
    name = f"data/{shards.format_shard_name(dataset.features, 0, SHARD_COUNT)}"
    content = bucket.objects.pop(name)
    contents = {
        "empty": b"",
        "truncated": content[: 2**21],
        "overwritten": content[:9000] + b"\1\2\3" + content[9003:],
    }
    if corruption in contents:
        bucket.put_object(name, contents[corruption])
    with pytest.raises(CorruptDatasetError, match=re.escape(URI)):
        read(ShardReader(dataset))
