from functools import partial

import pytest
from flax import nnx

from mgc_jax.models.layers import max_pool, overlapping_max_pool
from tests.support.kernel_parity import assert_trees_close, differentiate, sample_normal


@pytest.mark.parametrize(
    ("pool", "flax_args"),
    [
        (partial(max_pool, size=(4, 2)), ((4, 2), (4, 2))),
        (overlapping_max_pool, ((3, 3), (2, 2), [(1, 1), (1, 1)])),
    ],
    ids=["disjoint", "overlapping"],
)
def test_max_pool_matches_flax_with_ties(pool, flax_args):
    x = sample_normal(2, 9, 6, 3).round()
    assert_trees_close(
        differentiate("reference", lambda _, x: pool(x), nnx.Module(), x),
        differentiate("reference", lambda _, x: nnx.max_pool(x, *flax_args), nnx.Module(), x),
    )
