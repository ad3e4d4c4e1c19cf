import sys

import pytest

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.config import defaults, get_feature_config, load_config
from mgc_jax.errors import UserError
from mgc_jax.features import frontends
from mgc_jax.features.extraction import extract_features
from mgc_jax.features.frontend import get_frontend, get_frontend_name
from tests.support.signals import generate_noise

MODULE_SOURCE = """
from mgc_jax.features.frontends.log_mel import LogMelFrontEnd

class LowBandsFrontEnd(LogMelFrontEnd):
    def get_feature_dim(self, config):
        return 5

    def extract(self, blocks, config):
        return (chunk[:, :5] for chunk in super().extract(blocks, config))

FRONTEND = LowBandsFrontEnd()
"""


@pytest.fixture
def added_frontend(tmp_path, monkeypatch):
    (tmp_path / "low_bands.py").write_text(MODULE_SOURCE)
    monkeypatch.setattr(frontends, "__path__", [*frontends.__path__, str(tmp_path)])
    yield "low_bands"
    get_frontend.cache_clear()
    sys.modules.pop(f"{frontends.__name__}.low_bands", None)
    vars(frontends).pop("low_bands", None)


def test_module_added_to_package_path_is_used(added_frontend):
    config = defaults()
    config.model.architecture = type("Model", (), {"hears": added_frontend})
    features = get_feature_config(load_config(config))
    result = extract_features(ArraySource(generate_noise(2), 22_050), features)
    assert features.feature_dim == 5
    assert result.frames.shape == (87, 5)


@pytest.mark.parametrize("name", ["cqt", "log_mel.np", ""])
def test_get_frontend_rejects_unknown_name(name):
    with pytest.raises(UserError, match=f"'{name}'.*descriptors, log_mel"):
        get_frontend(name)


@pytest.mark.parametrize(
    ("attributes", "expected"), [({}, "log_mel"), ({"hears": "descriptors"}, "descriptors")]
)
def test_get_frontend_name_reads_hears(attributes, expected):
    assert get_frontend_name(type("Model", (), attributes)) == expected
