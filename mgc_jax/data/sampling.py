"""Which segments each training step takes: a pure function of the seed and the epoch."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mgc_jax.data.blocks import Batches
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.labels import encode_labels
from mgc_jax.data.splits import Split
from mgc_jax.features.segments import find_segment_runs, pack_windows, unpack_windows


class Examples(NamedTuple):
    windows: np.ndarray  # [variants, segments, 3]. Variant 0 is the recording.
    labels: np.ndarray  # [segments]
    crop_ranges: np.ndarray  # [variants, segments, 2]: the first and last start within its music.

    def sample_epoch(
        self,
        shape: tuple[int, int],
        seed: int,
        epoch: int,
        *,
        balance: bool = False,
        crop: bool = False,
    ) -> Batches:
        """Return shuffled segments, each in a random variant.

        Args:
            shape: `(steps, batch_size)`. If it exceeds the segments, their order repeats.
            balance: sample with replacement instead, so that each class is equally likely.
            crop: start each segment anywhere in the continuous music that it is part of.
        """
        order_rng = np.random.default_rng([seed, epoch])
        variant_rng = np.random.default_rng([seed, epoch, 1])
        indices = np.resize(order_rng.permutation(len(self.labels)), shape)
        if balance:
            weights = 1 / np.bincount(self.labels)[self.labels]
            indices = order_rng.choice(len(weights), shape, p=weights / weights.sum())
        variants = variant_rng.choice(len(self.windows), shape)
        windows = self.windows[variants, indices]
        if crop:
            offsets, lengths, _ = unpack_windows(windows)
            min_starts, max_starts = np.moveaxis(self.crop_ranges[variants, indices], -1, 0)
            starts = variant_rng.integers(min_starts, max_starts, endpoint=True)
            windows = pack_windows(offsets, lengths, starts)
        return Batches(windows, self.labels[indices])

    def concatenate(self, other: Self, selected_mask: np.ndarray) -> Self:
        """Append the selected segments of `other`, whose recordings stand in for each variant."""
        windows, crop_ranges = (
            np.hstack([array, other_array[:, selected_mask].repeat(len(array), axis=0)])
            for array, other_array in [
                (self.windows, other.windows),
                (self.crop_ranges, other.crop_ranges),
            ]
        )
        return type(self)(windows, np.append(self.labels, other.labels[selected_mask]), crop_ranges)


def select_training_variants(
    dataset: Dataset, split: Split, augmentations: Sequence[str]
) -> np.ndarray:
    """Return a mask `[variants, tracks]` of what is read. Only training tracks are augmented."""
    selected_mask = np.zeros(dataset.variant_frame_counts.shape, bool)
    selected_mask[0, split.get_track_indices("train", "validation")] = True
    variants = _get_variant_indices(dataset, augmentations)
    selected_mask[np.ix_(variants, split.get_track_indices("train"))] = True
    return selected_mask


def create_examples(
    dataset: Dataset,
    split: Split,
    segment_frames: int,
    augmentations: Sequence[str],
    offsets: np.ndarray,
) -> tuple[Examples, Examples]:
    """Return the training and validation examples.

    Args:
        offsets: the position of each `[variants, tracks]` in the loader's storage.
    """
    lengths = dataset.variant_frame_counts
    labels = encode_labels((track.genre for track in dataset.tracks), split.genres).astype(np.int32)

    def create_split_examples(split_name: str, variants: list[int]) -> Examples:
        tracks, starts = split.segments[split_name].T
        variant_frame_counts = lengths[np.ix_(variants, tracks)]

        def scale_starts(starts: np.ndarray) -> np.ndarray:
            """A time-stretched variant's segments start at the same points in the music."""
            max_starts = np.maximum(variant_frame_counts - segment_frames, 0)
            return np.minimum(starts * variant_frame_counts // lengths[0, tracks], max_starts)

        run_bounds = find_segment_runs(split.segments[split_name], lengths[0], segment_frames)
        return Examples(
            pack_windows(
                offsets[np.ix_(variants, tracks)], variant_frame_counts, scale_starts(starts)
            ),
            labels[tracks],
            np.stack(list(map(scale_starts, run_bounds)), axis=-1).astype(np.int32),
        )

    train_variants = [0, *_get_variant_indices(dataset, augmentations)]
    return create_split_examples("train", train_variants), create_split_examples("validation", [0])


def _get_variant_indices(dataset: Dataset, augmentations: Sequence[str]) -> list[int]:
    return [1 + dataset.manifest.augmentations.index(name) for name in augmentations]
