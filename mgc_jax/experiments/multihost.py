"""A run on several hosts. The primary does all that one host would, and dispatches the training."""

import socket
import uuid
from pathlib import Path

import jax
from ml_collections import ConfigDict

from mgc_jax.config import diff_configs, serialize_config
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.preparation.builder import copy_dataset
from mgc_jax.data.splits import Split
from mgc_jax.distributed import multihost, platform
from mgc_jax.errors import UserError
from mgc_jax.experiments.datasets import prepare_training_dataset
from mgc_jax.runs.directory import DATASET_DIRECTORY, RunDirectory
from mgc_jax.storage.atomic import write_text
from mgc_jax.storage.paths import resolve_path
from mgc_jax.storage.transfer import download_if_remote
from mgc_jax.training.fitter import FitTask
from mgc_jax.training.gradient_fitter import create_initial_checkpoint, create_trainer
from mgc_jax.training.train_state import create_model
from mgc_jax.utils.logging import logger


def check_hosts_agree(config: ConfigDict, run_location: Path) -> None:
    """Raise `UserError` unless every host has the primary's config and sees its run directory."""
    if jax.process_count() == 1:
        return
    local_config = serialize_config(config)
    marker_path = run_location / f".host-{uuid.uuid4().hex}"
    if multihost.is_primary_host():
        write_text(marker_path, "")
    try:
        primary_config, marker_name = multihost.broadcast(
            "config", [local_config, marker_path.name]
        )
        for key, (expected, actual) in diff_configs(primary_config, local_config).items():
            raise UserError(
                f"{key} is {actual} on a worker, but {expected} on the primary host. Give all "
                "hosts the same command."
            )
        if not (run_location / marker_name).exists():
            raise UserError(
                f"{run_location} on a worker is not the directory that the primary host writes. "
                "Give all hosts one --workdir, on a shared disk or on gs://."
            )
        multihost.barrier("config_checked")
    finally:
        marker_path.unlink(missing_ok=True)


def warn_about_idle_accelerators() -> None:
    """Warn if JAX lacks its plugin for them, or a launcher gives a process one GPU of several."""
    used_count = 0 if jax.default_backend() == "cpu" else jax.local_device_count()
    hosts = multihost.all_gather(
        "accelerators", [socket.gethostname(), platform.count_visible_gpus(), used_count]
    )
    visible_counts = {hostname: visible_count for hostname, visible_count, _ in hosts}
    idle_count = sum(visible_counts.values()) - sum(count for *_, count in hosts)
    if multihost.is_primary_host() and (idle_count > 0 or (platform.has_tpu() and not used_count)):
        devices = f"{idle_count} GPU{'s' * (idle_count > 1)}" if idle_count > 0 else "a TPU"
        logger.warning(
            f"JAX is not using {devices}. Check that it was installed for accelerators "
            '(pip install ".[cuda]" or ".[tpu]"), and that each machine runs one process, or one '
            "for each GPU."
        )


def dispatch_task(task: FitTask, fold: int | None) -> None:
    """On the primary host, make the workers join `task`, whose split has been written."""
    if jax.process_count() == 1:
        return
    message = {
        "fold": fold,
        "precision": task.model.precision,
        "streamed": task.streamed,
        "dataset": str(task.dataset.path),
    }
    multihost.broadcast("task", message)
    if not all(multihost.all_gather("dataset_visible", True)):
        root = task.run.location.parent if fold else task.run.location
        copy_dataset(task.dataset, root / DATASET_DIRECTORY)
    multihost.barrier("dataset_copied")


def stop_workers() -> None:
    multihost.broadcast("task", None)


def run_worker_loop(config: ConfigDict, run_location: Path) -> None:
    """On every host but the primary, take part in each dispatched task until `stop_workers`."""
    while message := multihost.broadcast("task"):
        dataset_path = resolve_path(message["dataset"])
        if not all(multihost.all_gather("dataset_visible", Dataset.exists_at(dataset_path))):
            dataset_path = run_location / DATASET_DIRECTORY
        multihost.barrier("dataset_copied")
        dataset = prepare_training_dataset(config, str(dataset_path), has_split=True)
        run = RunDirectory(run_location)
        split_file = (run.get_fold(message["fold"]) if message["fold"] else run).split_file
        split = Split.read(download_if_remote(split_file))
        model = create_model(config, len(split.genres), message["precision"])
        trainer = create_trainer(model, config, dataset, split, streamed=message["streamed"])
        trainer.train(create_initial_checkpoint(model, config))
