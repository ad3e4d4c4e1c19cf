"""Training and augmentation settings that cannot be combined."""

import pytest

from mgc_jax import UserError
from mgc_jax.config import load_config


@pytest.mark.parametrize(
    ("config_name", "key", "value", "pattern"),
    [
        ("ann", "augment.eq", 3.0, "augment.eq.*descriptors"),
        ("recommended", "split.protocol", "segment", "split.protocol=segment.*augment.crop"),
        ("recommended", "train.batch_size", 15, "augment.mixup.*train.batch_size.*15"),
        ("recommended", "train.schedule", "constant", "train.refit.*train.schedule.*constant"),
        ("recommended", "augment.time_mask", 1.5, "augment.time_mask.*1.5"),
    ],
)
def test_load_config_rejects_incompatible_training_setting(config_name, key, value, pattern):
    with pytest.raises(UserError, match=pattern):
        load_config(config_name, {key: value})
