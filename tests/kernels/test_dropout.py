import jax
import numpy as np
import pytest

from mgc_jax.kernels.dropout import dropout


@pytest.fixture(scope="module")
def outputs():
    """Dropout of ones at a rate of 0.1, for each of eight keys."""

    @jax.jit
    def apply_dropout(x):
        keys = jax.random.split(jax.random.key(0), 8)
        return jax.vmap(lambda key: dropout(x, 0.1, key))(keys)

    return np.asarray(apply_dropout(np.ones((512, 256), np.float32)))


def test_dropout_rescales_kept_elements(outputs):
    np.testing.assert_allclose(np.unique(outputs), [0, 1 / 0.9], rtol=1e-6)


def test_dropout_drops_at_requested_rate(outputs):
    np.testing.assert_allclose((outputs == 0).mean(axis=(1, 2)), 0.1, atol=0.003)


def test_dropout_masks_are_uncorrelated_across_keys_and_strides(outputs):
    masks = outputs == 0
    rows = [*masks, *(np.roll(masks[0], 2**power) for power in range(16))]
    correlation = np.corrcoef([row.ravel() for row in rows]) - np.eye(len(rows))
    assert np.abs(correlation).max() < 0.013  # 4.7 standard errors.


def test_dropout_without_key_returns_input():
    x = np.ones(3)
    assert dropout(x, 0.5, None) is x


@pytest.mark.parametrize("rate", [-0.1, 1])
def test_dropout_rejects_rate_out_of_range(rate):
    with pytest.raises(ValueError, match=f"rate.*{rate}$"):
        dropout(np.ones(3), rate, None)
