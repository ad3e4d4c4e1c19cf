"""The settings that define a track's frames. Datasets and model files each store theirs."""

from typing import Annotated

import msgspec
import numpy as np

from mgc_jax.features.frontend import LOG_MEL, FrontEnd, get_frontend
from mgc_jax.utils.constraints import limit_positive, limit_range


class StftConfig(msgspec.Struct, frozen=True):
    """The config's `features` section: the arguments of `librosa.feature.melspectrogram`."""

    sample_rate: Annotated[int, limit_range(1000, 384_000)] = 22_050  # In Hz.
    fft_size: Annotated[int, limit_range(2, 32_768)] = 2048  # In samples.
    hop: Annotated[int, limit_range(1, 32_768)] = 512  # In samples.
    bands: Annotated[int, limit_range(1, 2048)] = 128
    max_frequency: Annotated[float, limit_positive(192_000)] = 11_025.0  # In Hz.


class FeatureConfig(StftConfig, frozen=True):
    """The `features` section, and under `kind` the name of the front end that the model takes."""

    kind: str = LOG_MEL

    @property
    def frontend(self) -> FrontEnd:
        return get_frontend(self.kind)

    @property
    def feature_dim(self) -> int:
        return self.frontend.get_feature_dim(self)

    @property
    def dtype(self) -> np.dtype:
        return self.frontend.dtype

    @property
    def frame_bytes(self) -> int:
        return self.feature_dim * self.dtype.itemsize

    def count_segment_frames(self, seconds: float) -> int:
        """Round `seconds` to a multiple of 16 frames, which four poolings halve exactly."""
        return 16 * max(1, round(seconds * self.sample_rate / self.hop / 16))
