import json
import os
import shutil

import jax
import numpy as np
import pytest

from mgc_jax.training.checkpointing import prune_checkpoints, restore_latest, save_checkpoint
from tests.support.files import create_empty_files, read_all_files
from tests.support.training_loop import create_checkpoint

TEMPLATE = create_checkpoint([])


@pytest.fixture(scope="module")
def saved_directory(tmp_path_factory):
    """Checkpoints 1 (the best), 2 and 3, under a name that is also a glob pattern."""
    directory = tmp_path_factory.mktemp("checkpoints") / "Music [FLAC]"
    for losses in [1], [1, 2], [1, 2, 3]:
        save_checkpoint(directory, create_checkpoint(losses))
    return directory


@pytest.fixture
def directory(saved_directory, tmp_path):
    return shutil.copytree(saved_directory, tmp_path / saved_directory.name)


def assert_same_checkpoint(actual, expected):
    jax.tree.map(np.testing.assert_array_equal, actual.state, expected.state)
    assert actual.history == expected.history
    assert actual.progress == expected.progress


def delete_array(path):
    max(read_all_files(path / "state/weights.parameters.kernel"), key=os.path.getsize).unlink()


def change_history(path):
    (path / "history/metadata").write_text(json.dumps(create_checkpoint([1, 2, 4]).history.rows))


def truncate_history(path):
    (path / "history/metadata").write_text("")


def replace_progress_with_list(path):
    (path / "progress.json").write_text("[]")


@pytest.mark.parametrize(
    ("losses", "steps", "name", "required_names"),
    [([2, 1], 0, "2", {"2"}), ([1, 2], 0, "2", {"1", "2"}), ([1], 5, "1+5", {"1", "1+5"})],
)
def test_checkpoint_requires_itself_and_best_epoch(losses, steps, name, required_names):
    checkpoint = create_checkpoint(losses, steps)
    assert checkpoint.name == name
    assert checkpoint.required_names == required_names


def test_restore_latest_returns_latest_checkpoint_and_best_variables(saved_directory):
    checkpoint, best_variables = restore_latest(saved_directory, TEMPLATE)
    assert_same_checkpoint(checkpoint, create_checkpoint([1, 2, 3]))
    np.testing.assert_equal(best_variables, create_checkpoint([1]).state.variables)


def test_restore_latest_orders_steps_numerically(tmp_path):
    for steps in 9, 10:
        save_checkpoint(tmp_path, create_checkpoint([], steps))
    checkpoint, best_variables = restore_latest(tmp_path, TEMPLATE)
    assert_same_checkpoint(checkpoint, create_checkpoint([], 10))
    assert best_variables is None


def test_restore_latest_ignores_incomplete_saves(directory):
    (directory / "3").rename(directory / "3-tmp")
    (directory / "2").rename(directory / "2.orbax-checkpoint-tmp")
    assert restore_latest(directory, TEMPLATE).checkpoint.name == "1"


@pytest.mark.parametrize(
    "corrupt", [delete_array, change_history, truncate_history, replace_progress_with_list]
)
def test_restore_latest_skips_corrupt_checkpoint_with_warning(directory, capsys, corrupt):
    corrupt(directory / "3")
    checkpoint, _ = restore_latest(directory, TEMPLATE)
    assert_same_checkpoint(checkpoint, create_checkpoint([1, 2]))
    assert "Warning: Checkpoint 3 " in capsys.readouterr().err


def test_restore_latest_requires_best_epoch(directory):
    shutil.rmtree(directory / "1")
    assert restore_latest(directory, TEMPLATE) is None


def test_restore_latest_rejects_other_shapes(saved_directory):
    assert restore_latest(saved_directory, create_checkpoint([], size=4)) is None


def test_save_checkpoint_replaces_corrupt_checkpoint(directory):
    truncate_history(directory / "3")
    save_checkpoint(directory, checkpoint := create_checkpoint([1, 2, 3]))
    assert_same_checkpoint(restore_latest(directory, TEMPLATE).checkpoint, checkpoint)


def test_prune_checkpoints_removes_unretained_and_incomplete(tmp_path):
    names = "0", "1", "2", "2+5", "3-tmp", "3.orbax-checkpoint-tmp"
    create_empty_files(tmp_path, *(f"{name}/state/array" for name in names))
    prune_checkpoints(tmp_path, {"1", "2+5"})
    assert {path.name for path in tmp_path.iterdir()} == {"1", "2+5"}
