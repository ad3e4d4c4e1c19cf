"""Datasets that have only a table of tracks, for testing splits without any audio."""

from pathlib import Path

from msgspec.structs import replace

from mgc_jax.data.dataset import Dataset, DatasetManifest
from mgc_jax.data.records import StoredTrack
from mgc_jax.features.config import FeatureConfig
from mgc_jax.utils.hashing import hash_json

SEGMENT_FRAMES = 128  # Ten to a track.


def create_track(index, genre, artist="", split_name="", audio_id=None):
    """Return a 30 s track at `GENRE/INDEX`. Those with equal `audio_id` are exact duplicates."""
    audio_hash = hash_json(int(index if audio_id is None else audio_id))
    return StoredTrack(
        path=f"{genre}/{index}",
        genre=genre,
        artist=artist,
        split_name=split_name,
        frame_count=1290,
        seconds=30.0,
        audio_hash=audio_hash,
        stream_hash=audio_hash,
        perceptual_hash=audio_hash,
    )


def create_near_duplicate(original, index, rng, split_name=""):
    """Return `original` as if re-encoded: slightly longer, and with three hash bits flipped."""
    flipped_bits = sum(1 << int(bit) for bit in rng.permutation(64)[:3])
    return replace(
        create_track(index, original.genre, split_name=split_name),
        perceptual_hash=f"{int(original.perceptual_hash, 16) ^ flipped_bits:016x}",
        seconds=original.seconds + 0.1,
    )


def create_dataset(tracks, *, max_seconds=0.0, sampled_from=0):
    manifest = DatasetManifest("test", FeatureConfig(), [], [], max_seconds, sampled_from, [])
    return Dataset(Path(), manifest, list(tracks))


def get_field_values(dataset, split, split_name, field):
    return [getattr(dataset.tracks[index], field) for index in split.get_track_indices(split_name)]


# Each has 200 tracks in two genres. The second has 40 artists, with five tracks each.
DATASET_WITHOUT_ARTISTS = create_dataset(create_track(n, "ab"[n % 2]) for n in range(200))
DATASET_WITH_ARTISTS = create_dataset(
    create_track(n, "ab"[n % 2], f"artist {n % 40}") for n in range(200)
)
