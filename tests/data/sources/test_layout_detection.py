"""Choosing between directory names and tags, through `read_corpus`."""

import pytest

from mgc_jax import UserError
from mgc_jax.audio.container import AudioMetadata
from mgc_jax.data.sources import layout_detection, tags
from mgc_jax.data.sources.resolve import read_corpus
from tests.support.corpora import get_genres, get_genres_by_path, write_tagged_files
from tests.support.files import create_empty_files

GENRES_BY_ARTIST = {"AC/DC": "Rock", "Miles Davis": "Jazz", "The Émiles": "rock "}
TAG_GENRES = {"Rock", "Jazz"}
ALBUM_PATHS = ["Can/Tago Mago/1.mp3", "Neu!/75/1.mp3"]


def write_library(root, template="{artist}/Album"):
    """Write a file for each artist, in the directory that `template` gives."""
    tags_by_path = {}
    for index, (artist, genre) in enumerate(GENRES_BY_ARTIST.items()):
        directory = template.format(artist=artist.replace("/", "_"))
        tags_by_path[f"{directory}/{index}.mp3"] = {"artist": artist, "genre": genre}
    return write_tagged_files(root, tags_by_path)


@pytest.mark.parametrize(
    "template", ["{artist}/Album", "iTunes/Music/{artist}/Album", "{artist} - Album (1959)"]
)
def test_artist_directories_select_tags(tmp_path, capsys, template):
    assert get_genres(read_corpus(write_library(tmp_path, template))) == TAG_GENRES
    assert "corpus.genres_from=folders" in capsys.readouterr().err


def test_flat_directory_selects_tags(tmp_path, capsys):
    assert get_genres(read_corpus(write_library(tmp_path, "."))) == TAG_GENRES
    assert "tags" in capsys.readouterr().err


@pytest.mark.parametrize("names", [("FLAC", "MP3"), ("A", "B"), ("Music", "Music", "Voice Memos")])
def test_generic_directories_select_tags(tmp_path, names):
    for index, name in enumerate(names):
        write_library(tmp_path, f"{name}/{{artist}}/Album {index}")
    assert get_genres(read_corpus(tmp_path)) == TAG_GENRES


def test_album_directories_without_artist_tags_select_tags(tmp_path):
    write_tagged_files(tmp_path, {path: {"genre": "Rock"} for path in ALBUM_PATHS})
    assert get_genres(read_corpus(tmp_path)) == {"Rock"}


@pytest.fixture
def genre_directories(tmp_path):
    write_library(tmp_path, "Deep House/{artist}")
    return write_library(tmp_path, "indie_pop/{artist}")


def test_genre_directories_have_priority_over_tags(genre_directories):
    assert get_genres(read_corpus(genre_directories)) == {"Deep House", "indie_pop"}


def test_genres_from_forces_tags(genre_directories):
    assert get_genres(read_corpus(genre_directories, "tags")) == TAG_GENRES


def test_genres_from_forces_directories(tmp_path):
    corpus = read_corpus(write_library(tmp_path), "folders")
    assert get_genres(corpus) == {"AC_DC", "Miles Davis", "The Émiles"}


def test_artist_named_train_is_not_a_split(tmp_path):
    write_library(tmp_path)
    write_tagged_files(tmp_path, {"Train/Album/1.mp3": {"artist": "Train", "genre": "Pop"}})
    assert [track.part for track in read_corpus(tmp_path).tracks] == [""] * 4


def test_artist_directories_without_genre_tags_are_rejected(tmp_path):
    write_tagged_files(tmp_path, {f"{name}/a.flac": {"artist": name} for name in ("Can", "Neu!")})
    with pytest.raises(UserError, match="genre tag"):
        read_corpus(tmp_path)


@pytest.fixture
def create_files(tmp_path, monkeypatch):
    """Create empty files from `PATH[|GENRE[|ARTIST]]`, and mock their tags, which is faster."""
    metadata_by_path = {}

    def create_tagged_files(entries):
        for entry in entries:
            path, genre, artist, *_ = [*entry.split("|"), "", ""]
            create_empty_files(tmp_path, path)
            metadata_by_path[tmp_path / path] = AudioMetadata(artist, "", genre, 1)
        return tmp_path

    for module in layout_detection, tags:
        monkeypatch.setattr(
            module, "read_metadata", lambda paths: [*map(metadata_by_path.get, paths)]
        )
    return create_tagged_files


@pytest.mark.parametrize(
    "directories",
    [
        ("Compilations/Mix", "Various Artists/Mix"),
        ("2021", "2022"),
        ("Blue Hours", "House of Cards"),
        ("1970s/Ada/Album", "1980s/Bo/Album"),
        ("Daft Punk", "Kid Rock"),
    ],
)
def test_directories_that_are_not_genres_select_tags(create_files, directories):
    entries = [f"{directories[0]}/a.mp3|Jazz|Daft Punk", f"{directories[1]}/b.mp3|Rock|Kid Rock"]
    assert get_genres(read_corpus(create_files(entries))) == TAG_GENRES


@pytest.mark.parametrize(
    "entries",
    [
        ["warm/a.wav", "cold/b.wav", "features.csv"],
        ["0/a.wav", "1/b.wav"],
        ["80s/a.wav", "90s/b.wav"],
        ["music/a.wav", "speech/b.wav"],
        ["warm/wav/a.wav", "cold/wav/b.wav"],
        ["warm/Ada/a.wav||Ada", "cold/Bo/b.wav||Bo"],
        ["Jazz/Ada/Album/a.mp3", "Melodic Death Metal/Bo/Album/b.mp3", "Gqom/Cy/Album/c.mp3"],
        ["Gqom/Ada/a.mp3|gqom", "Kuduro/Bo/b.mp3|kuduro"],
    ],
)
def test_label_directories_are_genres(create_files, entries):
    expected = {entry.partition("/")[0] for entry in entries if "/" in entry}
    assert get_genres(read_corpus(create_files(entries))) == expected


@pytest.mark.parametrize(
    ("entries", "pattern"),
    [
        (ALBUM_PATHS, "Can, Neu!"),
        (["jazz/Ada/a.mp3", "jazz/Bo/b.mp3"], "genre jazz"),
        (["Ada/image.flac", "Ada/image.cue", "Bo/image.flac", "Bo/image.CUE"], r"\.cue"),
        (["00/1.mp3", "01/2.mp3", "genres.tsv"], r"genres\.tsv"),
        (["fold1/1.mp3", "fold2/2.mp3"], "fold1, fold2"),
        (["2021/1.mp3", "2022/2.mp3"], "2021, 2022"),
        (["A/Ada/1.mp3||Ada", "B/Bo/2.mp3||Bo"], "A, B"),
        (["test/jazz/1.mp3|Jazz", "validation/rock/2.mp3|Rock"], "test, validation"),
        (["jazz/1.mp3", "rock/2.mp3", "test/rock/3.mp3"], r"\(test\)"),
    ],
)
def test_directories_that_are_not_genres_are_rejected_unless_forced(create_files, entries, pattern):
    root = create_files(entries)
    with pytest.raises(UserError, match=f"{pattern}.*corpus.genres_from=folders"):
        read_corpus(root)
    assert len(get_genres(read_corpus(root, "folders"))) > 1


def test_other_directories_among_genres_use_tags(create_files):
    entries = ["jazz/a.mp3|Bop", "jazz/b.mp3", "rock/c.mp3", "ska/d.mp3", "Unsorted/e.mp3"]
    corpus = read_corpus(create_files([*entries, "Compilations/f.mp3|jazz", "Ada/g.mp3|Dub|Ada"]))
    assert get_genres(corpus) == {"jazz", "rock", "ska", "Dub"}
    assert get_genres_by_path(corpus)["Compilations/f.mp3"] == "jazz"
    assert corpus.unlabeled == ["Unsorted/e.mp3"]
