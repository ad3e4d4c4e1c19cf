"""Encoding and decoding audio directly."""

import io

import av
import numpy as np

from tests.support.signals import generate_noise

SAMPLE_RATE = 22_050


def encode_headerless_mp3(seconds, bit_rate):
    options = {"write_xing": "0", "id3v2_version": "0"}
    with av.open(buffer := io.BytesIO(), "w", "mp3", options) as container:
        stream = container.add_stream("mp3", rate=SAMPLE_RATE, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(generate_noise(seconds)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


def read_samples(source):
    return np.concatenate(list(source.iter_blocks(SAMPLE_RATE)))
