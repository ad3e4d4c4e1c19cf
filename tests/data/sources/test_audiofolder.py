import pytest

from mgc_jax.data.records import Track
from mgc_jax.data.sources.resolve import read_corpus
from tests.support.corpora import get_genres
from tests.support.files import create_empty_files

EXPECTED_TRACKS = [
    Track("data/test/b.mp3", "Rock", part="test"),
    Track("data/train/a.mp3", "Jazz", part="train"),
]


@pytest.fixture
def root(tmp_path):
    return create_empty_files(tmp_path, "data/train/a.mp3", "data/test/b.mp3", "data/test/c.mp3")


@pytest.mark.parametrize("source", [".", "metadata.csv"])
def test_read_corpus_reads_top_level_metadata(root, source):
    (root / "metadata.csv").write_text("file_name,label\ndata/train/a.mp3,Jazz\nb.mp3,Rock\n")
    assert read_corpus(root / source).tracks == EXPECTED_TRACKS


def test_read_corpus_reads_metadata_of_each_split(root):
    (root / "data/train/metadata.csv").write_text("file_name,label\na.mp3,Jazz\n")
    (root / "data/test/metadata.jsonl").write_text('{"file_name": "b.mp3", "genre": ["Rock"]}\n')
    corpus = read_corpus(root)
    assert corpus.tracks == EXPECTED_TRACKS
    assert corpus.unlabeled == ["data/test/c.mp3"]


@pytest.mark.parametrize(("column", "genres_from"), [("caption", "auto"), ("label", "folders")])
def test_read_corpus_ignores_inapplicable_metadata(tmp_path, column, genres_from):
    create_empty_files(tmp_path, "pop/a.mp3", "ska/b.mp3")
    (tmp_path / "metadata.csv").write_text(f"file_name,{column}\npop/a.mp3,x\nska/b.mp3,y\n")
    assert get_genres(read_corpus(tmp_path, genres_from)) == {"pop", "ska"}
