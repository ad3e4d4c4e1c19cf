"""A user's config file: CNN-TE, small enough to train in seconds."""

from mgc_jax.config import load_config


def get_config():
    return load_config(
        "cnn_te",
        {
            "segment_seconds": 0.75,
            "features.bands": 32,
            "model.channels": (8, 16),
            "model.depth": 1,
            "model.heads": 2,
            "model.feed_forward": 32,
            "model.head_width": 16,
            "train.batch_size": 16,
            "train.epochs": 6,
            "train.precision": "float32",
        },
    )
