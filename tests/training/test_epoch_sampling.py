"""The batches that an epoch trains on, and their division into blocks."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from mgc_jax.data.blocks import balance_block_steps
from mgc_jax.data.protocols import create_split
from mgc_jax.data.sampling import Examples, create_examples
from tests.support.track_tables import DATASET_WITHOUT_ARTISTS, create_dataset


def create_train_examples(**track_fields):
    """Return the examples of identical tracks, for segments of 32 frames."""
    tracks = DATASET_WITHOUT_ARTISTS.tracks[:10]
    dataset = create_dataset(replace(track, **track_fields) for track in tracks)
    return create_examples(dataset, create_split(dataset, 32), 32, [], np.zeros((1, 10), int))


@pytest.mark.parametrize(
    ("frame_count", "non_music_intervals", "starts"),
    [
        (40, (), range(9)),
        (32, (), [0]),
        (20, (), [0]),
        (110, (), range(79)),
        (200, ((64, 128),), [*range(33), *range(128, 169)]),
    ],
)
def test_sample_epoch_crops_at_every_start_within_music(frame_count, non_music_intervals, starts):
    examples, _ = create_train_examples(
        frame_count=frame_count, non_music_intervals=non_music_intervals
    )
    windows, _ = examples.sample_epoch((100, 16), seed=0, epoch=1, crop=True)
    assert set(windows[..., 2].flat) == set(starts)


def test_concatenate_appends_only_selected_examples():
    train, validation = create_train_examples(frame_count=64)
    selected_mask = np.arange(len(validation.labels)) == 1
    combined = train.concatenate(validation, selected_mask)
    np.testing.assert_array_equal(combined.labels, [*train.labels, validation.labels[1]])
    np.testing.assert_array_equal(combined.windows[:, -1], validation.windows[:, 1])


def test_sample_epoch_balances_classes():
    windows = np.array([[(100 * index, 100, 0) for index in range(505)]])
    examples = Examples(windows, np.array([0] * 500 + [2] * 5), None)
    windows, labels = examples.sample_epoch((100, 32), seed=0, epoch=1, balance=True)
    assert np.mean(labels == 2) == pytest.approx(0.5, abs=0.03)
    np.testing.assert_array_equal(examples.labels[windows[..., 0] // 100], labels)


@pytest.mark.parametrize(
    ("step_count", "max_block_steps", "expected"),
    [(70, 128, 70), (131, 128, 66), (5, math.inf, 5), (3, 1, 1)],
)
def test_balance_block_steps_minimizes_padding(step_count, max_block_steps, expected):
    assert balance_block_steps(step_count, max_block_steps) == expected
