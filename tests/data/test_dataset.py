import pytest
from msgspec.structs import replace

from tests.support.track_tables import create_dataset, create_track

TRACK = create_track(0, "a", "Ada")


def test_fingerprint_ignores_decoded_audio_hash():
    """Decoders round differently between platforms."""
    other_track = replace(TRACK, audio_hash="0")
    assert create_dataset([other_track]).fingerprint == create_dataset([TRACK]).fingerprint


@pytest.mark.parametrize("field", ["path", "genre", "artist", "split_name", "stream_hash"])
def test_fingerprint_depends_on_track_field(field):
    other_track = replace(TRACK, **{field: "test"})
    assert create_dataset([other_track]).fingerprint != create_dataset([TRACK]).fingerprint
