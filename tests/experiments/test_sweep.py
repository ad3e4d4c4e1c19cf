import pytest

from mgc_jax import UserError
from mgc_jax.config import load_config
from mgc_jax.experiments.sweep import expand_variants


def expand(configs, overrides=None, vary=None):
    return expand_variants(configs, overrides, vary, load_config)


def test_expand_variants_labels_each_combination():
    variants = expand(["cnn", ("svc", {"seed": 1})], vary={"segment_seconds": [3, 6]})
    assert [variant.label for variant in variants] == [
        "cnn segment_seconds=3",
        "cnn segment_seconds=6",
        "svc seed=1 segment_seconds=3",
        "svc seed=1 segment_seconds=6",
    ]
    assert [variant.config.segment_seconds for variant in variants] == [3, 6, 3, 6]


def test_expand_variants_numbers_duplicate_labels():
    assert [variant.label for variant in expand(["svc", "svc"])] == ["svc", "svc (2)"]


def test_expand_variants_applies_overrides_by_precedence():
    common = {"seed": 1, "train.epochs": 1, "train.patience": 1}
    [variant] = expand([("cnn", {"seed": 2, "train.epochs": 2})], common, {"seed": [3]})
    assert variant.config.train.patience == 1
    assert variant.config.train.epochs == 2
    assert variant.config.seed == 3


@pytest.mark.parametrize(
    ("configs", "pattern"),
    [
        ("svc", "not 'svc'"),
        ([], r"not \[\]"),
        (("svc", {"seed": 1}), "not {'seed': 1}"),
        ([("svc", "seed=1")], r"not \('svc', 'seed=1'\)"),
    ],
)
def test_expand_variants_rejects_malformed_configs(configs, pattern):
    with pytest.raises(UserError, match=pattern):
        expand(configs)


@pytest.mark.parametrize("values", [[], "3", 3])
def test_expand_variants_requires_list_of_values(values):
    with pytest.raises(UserError, match="segment_seconds") as error:
        expand(["svc"], vary={"segment_seconds": values})
    assert repr(values) in str(error.value)


@pytest.mark.parametrize("key", ["split.seed", "corpus.max_tracks"])
def test_expand_variants_rejects_different_splits(key):
    with pytest.raises(UserError, match=f"--config.{key}"):
        expand(["svc", ("svc", {key: 100})])


def test_expand_variants_prefixes_error_with_label():
    with pytest.raises(UserError, match=r"^svc: .*model\.dropout"):
        expand(["cnn", "svc"], {"model.dropout": 0.2})
