import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mgc_jax.kernels.gpu.reductions import sum_rows
from tests.support.kernel_parity import sample_normal


@pytest.mark.parity
@pytest.mark.parametrize("row_count", [1, 21, 48, 2**15 + 16])
def test_sum_rows_accumulates_in_float32(row_count):
    x = sample_normal(row_count, 3).astype(jnp.bfloat16)
    expected = np.square(np.float64(x)).sum(axis=0)
    np.testing.assert_allclose(jax.jit(sum_rows)(x, x), expected, rtol=1e-4)
