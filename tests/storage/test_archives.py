import io
import re
import shutil
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from mgc_jax.data.sources.resolve import read_corpus
from mgc_jax.errors import UserError
from mgc_jax.storage import archives
from mgc_jax.storage.archives import extract_archive, extract_to_cache
from tests.support.files import read_all_files

FILES = {"music/pop/a.wav": b"1" * 3000, "music/演歌/b.wav": b"2" * 3000, "music/._pop": b""}

pytestmark = pytest.mark.usefixtures("isolated_cache")


def write_archive(path, files, links=()):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, {".tar": "w", ".gz": "w:gz", ".xz": "w:xz"}[path.suffix]) as archive:
        for link_type, name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = link_type, str(target)
            archive.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def write_zip_with_raw_directory_name(path, six_bytes):
    """The name has no UTF-8 flag, as macOS and old Windows tools write it."""
    write_archive(path, {"XXXXXX/a.wav": b""})
    path.write_bytes(path.read_bytes().replace(b"XXXXXX", six_bytes))
    return path


def read_members(directory):
    files = read_all_files(directory)
    return {path.relative_to(directory).as_posix(): content for path, content in files.items()}


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.xz"])
def test_extract_reproduces_files(tmp_path, name):
    assert read_members(extract_to_cache(write_archive(tmp_path / name, FILES))) == FILES


@pytest.mark.parametrize("archive_format", ["zip", "tar"])
def test_archive_lists_same_tracks_as_directory(corpus, tmp_path, archive_format):
    archive = shutil.make_archive(tmp_path / "music", archive_format, corpus)
    assert read_corpus(archive).tracks == read_corpus(corpus).tracks


def test_extract_reuses_cached_directory(tmp_path):
    archive = write_archive(tmp_path / "a.zip", FILES)
    (extract_to_cache(archive) / "marker").touch()
    assert read_members(extract_to_cache(archive)) == FILES | {"marker": b""}


def test_extract_selects_members_by_pattern(tmp_path):
    directory = extract_to_cache(write_archive(tmp_path / "a.zip", FILES), "*/pop/*")
    assert list(read_members(directory)) == ["music/pop/a.wav"]


def test_extract_treats_backslash_as_separator(tmp_path):
    archive = write_archive(tmp_path / "a.zip", {"pop\\a.wav": b""})
    assert list(read_members(extract_to_cache(archive))) == ["pop/a.wav"]


def test_extract_decodes_unflagged_names_as_utf8(tmp_path):
    archive = write_zip_with_raw_directory_name(tmp_path / "a.zip", "演歌".encode())
    assert list(read_members(extract_to_cache(archive))) == ["演歌/a.wav"]


def test_extract_rejects_names_in_other_encoding(tmp_path):
    archive = write_zip_with_raw_directory_name(tmp_path / "a.zip", "Métal!".encode("cp850"))
    with pytest.raises(UserError, match=r"a\.zip.*UTF-8"):
        extract_to_cache(archive)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
@pytest.mark.parametrize("member", ["../../../../out.wav", "pop/../../out.wav", "{root}/out.wav"])
def test_extract_rejects_path_traversal(tmp_path, name, member):
    member = member.format(root=tmp_path)
    archive = write_archive(tmp_path / name, FILES | {member: b"x"})
    with pytest.raises(UserError, match=re.escape(member)):
        extract_to_cache(archive)
    assert list(read_all_files(tmp_path)) == [archive]


def test_extract_skips_links(tmp_path, capsys):
    (outside := tmp_path / "outside").mkdir()
    (outside / "user.wav").write_bytes(b"original")
    links = [
        (tarfile.SYMTYPE, "music/pop", outside),
        (tarfile.LNKTYPE, "music/演歌/b.wav", outside / "user.wav"),
    ]
    directory = extract_to_cache(write_archive(tmp_path / "a.tar", FILES, links))
    assert read_members(outside) == {"user.wav": b"original"}
    assert read_members(directory) == FILES
    assert "2 links" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "offset"), [("a.zip", 50), ("a.tar", 3600), ("a.tar.gz", -8)])
@pytest.mark.parametrize("is_truncated", [True, False])
def test_extract_caches_nothing_from_corrupt_archive(
    tmp_path, isolated_cache, name, offset, is_truncated
):
    archive = write_archive(tmp_path / name, FILES)
    content = bytearray(archive.read_bytes())
    content[offset] ^= 0xFF
    archive.write_bytes(content[:offset] if is_truncated else content)
    with pytest.raises(UserError, match=name):
        read_corpus(archive)
    assert read_all_files(isolated_cache) == {}


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_extract_rejects_decompression_bomb_before_writing(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 10**6)
    archive = write_archive(tmp_path / name, {"pop/a.wav": bytes(2 * 10**6)})
    with pytest.raises(UserError, match=rf"{name}.* 1\.0 MB"):
        extract_archive(archive, directory := tmp_path / "output" / name)
    assert read_members(directory) == {}


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_extract_checks_disk_space_before_writing(tmp_path, monkeypatch, name):
    archive = write_archive(tmp_path / name, FILES)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2000))
    with pytest.raises(UserError, match=rf"{name}.* 2\.0 kB.*MGC_CACHE_DIR"):
        extract_archive(archive, directory := tmp_path / "output" / name)
    assert read_members(directory) == {}
