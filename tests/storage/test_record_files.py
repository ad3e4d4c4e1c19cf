import tempfile
import time
from contextlib import closing

import pytest
from array_record.python.array_record_module import ArrayRecordWriter

from mgc_jax.storage import record_files
from mgc_jax.storage.paths import resolve_path
from mgc_jax.storage.record_files import RecordFile, ShardedRecords
from tests.support.processes import run_python

RECORDS = [b"first", b"second", b"third"]
READ_UNDER_LIMIT = """
import os, resource
from concurrent.futures import ThreadPoolExecutor
from mgc_jax.storage.paths import resolve_path
from mgc_jax.storage.record_files import ShardedRecords

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024))
directory = resolve_path("gs://bucket/data")
records = ShardedRecords([directory / str(index) for index in range(200)], [3] * 200, 1)
with ThreadPoolExecutor(64) as executor:
    results = list(executor.map(records.read_range, (range(i, i + 1) for i in range(600))))
assert results == [[b"first"], [b"second"], [b"third"]] * 200
print(len(os.listdir("/dev/fd")))
"""


@pytest.fixture
def path(tmp_path):
    with closing(ArrayRecordWriter(str(path := tmp_path / "file"), "group_size:1")) as writer:
        for record in RECORDS:
            writer.write(record)
    return path


def test_sharded_records_skip_empty_file(path):
    records = ShardedRecords([path, path.with_name("empty"), path], [3, 0, 3], 1)
    assert list(records.iter_ranges([range(1, 3), range(3, 4)])) == [RECORDS[1:], RECORDS[:1]]


def test_sharded_records_raise_os_error_for_inaccessible_file(tmp_path):
    (path := tmp_path / "loop").symlink_to(path)  # Unlike permissions, this also affects root.
    with pytest.raises(OSError, match=str(path)):
        ShardedRecords([path], [3], 1).read_range(range(1))


def test_record_file_leaves_no_temporary_file(bucket, path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    bucket.put_object("file", path.read_bytes())
    file = RecordFile(resolve_path("gs://bucket/file"))
    assert list(path.parent.iterdir()) == [path]
    assert file.read_records(range(3)) == RECORDS


def test_iter_ranges_bounds_prefetched_bytes(bucket, path):
    bucket.put_object("file", path.read_bytes())
    total_bytes = 10 * record_files._MAX_PREFETCH_BYTES
    records = ShardedRecords([resolve_path("gs://bucket/file")] * 10, [3] * 10, total_bytes)
    with closing(records.iter_ranges(range(i, i + 1) for i in range(30))) as results:
        assert next(results) == RECORDS[:1]
    assert bucket.requests.count(("download", "file")) <= 2


@pytest.mark.slow
def test_200_remote_files_stay_open_within_1024_descriptors(bucket, path):
    # The padding keeps the records out of the tail, which a reader fetches on opening.
    with closing(ArrayRecordWriter(str(path), "group_size:1,uncompressed")) as writer:
        for record in *RECORDS, bytes(2**20):
            writer.write(record)
    content = path.read_bytes()
    for index in range(200):
        bucket.put_object(f"data/{index}", content)
    bucket.on_request = lambda _: time.sleep(0.01)  # So that reads of one file overlap.
    assert int(run_python("-c", READ_UNDER_LIMIT)) < 700
