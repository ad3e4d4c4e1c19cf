"""Dividing a corpus into tasks, each of which becomes one shard and its manifest.

A manifest lists the files that its shard holds. So a task that has one is not run again, and a
file that any manifest lists is copied from that shard instead of being decoded.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from mgc_jax.data.dataset import DatasetManifest
from mgc_jax.data.records import Corpus, SkippedFile, StoredTrack, Track
from mgc_jax.data.shards import count_records, format_shard_name
from mgc_jax.features.config import FeatureConfig
from mgc_jax.storage.migrations import DATASET_FORMAT
from mgc_jax.storage.paths import FileSignature, get_file_signature
from mgc_jax.storage.serialization import decode_json
from mgc_jax.utils.hashing import hash_json

TRACKS_PER_SHARD = 256  # About 85 MB of 30 s clips.
_MAX_SHARDS = 200  # A reader keeps them all open.

type Signatures = Mapping[str, FileSignature | None]  # By a track's path.


@dataclass(frozen=True)
class DatasetSpec:
    """All the inputs of a dataset. `manifest` lists only the files skipped before decoding."""

    corpus: Corpus
    signatures: Signatures
    manifest: DatasetManifest

    @cached_property
    def cache_key(self) -> str:
        files = [
            ([track.path, track.genre, track.artist, track.part], self.signatures[track.path])
            for track in self.corpus.tracks
        ]
        settings = DATASET_FORMAT.encode(self.manifest), self.manifest.features.frontend.version
        return hash_json([str(self.corpus.root), files, *settings])


class ShardTask(msgspec.Struct, frozen=True):
    shard_name: str
    root: str
    features: FeatureConfig
    max_seconds: float
    augmentations: list[str]
    tracks: list[Track]
    source_hashes: list[str]  # Of each track's path, artist and signature; empty if it is missing.

    @property
    def settings_hash(self) -> str:
        """Equal for all tasks in which equal files give equal records."""
        features = msgspec.structs.astuple(self.features)
        settings = [self.root, features, self.max_seconds, self.augmentations]
        return hash_json([DATASET_FORMAT.version, self.features.frontend.version, *settings])

    @property
    def manifest_directory_name(self) -> str:
        return f".receipts-{self.settings_hash}"

    def get_manifest_path(self, dataset_directory: Path) -> Path:
        return dataset_directory / self.manifest_directory_name / f"{self.shard_name}.json"


class TrackLocation(NamedTuple):
    track: StoredTrack
    shard_path: Path
    record_offset: int
    landmarks: bytes


class ShardManifest(msgspec.Struct):
    """The schema of the hidden file that describes a finished shard."""

    shard_name: str = msgspec.field(name="shard")
    start_index: int = msgspec.field(name="first")  # Of its first track, within the dataset.
    size_bytes: int = msgspec.field(default=0, name="size")
    tracks: list[StoredTrack] = []
    landmarks: list[bytes] = []  # For each track, an array of `LANDMARK_DTYPE`.
    source_hashes: list[str] = msgspec.field(default_factory=list, name="origins")
    skipped: list[SkippedFile] = []
    transient_failures: list[str] = msgspec.field(default_factory=list, name="unread")

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return the manifest at `path`, or `None` unless both it and its shard are intact."""
        try:
            manifest = decode_json(path.read_bytes(), cls)
        except (FileNotFoundError, ValueError):
            return None
        signature = get_file_signature(path.parent.parent / manifest.shard_name)
        return manifest if signature and signature.size == manifest.size_bytes else None

    @property
    def record_count(self) -> int:
        return sum(map(_count_track_records, self.tracks))

    def locate_tracks(self, dataset_directory: Path) -> dict[str, TrackLocation]:
        """Return the location of each track by its source hash."""
        shard_path, record_offset, locations = dataset_directory / self.shard_name, 0, {}
        rows = zip(self.source_hashes, self.tracks, self.landmarks, strict=True)
        for source_hash, track, landmarks in rows:
            locations[source_hash] = TrackLocation(track, shard_path, record_offset, landmarks)
            record_offset += _count_track_records(track)
        return locations


def plan_shards(spec: DatasetSpec) -> list[ShardTask]:
    def hash_source(track: Track) -> str:
        signature = spec.signatures[track.path]
        return hash_json([track.path, track.artist, signature]) if signature else ""

    tracks, manifest = spec.corpus.tracks, spec.manifest
    shard_size = max(TRACKS_PER_SHARD, math.ceil(len(tracks) / _MAX_SHARDS))
    shards = [tracks[start : start + shard_size] for start in range(0, len(tracks), shard_size)]
    return [
        ShardTask(
            shard_name=format_shard_name(manifest.features, index, len(shards)),
            root=str(spec.corpus.root),
            features=manifest.features,
            max_seconds=manifest.max_seconds,
            augmentations=manifest.augmentations,
            tracks=shard_tracks,
            source_hashes=list(map(hash_source, shard_tracks)),
        )
        for index, shard_tracks in enumerate(shards)
    ]


def _count_track_records(track: StoredTrack) -> int:
    return sum(map(count_records, track.variant_frame_counts))
