"""Writing audio files."""

from pathlib import Path

import av
import numpy as np


def write_audio(path: Path, samples: np.ndarray, *, sample_rate: int = 22_050, **tags: str) -> None:
    """Encode float32 `[samples]` or `[2, samples]` in the format of the suffix of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = np.atleast_2d(samples)
    layout = "mono" if len(channels) == 1 else "stereo"
    with av.open(f"file:{path}", "w") as container:
        container.metadata.update(tags)
        codec = "flac" if path.suffix == ".flac" else container.default_audio_codec
        stream = container.add_stream(codec, rate=sample_rate, layout=layout)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = sample_rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
