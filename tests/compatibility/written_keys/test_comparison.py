"""The keys of a comparison."""

import pytest

import mgc_jax
from tests.compatibility.archives import read_json
from tests.compatibility.written_keys.keys import CLASSICAL_OVERRIDES, parse_keys, read_header

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def comparison_directory(small_corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparison")
    return mgc_jax.compare(["svc"], small_corpus, directory, overrides=CLASSICAL_OVERRIDES).path


def test_comparison_json_format(comparison_directory):
    assert read_json(comparison_directory / "comparison.json")["format"] == 1


def test_comparison_json_keys(comparison_directory):
    comparison = read_json(comparison_directory / "comparison.json")
    assert comparison.keys() == parse_keys(
        "format data protocol level seeds folds device caveats baselines rows"
    )
    assert comparison["baselines"].keys() == {"validation", "test"}


def test_comparison_json_row_keys(comparison_directory):
    (row,) = read_json(comparison_directory / "comparison.json")["rows"]
    assert row.keys() == parse_keys(
        "rank model validation test parameters epochs training_seconds segment_seconds latency_ms "
        "folder"
    )
    for split_name in "validation", "test":
        assert row[split_name].keys() == parse_keys(
            "accuracy sd each runs_ci ci difference difference_ci bootstrap_p t_test_p "
            "track_accuracy segment_accuracy top5_accuracy macro_precision macro_recall macro_f1 "
            "macro_auc"
        )


def test_comparison_csv_header(comparison_directory):
    assert read_header(comparison_directory / "comparison.csv") == (
        "rank,model,"
        "validation_accuracy,validation_sd,validation_runs_ci_low,validation_runs_ci_high,"
        "validation_ci_low,validation_ci_high,validation_difference,validation_difference_ci_low,"
        "validation_difference_ci_high,validation_bootstrap_p,validation_t_test_p,"
        "validation_track_accuracy,validation_segment_accuracy,validation_top5_accuracy,"
        "validation_macro_precision,validation_macro_recall,validation_macro_f1,"
        "validation_macro_auc,"
        "test_accuracy,test_sd,test_runs_ci_low,test_runs_ci_high,"
        "test_ci_low,test_ci_high,test_difference,test_difference_ci_low,"
        "test_difference_ci_high,test_bootstrap_p,test_t_test_p,"
        "test_track_accuracy,test_segment_accuracy,test_top5_accuracy,"
        "test_macro_precision,test_macro_recall,test_macro_f1,"
        "test_macro_auc,"
        "parameters,epochs,training_seconds,segment_seconds,latency_ms,folder,"
        "data,protocol,level,seeds,folds"
    )
