import json
import re
import shutil

import pytest

import mgc_jax
from mgc_jax.inference.loading import SHIPPED_MODEL_PATH
from mgc_jax.inference.model_file import ModelFile
from tests.support.evaluations import (
    add_label_conflict,
    create_dataset,
    create_split,
    evaluate_predictions,
)

pytestmark = pytest.mark.slow


def test_exported_model_predicts_without_run(trained_run_copy, classifier, corpus, tmp_path):
    path = mgc_jax.export(trained_run_copy, tmp_path / "new/exported.mgc")
    shutil.rmtree(trained_run_copy)
    assert mgc_jax.load(path).predict(corpus / "dub") == classifier.predict(corpus / "dub")


def test_export_stores_config_and_scores(trained_run, tmp_path):
    metadata = ModelFile.read(mgc_jax.export(trained_run, tmp_path / "exported")).metadata
    assert metadata.scores == trained_run.metrics
    assert metadata.training["config"]["train"]["epochs"] == 6
    assert metadata.training["versions"]["mgc_jax"] == mgc_jax.__version__


def test_export_stores_no_paths(trained_run, tmp_path, tmp_path_factory):
    content = mgc_jax.export(trained_run, tmp_path / "exported").read_bytes()
    assert bytes(tmp_path_factory.getbasetemp()) not in content
    assert b".flac" not in content


def test_export_drops_label_conflict_caveat_by_code(trained_run_copy, tmp_path):
    dataset = add_label_conflict(create_dataset())
    metrics = evaluate_predictions(dataset, create_split(dataset, "segment")).metrics
    assert metrics["caveat_codes"] == ["segment_leakage", "conflicting_labels"]
    metrics["caveats"][1] = "A reworded caveat that names private.flac."
    (trained_run_copy / "metrics.json").write_text(json.dumps(metrics))

    scores = ModelFile.read(mgc_jax.export(trained_run_copy, tmp_path / "exported")).metadata.scores

    assert scores["caveats"] == metrics["caveats"][:1]
    assert scores["caveat_codes"] == ["segment_leakage"]


def test_export_drops_label_conflict_caveat_of_run_without_codes(
    trained_run, trained_run_copy, tmp_path
):
    metrics = trained_run.metrics
    del metrics["caveat_codes"]
    metrics["caveats"] = ["The same audio has two genres: a/private.flac, b/c.flac.", "Another."]
    (trained_run_copy / "metrics.json").write_text(json.dumps(metrics))
    scores = ModelFile.read(mgc_jax.export(trained_run_copy, tmp_path / "exported")).metadata.scores
    assert scores == metrics | {"caveats": ["Another."]}


def test_export_does_not_overwrite_file(trained_run, tmp_path):
    (path := tmp_path / "existing").write_text("content")
    with pytest.raises(mgc_jax.UserError, match=re.escape(str(path))):
        mgc_jax.export(trained_run, path)
    assert path.read_text() == "content"


def test_export_rejects_unfinished_run(trained_run_copy, tmp_path):
    (trained_run_copy / "metrics.json").unlink()
    with pytest.raises(mgc_jax.UserError, match=re.escape(str(trained_run_copy))):
        mgc_jax.export(trained_run_copy, tmp_path / "exported")
    assert not (tmp_path / "exported").exists()


def test_export_writes_shipped_model(tmp_path):
    path = mgc_jax.export("shipped", tmp_path / "shipped.safetensors")
    assert path.read_bytes() == SHIPPED_MODEL_PATH.read_bytes()


@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".TFLITE", ".npz"])
def test_export_rejects_suffix_of_other_format(tmp_path, suffix):
    with pytest.raises(mgc_jax.UserError, match=f"--output.*{suffix}"):
        mgc_jax.export("shipped", tmp_path / f"model{suffix}")
    assert list(tmp_path.iterdir()) == []
