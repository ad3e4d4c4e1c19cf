import sys

import numpy as np
import pytest

from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import write_text
from mgc_jax.storage.errors import BucketError
from mgc_jax.storage.paths import resolve_path
from mgc_jax.storage.transfer import (
    copy_file,
    download_if_remote,
    list_files,
    remove_tree,
)


@pytest.fixture(params=["local", "remote"])
def directory(request, tmp_path):
    if request.param == "local":
        return tmp_path / "directory"
    request.getfixturevalue("bucket")
    return resolve_path("gs://bucket/directory")


@pytest.mark.parametrize(
    ("name", "size"),
    [("empty", 0), ("large", 6 * 2**20), ("演歌/No. #1 [live] 50%?*+.mp3", 10), ("a::b.mp3", 10)],
)
def test_copy_file_round_trips(directory, tmp_path, name, size):
    content = np.random.default_rng(0).bytes(size)
    (tmp_path / "source").write_bytes(content)
    copy_file(tmp_path / "source", directory / name)
    copy_file(directory / name, directory / "copy")
    copy_file(directory / "copy", tmp_path / "target")
    assert list_files(directory) == sorted([name, "copy"])
    assert (tmp_path / "target").read_bytes() == content


def test_copy_file_creates_nothing_from_missing_source(directory, tmp_path):
    with pytest.raises(FileNotFoundError):
        copy_file(directory / "missing", tmp_path / "output/target")
    assert list((tmp_path / "output").iterdir()) == []


@pytest.mark.parametrize("status", [403, 429, 503, None])
@pytest.mark.parametrize("is_target_remote", [False, True])
def test_copy_file_keeps_target_after_failed_download(bucket, tmp_path, status, is_target_remote):
    bucket.put_object("source", bytes(300_000))
    directory = resolve_path("gs://bucket/output") if is_target_remote else tmp_path
    write_text(directory / "target", "previous")
    bucket.inject_fault(status, "download", "source")
    with pytest.raises(BucketError, match="gs://bucket/source"):
        copy_file(resolve_path("gs://bucket/source"), directory / "target")
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"target": "previous"}


@pytest.mark.parametrize("status", [403, 503])
@pytest.mark.parametrize(("size", "skip"), [(10, 0), (6 * 2**20, 1)], ids=["simple", "resumable"])
def test_copy_file_publishes_nothing_after_failed_upload(bucket, tmp_path, status, size, skip):
    (tmp_path / "source").write_bytes(bytes(size))
    bucket.inject_fault(status, "upload", skip=skip)
    with pytest.raises(BucketError, match="gs://bucket/target"):
        copy_file(tmp_path / "source", resolve_path("gs://bucket/target"))
    assert bucket.objects == bucket.pending_uploads == {}


@pytest.mark.parametrize("status", [429, 500, 502, 503, None])
def test_copy_file_retries_transient_failures(bucket, status):
    bucket.put_object("source", content := np.random.default_rng(0).bytes(300_000))
    for kind in "download", "upload":
        bucket.inject_fault(status, kind, times=2)
    copy_file(resolve_path("gs://bucket/source"), resolve_path("gs://bucket/target"))
    assert bucket.objects["target"] == content


def test_local_operations_import_no_bucket_library(tmp_path, monkeypatch):
    for name in "fsspec", "upath", "mgc_jax.storage.bucket":
        monkeypatch.setitem(sys.modules, name, None)
    write_text(source := resolve_path(tmp_path / "a"), "content")
    copy_file(source, tmp_path / "b/c")
    assert list_files(tmp_path) == ["a", "b/c"]


def test_list_files_reads_every_page(bucket):
    names = [f"{index:02}/file" for index in range(2 * bucket.page_size + 1)]
    for name in names:
        bucket.put_object(f"run/{name}", b"")
    directory = resolve_path("gs://bucket/run")
    bucket.requests.clear()
    assert list_files(directory) == names
    assert bucket.requests == [("list", "run/")] * 3


@pytest.mark.parametrize("status", [403, 429, 502])
@pytest.mark.parametrize("page_index", [0, 1])
def test_list_files_raises_if_any_page_fails(bucket, status, page_index):
    for index in range(2 * bucket.page_size):
        bucket.put_object(f"run/{index}", b"")
    directory = resolve_path("gs://bucket/run")
    bucket.inject_fault(status, "list", skip=page_index)
    with pytest.raises(BucketError, match="gs://bucket/run"):
        list_files(directory)


def test_list_files_omits_hidden_files_except_zarray(directory):
    for name in "b", "a/b/c", "a/.zarray", ".lock", ".hidden/d", ".hidden/.zarray":
        write_text(directory / name, "content")
    assert list_files(directory) == ["a/.zarray", "a/b/c", "b"]


def test_list_files_of_missing_directory_is_empty(directory):
    assert list_files(directory) == []


def test_list_files_ignores_directory_placeholder_objects(bucket):
    for name in "run/", "run/empty/", "run/a":
        bucket.put_object(name, b"")
    assert list_files(resolve_path("gs://bucket/run")) == ["a"]


def test_list_files_accepts_bucket_root(bucket):
    bucket.put_object("a/b", b"")
    assert list_files(resolve_path("gs://bucket")) == ["a/b"]


def test_unlink_does_not_expand_patterns(directory):
    for name in "a[1]", "a1":
        write_text(directory / name, "content")
    (directory / "a[1]").unlink()
    (directory / "missing").unlink(missing_ok=True)
    assert list_files(directory) == ["a1"]


def test_remove_tree_keeps_siblings(directory):
    for name in "a/.hidden", "a/b/c", "ab/c":
        write_text(directory / name, "content")
    remove_tree(directory / "a")
    remove_tree(directory / "missing")
    assert [path.name for path in directory.iterdir()] == ["ab"]


def test_download_if_remote_returns_local_path_unchanged(tmp_path):
    assert download_if_remote(tmp_path) == tmp_path


def test_download_if_remote_refreshes_included_files(bucket):
    for name in "changed", "removed", "excluded":
        bucket.put_object(f"run/{name}", b"old")
    remote_path = resolve_path("gs://bucket/run")
    download_if_remote(remote_path)
    bucket.put_object("run/changed", b"new")
    del bucket.objects["run/removed"]
    local_path = download_if_remote(remote_path, lambda name: name != "excluded")
    assert {path.name: path.read_bytes() for path in local_path.iterdir()} == {"changed": b"new"}


def test_download_if_remote_rejects_missing_path(bucket):
    with pytest.raises(UserError, match="gs://bucket/missing"):
        download_if_remote(resolve_path("gs://bucket/missing"))
