"""Each built-in network as a whole: on the `gpu` backend, and lowered for a TPU."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mgc_jax.config import load_config
from mgc_jax.models.classical import Classical
from mgc_jax.training.train_state import create_model, freeze_step_config, initialize_state
from mgc_jax.training.train_step import train_step
from tests.support.configs import ARCHITECTURE_OPTIONS, TINY_CONFIG, create_small_overrides
from tests.support.kernel_parity import assert_trees_close

pytestmark = pytest.mark.slow

NETWORK_NAMES = [
    name
    for name in ARCHITECTURE_OPTIONS
    if not issubclass(load_config(name).model.architecture, Classical)
]


def load_small_config(name):
    if name == "cnn_te":
        return load_config(TINY_CONFIG)
    return load_config(name, create_small_overrides(name))


@pytest.mark.parity
@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_gpu_backend_matches_reference(name):
    if jax.default_backend() == "cpu" and name != "recommended":
        pytest.skip("On a CPU, one network and the tests of each operation are sufficient.")
    model, rng = create_model(load_small_config(name), 3, "float32"), np.random.default_rng(0)
    variables = jax.tree.map(
        lambda x: rng.normal(0, 0.3, x.shape).astype(x.dtype), model.abstract_variables
    )
    variables = variables._replace(batch_stats=jax.tree.map(np.exp, variables.batch_stats))
    segments = rng.normal(-20, 15, (4, *model.segment_shape)).astype(np.float32)

    def compute_results(model, variables, segments):
        def compute_loss(params):
            key = jax.random.key(0)
            logits, batch_stats = model.apply(variables._replace(params=params), segments, key)
            return jnp.square(logits).sum(), (logits, batch_stats)

        gradients = jax.grad(compute_loss, has_aux=True)(variables.params)
        return gradients, model.apply(variables, segments)[0]

    with jax.default_matmul_precision("highest"):
        actual, expected = (
            jax.jit(partial(compute_results, model.with_backend(backend)))(variables, segments)
            for backend in ("gpu", "reference")
        )
    assert_trees_close(actual, expected, tolerance=2e-3)


@pytest.mark.parametrize("name", ["cnn_te", *NETWORK_NAMES])
def test_reference_step_exports_for_tpu_without_tuned_kernels(name):
    config, struct = load_small_config(name), jax.ShapeDtypeStruct
    model = create_model(config, 10, "bfloat16").with_backend("reference")
    state = jax.eval_shape(
        partial(initialize_state, model, freeze_step_config(config)), struct((2,), jnp.uint32)
    )
    batch = struct((8, *model.segment_shape), jnp.float32), struct((8,), jnp.int32)

    @jax.jit
    def train_and_infer(state, batch):
        state, metrics = train_step(model, config, state, batch, jax.random.key(0), 1.0)
        return state, metrics, model.apply(state.variables, batch[0])[0]

    exported = jax.export.export(train_and_infer, platforms=["tpu"])(state, batch)
    assert exported.out_avals[-1].shape == (8, 10)
    assert "optimization_barrier" not in exported.mlir_module()
    assert "custom_vjp" not in str(train_and_infer.trace(state, batch).jaxpr)
