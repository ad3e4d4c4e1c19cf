import jax
import numpy as np
import pytest
from flax import nnx

from mgc_jax.models.layers import Gru, Lstm
from tests.support.kernel_parity import sample_normal
from tests.support.layers import create_random_layer


def assert_matches_flax_cell(layer, cell, carry):
    cell.dense_i.kernel.set_value(layer.project.kernel[...])
    cell.dense_h.kernel.set_value(layer.kernel[...])

    @jax.jit
    def compute_outputs(x):
        _, outputs = jax.lax.scan(lambda *args: cell(*args), carry, x.swapaxes(0, 1))
        return layer(x), outputs[-1]

    np.testing.assert_allclose(*compute_outputs(sample_normal(2, 5, 3)), atol=1e-5)


@pytest.fixture
def zero_state():
    return np.zeros((2, 4), np.float32)


def test_gru_matches_flax(zero_state):
    gru = create_random_layer(Gru, 3, 4, dtype=np.float32)
    cell = create_random_layer(nnx.GRUCell, 3, 4)
    cell.dense_i.bias.set_value(gru.project.bias[...])
    assert_matches_flax_cell(gru, cell, zero_state)


def test_lstm_matches_flax_with_forget_bias(zero_state):
    lstm = create_random_layer(Lstm, 3, 4, dtype=np.float32)
    cell = create_random_layer(nnx.OptimizedLSTMCell, 3, 4)
    cell.dense_h.bias.set_value(lstm.project.bias[...] + np.float32([0, 1, 0, 0]).repeat(4))
    assert_matches_flax_cell(lstm, cell, (zero_state, zero_state))
