import re
from pathlib import Path

import pytest

from mgc_jax import UserError
from mgc_jax.audio.discovery import expand_paths
from mgc_jax.data.sources.directory import (
    check_split_directories,
    read_directory,
    skip_files_outside_genres,
)
from tests.support.corpora import get_genres, get_genres_by_path
from tests.support.files import create_empty_files


def test_read_directory_finds_audio_at_any_depth(tmp_path):
    expected = {"jazz/a.MP3": "jazz", "jazz/x/[y]/b.flac": "jazz", "演歌/c d.m4a": "演歌"}
    assert get_genres_by_path(read_directory(create_empty_files(tmp_path, *expected))) == expected


def test_read_directory_ignores_other_files_and_link_cycles(tmp_path):
    create_empty_files(tmp_path, "jazz/a.mp3", "pop/b.mp3", "jazz/list.m3u", "jazz/cover.jpg")
    create_empty_files(tmp_path, "jazz/._a.mp3", "__MACOSX/jazz/a.mp3", ".git/a.wav", "art/a.png")
    (tmp_path / "jazz/loop").symlink_to(tmp_path)
    corpus = read_directory(tmp_path)
    assert get_genres_by_path(corpus) == {"jazz/a.mp3": "jazz", "pop/b.mp3": "pop"}
    assert corpus.skipped == []


def test_read_directory_skips_wrapper_directories(tmp_path):
    create_empty_files(tmp_path, "Data/all/pop/a.wav", "Data/all/rock/b.wav", "Data/art/pop/a.png")
    assert get_genres(read_directory(tmp_path)) == {"pop", "rock"}


def test_file_beside_wrapper_directory_is_skipped(tmp_path):
    create_empty_files(tmp_path, "all/pop/a.wav", "all/rock/b.wav", "stray.mp3")
    corpus = skip_files_outside_genres(read_directory(tmp_path))
    assert get_genres(corpus) == {"pop", "rock"}
    assert [file.path for file in corpus.skipped] == ["stray.mp3"]


@pytest.mark.parametrize("name", ["validation", "Valid", "val", "validation_set"])
def test_read_directory_reads_split_directories(tmp_path, name):
    create_empty_files(tmp_path, "train/pop/a.wav", f"{name}/pop/Night train.wav", "test/ska/c.wav")
    genres = {track.part: track.genre for track in read_directory(tmp_path).tracks}
    assert genres == {"train": "pop", "validation": "pop", "test": "ska"}


def test_check_split_directories_rejects_other_directory(tmp_path):
    create_empty_files(tmp_path, "train/pop/a.wav", "train/ska/b.wav", "unlabeled/c.wav")
    with pytest.raises(UserError, match="not unlabeled"):
        check_split_directories(read_directory(tmp_path))


@pytest.fixture
def partly_forbidden_directory(tmp_path, monkeypatch):
    """Permission bits would have no effect on a test that runs as root."""
    create_empty_files(tmp_path, "pop/a.wav", "rock/b.wav", "ska/c.wav", "lost+found/d.wav")
    iterdir = Path.iterdir

    def iterate_if_permitted(directory):
        if directory.name in ("rock", "lost+found"):
            raise PermissionError
        return iterdir(directory)

    monkeypatch.setattr(Path, "iterdir", iterate_if_permitted)
    return tmp_path


def test_read_directory_rejects_unreadable_directory(partly_forbidden_directory):
    with pytest.raises(UserError, match=re.escape(str(partly_forbidden_directory / "rock"))):
        read_directory(partly_forbidden_directory)


def test_expand_paths_lists_unreadable_directory(partly_forbidden_directory):
    names = [Path(path).name for path in expand_paths([partly_forbidden_directory])]
    assert names == ["a.wav", "rock", "c.wav"]
