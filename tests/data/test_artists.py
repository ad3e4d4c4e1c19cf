import pytest

from mgc_jax.data.artists import parse_artist_keys


@pytest.mark.parametrize(
    "credit",
    ["A K. Smith and the Band", "a k smith & The Band", "The Á K Smith And The Band (feat. X)"],
)
def test_parse_artist_keys_ignores_spelling(credit):
    assert parse_artist_keys(credit) >= {"aksmithandtheband", "aksmith"}


@pytest.mark.parametrize(
    ("credit", "other_credit", "expected_keys"),
    [
        ("Ada Lane", "Ada Lane & The Tides", {"adalane"}),
        ("Ada Lane, Bo Reed", "Bo Reed", {"boreed"}),
        ("Ada with Cy", "Ada/Dee", {"ada"}),
        ("Ada Lane & His Orchestra", "Bo Reed and his Orchestra", set()),
        ("Lane & Sons", "Reed & Sons", set()),
    ],
)
def test_joint_credits_share_only_artist_names(credit, other_credit, expected_keys):
    assert parse_artist_keys(credit) & parse_artist_keys(other_credit) == expected_keys


@pytest.mark.parametrize("credit", ["", " ", "Various Artists", "Unknown Artist"])
def test_parse_artist_keys_ignores_placeholders(credit):
    assert parse_artist_keys(credit) == set()


@pytest.mark.parametrize(
    "album_artist",
    [
        "Verschiedene Interpreten",
        "Multi-interprètes",
        "Vários Artistas",
        "VV.AA.",
        "Разные исполнители",
        "ヴァリアス・アーティスト",
        "Original Soundtrack",
        "Original Motion Picture Soundtrack",
    ],
)
def test_parse_artist_keys_ignores_compilation_credits(album_artist):
    assert parse_artist_keys(f"Ada; {album_artist}") == {"ada"}
