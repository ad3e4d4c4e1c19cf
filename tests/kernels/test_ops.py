"""Each backend's other operations against `reference`, through the layers that call them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from mgc_jax.kernels.cpu import attention as cpu_attention
from mgc_jax.kernels.cpu import chunking
from mgc_jax.kernels.gpu import attention as gpu_attention
from mgc_jax.kernels.gpu import recurrence
from mgc_jax.models import layers
from mgc_jax.models.layers.attention import EncoderConfig, SelfAttention
from mgc_jax.models.layers.normalization import LayerNorm
from tests.support.kernel_parity import (
    assert_backends_match_reference,
    assert_bfloat16_error_is_bounded,
    sample_normal,
)
from tests.support.layers import create_random_layer

pytestmark = [pytest.mark.parity, pytest.mark.slow]


def apply_layer(layer, x):
    return layer(x)


def apply_with_dropout(layer, x):
    return layer(x, jax.random.key(0))


def apply_bidirectional(pair, x):
    return jnp.concatenate(layers.run_bidirectional(*pair, x), axis=1)


def create_encoder(dtype):
    options = {"depth": 1, "heads": 2, "hidden": 8, "dropout_rate": 0.3}
    return create_random_layer(layers.Encoder, 10, **options, dtype=dtype)


def create_pooled_convs(dtype=jnp.float32):
    return create_random_layer(layers.PooledConvs, [1, 4, 3], (3, 1), [2, 3], dtype=dtype)


def create_recurrent_pair(cell, dtype=jnp.float32):
    return create_random_layer(
        lambda rngs: nnx.List(cell(3, 4, dtype=dtype, rngs=rngs) for _ in range(2))
    )


@pytest.mark.parametrize("shape", [(7, 5), (4, 8, 5)], ids=str)
def test_linear_matches_reference(shape):
    dense = create_random_layer(layers.Dense, 5, 3, dtype=jnp.float32)
    assert_backends_match_reference(apply_layer, dense, sample_normal(*shape))


@pytest.mark.parametrize(
    ("shape", "size", "options", "pool"),
    [
        ((9, 6, 3), (3, 3), {}, (1, 1)),
        ((9, 6, 3), (7, 7), {"stride": 2}, (1, 1)),
        ((9, 6, 3), (1, 1), {"stride": 2}, (1, 1)),
        ((1, 1, 4), (3, 3), {"stride": 2}, (1, 1)),
        ((9, 1, 3), (5, 1), {}, (2, 1)),
        ((9, 6, 6), (3, 2), {"padded": False}, (2, 2)),
        ((9, 6, 1), (3, 1), {"padded": False}, (2, 4)),
    ],
    ids=str,
)
def test_conv2d_max_pool_matches_reference(shape, size, options, pool):
    conv = create_random_layer(layers.Conv, shape[-1], 5, size, **options, dtype=jnp.float32)
    assert_backends_match_reference(lambda conv, x: conv(x, pool), conv, sample_normal(2, *shape))


def test_conv_pool_relu_stack_matches_reference(monkeypatch):
    monkeypatch.setattr(chunking, "MAX_CHUNK_ELEMENTS", 600)
    x = sample_normal(5, 21, 15, 1)
    x[0] = 1  # Every window ties.
    assert_backends_match_reference(apply_layer, create_pooled_convs(), x)


@pytest.mark.parametrize(
    "pool",
    [partial(layers.max_pool, size=(4, 2)), layers.overlapping_max_pool],
    ids=["disjoint", "overlapping"],
)
def test_max_pool_matches_reference_with_ties(pool):
    x = sample_normal(2, 9, 7, 3).round()
    assert_backends_match_reference(lambda _, x: pool(x), nnx.Module(), x)


def test_gpu_max_pool_supports_window_beyond_int8():
    x = sample_normal(1, 13, 25, 8)
    call = lambda _, x: layers.max_pool(x, (12, 12))  # noqa: E731
    assert_backends_match_reference(call, nnx.Module(), x, backends=["gpu"])


def test_gpu_layer_norm_matches_reference_with_zero_scale_and_constant_row():
    norm, x = create_random_layer(LayerNorm, 6, dtype=jnp.float32), sample_normal(4, 5, 6)
    norm.scale[:2] = np.float32([0, -2])
    x[0, 0] = 0
    assert_backends_match_reference(apply_layer, norm, x, backends=["gpu"])


@pytest.mark.parametrize(
    ("token_count", "dropout_rate", "is_large"), [(16, 0.3, False), (7, 0.3, True), (12, 0, False)]
)
def test_self_attention_matches_reference(monkeypatch, token_count, dropout_rate, is_large):
    if is_large:
        monkeypatch.setattr(chunking, "MAX_CHUNK_ELEMENTS", 300)
        monkeypatch.setattr(cpu_attention, "MAX_UNCHUNKED_SCORES", 0)
        monkeypatch.setattr(gpu_attention, "MAX_FUSED_PROJECTION_SIZE", 0)
    config = EncoderConfig(10, 2, 5, 8, nnx.relu, dropout_rate)
    attention = create_random_layer(SelfAttention, config, dtype=jnp.float32)
    # Small inputs limit the rounding error in the key bias's gradient, which is exactly zero.
    x = 0.3 * sample_normal(8, token_count, 10)
    assert_backends_match_reference(apply_with_dropout, attention, x)


@pytest.mark.parametrize("cell", [layers.Lstm, layers.Gru])
def test_recurrent_matches_reference(cell):
    x = sample_normal(3, 5, 3)
    assert_backends_match_reference(apply_bidirectional, create_recurrent_pair(cell), x)


@pytest.mark.parametrize("limit", ["MAX_REDUCED_MULTIPLICATIONS", "MAX_UNROLLED_STEPS"])
def test_gpu_recurrent_matches_reference_beyond_limit(monkeypatch, limit):
    monkeypatch.setattr(recurrence, limit, 0)
    gru, x = create_recurrent_pair(layers.Gru)[0], sample_normal(2, 3, 3)
    assert_backends_match_reference(apply_layer, gru, x, backends=["gpu"])


@pytest.mark.parametrize(
    ("call", "create_layer", "shape"),
    [
        (apply_with_dropout, create_encoder, (8, 16, 10)),
        (apply_layer, create_pooled_convs, (8, 21, 15, 1)),
        (apply_bidirectional, partial(create_recurrent_pair, layers.Lstm), (8, 6, 3)),
    ],
    ids=["encoder", "pooled_convs", "lstm"],
)
def test_bfloat16_error_is_bounded(call, create_layer, shape):
    assert_bfloat16_error_is_bounded(call, create_layer, sample_normal(*shape))
