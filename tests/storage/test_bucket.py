import errno
import io
import pickle

import pytest

from mgc_jax.storage.errors import BucketError
from mgc_jax.storage.paths import (
    check_output_directory,
    get_file_signature,
    is_unused_directory,
    resolve_path,
)
from mgc_jax.storage.transfer import copy_file, download_if_remote, list_files, remove_tree

OPERATIONS = {
    "exists": lambda path: path.exists(),
    "is_dir": lambda path: path.is_dir(),
    "is_file": lambda path: (path / "file").is_file(),
    "iterdir": lambda path: list(path.iterdir()),
    "glob": lambda path: list(path.glob("*")),
    "read_text": lambda path: (path / "file").read_text(),
    "unlink": lambda path: (path / "file").unlink(missing_ok=True),
    "is_dir of parent": lambda path: (path / "file").parent.is_dir(),
    "is_dir after pickling": lambda path: pickle.loads(pickle.dumps(path)).is_dir(),
    "check_output_directory": lambda path: check_output_directory(path, "file", "a run", "--x"),
    "download_if_remote": download_if_remote,
    "get_file_signature": get_file_signature,
    "is_unused_directory": is_unused_directory,
    "list_files": list_files,
    "remove_tree": remove_tree,
}


@pytest.fixture
def directory(bucket):
    bucket.put_object("run/file", "café".encode())
    return resolve_path("gs://bucket/run")


def test_bucket_path_uses_default_client_class(directory):
    assert type(directory.fs._file_system).__name__ == "ExtendedGcsFileSystem"


@pytest.mark.parametrize("status", [403, 429, 502])
def test_bucket_path_operations_raise_after_failed_request(bucket, directory, status):
    bucket.inject_fault(status)
    for operation in OPERATIONS.values():
        with pytest.raises(BucketError, match="gs://bucket/run"):
            operation(directory)


def test_bucket_path_reports_type_of_entry(directory):
    paths = directory, directory / "file", directory / "fil", directory.parent
    assert [(path.exists(), path.is_dir(), path.is_file()) for path in paths] == [
        (True, True, False),
        (True, False, True),
        (False, False, False),
        (True, True, False),
    ]


def test_bucket_path_reads_text_in_given_encoding(directory):
    assert (directory / "file").read_text(encoding="latin-1") == "cafÃ©"


def test_bucket_path_names_missing_object(directory):
    with pytest.raises(FileNotFoundError) as raised:
        (directory / "missing").read_bytes()
    assert raised.value.filename == "gs://bucket/run/missing"


def test_bucket_path_rejects_non_atomic_write(bucket, directory):
    with pytest.raises(io.UnsupportedOperation):
        (directory / "other").open("wb")
    assert list(bucket.objects) == ["run/file"]


def test_full_local_disk_is_not_bucket_error(directory, tmp_path, monkeypatch):
    def fail_to_open(*_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr("gcsfs.core.open", fail_to_open, raising=False)
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        copy_file(directory / "file", tmp_path / "file")
