import jax
import pytest

from mgc_jax.distributed import platform
from tests.support.files import create_empty_files


@pytest.mark.parametrize(("visible_devices", "expected"), [(None, 2), ("1", 1), ("-1", 0)])
def test_count_visible_gpus_respects_environment(tmp_path, monkeypatch, visible_devices, expected):
    create_empty_files(tmp_path, "nvidia0", "nvidia1", "nvidiactl")
    monkeypatch.setattr(platform, "DEVICE_DIRECTORY", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible_devices:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    assert platform.count_visible_gpus() == expected


@pytest.mark.parametrize(
    ("backend", "process_count", "expected"),
    [("gpu", 2, {"jax_enable_compilation_cache": False}), ("gpu", 1, {}), ("tpu", 2, {})],
)
def test_compilation_cache_is_disabled_only_on_several_gpu_hosts(
    monkeypatch, backend, process_count, expected
):
    updates = {}
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(jax, "process_count", lambda: process_count)
    monkeypatch.setattr(jax.config, "update", updates.__setitem__)
    platform.enable_compilation_cache()
    assert updates == expected
