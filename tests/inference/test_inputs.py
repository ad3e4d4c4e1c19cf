import io

import numpy as np
import pytest

from mgc_jax import UserError
from mgc_jax.inference.inputs import normalize_inputs
from tests.support.files import create_empty_files


def test_normalize_inputs_flattens_directories_in_order(tmp_path):
    create_empty_files(tmp_path, "album/2.mp3", "album/1.flac", "album/cover.jpg")
    sources = normalize_inputs(["z.mp3", [tmp_path / "album"], np.array(["a.mp3"])], None)
    album_paths = [str(tmp_path / "album" / name) for name in ("1.flac", "2.mp3")]
    assert sources == ["z.mp3", *album_paths, "a.mp3"]


@pytest.mark.parametrize(
    ("inputs", "sample_rate", "pattern"),
    [
        (np.zeros(9000), None, r"sample_rate.*None"),
        (np.zeros(9000), 44.1, r"sample_rate.*44\.1"),
        (np.zeros((32, 9000)), 22_050, r"\(32, 9000\)"),
        (np.zeros(9000, complex), 22_050, "complex128"),
        (b"RIFF", None, "bytes"),
        (io.BytesIO(b"RIFF"), None, "BytesIO"),
        ({"array": np.zeros(9000)}, None, "dict"),
        ([None], None, "NoneType"),
    ],
)
def test_normalize_inputs_rejects_invalid_audio(inputs, sample_rate, pattern):
    with pytest.raises(UserError, match=pattern):
        normalize_inputs(inputs, sample_rate)
