"""From audio to frames: the one feature path, for both preparation and prediction."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mgc_jax.audio.augmentation import augment_waveform
from mgc_jax.audio.errors import DecodeError, DecodeFailure
from mgc_jax.audio.file_source import FileSource
from mgc_jax.audio.source import AudioSource
from mgc_jax.audio.worker_pool import map_files
from mgc_jax.errors import UserError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frame_buffer import DiskFrames, Frames, concatenate_chunks
from mgc_jax.features.landmarks import extract_landmarks
from mgc_jax.features.music_detection import Interval, find_non_music_intervals
from mgc_jax.features.perceptual_hash import compute_perceptual_hash
from mgc_jax.storage.atomic import reserve_temporary_path
from mgc_jax.storage.cache import get_cache_directory
from mgc_jax.storage.paths import PathLike

_SILENCE_PEAK = 1e-4  # -80 dBFS, just above the dither of a 16-bit file.


@dataclass(frozen=True)
class ExtractedFeatures:
    """A track's frames, with the attributes of its `AudioSource`."""

    frames: Frames
    augmented_variants: Sequence[Frames]  # One for each requested augmentation, unless silent.
    seconds: float
    is_silent: bool
    artist: str
    album_artist: str
    title: str
    album: str
    audio_hash: str
    stream_hash: str
    non_music_intervals: tuple[Interval, ...]
    perceptual_hash: str  # These two are empty unless they were requested.
    landmarks: bytes


type ExtractionResult = ExtractedFeatures | DecodeFailure


def extract_features(
    audio: Path | AudioSource,
    config: FeatureConfig,
    max_seconds: float = 0.0,
    augmentations: Sequence[str] = (),
    spill_directory: Path | None = None,
    *,
    with_fingerprints: bool = False,
) -> ExtractionResult:
    """Return the features of `audio`, computed in this process.

    Args:
        max_seconds: the duration to take from the middle of a file, or 0 for all of it.
        augmentations: the names of waveform augmentations, each of which gives a variant.
        spill_directory: where a long track's frames go. By default they stay in memory.
        with_fingerprints: also read the tags, and compute what duplicate detection needs.
    """
    sample_rate = config.sample_rate

    def open_source() -> AudioSource:
        if isinstance(audio, AudioSource):
            return audio
        return FileSource(audio, max_seconds, with_tags=with_fingerprints)

    def compute_frames(blocks: Iterable[np.ndarray]) -> Frames:
        chunks = config.frontend.extract(blocks, config)
        frames = concatenate_chunks(chunks, config.dtype, spill_directory)
        if frames.shape[1:] != (config.feature_dim,):
            raise UserError(
                f"The front end {config.kind} gave frames of shape {frames.shape[1:]}, but its "
                f"get_feature_dim is {config.feature_dim}."
            )
        return frames

    def compute_variant(name: str) -> Frames:
        blocks = open_source().iter_blocks(sample_rate)  # Decoding again bounds memory.
        return compute_frames(augment_waveform(name, blocks, sample_rate, source))

    source = open_source()
    try:
        frames = compute_frames(source.iter_blocks(sample_rate))
        is_silent = source.peak < _SILENCE_PEAK
        variants = [] if is_silent else list(map(compute_variant, augmentations))
    except DecodeError as error:
        return error.failure
    except OSError as error:
        detail = f"its frames do not fit in {get_cache_directory()}: {error.strerror}"
        return DecodeFailure.from_io_error(detail)
    return ExtractedFeatures(
        frames=frames,
        augmented_variants=variants,
        seconds=source.seconds,
        is_silent=is_silent,
        artist=source.artist,
        album_artist=source.album_artist,
        title=source.title,
        album=source.album,
        audio_hash=source.audio_hash,
        stream_hash=source.stream_hash,
        non_music_intervals=find_non_music_intervals(frames, config),
        perceptual_hash=compute_perceptual_hash(frames, config) if with_fingerprints else "",
        landmarks=extract_landmarks(frames, config).tobytes() if with_fingerprints else b"",
    )


def extract_features_parallel(
    paths: Sequence[PathLike],
    config: FeatureConfig,
    max_seconds: float = 0.0,
    augmentations: Sequence[str] = (),
    *,
    with_fingerprints: bool = False,
) -> Generator[ExtractionResult]:
    """Yield `extract_features` of each of `paths` in order, computed in worker processes."""
    config.frontend.populate_cache(config)
    with reserve_temporary_path(get_cache_directory()) as spill_directory:
        extract_file = partial(
            extract_features,
            config=config,
            max_seconds=max_seconds,
            augmentations=augmentations,
            spill_directory=spill_directory,
            with_fingerprints=with_fingerprints,
        )
        with closing(map_files(extract_file, paths)) as results:
            for result in results:
                if isinstance(result, ExtractedFeatures):
                    for frames in result.frames, *result.augmented_variants:
                        if isinstance(frames, DiskFrames):
                            frames.open_and_unlink()
                yield result
