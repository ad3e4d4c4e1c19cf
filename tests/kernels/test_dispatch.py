import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractDevice, AbstractMesh

from mgc_jax import UserError
from mgc_jax.config import load_config
from mgc_jax.kernels import cpu, gpu, ops, resolve_backend, use_backend


def test_backend_is_in_jit_cache_key():
    traced_backends = []

    @jax.jit
    def record_backend(x):
        traced_backends.append(resolve_backend())
        return x

    for backend in "gpu", "reference", "gpu":
        with use_backend(backend):
            record_backend(jnp.zeros(1))
    assert traced_backends == ["gpu", "reference"]


@pytest.mark.parametrize(
    ("platform", "expected"), [("cpu", "cpu"), ("gpu", "gpu"), ("tpu", "reference")]
)
def test_auto_backend_follows_platform_of_mesh(platform, expected):
    mesh = AbstractMesh((1,), ("data",), abstract_device=AbstractDevice("any", None, platform))
    with jax.sharding.use_abstract_mesh(mesh):
        assert resolve_backend("auto") == expected
        assert resolve_backend("gpu") == "gpu"


@pytest.mark.parametrize("module", [cpu, gpu])
def test_every_override_is_an_op(module):
    assert set(module.__all__) <= set(vars(ops))


def test_config_rejects_unknown_backend():
    with pytest.raises(UserError, match=r"train\.backend.*cuda"):
        load_config("cnn_te", {"train.backend": "cuda"})
