from functools import cache

import pytest

from tests.compatibility.archives import unpack_archive


@pytest.fixture(scope="session")
def unpack_once(tmp_path_factory):
    """Return a function that maps an archive's name to the directory it is unpacked in."""
    return cache(lambda name: unpack_archive(name, tmp_path_factory.mktemp(name)))


@pytest.fixture
def shared_archive(archive_name, unpack_once, monkeypatch):
    """Change to the unpacked archive `archive_name`. Other tests share it: do not write to it."""
    monkeypatch.chdir(unpack_once(archive_name))


@pytest.fixture
def writable_archive(archive_name, tmp_path, monkeypatch):
    """Change to a private copy of the archive `archive_name`."""
    monkeypatch.chdir(unpack_archive(archive_name, tmp_path))
