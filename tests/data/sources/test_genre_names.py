import pytest

from mgc_jax.data.sources.genre_names import parse_genre, resembles_genre


@pytest.mark.parametrize(
    ("field", "expected_genre"),
    [
        ("Jazz, Funk", "Jazz"),
        ("Electronic, Drum & Bass", "Electronic"),
        ("Rock, Folk, World, & Country", "Rock"),
        ("Folk, World, & Country", "Folk, World, & Country"),
        ("Folk, World & Country, Pop", "Folk, World & Country"),
        ("Unknown; Funk", "Funk"),
        ("blues;rock", "blues"),
        ("['jazz', 'rock']", "jazz"),
        ("[]", ""),
        ("#N/A", ""),
        ("0", "0"),
    ],
)
def test_parse_genre_returns_first_genre(field, expected_genre):
    assert parse_genre(field) == expected_genre


def test_resembles_genre_accepts_only_genres():
    genres = ["Hip-Hop", "03_hip_hop", "R&B", "Drum & Bass", "Synthwave", "Rock alternatif"]
    assert list(filter(resembles_genre, [*genres, "Low Tide", "House of Cards", "1970s"])) == genres
