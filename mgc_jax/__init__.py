"""Music genre classification in JAX. Heavy dependencies are imported on first use."""

from mgc_jax._version import __version__
from mgc_jax.api import compare, evaluate, export, load, prepare, scan, train
from mgc_jax.errors import TrainingError, UserError

__all__ = [
    "TrainingError",
    "UserError",
    "__version__",
    "compare",
    "evaluate",
    "export",
    "load",
    "prepare",
    "scan",
    "train",
]
