"""A prepared dataset: shards of frames, with a manifest and a table of their tracks."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from mgc_jax.data.grouping import TrackGroups, compute_track_groups
from mgc_jax.data.records import SkippedFile, StoredTrack
from mgc_jax.errors import UserError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.music_detection import compute_music_mask
from mgc_jax.features.segments import compute_segments
from mgc_jax.storage.atomic import atomic_write, write_json
from mgc_jax.storage.migrations import DATASET_FORMAT
from mgc_jax.storage.serialization import decode_json, encode_json
from mgc_jax.utils.hashing import hash_json

MANIFEST_FILE = "dataset.json"
_TRACKS_FILE = "tracks.jsonl"


class DatasetManifest(msgspec.Struct, frozen=True):
    """The schema of dataset.json."""

    name: str
    features: FeatureConfig
    skipped: list[SkippedFile]
    unlabeled: list[str] = msgspec.field(name="unlabelled")  # The paths that have no genre.
    max_seconds: float  # Taken from each track, or 0 for all of it.
    sampled_from: int  # The track count before subsampling, or 0 if there was none.
    augmentations: list[str]  # Those of variants 1, 2 and so on. Variant 0 is the recording.
    is_annotated: bool = msgspec.field(default=True, name="annotated")  # See `annotation`.


class CorruptDatasetError(UserError):
    @classmethod
    def from_cause(cls, path: Path, cause: Exception) -> Self:
        return cls(f"The dataset {path} is corrupt ({cause}). Delete it and prepare it again.")


@dataclass(frozen=True)
class Dataset:
    """A dataset's tables, in memory. It can be passed wherever a path is expected."""

    path: Path
    manifest: DatasetManifest = field(repr=False)
    tracks: list[StoredTrack] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    @staticmethod
    def exists_at(path: Path) -> bool:
        return (path / MANIFEST_FILE).is_file() and (path / _TRACKS_FILE).is_file()

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            record = DATASET_FORMAT.decode((path / MANIFEST_FILE).read_bytes(), path)
            lines = (path / _TRACKS_FILE).read_bytes().splitlines()
            tracks = [decode_json(line, StoredTrack) for line in lines]
            return cls(path, msgspec.convert(record, DatasetManifest), tracks)
        except (FileNotFoundError, ValueError) as error:
            raise CorruptDatasetError.from_cause(path, error) from error

    def write_tables(self) -> None:
        """Write the tracks and then the manifest, which marks the dataset as complete."""
        with atomic_write(self.path / _TRACKS_FILE) as path, path.open("w") as file:
            file.writelines(encode_json(track) + "\n" for track in self.tracks)
        write_json(self.path / MANIFEST_FILE, DATASET_FORMAT.encode(self.manifest))

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def features(self) -> FeatureConfig:
        return self.manifest.features

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the audio and its labels, but not of where or when they were prepared."""
        rows = [
            (track.path, track.genre, track.artist, track.split_name, track.stream_hash)
            for track in self.tracks
        ]
        max_seconds = self.manifest.max_seconds
        return hash_json([rows, max_seconds] if max_seconds else rows)

    @cached_property
    def groups(self) -> TrackGroups:
        return compute_track_groups(self.tracks)

    @cached_property
    def frame_counts(self) -> np.ndarray:
        """The frame count of each track."""
        return np.array([track.frame_count for track in self.tracks])

    @cached_property
    def variant_frame_counts(self) -> np.ndarray:
        """The frame counts of the recordings and their augmented variants, `[variants, tracks]`."""
        return np.array([track.variant_frame_counts for track in self.tracks]).T

    def list_music_segments(self, segment_frames: int) -> np.ndarray:
        """Return the segments that hold music, as rows of `(track index, start frame)`."""
        segments = compute_segments(self.frame_counts, segment_frames)
        bounds = np.searchsorted(segments[:, 0], np.arange(len(self.tracks) + 1))
        is_music = np.ones(len(segments), bool)
        for index, track in enumerate(self.tracks):
            if track.non_music_intervals:
                rows = slice(bounds[index], bounds[index + 1])
                is_music[rows] = compute_music_mask(
                    segments[rows, 1], segment_frames, track.frame_count, track.non_music_intervals
                )
        return segments[is_music]

    def redact_path(self, path: str) -> str:
        """Remove from a track's `path` the directories above all the music, for shared reports."""
        return path.removeprefix(self._external_prefix)

    @cached_property
    def _external_prefix(self) -> str:
        paths = [track.path for track in self.tracks if track.path.startswith(("/", "../"))]
        prefix = os.path.commonprefix(paths)  # noqa: RUF071 (some may be relative)
        return prefix[: prefix.rfind("/") + 1]
