import pytest

from mgc_jax.audio import metadata
from mgc_jax.audio.container import AudioMetadata
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import FailureCode
from tests.support.signals import generate_noise

pytestmark = pytest.mark.slow


def test_read_metadata_caches_tags_and_failures(tmp_path, monkeypatch):
    paths = [tmp_path / name for name in ("tagged.flac", "empty.mp3", "missing.mp3")]
    write_audio(paths[0], generate_noise(2), artist="Émile", genre=" Pop ")
    paths[1].touch()
    tagged, empty, missing = metadata.read_metadata(paths)
    assert tagged == AudioMetadata(artist="Émile", album_artist="", genre="Pop", seconds=2)
    assert [empty.code, missing.code] == [FailureCode.UNDECODABLE, FailureCode.IO_ERROR]
    monkeypatch.setattr(metadata, "map_files", lambda *_: pytest.fail("The files were read again."))
    assert metadata.read_metadata(paths) == [tagged, empty, missing]


def test_read_metadata_rereads_changed_file(tmp_path):
    for artist in "Old", "A new artist":
        write_audio(path := tmp_path / "a.flac", generate_noise(), artist=artist)
        assert metadata.read_metadata([path])[0].artist == artist
