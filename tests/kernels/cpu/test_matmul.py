from functools import partial

import jax
import pytest

from mgc_jax.kernels.cpu.matmul import matmul
from tests.support.kernel_parity import assert_trees_close, sample_normal


@pytest.mark.parametrize("transpose_right", [False, True])
def test_matmul_gradient_matches_autodiff(transpose_right):
    operands = sample_normal(2, 3, 4), sample_normal(2, 4, 4, seed=1)

    @partial(jax.jit, static_argnums=0)
    def compute_gradients(multiply, operands, dy):
        return jax.vjp(multiply, *operands)[1](dy)

    dy = sample_normal(2, 3, 4, seed=2)
    with jax.default_matmul_precision("highest"):
        assert_trees_close(
            compute_gradients(lambda a, b: matmul(a, b, transpose_right), operands, dy),
            compute_gradients(lambda a, b: a @ (b.mT if transpose_right else b), operands, dy),
        )
