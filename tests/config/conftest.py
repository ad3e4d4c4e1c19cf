import pytest

from mgc_jax.config import defaults


class StubModel:
    """Configs need only a class, so these tests import no Flax."""


@pytest.fixture
def config():
    config = defaults()
    config.model.update(architecture=StubModel, width=8, channels=(8, 16))
    return config
