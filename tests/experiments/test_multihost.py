import jax
import pytest

from mgc_jax.distributed import platform
from mgc_jax.experiments.multihost import warn_about_idle_accelerators


@pytest.fixture(autouse=True)
def cpu_backend(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")


@pytest.mark.parametrize(
    ("gpu_count", "has_tpu", "expected"),
    [(2, False, "2 GPUs."), (1, False, "1 GPU."), (0, True, "TPU.")],
)
def test_idle_accelerators_are_reported(monkeypatch, capsys, gpu_count, has_tpu, expected):
    monkeypatch.setattr(platform, "count_visible_gpus", lambda: gpu_count)
    monkeypatch.setattr(platform, "has_tpu", lambda: has_tpu)
    warn_about_idle_accelerators()
    stderr = capsys.readouterr().err
    assert stderr.startswith("Warning:")
    assert expected in stderr


def test_no_warning_without_accelerators(monkeypatch, capsys):
    monkeypatch.setattr(platform, "count_visible_gpus", lambda: 0)
    monkeypatch.setattr(platform, "has_tpu", lambda: False)
    warn_about_idle_accelerators()
    assert capsys.readouterr().err == ""
