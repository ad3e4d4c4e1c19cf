import runpy
import sys
from itertools import count

import pytest

from mgc_jax.models.cnn import Cnn
from mgc_jax.models.source_hash import hash_custom_code, hash_model_source, imports_user_modules

SOURCE = """
from mgc_jax.models.model import Model

def pool_frames(segments):
    return segments.mean(axis=1)

class CustomModel(Model):
    def embed(self, segments, key=None):
        return pool_frames(segments)

def get_config():
    return 1
"""


@pytest.fixture
def load_class(tmp_path):
    indices = count()

    def run_source(source):
        (path := tmp_path / f"model_{next(indices)}.py").write_text(source)
        return runpy.run_path(str(path), run_name="config")["CustomModel"]

    return run_source


@pytest.fixture
def helper_file(tmp_path, monkeypatch):
    (path := tmp_path / "hashed_helper.py").write_text("SCALE = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop(path.stem, None)


def test_custom_code_hash_of_builtin_is_none():
    assert hash_custom_code(Cnn) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [("axis=1)", "axis=1)  # A comment."), ("axis=1", "axis = 1"), ("return 1", "return 2")],
    ids=["comment", "formatting", "get_config"],
)
def test_custom_code_hash_ignores_edit(load_class, old, new):
    edited = load_class(SOURCE.replace(old, new))
    assert hash_custom_code(edited) == hash_custom_code(load_class(SOURCE))


def test_custom_code_hash_detects_edit_outside_class(load_class):
    edited = load_class(SOURCE.replace("mean", "max"))
    assert hash_custom_code(edited) != hash_custom_code(load_class(SOURCE))


def test_only_model_source_hash_detects_edit_to_imported_file(load_class, helper_file):
    architecture = load_class("import hashed_helper" + SOURCE)
    code_hash, source_hash = hash_custom_code(architecture), hash_model_source(architecture)
    helper_file.write_text("SCALE = 2\n")
    assert hash_custom_code(architecture) == code_hash
    assert hash_model_source(architecture) != source_hash


def test_imports_user_modules_ignores_package_imports(load_class, helper_file):
    assert imports_user_modules(load_class("import hashed_helper" + SOURCE))
    assert not imports_user_modules(load_class(SOURCE))
