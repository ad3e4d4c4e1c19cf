import pytest

from mgc_jax import UserError
from mgc_jax.data.preparation.prepare import prepare_dataset
from tests.support.corpora import SMALL_FEATURES
from tests.support.files import create_empty_files


def test_excess_of_skipped_files_is_rejected(small_corpus):
    create_empty_files(small_corpus, "dub/a.mp3", "dub/b.mp3", "dub/c.mp3")
    with pytest.raises(UserError, match=r"11% .* 10%.* dub/a\.mp3"):
        prepare_dataset(small_corpus, SMALL_FEATURES)


def test_genre_without_usable_track_is_rejected(small_corpus):
    create_empty_files(small_corpus, "polka/a.mp3")
    with pytest.raises(UserError, match=r"in polka\."):
        prepare_dataset(small_corpus, SMALL_FEATURES)


def test_missing_files_are_rejected_before_decoding(tmp_path, decoded_paths):
    (tmp_path / "list.csv").write_text("path,genre\na.mp3,dub\nb.mp3,ska\n")
    with pytest.raises(UserError, match=r"2 of the 2 files .*/a\.mp3"):
        prepare_dataset(tmp_path / "list.csv", SMALL_FEATURES)
    assert decoded_paths == []


def test_excess_of_genres_is_rejected_before_decoding(tmp_path, decoded_paths):
    rows = (f"{genre}-{index}.mp3,{genre}\n" for genre in range(1001) for index in range(3))
    (tmp_path / "list.csv").write_text("path,genre\n" + "".join(rows))
    with pytest.raises(UserError, match=r"1001 genres.* 1000"):
        prepare_dataset(tmp_path / "list.csv", SMALL_FEATURES)
    assert decoded_paths == []
