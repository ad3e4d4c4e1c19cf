"""These tests cover the layers' `reference` definitions. `tests/kernels` compares the backends."""

import jax
import pytest

from mgc_jax.kernels import use_backend


@pytest.fixture(autouse=True)
def reference_backend():
    with use_backend("reference"), jax.default_matmul_precision("highest"):
        yield
