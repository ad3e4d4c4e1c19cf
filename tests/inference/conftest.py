import numpy as np
import pytest


@pytest.fixture(scope="session")
def mixed_genre_file(corpus, tmp_path_factory):
    """Six seconds of ambient, three of silence and six of techno, under a name with markup."""
    import soundfile

    from mgc_jax.audio.encoding import write_audio

    ambient, techno = (
        [soundfile.read(path, dtype="float32")[0] for path in sorted(corpus.glob(f"{name}/*"))[:2]]
        for name in ("ambient", "techno")
    )
    path = tmp_path_factory.mktemp("mixed") / "$x_$ <b>演.wav"
    write_audio(path, np.concatenate([*ambient, np.zeros(3 * 22_050, np.float32), *techno]))
    return path
