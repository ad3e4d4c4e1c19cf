import pytest

from mgc_jax import UserError
from mgc_jax.config import load_config


@pytest.mark.parametrize(
    ("overrides", "pattern"),
    [
        ({"split.folds": 10**9}, "split.folds.*1,000.*1000000000"),
        ({"train.epochs": 10**9}, "train.epochs.*1,000,000.*1000000000"),
        ({"segment_seconds": 1e308}, r"segment_seconds.*3,600.*1e\+308"),
        ({"segment_seconds": 10**400}, "segment_seconds.*3,600"),
        ({"corpus.max_seconds": 1e308}, "corpus.max_seconds.*1,000,000"),
        ({"features.bands": 10**6}, "features.bands.*2,048.*1000000"),
        ({"features.hop": 1}, r"features.hop \(1\).*1,000.*22,050"),
        ({"features.fft_size": 32_768, "features.hop": 64}, "features.fft_size.*128.*512"),
        ({"segment_seconds": 3000}, "segment_seconds=3000.*4,194,304"),
        ({"train.batch_size": 10**6}, "train.batch_size=1000000.*1,073,741,824"),
    ],
)
def test_config_over_limit_is_rejected(config, overrides, pattern):
    with pytest.raises(UserError, match=pattern):
        load_config(config, overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        {"segment_seconds": 600},
        {"train.batch_size": 65_536},
        {"features.sample_rate": 96_000, "features.fft_size": 8192, "features.hop": 128},
    ],
)
def test_large_config_is_accepted(config, overrides):
    load_config(config, overrides)


def test_unknown_front_end_is_rejected_by_name(config):
    config.model.architecture = type("Model", (), {"hears": "waveform"})
    with pytest.raises(UserError, match=r"'waveform'.*log_mel"):
        load_config(config)
