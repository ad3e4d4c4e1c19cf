"""Sharding over four devices. `make test-devices` simulates them."""

import math
import re
import shutil
from functools import partial

import jax
import numpy as np
import pytest

import mgc_jax
from mgc_jax.benchmark.timing import StepTimer
from mgc_jax.config import flatten_config, load_config
from mgc_jax.distributed.sharding import create_mesh
from mgc_jax.kernels.cpu import attention, chunking
from mgc_jax.models.layers import Encoder, Gru, PooledConvs
from mgc_jax.runs.metadata import RunMetadata
from mgc_jax.training import gradient_fitter
from tests.support.files import REPOSITORY_ROOT, read_csv
from tests.support.kernel_parity import (
    assert_backends_match_reference,
    assert_trees_close,
    create_block_case,
    create_layer_options,
    sample_normal,
    train_block,
)
from tests.support.runs import read_losses
from tests.support.step_problem import StepProblem
from tests.support.training_loop import MINIMAL_CONFIG

pytestmark = [
    pytest.mark.multidevice,
    pytest.mark.slow,
    pytest.mark.skipif(jax.device_count() != 4, reason="needs JAX_NUM_CPU_DEVICES=4"),
]


@pytest.fixture(scope="module")
def augment_overrides():
    return flatten_config({"augment": load_config("recommended").augment.to_dict()})


@pytest.fixture(scope="module")
def single_device_result(augment_overrides):
    return StepProblem(6, augment_overrides, device_count=1).train()


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def sharded_problem(request, augment_overrides):
    return StepProblem(6, augment_overrides | {"train.backend": request.param})


@pytest.fixture(scope="module")
def sharded_step_hlo(sharded_problem):
    problem = sharded_problem
    return problem.dispatcher.compile(problem.initial_state, problem.batches).as_text()


def test_create_mesh_suggests_divisible_batch_size():
    with pytest.raises(mgc_jax.UserError, match="batch_size=12"):
        create_mesh(10)


@pytest.mark.parametrize("shape", [(4, 13, 7, 1), (8, 13, 10, 8)], ids=str)
def test_sharded_conv_block_matches_reference(shape):
    block, x = create_block_case(shape)
    x[0] = 1
    assert_backends_match_reference(train_block, block, x, create_mesh(len(x)))


@pytest.mark.parametrize("layer_name", ["pooled_convs", "encoder", "gru"])
def test_sharded_layer_matches_reference(monkeypatch, layer_name):
    monkeypatch.setattr(chunking, "MAX_CHUNK_ELEMENTS", 1)
    monkeypatch.setattr(attention, "MAX_UNCHUNKED_SCORES", 0)
    options, x, args = create_layer_options(), sample_normal(8, 12, 10), ()
    if layer_name == "pooled_convs":
        layer, x = PooledConvs([1, 4, 3], (3, 1), [2, 2], **options), x[..., None]
    elif layer_name == "encoder":
        layer = Encoder(10, depth=1, heads=2, hidden=8, dropout_rate=0.3, **options)
        args = (jax.random.key(0),)
    else:
        layer, x = Gru(10, 4, **options), x[:, :3]
    assert_backends_match_reference(lambda layer, x: layer(x, *args), layer, x, create_mesh(len(x)))


def test_step_timer_uses_device_subset():
    timer = StepTimer(load_config(MINIMAL_CONFIG), device_count=2)
    assert timer.state.step.devices() == set(jax.devices()[:2])


def test_sharded_step_matches_single_device(sharded_problem, single_device_result):
    (state, sums), (expected_state, expected_sums) = sharded_problem.train(), single_device_result
    np.testing.assert_allclose(sums.loss, expected_sums.loss, rtol=1e-4)
    assert_trees_close(state.variables.batch_stats, expected_state.variables.batch_stats)


def test_sharded_step_communicates_only_gradients(sharded_problem, sharded_step_hlo):
    assert re.findall("all-gather|all-to-all|collective-permute", sharded_step_hlo) == []
    result_types = " ".join(re.findall(r"= (.*?) all-reduce\(", sharded_step_hlo))
    shapes = re.findall(r"\[([\d,]*)\]", result_types)
    max_size = max(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)
    model = sharded_problem.model
    kernel_size = model.abstract_variables.params["blocks/1/conv/kernel"].size
    # Winograd transforms a 3 × 3 kernel into 6 × 6.
    assert max_size == {"cpu": kernel_size * 36 // 9, "gpu": kernel_size}[model.backend]


def test_gpu_backend_learns_in_bfloat16(corpus, tmp_path):
    overrides = {"train.precision": "bfloat16", "train.backend": "gpu"}
    overrides |= {"train.learning_rate": 0.03, "train.epochs": 6}
    run = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path, overrides=overrides)
    assert RunMetadata.read(run).device_count == 4
    assert run.metrics["test"]["track"]["accuracy"] > 0.7


def test_checkpoint_resumes_on_other_device_count(corpus, tmp_path, monkeypatch):
    def train_on_devices(name, device_count, epochs):
        create_smaller_mesh = partial(create_mesh, device_count=device_count)
        monkeypatch.setattr(gradient_fitter, "create_mesh", create_smaller_mesh)
        overrides = {"train.epochs": epochs}
        return mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path / name, overrides=overrides)

    for epochs, device_count in enumerate([1, 4, 1], 1):
        run = train_on_devices("resumed", device_count, epochs)
    expected = read_losses(train_on_devices("uninterrupted", 1, 3))
    np.testing.assert_allclose(np.double(read_losses(run)), np.double(expected), rtol=1e-3)


def test_single_device_model_predicts_on_four_devices(tmp_path):
    shutil.unpack_archive(REPOSITORY_ROOT / "tests/stored/format-2.tar.xz", tmp_path, filter="data")
    rows = read_csv(tmp_path / "run/predictions.csv")
    paths = [tmp_path / "music" / row["path"] for row in rows]
    predictions = mgc_jax.load(tmp_path / "run").predict(paths, embeddings=True)
    confidences = [prediction.confidence for prediction in predictions]
    assert confidences == pytest.approx([float(row["confidence"]) for row in rows], abs=1e-3)
