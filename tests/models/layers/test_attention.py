import jax
import numpy as np
import pytest

from mgc_jax.models.layers import Encoder
from tests.support.kernel_parity import sample_normal
from tests.support.layers import create_random_layer


def create_encoder(**options):
    options = {"depth": 2, "heads": 2, "hidden": 8, "dropout_rate": 0} | options
    return create_random_layer(Encoder, 8, **options, dtype=np.float32)


def test_self_attention_matches_jax():
    attention = create_encoder().layers[0].attention

    @jax.jit
    def compute_outputs(x):
        projections = attention.query, attention.key, attention.value
        heads = jax.nn.dot_product_attention(*(p(x).reshape(2, 5, 2, 4) for p in projections))
        return attention(x, None), attention.output(heads.reshape(x.shape))

    np.testing.assert_allclose(*compute_outputs(sample_normal(2, 5, 8)), atol=1e-5)


@pytest.mark.parametrize(("training", "expected"), [(True, [0.25**2, 0.5**2]), (False, [0, 0])])
def test_stochastic_depth_skips_branches_only_in_training(training, expected):
    encoder = create_encoder(stochastic_depth=0.5)

    @jax.jit
    def measure_identity_rates(x):
        """A layer is the identity for an example that skips both of its branches."""
        key = jax.random.key(0) if training else None
        return [(layer(x, key) == x).all(axis=(1, 2)).mean() for layer in encoder.layers]

    rates = measure_identity_rates(sample_normal(1, 3, 8).repeat(4000, axis=0))
    np.testing.assert_allclose(rates, expected, atol=0.02 * training)
