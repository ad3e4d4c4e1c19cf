from mgc_jax.config import CorpusConfig
from mgc_jax.data.labels import encode_labels, find_unmatched_merges, get_merged_genres

CONFIG = CorpusConfig(merge_genres=(("Rock", "alt. rock", "Alternative Rock", "Rokc"),))
GENRES = {"Jazz", "Alt. Rock", "Alternative Rock"}


def test_encode_labels_ignores_spelling_and_marks_unknown_genres():
    assert encode_labels(["rock ", "Jazz", "Ska"], ["Jazz", "Rock"]).tolist() == [1, 0, -1]


def test_merged_genres_take_first_name_of_group():
    expected = {"Jazz": "Jazz", "Alt. Rock": "Rock", "Alternative Rock": "Rock"}
    assert get_merged_genres(GENRES, CONFIG) == expected


def test_find_unmatched_merges_ignores_target_name():
    assert find_unmatched_merges(GENRES, CONFIG) == ["Rokc"]
