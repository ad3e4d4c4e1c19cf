import shutil
from functools import partial

import pytest

from mgc_jax.data.synthetic import corpus as synthetic_corpus
from mgc_jax.experiments.entry_points import MAX_DEMO_EPOCHS, load_training_config
from tests.support.training_loop import MINIMAL_CONFIG


@pytest.mark.parametrize(
    ("config_source", "data", "overrides", "expected"),
    [
        ("cnn_te", "demo", None, MAX_DEMO_EPOCHS),
        ("cnn_te", "demo", {"train.epochs": 50}, 50),
        ("cnn_te", "music", None, 100),
        (MINIMAL_CONFIG, "demo", None, 3),
    ],
    ids=["limited", "overridden", "real_data", "below_limit"],
)
def test_load_training_config_limits_demo_epochs(config_source, data, overrides, expected):
    assert load_training_config(config_source, overrides, data).train.epochs == expected


@pytest.mark.slow
def test_train_defaults_to_demo_with_notice(corpus, tmp_path, monkeypatch, run_cli, isolated_cache):
    """`scripts/check_install.sh` trains on the full demo corpus."""
    copy_corpus = partial(shutil.copytree, corpus, dirs_exist_ok=True)
    monkeypatch.setattr(synthetic_corpus, "write_corpus", copy_corpus)
    monkeypatch.chdir(tmp_path)
    result = run_cli("--config", MINIMAL_CONFIG, "--config.train.epochs=1")
    assert result.status == 0, result.stderr
    assert "synthetic" in result.stderr
    assert "--data path/to/music" in result.stderr
    assert (tmp_path / "runs/minimal_cnn-demo/metrics.json").is_file()
