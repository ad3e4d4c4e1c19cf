import math

import numpy as np
import pytest

from mgc_jax.data.sampling import Examples
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.segments import (
    compute_non_silent_mask,
    compute_segments,
    gather_segments,
    pack_windows,
)


def sample_indices(segment_count, batch_size, seed, epoch):
    examples = Examples(np.zeros((1, segment_count, 3), int), np.arange(segment_count), None)
    shape = math.ceil(segment_count / batch_size), batch_size
    return examples.sample_epoch(shape, seed, epoch).labels


@pytest.mark.parametrize(("seconds", "expected"), [(3, 10), (6, 5), (10, 3), (15, 2), (30, 1)])
def test_segment_count_is_equal_for_all_gtzan_lengths(seconds, expected):
    segment_frames = FeatureConfig().count_segment_frames(seconds)
    segments = compute_segments(np.arange(1290, 1322), segment_frames)
    assert np.bincount(segments[:, 0]).tolist() == [expected] * 32


@pytest.mark.parametrize(("length", "expected_starts"), [(18, [0]), (19, [0, 9]), (4, [0])])
def test_compute_segments_keeps_tail_of_90_percent(length, expected_starts):
    segments = compute_segments(np.array([10, length]), 10)
    assert segments.tolist() == [[0, 0], *([1, start] for start in expected_starts)]


def test_gather_segments_tiles_short_track():
    windows = pack_windows(offsets=[18, 37], lengths=[19, 4], starts=[9, 0])
    assert gather_segments(np.arange(41), windows, 10).tolist() == [
        list(range(27, 37)),
        [37, 38, 39, 40, 37, 38, 39, 40, 37, 38],
    ]


def test_non_silent_mask_is_relative_to_loudest_segment():
    assert compute_non_silent_mask(np.array([-79.0, -20, -81])).tolist() == [True, True, False]


@pytest.mark.parametrize("segment_count", [3, 64, 70])
def test_sample_epoch_covers_every_segment(segment_count):
    assert set(sample_indices(segment_count, 16, seed=0, epoch=1).flat) == set(range(segment_count))


def test_sample_epoch_is_function_of_seed_and_epoch():
    orders = [sample_indices(50, 10, *key).tobytes() for key in [(0, 1), (0, 1), (0, 2), (1, 1)]]
    assert orders[0] == orders[1]
    assert len(set(orders)) == 3


def test_sample_epoch_draws_variants_uniformly():
    windows = pack_windows(offsets=np.arange(3)[:, None], lengths=np.ones(3000), starts=0)
    batches = Examples(windows, np.zeros(3000, int), None).sample_epoch((30, 100), seed=0, epoch=1)
    np.testing.assert_allclose(np.bincount(batches.windows[..., 0].ravel()), [1000] * 3, rtol=0.1)
