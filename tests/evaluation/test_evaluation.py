from dataclasses import replace

import msgspec
import pytest

from mgc_jax.evaluation.evaluation import pool_folds, score_new_artists
from tests.support.evaluations import (
    add_label_conflict,
    create_dataset,
    create_predictions,
    create_split,
    evaluate_predictions,
)


def test_create_evaluation_stores_code_of_each_caveat():
    dataset = add_label_conflict(create_dataset())
    metrics = evaluate_predictions(dataset, create_split(dataset, "segment")).metrics
    caveats = dict(zip(metrics["caveat_codes"], metrics["caveats"], strict=True))
    assert list(caveats) == ["segment_leakage", "conflicting_labels"]
    assert "dub/track-01.flac" in caveats["conflicting_labels"]


def test_create_evaluation_lists_test_tracks():
    dataset = create_dataset()
    rows = evaluate_predictions(dataset, create_split(dataset), error_counts=(0, 1)).test_rows
    assert len(rows) == 30
    assert rows[0] == {
        "path": "ambient/track-60.flac",
        "genre": "ambient",
        "predicted": "dub",
        "confidence": 0.6,
    }


@pytest.mark.parametrize(("shared_count", "expected"), [(0, None), (10, (20, 0.9)), (30, None)])
def test_score_new_artists_omits_tracks_by_training_artists(shared_count, expected):
    dataset = create_dataset()
    tracks, split = list(dataset.tracks), create_split(dataset)
    for index in split.get_track_indices("test")[:shared_count]:
        tracks[index] = msgspec.structs.replace(tracks[index], artist=tracks[0].artist)
    predictions = create_predictions(split, error_counts=(0, 12))["test"]
    scores = score_new_artists(
        predictions, replace(dataset, tracks=tracks), split.get_track_indices("train")
    )
    assert (scores and (scores["count"], scores["accuracy"])) == expected


def test_pool_folds_scores_all_folds_together():
    dataset = create_dataset()
    splits = [create_split(dataset, fold=fold) for fold in range(2)]
    folds = [create_predictions(splits[0], (0, 3)), create_predictions(splits[1], (0, 9))]
    evaluation = pool_folds(folds, [10, 20], dataset, splits, has_refit=False)
    scores = evaluation.metrics["test"]["track"]
    assert scores["count"] == 60
    assert scores["accuracy"] == pytest.approx(0.8)
    assert scores["fold_accuracy"]["each"] == pytest.approx([0.9, 0.7])
    assert evaluation.metrics["parameters"] == 15
    assert [row["fold"] for row in evaluation.test_rows] == [1] * 30 + [2] * 30
