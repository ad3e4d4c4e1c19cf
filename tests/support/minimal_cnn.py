"""A config file for one convolution. It compiles fastest, and shares the tiny config's dataset."""

from mgc_jax.config import load_config


def get_config():
    return load_config(
        "cnn",
        {
            "segment_seconds": 0.75,
            "features.bands": 32,
            "model.channels": (4,),
            "model.head_width": 8,
            "train.batch_size": 16,
            "train.epochs": 3,
            "train.plateau": 0,
            "train.precision": "float32",
        },
    )
