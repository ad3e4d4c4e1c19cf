"""The interface through which an experiment fits a model, whatever the method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ml_collections import ConfigDict

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.splits import Split
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.models.functional import FunctionalModel, Variables
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import History
from mgc_jax.training.reporter import Reporter

# Called when progress is durable, with the history and, if they are new, the best variables.
type SaveCallback = Callable[[History, Variables | None], None]


@dataclass(frozen=True)
class FitTask:
    model: FunctionalModel
    config: ConfigDict
    dataset: Dataset
    split: Split
    run: RunDirectory  # For checkpoints.
    streamed: bool  # `train.feed`, resolved.
    init: ModelFile | None = None


class TrainResult(NamedTuple):
    history: History
    best_variables: Variables  # By validation.
    refitted_variables: Variables | None = None  # The final ones, if there was a refit.


class Fitter(ABC):
    """Fits the model of `task`. Constructing one loads and checks its inputs, but writes nothing.

    Attributes:
        supports_warm_start: whether `task.init` may be given.
        uses_all_hosts: whether the other hosts must take part in `fit`.
    """

    supports_warm_start: ClassVar[bool] = False
    uses_all_hosts: ClassVar[bool] = False

    def __init__(self, task: FitTask):
        self.task = task

    @staticmethod  # noqa: B027 (it is optional)
    def validate_config(config: ConfigDict) -> None:
        """Raise `UserError` if `config` has settings that this method cannot apply."""

    @staticmethod  # noqa: B027 (it is optional)
    def check_resumable(model: FunctionalModel, config: ConfigDict, run: RunDirectory) -> None:
        """Raise `UserError` if `run` has results, but lacks what is needed to continue."""

    @abstractmethod
    def format_start_message(self) -> str:
        """Return the start of a log line, such as "Training 1,000 parameters"."""

    @abstractmethod
    def fit(self, reporter: Reporter, on_save: SaveCallback) -> TrainResult:
        """Fit the model, or continue to. The result's variables are in the host's memory."""
