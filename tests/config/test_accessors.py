from mgc_jax.config import diff_configs, get_segment_shape, serialize_config


def test_serialize_config_gives_json_values(config):
    assert serialize_config(config)["model"] == {
        "architecture": "tests.config.conftest.StubModel",
        "width": 8,
        "channels": [8, 16],
    }


def test_diff_configs_lists_changed_added_and_removed_keys():
    old, new = {"a": {"same": 1, "changed": 2}, "removed": 3}, {"a": {"same": 1, "changed": 4}}
    assert diff_configs(old, new | {"added": 5}) == {
        "a.changed": (2, 4),
        "removed": (3, None),
        "added": (None, 5),
    }


def test_segment_shape_follows_frontend(config):
    assert get_segment_shape(config) == (128, 128)
    config.model.architecture = type("Model", (), {"hears": "descriptors"})
    assert get_segment_shape(config) == (128, 37)
