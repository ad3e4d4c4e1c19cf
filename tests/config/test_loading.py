import sys

import pytest

from mgc_jax.config import load_config
from mgc_jax.errors import UserError


def test_load_config_returns_locked_copy(config):
    loaded_config = load_config(config, {"train.epochs": 5})
    assert loaded_config.train.epochs == 5
    assert loaded_config.is_locked
    assert config.train.epochs == 100
    assert not config.is_locked


def test_config_file_can_import_sibling_module(tmp_path):
    (tmp_path / "sibling_model.py").write_text("class SiblingModel: pass")
    (path := tmp_path / "config.py").write_text(
        "from mgc_jax.config import defaults\n"
        "def get_config():\n"
        "    from sibling_model import SiblingModel\n"
        "    config = defaults()\n"
        "    config.model.architecture = SiblingModel\n"
        "    return config\n"
    )
    original_path = list(sys.path)
    assert load_config(path).model.architecture is sys.modules.pop("sibling_model").SiblingModel
    assert sys.path == original_path


def test_unknown_config_error_lists_builtin_names():
    with pytest.raises(UserError, match=r"cnn_typo.* cnn_te\b"):
        load_config("cnn_typo")


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("", "get_config"),
        ("def get_config(:", "SyntaxError"),
        ("def get_config(): return 1 / 0", "ZeroDivisionError"),
        ("def get_config(): return {}", "ConfigDict.* dict"),
    ],
)
def test_invalid_config_file_error_names_path_and_cause(tmp_path, source, pattern):
    (path := tmp_path / "config.py").write_text(source)
    with pytest.raises(UserError, match=f"{path}.*{pattern}"):
        load_config(path)
