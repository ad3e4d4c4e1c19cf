import pytest

from mgc_jax import UserError
from mgc_jax.data.sources.file_lookup import resolve_file_names
from tests.support.files import create_empty_files

PATH = "m/jazz/e\u0301 1.mp3"


@pytest.fixture
def manifest_path(tmp_path):
    return create_empty_files(tmp_path, PATH, "m/jazz/2.mp3", "m/rock/2.mp3") / "list.csv"


@pytest.mark.parametrize(
    "name",
    [
        "m/jazz/\u00e9 1.mp3",
        "\u00e9 1.mp3",
        "\u00e9 1",
        "Jazz\\\u00c9 1.MP3",
        "D:\\Music\\m\\jazz\\\u00e9 1.mp3",
        "file:///Users/ada/m/jazz/%C3%A9%201.mp3",
        "Macintosh HD:Users:ada:m:jazz:\u00e9 1.mp3",
    ],
)
def test_resolve_file_names_finds_file(manifest_path, name):
    assert resolve_file_names([name], manifest_path) == {name: PATH}


def test_resolve_file_names_does_not_substitute_other_directory(manifest_path):
    name = "m/rock/e\u0301 1.mp3"
    assert resolve_file_names([name], manifest_path) == {name: name}


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["2.mp3"], "m/jazz/2.mp3, m/rock/2.mp3"),
        (["/a/m/jazz/2.mp3", "/b/m/jazz/2.mp3"], "/a/m/jazz/2.mp3 and /b/m/jazz/2.mp3"),
    ],
)
def test_resolve_file_names_rejects_ambiguous_name(manifest_path, names, pattern):
    with pytest.raises(UserError, match=pattern):
        resolve_file_names(names, manifest_path)
