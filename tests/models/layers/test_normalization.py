import jax
import numpy as np
from flax import nnx

from mgc_jax.models.layers.normalization import LayerNorm
from tests.support.kernel_parity import sample_normal
from tests.support.layers import create_random_layer


def test_layer_norm_matches_flax():
    norm = create_random_layer(LayerNorm, 5, dtype=np.float32)
    flax_reference = create_random_layer(nnx.LayerNorm, 5, epsilon=1e-5)
    nnx.update(flax_reference, nnx.state(norm))
    actual, expected = jax.jit(lambda x: (norm(x), flax_reference(x)))(sample_normal(2, 3, 5))
    np.testing.assert_allclose(actual, expected, atol=1e-5)
