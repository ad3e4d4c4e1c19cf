import sys
from dataclasses import replace
from pathlib import Path

import pytest

import mgc_jax
from mgc_jax.config import load_config, serialize_config
from mgc_jax.experiments import variant_directory
from mgc_jax.experiments.plan import PreparedData
from mgc_jax.experiments.sweep import ConfigVariant
from mgc_jax.experiments.variant_directory import find_variant_directory
from mgc_jax.models.source_hash import hash_custom_code
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.metadata import DataProvenance, RunMetadata
from tests.support.evaluations import create_dataset, create_split

DATASET = create_dataset()
DATA = PreparedData(DATASET, [create_split(DATASET)])
OTHER_DATASET = DATA._replace(dataset=replace(DATASET, tracks=DATASET.tracks[::-1]))
OTHER_SPLIT = DATA._replace(splits=[create_split(DATASET, fold=1)])
CUSTOM_CONFIG = """
from mgc_jax.config import load_config
from mgc_jax.models.logistic import Logistic
{scale_definition}

class Custom(Logistic):
    def classify(self, embeddings):
        return SCALE * super().classify(embeddings)

def get_config():
    config = load_config("logistic")
    config.model.architecture = Custom
    return config
"""


@pytest.fixture
def root(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def edit_module(tmp_path, monkeypatch):
    """Return a function that makes a built-in module's source appear to have been edited."""

    def append_statement(name):
        module, path = sys.modules[name], tmp_path / "edited.py"
        path.write_text(Path(module.__file__).read_text() + "\nEDITED = True\n")
        monkeypatch.setattr(module, "__file__", str(path))

    return append_statement


@pytest.fixture
def create_custom_variant(tmp_path):
    """Return a function that loads a user's model, with `definition` inline or in an import."""

    def load_variant(definition, is_imported=False):
        (tmp_path / "custom_constants.py").write_text(definition)
        line = "from custom_constants import SCALE" if is_imported else definition
        (path := tmp_path / "custom.py").write_text(CUSTOM_CONFIG.format(scale_definition=line))
        sys.modules.pop("custom_constants", None)
        return ConfigVariant("custom", "custom", load_config(path))

    yield load_variant
    sys.modules.pop("custom_constants", None)


def create_variant(name="svc", overrides=None):
    return ConfigVariant(name, name, load_config(name, overrides))


def write_run(directory, variant, data=DATA, version="0.5.0"):
    """Write the metadata and split of one seed, as mgc_jax `version` did; return `directory`."""
    run = RunDirectory(directory / "seed-0")
    RunMetadata(
        config=serialize_config(variant.config),
        custom_code_hash=hash_custom_code(variant.config.model.architecture),
        init=None,
        data=DataProvenance("music", "dataset", data.dataset.fingerprint),
        precision="float32",
        device="cpu",
        device_count=1,
        process_count=1,
        versions={"mgc_jax": version},
    ).write(run)
    data.splits[0].write(run.split_file)
    return directory


def test_directory_ignores_seed_and_operational_keys(root):
    variant = create_variant(overrides={"seed": 7, "train.checkpoint_minutes": 1.0})
    expected = find_variant_directory(root, create_variant(), DATA)
    assert find_variant_directory(root, variant, DATA) == expected


@pytest.mark.parametrize(
    ("overrides", "data"),
    [
        ({"model.cost": 0.5}, DATA),
        ({"segment_seconds": 1.5}, DATA),
        ({"train.backend": "reference"}, DATA),
        ({}, OTHER_DATASET),
        ({}, OTHER_SPLIT),
    ],
    ids=["model", "segment_seconds", "backend", "dataset", "split"],
)
def test_changed_variant_neither_reuses_nor_reuses_directory(root, overrides, data):
    original = create_variant()
    write_run(find_variant_directory(root, original, DATA), original)
    assert not find_variant_directory(root, create_variant(overrides=overrides), data).exists()


def test_directory_depends_only_on_kernels_that_model_uses(root, edit_module):
    cnn, svc = create_variant("cnn"), create_variant("svc")
    cnn_directory, svc_directory = (find_variant_directory(root, v, DATA) for v in (cnn, svc))
    edit_module("mgc_jax.kernels.cpu.fused_conv_pool")
    assert find_variant_directory(root, cnn, DATA) != cnn_directory
    assert find_variant_directory(root, svc, DATA) == svc_directory


@pytest.mark.parametrize("is_imported", [False, True])
def test_directory_depends_on_custom_code_but_not_comments(
    root, create_custom_variant, is_imported
):
    original, commented, edited = (
        find_variant_directory(root, create_custom_variant(definition, is_imported), DATA)
        for definition in ("SCALE = 2", "SCALE = (2)  # A comment.", "SCALE = 30")
    )
    assert commented == original
    assert edited != original


def test_runs_of_other_release_are_reused(root):
    variant = create_variant()
    directory = write_run(root / "svc-old", variant)
    assert find_variant_directory(root, variant, DATA) == directory


def test_runs_of_same_release_are_not_reused(root):
    variant = create_variant()
    write_run(root / "svc-old", variant, version=mgc_jax.__version__)
    assert not find_variant_directory(root, variant, DATA).exists()


def test_reuse_persists_after_training_with_this_release(root):
    variant = create_variant()
    directory = write_run(root / "svc-old", variant)
    find_variant_directory(root, variant, DATA)
    write_run(directory, variant, version=mgc_jax.__version__)
    assert find_variant_directory(root, variant, DATA) == directory


def test_edit_after_reuse_gets_new_directory(root, edit_module):
    variant = create_variant()
    directory = write_run(root / "svc-old", variant)
    assert find_variant_directory(root, variant, DATA) == directory
    edit_module("mgc_jax.models.svc")
    assert not find_variant_directory(root, variant, DATA).exists()


def test_next_release_reuses_directory_again(root, edit_module, monkeypatch):
    variant = create_variant()
    directory = write_run(root / "svc-old", variant)
    find_variant_directory(root, variant, DATA)
    edit_module("mgc_jax.models.svc")
    monkeypatch.setattr(variant_directory, "__version__", "999.0.0")
    assert find_variant_directory(root, variant, DATA) == directory


def test_ambiguous_candidates_are_not_reused(root):
    variant = create_variant()
    write_run(root / "svc-first", variant)
    write_run(root / "svc-second", variant)
    assert not find_variant_directory(root, variant, DATA).exists()


@pytest.mark.parametrize("file_name", ["config.json", "split.npz"])
def test_corrupt_run_is_not_reused(root, file_name):
    variant = create_variant()
    (write_run(root / "svc-old", variant) / "seed-0" / file_name).write_text("corrupt")
    assert not find_variant_directory(root, variant, DATA).exists()


@pytest.mark.parametrize(
    ("definition", "is_imported", "is_reused"),
    [("SCALE = 2", False, True), ("SCALE = 30", False, False), ("SCALE = 2", True, False)],
    ids=["unchanged", "edited", "unverifiable_import"],
)
def test_custom_model_is_reused_only_if_verifiably_unchanged(
    root, create_custom_variant, definition, is_imported, is_reused
):
    write_run(root / "custom-old", create_custom_variant("SCALE = 2", is_imported))
    variant = create_custom_variant(definition, is_imported)
    assert find_variant_directory(root, variant, DATA).exists() == is_reused
