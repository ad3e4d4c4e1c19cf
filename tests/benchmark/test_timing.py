import pytest

from mgc_jax.benchmark import timing
from mgc_jax.config import load_config
from mgc_jax.distributed.sharding import create_mesh
from mgc_jax.errors import UserError


def test_step_timer_rejects_classical_model():
    with pytest.raises(UserError, match="mgc compare"):
        timing.StepTimer(load_config("logistic"))


def test_measure_matmul_rate_uses_fastest_repetition(monkeypatch):
    monkeypatch.setitem(timing.MATMUL_SIZES, "cpu", 8)
    monkeypatch.setattr(timing.timeit, "repeat", lambda *_, **__: [4.0, 0.5, 2.0])
    assert timing.measure_matmul_rate("float32", create_mesh(1, 1)) == 2 * 8**3 / 0.5
