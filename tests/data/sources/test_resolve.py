import pytest

from mgc_jax import UserError
from mgc_jax.data.records import Track
from mgc_jax.data.sources.resolve import read_corpus, resolve_source
from tests.support.corpora import get_genres
from tests.support.files import create_empty_files


def test_resolve_source_keeps_builtin_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert resolve_source("gtzan") == "gtzan"


def test_resolve_source_prefers_existing_path_to_builtin_name(tmp_path, monkeypatch):
    monkeypatch.chdir(create_empty_files(tmp_path, "gtzan/pop/a.wav"))
    assert resolve_source("gtzan") == str(tmp_path / "gtzan")


def test_read_corpus_unifies_genre_spellings(tmp_path):
    create_empty_files(tmp_path, "Rock/a.wav", "rock /b.wav", "caf\u00e9/c.wav", "cafe\u0301/d.wav")
    assert get_genres(read_corpus(tmp_path)) == {"Rock", "cafe\u0301"}


def test_read_corpus_lists_unlabeled_tracks(tmp_path, capsys):
    (tmp_path / "list.csv").write_text("path,genre\na.mp3,Rock\nb.mp3,rock \nc.mp3,\nd.mp3\n")
    corpus = read_corpus(tmp_path / "list.csv")
    assert corpus.tracks == [Track("a.mp3", "Rock"), Track("b.mp3", "Rock")]
    assert corpus.unlabeled == ["c.mp3", "d.mp3"]
    assert corpus.skipped == []
    assert "2 of 4 tracks" in capsys.readouterr().err


def test_read_corpus_skips_files_outside_genre_directories(tmp_path):
    corpus = read_corpus(create_empty_files(tmp_path, "pop/a.wav", "rock/b.wav", "stray.mp3"))
    assert [file.path for file in corpus.skipped] == ["stray.mp3"]
    assert corpus.unlabeled == []


def test_read_corpus_rejects_split_directory_as_genre(tmp_path):
    create_empty_files(tmp_path, "train/pop/a.wav", "train/ska/b.wav", "unlabeled/c.wav")
    with pytest.raises(UserError, match="not unlabeled"):
        read_corpus(tmp_path)


def test_read_corpus_rejects_spreadsheet(tmp_path):
    with pytest.raises(UserError, match=r"list\.xlsx.*CSV UTF-8"):
        read_corpus(create_empty_files(tmp_path, "list.xlsx") / "list.xlsx")
