"""Comparing finished runs."""

import numpy as np
from safetensors.numpy import load_file

from tests.support.files import read_csv


def read_losses(run):
    return [(row["train_loss"], row["validation_loss"]) for row in read_csv(run.history_file)]


def assert_same_run(run, expected_run):
    assert read_losses(run) == read_losses(expected_run)
    np.testing.assert_equal(load_file(run.model_file), load_file(expected_run.model_file))
    assert run.metrics == expected_run.metrics
