import pytest

from mgc_jax.utils.text import format_duration, format_list, normalize_genre


@pytest.mark.parametrize(
    ("seconds", "expected"), [(0, "0:00"), (59.6, "1:00"), (187, "3:07"), (3727, "1:02:07")]
)
def test_format_duration_rounds_to_seconds(seconds, expected):
    assert format_duration(seconds) == expected


@pytest.mark.parametrize(("max_count", "expected"), [(3, "a, b, c"), (2, "a, b and 1 more")])
def test_format_list_counts_omitted_names(max_count, expected):
    assert format_list(["a", "b", "c"], max_count) == expected


def test_normalize_genre_ignores_case_spacing_and_composition():
    assert normalize_genre(" Heavy  ME\u0301TAL ") == "heavy métal"
