import pytest

from mgc_jax.audio import metadata
from mgc_jax.data.sources.directory import read_directory
from mgc_jax.data.sources.tags import apply_tag_genres
from tests.support.corpora import write_tagged_files


def write_genre_tags(root, *genres):
    return write_tagged_files(root, {f"{n}.mp3": {"genre": tag} for n, tag in enumerate(genres)})


def read_tag_genres(root):
    return [track.genre for track in apply_tag_genres(read_directory(root)).tracks]


@pytest.mark.parametrize(
    ("tag", "expected_genre"),
    [
        ("Rock; Pop", "Rock"),
        ("Old-Time / Historic", "Old-Time / Historic"),
        ("R&amp;B", "R&amp;B"),
        ("(17)", "Rock"),  # Its number in ID3v1.
        ("Unknown", ""),
        ("", ""),
    ],
)
def test_apply_tag_genres_parses_tag(tmp_path, tag, expected_genre):
    assert read_tag_genres(write_genre_tags(tmp_path, tag, "Ska")) == [expected_genre, "Ska"]


def test_apply_tag_genres_uses_most_common_spelling(tmp_path):
    write_genre_tags(tmp_path, "HipHop", "Hip-Hop", "Hip-Hop")
    assert read_tag_genres(tmp_path) == ["Hip-Hop"] * 3


def test_apply_tag_genres_skips_undecodable_file(tmp_path):
    (write_genre_tags(tmp_path, "Ska") / "corrupt.mp3").write_text("not audio")
    corpus = apply_tag_genres(read_directory(tmp_path))
    assert [file.path for file in corpus.skipped] == ["corrupt.mp3"]


def test_tags_of_unchanged_files_are_cached(tmp_path, monkeypatch):
    read_tag_genres(write_genre_tags(tmp_path, "Dub", "Pop"))
    monkeypatch.delattr(metadata, "map_files")
    assert read_tag_genres(tmp_path) == ["Dub", "Pop"]


def test_tags_of_changed_file_are_read_again(tmp_path):
    read_tag_genres(write_genre_tags(tmp_path, "Dub", "Pop"))
    assert read_tag_genres(write_genre_tags(tmp_path, "Ska")) == ["Ska", "Pop"]
