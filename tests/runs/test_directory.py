import pytest

from mgc_jax import UserError
from mgc_jax.runs.directory import RunDirectory
from tests.support.files import create_empty_files


def test_corrupt_metrics_error_names_file(tmp_path):
    run = RunDirectory(create_empty_files(tmp_path, "metrics.json"))
    with pytest.raises(UserError, match=r"metrics\.json"):
        _ = run.metrics


@pytest.mark.parametrize(("fold_count", "names"), [(1, ["."]), (2, ["fold-1", "fold-2"])])
def test_list_folds_returns_model_directories(tmp_path, fold_count, names):
    folds = RunDirectory(tmp_path / "local", tmp_path / "remote").list_folds(fold_count)
    assert [fold.path for fold in folds] == [tmp_path / "local" / name for name in names]
    assert [fold.location for fold in folds] == [tmp_path / "remote" / name for name in names]


@pytest.mark.parametrize("name", ["fold-1", "seed-0"])
def test_check_single_model_suggests_subdirectory(tmp_path, name):
    run = RunDirectory(create_empty_files(tmp_path, f"{name}/config.json"))
    with pytest.raises(UserError, match=name):
        run.check_single_model()
