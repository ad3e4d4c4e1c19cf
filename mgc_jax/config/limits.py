"""Limits on the sizes that several settings determine, for configs and model files alike.

They are far above real use, and `docs/usage.md` lists them. A single key's limit is in its schema.
"""

from mgc_jax.errors import UserError
from mgc_jax.features.config import FeatureConfig

MAX_FRAMES_PER_SECOND = 1000
MAX_HOPS_PER_WINDOW = 128
MAX_SEGMENT_VALUES = 2**22
MAX_BATCH_VALUES = 2**30
MAX_SEED_COUNT = 1000


def check_limit(name: str, value: float, limit: int) -> None:
    """Raise `UserError` if the `value` of the quantity `name` exceeds `limit`."""
    if value > limit:
        raise UserError(f"{name} must be at most {limit:,}, not {round(value, 2):,}.")


def check_input_sizes(
    features: FeatureConfig, segment_frames: int, segment_setting: str, batch_size: int = 1
) -> None:
    """Check the sizes of a model's input. `segment_setting` is what set `segment_frames`."""
    hop, feature_dim = f"features.hop ({features.hop})", features.feature_dim
    check_limit(
        f"The frame rate, features.sample_rate ({features.sample_rate}) / {hop},",
        features.sample_rate / features.hop,
        MAX_FRAMES_PER_SECOND,
    )
    check_limit(
        f"features.fft_size ({features.fft_size}) / {hop}",
        features.fft_size / features.hop,
        MAX_HOPS_PER_WINDOW,
    )
    segment_values = segment_frames * feature_dim
    check_limit(
        f"With {segment_setting} and {feature_dim} values per frame, the values per segment",
        segment_values,
        MAX_SEGMENT_VALUES,
    )
    check_limit(
        f"With train.batch_size={batch_size} and {segment_setting}, the values per batch",
        batch_size * segment_values,
        MAX_BATCH_VALUES,
    )
