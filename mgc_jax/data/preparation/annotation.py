"""The fields of a dataset's tracks that depend on the corpus as a whole."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.path_hints import get_subdirectory
from mgc_jax.data.records import StoredTrack
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.features.landmarks import extract_landmarks, find_overlapping_tracks
from mgc_jax.features.music_detection import find_non_music_intervals
from mgc_jax.utils.graph import find_connected_components
from mgc_jax.utils.logging import create_progress_bar


def annotate_tracks(
    tracks: Sequence[StoredTrack], landmarks: Sequence[np.ndarray]
) -> list[StoredTrack]:
    """Return `tracks` with `overlap_id`, from each one's `landmarks`, and with `subdirectory`."""
    component_ids = find_connected_components(len(tracks), find_overlapping_tracks(landmarks))
    has_overlap = np.bincount(component_ids)[component_ids] > 1
    overlap_ids = np.where(has_overlap, 1 + component_ids, 0).tolist()
    return [
        msgspec.structs.replace(
            track, overlap_id=overlap_id, subdirectory=get_subdirectory(track.path, track.genre)
        )
        for track, overlap_id in zip(tracks, overlap_ids, strict=True)
    ]


def annotate_legacy_dataset(dataset: Dataset) -> Dataset:
    """Compute from its frames, in memory, what a dataset before format 4 does not store."""
    tracks, landmarks, features = [], [], dataset.features
    track_frames = ShardReader(dataset).iter_tracks(range(len(dataset.tracks)))
    with create_progress_bar() as bar:
        pairs = zip(dataset.tracks, track_frames, strict=True)
        for track, frames in bar.track(pairs, len(dataset.tracks), description="Analyzing"):
            intervals = find_non_music_intervals(frames, features)
            tracks.append(msgspec.structs.replace(track, non_music_intervals=intervals))
            landmarks.append(extract_landmarks(frames, features))
    return replace(dataset, tracks=annotate_tracks(tracks, landmarks))
