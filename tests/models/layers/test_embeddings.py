import numpy as np

from mgc_jax.models.layers import sinusoidal_positions


def test_sinusoidal_positions_match_formula():
    expected = [np.sin(3), np.cos(3), np.sin(0.03), np.cos(0.03)]
    np.testing.assert_allclose(sinusoidal_positions(5, 4)[3], expected, rtol=1e-6)
