import pytest

from mgc_jax.audio.discovery import find_audio_files
from tests.support.files import create_empty_files


@pytest.mark.parametrize(
    "name", ["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot", "$Recycle.Bin", "RECYCLER"]
)
def test_find_audio_files_ignores_system_directory(tmp_path, name):
    create_empty_files(tmp_path, f"{name}/a.mp3", f"Rock/{name}/b.mp3", "Rock/Recycler/c.mp3")
    assert list(find_audio_files(tmp_path)) == [tmp_path / "Rock/Recycler/c.mp3"]


def test_find_audio_files_selects_by_suffix(tmp_path):
    names = ["a.afc", "b.EC3", "c.eac3", "d.mpa", "e.sph"]
    create_empty_files(tmp_path, *names, "f.cue", "g.ts")
    assert [path.name for path in find_audio_files(tmp_path)] == names
