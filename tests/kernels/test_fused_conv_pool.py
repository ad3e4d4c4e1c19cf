"""Each backend's conv block against `reference`, and `reference` against Flax's layers."""

import numpy as np
import pytest
from flax import nnx

from mgc_jax.kernels.cpu import chunking
from mgc_jax.models.layers import ConvBlock, ConvStack
from tests.support.kernel_parity import (
    TUNED_BACKENDS,
    assert_backends_match_reference,
    assert_bfloat16_error_is_bounded,
    assert_trees_close,
    create_block_case,
    differentiate,
    run_on_backend,
    sample_normal,
    train_block,
)
from tests.support.layers import create_random_layer

pytestmark = [pytest.mark.parity, pytest.mark.slow]


@pytest.mark.parametrize("training", [True, False])
def test_conv_block_reference_matches_flax(training):
    def apply_flax_layers(block, x):
        y = block.norm(block.conv(x), use_running_average=not training)
        return nnx.max_pool(nnx.relu(y), (2, 2), strides=(2, 2))

    block, x = create_block_case((3, 13, 7, 4))
    assert_trees_close(
        differentiate("reference", lambda block, x: block(x, training=training), block, x),
        differentiate("reference", apply_flax_layers, block, x),
    )


def train_stack(stack, x):
    return stack(x, np.uint32(0))  # Any key selects training mode.


def assert_forward_matches_reference(call, layer, x):
    """Compare only the output and the running statistics, which compile faster than gradients."""

    def apply_layer(graph, state, x):
        module = nnx.merge(graph, state, copy=True)
        return call(module, x), nnx.state(module, nnx.BatchStat)

    expected = run_on_backend("reference", apply_layer, *nnx.split(layer), x)
    for backend in TUNED_BACKENDS:
        assert_trees_close(run_on_backend(backend, apply_layer, *nnx.split(layer), x), expected)


@pytest.mark.parametrize("in_features", [1, 9])
def test_conv_block_matches_reference_with_odd_sizes_and_ties(in_features):
    block, x = create_block_case((6, 19, 17, in_features))
    x[0] = x[0, :1, :1]  # Constant.
    x[1, 3:14, 5:16] = x[1, 3, 5]  # Constant in a region that crosses tiles.
    x[2] = x[2, :1]  # Equal rows, as in a sustained note.
    x[3] = 0
    assert_backends_match_reference(train_block, block, x)


def test_conv_stack_matches_reference_in_inference():
    # The third block is small enough for the CPU backend to use the reference.
    stack = create_random_layer(ConvStack, [8, 6, 4], (23, 28), dtype=np.float32)
    assert_forward_matches_reference(
        lambda stack, x: stack(x, None), stack, sample_normal(2, 23, 28)
    )


def test_conv_stack_without_norm_matches_reference():
    stack = create_random_layer(ConvStack, [2, 4], (12, 16), norm=False, dtype=np.float32)
    assert_backends_match_reference(train_stack, stack, sample_normal(2, 12, 16))


def test_conv_block_output_matches_reference_at_full_width():
    block = create_random_layer(ConvBlock, 128, 256, dtype=np.float32)
    assert_forward_matches_reference(
        train_block, block, np.maximum(sample_normal(2, 16, 16, 128), 0)
    )


def test_conv_stack_matches_reference_in_chunks_with_remainder(monkeypatch):
    # Both blocks take chunks of 4 examples. The second is wide enough to store its convolution,
    # and its images are smaller than a tile.
    monkeypatch.setattr(chunking, "MAX_CHUNK_ELEMENTS", 4 * 6 * 4 * 9)
    stack = create_random_layer(ConvStack, [64, 36], (6, 4), dtype=np.float32)
    assert_backends_match_reference(train_stack, stack, sample_normal(11, 6, 4))


@pytest.mark.parametrize("in_features", [1, 64])
def test_conv_block_bfloat16_error_is_bounded(in_features):
    shape = 8, 21, 18, in_features
    assert_bfloat16_error_is_bounded(
        train_block, lambda dtype: create_block_case(shape, 24, dtype)[0], sample_normal(*shape)
    )
