"""Configs that are small enough to train in seconds."""

from pathlib import Path

TINY_CONFIG = str(Path(__file__).with_name("tiny.py"))
SMALL_OVERRIDES = {
    "segment_seconds": 0.75,
    "features.bands": 32,
    "features.hop": 512,
    "train.batch_size": 16,
}
ARCHITECTURE_OPTIONS = {
    "aecnn": {"size": 16, "channels": (8, 16), "grid": 4, "depth": 1, "head_width": 8},
    "cnn": {"channels": (8, 16)},
    "cnn_lstm": {"channels": (8,), "width": 16},
    "crnn": {"channels": (16,), "width": 16, "cell": "gru"},
    "pcrnn": {"channels": (8, 8), "pools": (2, 2), "width": 8},
    "recommended": {"channels": (8, 16)},
    "resnet18": {"channels": (8, 16), "depths": (1, 1)},
    "vit": {"patch": 8, "width": 32, "depth": 1, "feed_forward": 32},
    "ann": {"widths": (32, 16)},
    "svc": {},
    "logistic": {},
    "random_forest": {"trees": 20},
    "adaboost": {"trees": 20, "depth": 2},
}


def create_small_overrides(config_name):
    options = ARCHITECTURE_OPTIONS[config_name]
    return SMALL_OVERRIDES | {f"model.{key}": value for key, value in options.items()}
