import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from mgc_jax import UserError
from mgc_jax.config import load_config
from mgc_jax.data.caveats import CaveatCode, list_caveats
from mgc_jax.data.splits import Split, list_excluded_tracks
from mgc_jax.data.synthetic.corpus import write_corpus
from mgc_jax.experiments.plan import resolve_run_plan
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.metadata import RunMetadata
from tests.support.configs import TINY_CONFIG
from tests.support.files import read_csv

pytestmark = pytest.mark.slow


@pytest.fixture
def new_run(tmp_path):
    return RunDirectory(tmp_path / "new")


@pytest.fixture
def finished_run(trained_run_copy):
    return RunDirectory(trained_run_copy)


def resolve_plan(source, run, overrides=None, init=None):
    config = load_config(TINY_CONFIG, overrides)
    return resolve_run_plan(config, str(source), run, init and init.model_file)


def get_planned_paths(plan, split_name):
    [split] = plan.splits
    return {plan.dataset.tracks[index].path for index in split.get_track_indices(split_name)}


def read_split_paths(run, *split_names):
    return {row["path"] for row in read_csv(run.split_table_file) if row["split"] in split_names}


def test_plan_writes_nothing(corpus, new_run):
    resolve_plan(corpus, new_run)
    assert not new_run.path.exists()


def test_plan_keeps_stored_precision(corpus, finished_run):
    stored = RunMetadata.read(finished_run)
    stored.config["train"]["precision"] = "auto"
    replace(stored, precision="bfloat16").write(finished_run)
    plan = resolve_plan(corpus, finished_run, {"train.precision": "auto", "train.epochs": 7})
    assert plan.create_metadata().precision == "bfloat16"


def test_plan_keeps_stored_split(corpus, finished_run):
    split = Split.read(finished_run.split_file)
    split.segments["test"] = split.segments["test"][:4]
    split.write(finished_run.split_file)
    np.testing.assert_equal(resolve_plan(corpus, finished_run).splits[0].segments, split.segments)


def test_plan_names_corrupt_split_file(corpus, finished_run):
    finished_run.split_file.write_bytes(b"")
    with pytest.raises(UserError, match=r"split\.npz"):
        resolve_plan(corpus, finished_run)


def test_plan_keeps_recorded_dataset_of_unfinished_run(corpus_copy, finished_run):
    stored = RunMetadata.read(finished_run)
    replace(stored, data=replace(stored.data, source=str(corpus_copy))).write(finished_run)
    finished_run.metrics_file.unlink()
    shutil.rmtree(corpus_copy / "dub")
    assert resolve_plan(corpus_copy, finished_run).dataset.fingerprint == stored.data.fingerprint


def test_plan_rejects_different_run_before_preparing(finished_run, tmp_path):
    with pytest.raises(UserError, match=r"seed\D+0\D+1"):
        resolve_plan(tmp_path / "missing", finished_run, {"seed": 1})


def test_plan_rejects_incompatible_init_before_preparing(trained_run, new_run, tmp_path):
    with pytest.raises(UserError, match=r"--init.*model\.depth\D+1\D+2"):
        resolve_plan(tmp_path / "missing", new_run, {"model.depth": 2}, init=trained_run)


def test_plan_keeps_split_of_init_on_same_corpus(trained_run, corpus, new_run):
    plan = resolve_plan(corpus, new_run, init=trained_run)
    assert get_planned_paths(plan, "test") == read_split_paths(trained_run, "test")
    [caveat] = list_caveats(plan.dataset, plan.splits, has_refit=False)
    assert caveat.code == CaveatCode.PRETRAINED_ON_VALIDATION
    assert "6" in caveat.text.split()


def test_plan_assigns_pretraining_tracks_to_training(trained_run, corpus_copy, new_run):
    write_corpus(corpus_copy, style_count=3, artist_count=3, seconds=3, seed=1)
    plan = resolve_plan(corpus_copy, new_run, {"split.seed": 5}, init=trained_run)
    assert read_split_paths(trained_run, "train", "validation") <= get_planned_paths(plan, "train")
    assert len(get_planned_paths(plan, "test")) >= 12


def test_plan_excludes_pretraining_tracks_from_official_test(trained_run, corpus_copy, new_run):
    manifest = corpus_copy / "manifest.csv"
    manifest.write_text(trained_run.split_table_file.read_text().replace(",train", ",test", 3))

    plan = resolve_plan(manifest, new_run, init=trained_run)

    assert get_planned_paths(plan, "test") == read_split_paths(trained_run, "test")
    caveats = dict(list_caveats(plan.dataset, plan.splits, has_refit=False))
    assert "3" in caveats[CaveatCode.PRETRAINED_ON_TEST].split()
    excluded = list_excluded_tracks(plan.dataset, plan.splits[0])
    assert {file.path for file in excluded} == {row["path"] for row in read_csv(manifest)[:3]}
    [reason] = {file.reason for file in excluded}
    assert "--init" in reason


def test_plan_rejects_corpus_of_only_pretraining_tracks(trained_run, corpus_copy, new_run):
    for path in read_split_paths(trained_run, "test"):
        (corpus_copy / path).unlink()
    with pytest.raises(UserError, match="--init"):
        resolve_plan(corpus_copy, new_run, init=trained_run)
