import pytest

from mgc_jax.storage.atomic import atomic_write, write_text
from mgc_jax.storage.paths import resolve_path
from tests.support.files import create_empty_files, read_all_files


def interrupt_write(path):
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("incomplete")
        raise KeyboardInterrupt


def test_interrupted_write_keeps_previous_file(tmp_path):
    write_text(path := tmp_path / "file", "previous")
    with pytest.raises(KeyboardInterrupt):
        interrupt_write(path)
    assert read_all_files(tmp_path) == {path: b"previous"}


def test_interrupted_write_keeps_previous_object(bucket):
    write_text(path := resolve_path("gs://bucket/file"), "previous")
    with pytest.raises(KeyboardInterrupt):
        interrupt_write(path)
    assert bucket.objects == {"file": b"previous"}


def test_atomic_write_keeps_directory_created_concurrently(tmp_path):
    with atomic_write(tmp_path / "entry") as temporary_path:
        create_empty_files(temporary_path, "second")
        create_empty_files(tmp_path, "entry/first")
    assert list(read_all_files(tmp_path)) == [tmp_path / "entry/first"]
