"""The interface of a front end, and finding one by name.

A front end is one module of `features.frontends`, which defines `FRONTEND`. A model selects it by
the module's name, as in `hears = "descriptors"`.
"""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mgc_jax.errors import UserError
from mgc_jax.features import frontends
from mgc_jax.utils.hashing import hash_json

if TYPE_CHECKING:
    import jax

    from mgc_jax.features.config import FeatureConfig

LOG_MEL, DESCRIPTORS = "log_mel", "descriptors"


class FrontEnd(ABC):
    """Turns samples into frames on the host, and segments of frames into a model's input.

    Attributes:
        dtype: in which frames are stored.
        is_spectrogram: whether frames are mel bands in dB. Only then do the on-device
            augmentations apply, and are the models large enough to gain from bfloat16.
    """

    dtype: np.dtype = np.dtype(np.float32)
    is_spectrogram: bool = False

    @property
    def version(self) -> str:
        """Changes whenever `extract` does, so that cached frames are not reused after an edit.

        By default it is a hash of the module. A released front end sets a constant instead.
        """
        return hash_json(inspect.getsource(importlib.import_module(type(self).__module__)))

    @abstractmethod
    def get_feature_dim(self, config: FeatureConfig) -> int:
        """Return the number of values in a frame."""

    @abstractmethod
    def extract(self, blocks: Iterable[np.ndarray], config: FeatureConfig) -> Iterator[np.ndarray]:
        """Yield consecutive chunks of frames, `[frames, feature_dim]`, one per `config.hop`.

        This runs in worker processes, so it must not import JAX. It must yield at least one frame.
        `stft.iter_power_spectra` gives the spectra of the standard framing.

        Args:
            blocks: consecutive mono float32 samples at `config.sample_rate`, of any lengths.
        """

    @abstractmethod
    def normalize(self, segments: jax.Array) -> jax.Array:
        """Map `[batch, frames, feature_dim]` to a float32 model input that gain does not affect.

        It may change the shape, and the result's is the model's `input_shape`. It runs within
        compiled programs, so import JAX inside the method.
        """

    @abstractmethod
    def to_log_mel(self, frames: np.ndarray, config: FeatureConfig) -> np.ndarray:
        """Approximate the log-mels of `frames` in dB, `[frames, config.bands]`.

        Music detection, duplicate detection and plots use them.
        """

    @abstractmethod
    def compute_levels(self, frames: np.ndarray) -> np.ndarray:
        """Return the level in dB of each frame's strongest band, for detecting silence."""

    def populate_cache(self, config: FeatureConfig) -> None:  # noqa: B027 (it is optional)
        """Create any cached files that `extract` reads, once, before the workers start."""


@cache
def get_frontend(name: str) -> FrontEnd:
    """Return the front end called `name`, or raise `UserError`."""
    names = [module.name for module in pkgutil.iter_modules(frontends.__path__)]
    if name not in names:
        raise UserError(f"There is no front end {name!r}. The front ends are: {', '.join(names)}.")
    module = importlib.import_module(f"{frontends.__name__}.{name}")
    if not isinstance(getattr(module, "FRONTEND", None), FrontEnd):
        raise UserError(f"{module.__file__} must set FRONTEND to an instance of a FrontEnd.")
    return module.FRONTEND


def get_frontend_name(architecture: type) -> str:
    """Return the name of the front end that a model class takes, from its `hears` attribute."""
    return getattr(architecture, "hears", LOG_MEL)
