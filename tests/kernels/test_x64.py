import jax
import jax.numpy as jnp
import pytest

import mgc_jax
from mgc_jax.config import get_segment_shape, load_config
from mgc_jax.models.functional import FunctionalModel
from tests.support.configs import TINY_CONFIG


@pytest.mark.slow
def test_cpu_gradients_stay_float32_with_x64_enabled():
    config = load_config("recommended", {"model.channels": (16, 32)})
    shape = get_segment_shape(config)
    with jax.enable_x64():
        model = FunctionalModel(config.model, 2, shape, "float32", "cpu")

        def compute_loss(variables):
            segments = jnp.zeros((8, *shape), jnp.float16)
            return model.apply(variables, segments, jax.random.key(0))[0].sum()

        gradients = jax.eval_shape(jax.grad(compute_loss), model.abstract_variables)
    assert {str(array.dtype) for array in jax.tree.leaves(gradients)} == {"float32"}


@pytest.mark.slow
def test_train_gives_same_model_with_x64_enabled(trained_run, corpus, tmp_path):
    with jax.enable_x64():
        run = mgc_jax.train(TINY_CONFIG, corpus, tmp_path / "run")
    assert run.model_file.read_bytes() == trained_run.model_file.read_bytes()
