"""A run's config.json, and the check that keeps one run from overwriting another."""

from typing import Any, NamedTuple, Self

import msgspec

from mgc_jax.config import OPERATIONAL_KEYS, count_refit_epochs, diff_configs
from mgc_jax.errors import UserError
from mgc_jax.runs.directory import CONFIG_FILE, RunDirectory
from mgc_jax.storage.atomic import write_json
from mgc_jax.storage.migrations import LEGACY_CONFIG, RUN_FORMAT
from mgc_jax.storage.paths import check_output_directory

# If `corpus.genres_from` changes anything, it changes the data's fingerprint.
_KEYS_IGNORED_ON_RESUME = {"corpus.genres_from", *OPERATIONAL_KEYS}


class DataProvenance(msgspec.Struct, frozen=True):
    source: str
    dataset_path: str = msgspec.field(name="dataset")
    fingerprint: str


class InitProvenance(msgspec.Struct, frozen=True):
    """The model that `--init` named."""

    model_path: str = msgspec.field(name="model")
    fingerprint: str


class RunMetadata(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The schema of config.json, in which the sections of `config` are at the top level."""

    config: dict[str, Any]
    custom_code_hash: str | None = msgspec.field(name="own_code")
    init: InitProvenance | None
    fold: int | None = None  # In a fold's own directory, its number from 1.
    leakage_warning: str | None = msgspec.field(default=None, name="caveat")
    data: DataProvenance
    precision: str
    device: str
    device_count: int
    process_count: int
    versions: dict[str, str]

    @classmethod
    def read(cls, run: RunDirectory) -> Self:
        try:
            record = RUN_FORMAT.decode(run.config_file.read_bytes(), run.path)
            config = {section: record.pop(section) for section in LEGACY_CONFIG}
            return msgspec.convert(record | {"config": config}, cls)
        except (FileNotFoundError, ValueError) as error:
            raise UserError(
                f"{run.path} is not a run directory, or is corrupt ({error})."
            ) from error

    @classmethod
    def read_if_started(cls, run: RunDirectory) -> Self | None:
        """Return `None` for an unused directory, and raise `UserError` if it is not a run's."""
        is_started = check_output_directory(run.path, CONFIG_FILE, "a run", "--workdir")
        return cls.read(run) if is_started else None

    def write(self, run: RunDirectory) -> None:
        fields = msgspec.to_builtins(self)
        write_json(run.config_file, RUN_FORMAT.encode(fields.pop("config") | fields))

    @property
    def has_refit(self) -> bool:
        return count_refit_epochs(self.config["train"]) > 0

    @property
    def fold_count(self) -> int:
        """The number of models in the directory. A fold's own directory has one."""
        return 1 if self.fold else self.config["split"]["folds"]

    @property
    def environment(self) -> dict[str, Any]:
        """What the run was computed on and with. It names no path, so it may be shared."""
        return {
            "precision": self.precision,
            "device": self.device,
            "device_count": self.device_count,
            "versions": self.versions,
        }

    def is_finished(self, run: RunDirectory, requested_epochs: int) -> bool:
        return run.metrics_file.exists() and self.config["train"]["epochs"] == requested_epochs


class RunIdentity(NamedTuple):
    """What distinguishes one run from another."""

    config: dict[str, Any]  # As `serialize_config` returns it.
    custom_code_hash: str | None
    init_fingerprint: str | None
    fold: int | None = None
    data_fingerprint: str | None = None  # `None` before the data is prepared.


def check_resumable(run: RunDirectory, stored: RunMetadata, requested: RunIdentity) -> None:
    """Raise `UserError` unless `requested` is the `stored` run, possibly with more epochs."""
    differences = diff_configs(stored.config, requested.config)
    old_train, new_train = stored.config["train"], requested.config["train"]
    # A cycle depends on its length, so it cannot be extended.
    if new_train["schedule"] == "constant" and old_train["epochs"] < new_train["epochs"]:
        del differences["train.epochs"]
    changes = [
        f"{key} was {old}, not {new}"
        for key, (old, new) in differences.items()
        if key not in _KEYS_IGNORED_ON_RESUME
    ]
    if requested.fold != stored.fold:
        changes.append(f"its fold was {stored.fold}, not {requested.fold}")
    if requested.custom_code_hash != stored.custom_code_hash:
        changes.append("the code of its model was different")
    if requested.init_fingerprint != (stored.init and stored.init.fingerprint):
        init = stored.init
        changes.append(
            f"its --init was {init.model_path} at that time" if init else "it had no --init"
        )
    if requested.data_fingerprint not in (None, stored.data.fingerprint):
        changes.append(f"its data was different: {stored.data.source} at that time")
    if changes:
        raise UserError(
            f"{run.location} holds a different run ({'; '.join(changes)}). "
            "Choose another --workdir."
        )
