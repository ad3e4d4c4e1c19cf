"""Comparing a kernel backend's outputs, statistics and gradients with those of `reference`."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from mgc_jax.distributed import sharding
from mgc_jax.kernels import resolve_backend, use_backend
from mgc_jax.models.layers import ConvBlock
from tests.support.layers import create_random_layer

TUNED_BACKENDS = "cpu", "gpu"


def create_layer_options(dtype=jnp.float32):
    return {"dtype": dtype, "rngs": nnx.Rngs(0)}


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def sample_grid(rng, *shape):
    """Return values whose direct convolution is exact in float32, so that ties are exact."""
    return rng.integers(-16, 17, shape).astype(np.float32) / 8


def create_block_case(shape, out_features=6, dtype=jnp.float32):
    """Return a conv block with positive, negative and zero scales, and an input of `shape`."""
    rng = np.random.default_rng(0)
    block = create_random_layer(ConvBlock, shape[-1], out_features, dtype=dtype)
    block.conv.kernel[...] = sample_grid(rng, 3, 3, shape[-1], out_features)
    block.norm.scale[...] = np.resize(np.float32([1.3, -0.7, 0, 0.4, -2, 0]), out_features)
    block.norm.bias[...] = np.resize(np.float32([0.1, 0.3, 0.5, -0.2, -0.4, -0.5]), out_features)
    block.norm.mean[...] = sample_grid(rng, out_features)
    block.norm.var[...] = 20 + sample_grid(rng, out_features)
    return block, sample_grid(rng, *shape)


def train_block(block, x):
    return block(x, training=True)


def differentiate(backend, call, layer, x, mesh=None):
    """Return the gradients of `layer` and `x`, the output, and the updated running statistics.

    Args:
        call: maps `(layer, x)` to an array.
        mesh: to shard `x` over.
    """
    graph, params, batch_stats = nnx.split(layer, nnx.Param, ...)

    def compute_loss(params, x):
        model = nnx.merge(graph, params, batch_stats, copy=True)
        y = call(model, x)
        weights = np.cos(np.arange(y.size, dtype=np.float32)).reshape(y.shape)
        return (y * weights).sum(), (y, nnx.state(model, nnx.BatchStat))

    if mesh:
        params, batch_stats = sharding.replicate((params, batch_stats), mesh)
        x = jax.device_put(x, sharding.get_batch_sharding(mesh))
    return run_on_backend(
        backend, jax.grad(compute_loss, (0, 1), has_aux=True), params, x, mesh=mesh
    )


def run_on_backend(backend, function, *args, mesh=None):
    """Compile and run `function(*args)`, with matrix products at full precision."""
    # The suite compiles without optimization. That changes the rounding of a device's own backend.
    is_native = backend == resolve_backend() and mesh is None
    program = jax.jit(function, compiler_options={"xla_backend_optimization_level": 3 * is_native})
    with use_backend(backend), jax.set_mesh(mesh), jax.default_matmul_precision("highest"):
        return program(*args)


def assert_trees_close(actual, expected, tolerance=1e-4):
    pairs = zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True)
    for (path, actual_leaf), expected_leaf in pairs:
        assert (actual_leaf.shape, actual_leaf.dtype) == (expected_leaf.shape, expected_leaf.dtype)
        atol = tolerance * np.abs(expected_leaf).max() + tolerance / 20
        np.testing.assert_allclose(
            actual_leaf, expected_leaf, 0, atol, False, jax.tree_util.keystr(path)
        )


def assert_backends_match_reference(call, layer, x, mesh=None, backends=TUNED_BACKENDS):
    expected = differentiate("reference", call, layer, x)
    for backend in backends:
        try:
            assert_trees_close(differentiate(backend, call, layer, x, mesh), expected)
        except AssertionError as error:
            error.add_note(f"The backend is {backend}.")
            raise


def assert_bfloat16_error_is_bounded(call, create_layer, x):
    """Check that each backend's error in bfloat16 is comparable to that of `reference`."""
    exact = jax.tree.leaves(differentiate("reference", call, create_layer(jnp.float32), x))
    # The floor is for gradients that are zero but for rounding, such as that of the keys' bias.
    norms = np.array([max(np.linalg.norm(leaf), 1) for leaf in exact])

    def measure_errors(backend):
        results = jax.tree.leaves(differentiate(backend, call, create_layer(jnp.bfloat16), x))
        pairs = zip(results, exact, strict=True)
        return np.array([np.linalg.norm(np.float32(a) - b) for a, b in pairs]) / norms

    bound = 2 * measure_errors("reference") + 0.02
    for backend in TUNED_BACKENDS:
        np.testing.assert_array_less(measure_errors(backend), bound, err_msg=backend)
