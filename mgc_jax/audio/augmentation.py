"""The four waveform augmentations of Pushparajan et al. 2026, on streams of mono samples.

The paper gives no strengths. Each variant samples its own, seeded by the recording's hash.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain

import av
import av.filter
import numpy as np
import soxr

from mgc_jax.audio import WAVEFORM_AUGMENTATIONS
from mgc_jax.audio.source import AudioSource

type Blocks = Iterable[np.ndarray]


def augment_waveform(
    name: str, blocks: Blocks, sample_rate: int, original: AudioSource
) -> Iterator[np.ndarray]:
    """Yield `blocks` with one augmentation applied.

    Args:
        name: one of `WAVEFORM_AUGMENTATIONS`.
        blocks: mono float32 samples at `sample_rate` Hz.
        original: a finished pass over the same audio, for its hash and peak.
    """
    rng = np.random.default_rng([int(original.stream_hash, 16), WAVEFORM_AUGMENTATIONS.index(name)])
    sign = rng.choice([-1, 1])
    match name:
        case "stretch":
            return _apply_filter(
                blocks, sample_rate, "atempo", tempo=rng.uniform(1.05, 1.2) ** sign
            )
        case "pitch":
            return _shift_pitch(blocks, sample_rate, semitones=sign * rng.uniform(0.5, 2))
        case "noise":
            return _add_noise(blocks, rng.uniform(20, 40), rng)
        case _:  # Compression, with a threshold 20 to 30 dB under the peak.
            return _apply_filter(
                (block / np.float32(original.peak) for block in blocks),
                sample_rate,
                "acompressor",
                threshold=10 ** (-rng.uniform(20, 30) / 20),
                ratio=rng.uniform(2, 6),
            )


def _shift_pitch(blocks: Blocks, sample_rate: int, semitones: float) -> Iterator[np.ndarray]:
    """Time-stretch, and then resample back to the original duration."""
    ratio = 2 ** (semitones / 12)
    resampler = soxr.ResampleStream(sample_rate * ratio, sample_rate, 1)
    stretched_blocks = _apply_filter(blocks, sample_rate, "atempo", tempo=1 / ratio)
    yield from map(resampler.resample_chunk, stretched_blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _add_noise(blocks: Blocks, snr_db: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Add white noise, `snr_db` below the RMS level of each block."""
    for block in filter(len, blocks):
        noise_level = np.sqrt(np.square(block).mean()) * 10 ** (-snr_db / 20)
        yield block + np.float32(noise_level) * rng.standard_normal(len(block), np.float32)


def _apply_filter(
    blocks: Blocks, sample_rate: int, filter_name: str, **options: float
) -> Iterator[np.ndarray]:
    """Pass `blocks` through one of FFmpeg's audio filters."""
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=sample_rate, format="flt", layout="mono", time_base=Fraction(1, sample_rate)
        ),
        graph.add(filter_name, ":".join(f"{key}={value}" for key, value in options.items())),
        graph.add("aformat", "sample_fmts=flt"),
        graph.add("abuffersink"),
    ).configure()
    for input_frame in chain(_convert_to_frames(blocks, sample_rate), [None]):
        graph.push(input_frame)
        outputs = []
        with suppress(av.BlockingIOError, av.EOFError):
            while isinstance(output_frame := graph.pull(), av.AudioFrame):
                outputs.append(output_frame.to_ndarray()[0])
        if outputs:
            yield np.concatenate(outputs)


def _convert_to_frames(blocks: Blocks, sample_rate: int) -> Iterator[av.AudioFrame]:
    for block in filter(len, blocks):
        frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
        frame.sample_rate = sample_rate
        yield frame
