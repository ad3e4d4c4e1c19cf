"""A dataset's division into training, validation and test segments, and its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.records import SPLIT_NAMES, SkippedFile, StoredTrack
from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import atomic_write
from mgc_jax.storage.migrations import migrate_split
from mgc_jax.utils.hashing import hash_json


@dataclass(frozen=True)
class Split:
    """One split, or one cross-validation fold.

    Attributes:
        protocol: `official`, `artist`, `track` or `segment`.
        genres: the label vocabulary.
        segments: by split name, rows of `(track index, start frame)`.
        pretraining_tracks: the indices of the tracks that the `--init` model has seen.
        refit_excluded_tracks: the validation tracks that share an artist with a test track.
    """

    protocol: str
    genres: list[str]
    segments: dict[str, np.ndarray]
    pretraining_tracks: Sequence[int] = ()
    refit_excluded_tracks: Sequence[int] = ()

    def get_track_indices(self, *split_names: str) -> np.ndarray:
        """Return the sorted indices of the tracks that have a segment in any of `split_names`."""
        indices = np.concatenate([self.segments[name][:, 0] for name in split_names])
        return np.flatnonzero(np.bincount(indices))

    def get_fitted_indices(self, has_refit: bool) -> np.ndarray:
        """Return the sorted indices of the tracks that the final model is trained on."""
        if not has_refit:
            return self.get_track_indices("train")
        indices = self.get_track_indices("train", "validation")
        return indices[~np.isin(indices, self.refit_excluded_tracks)]

    @property
    def fingerprint(self) -> str:
        return hash_json(
            [sha256(self.segments[name].tobytes()).hexdigest() for name in SPLIT_NAMES]
        )

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            "protocol": self.protocol,
            "genres": self.genres,
            "inherited": np.array(self.pretraining_tracks, int),
            "refit_excluded": np.array(self.refit_excluded_tracks, int),
            **self.segments,
        }
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path) as stored:
                arrays = migrate_split(stored)
            return cls(
                protocol=arrays["protocol"].item(),
                genres=arrays["genres"].tolist(),
                segments={name: arrays[name] for name in SPLIT_NAMES},
                pretraining_tracks=np.array(arrays["inherited"]).tolist(),
                refit_excluded_tracks=np.array(arrays["refit_excluded"]).tolist(),
            )
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise UserError(f"{path} is corrupt ({error}). Restore it from a backup.") from error


def find_excluded_duplicates(dataset: Dataset, split: Split) -> dict[int, int]:
    """Map each track that left an official split to the held-out track that it duplicates."""
    if split.protocol != "official":
        return {}
    recording_ids = dataset.groups.recording_ids.tolist()
    held_out_indices = split.get_track_indices("validation", "test").tolist()
    originals = {recording_ids[index]: index for index in held_out_indices}
    used_indices = set(split.get_track_indices(*SPLIT_NAMES).tolist())
    return {
        index: originals[recording_id]
        for index, recording_id in enumerate(recording_ids)
        if recording_id in originals
        and index not in used_indices
        and dataset.tracks[index].split_name
    }


def list_excluded_tracks(dataset: Dataset, split: Split) -> list[SkippedFile]:
    """Return the tracks of `dataset` that `split` does not use, each with the reason."""
    used_indices = set(split.get_track_indices(*SPLIT_NAMES).tolist())
    pretraining_indices = set(split.pretraining_tracks)
    originals = find_excluded_duplicates(dataset, split)

    def get_reason(index: int, track: StoredTrack) -> str:
        if not track.has_music:
            return "has no music"
        if index in originals:
            return f"a duplicate of the held-out track {dataset.tracks[originals[index]].path}"
        if split.protocol != "official":
            return f"its genre has too few groups to split by the {split.protocol} protocol"
        if not track.split_name:
            return "not in the official split"
        if index in pretraining_indices and track.genre in split.genres:
            return "the --init model has seen it, so it cannot be a test track"
        return "its genre is absent from training"

    return [
        SkippedFile(track.path, get_reason(index, track))
        for index, track in enumerate(dataset.tracks)
        if index not in used_indices
    ]
