import os

import pytest

from mgc_jax.errors import UserError
from mgc_jax.storage.paths import check_output_directory, get_file_signature, resolve_path
from tests.support.files import create_empty_files


def test_resolve_path_expands_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert resolve_path("~/a/../b") == tmp_path.resolve() / "b"


@pytest.mark.parametrize(("uri", "allow_remote"), [("s3://bucket/a", True), ("gs://bucket", False)])
def test_resolve_path_rejects_unsupported_url(bucket, uri, allow_remote):
    with pytest.raises(UserError, match=uri):
        resolve_path(uri, allow_remote=allow_remote)


@pytest.mark.parametrize("name", ["runs/a", "runs/a #1?b=[2]"])
@pytest.mark.parametrize("suffix", ["", "/"])
def test_resolve_path_normalizes_bucket_uri(bucket, name, suffix):
    path = resolve_path(f"gs://bucket/{name}{suffix}")
    assert str(path) == f"gs://bucket/{name}"
    assert str(path.parent) == "gs://bucket/runs"


def test_resolve_path_reports_forbidden_bucket(bucket):
    bucket.inject_fault(403)
    with pytest.raises(UserError, match="gs://bucket/run"):
        resolve_path("gs://bucket/run")


def test_file_signature_detects_edit_with_same_size_and_modification_time(tmp_path):
    (path := tmp_path / "file").write_text("old")
    signature = get_file_signature(path)
    path.write_text("new")
    os.utime(path, ns=(0, signature.modification_time))
    while path.stat().st_ctime_ns == signature.change_time:  # The clock's resolution is coarse.
        path.chmod(0o600)
    assert get_file_signature(path)[:2] == signature[:2]
    assert get_file_signature(path) != signature


def test_file_signature_of_object_has_size_and_update_time(bucket):
    bucket.put_object("file", b"12345")
    expected = 5, int(bucket.update_times["file"].timestamp()), 0
    assert get_file_signature(resolve_path("gs://bucket/file")) == expected


def test_file_signature_of_missing_file_is_none(bucket, tmp_path):
    assert get_file_signature(tmp_path / "missing") is None
    assert get_file_signature(resolve_path("gs://bucket/missing")) is None


@pytest.mark.parametrize(
    ("names", "expected"), [([], False), ([".lock"], False), (["marker", "other"], True)]
)
def test_check_output_directory_returns_whether_started(tmp_path, names, expected):
    directory = create_empty_files(tmp_path / "output", *names)
    assert check_output_directory(directory, "marker", "a run", "--workdir") is expected


@pytest.mark.parametrize("name", [".", "photo.jpg"])
def test_check_output_directory_rejects_other_content(tmp_path, name):
    create_empty_files(tmp_path, "photo.jpg")
    with pytest.raises(UserError, match=f"{tmp_path}.*--workdir"):
        check_output_directory(tmp_path / name, "marker", "a run", "--workdir")
