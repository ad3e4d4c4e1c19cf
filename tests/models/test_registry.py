import pytest

from mgc_jax import UserError
from mgc_jax.features.frontend import get_frontend
from mgc_jax.models.ann import Ann
from mgc_jax.models.cnn_te import CnnTe
from mgc_jax.models.registry import (
    FitMethod,
    get_display_name,
    get_model_spec,
    resolve_builtin_architecture,
)
from mgc_jax.models.svc import Svc
from mgc_jax.models.texture_cnn import TextureCnn


class CustomCnnTe(CnnTe):
    pass


@pytest.mark.parametrize(
    ("architecture", "frontend_name", "fit_method", "has_closed_form_head"),
    [
        (CnnTe, "log_mel", FitMethod.GRADIENT, False),
        (TextureCnn, "log_mel", FitMethod.GRADIENT, True),
        (Ann, "descriptors", FitMethod.GRADIENT, False),
        (Svc, "descriptors", FitMethod.ESTIMATOR, False),
    ],
)
def test_model_spec_reflects_class(architecture, frontend_name, fit_method, has_closed_form_head):
    spec = get_model_spec(architecture)
    assert spec.frontend is get_frontend(frontend_name)
    assert spec.fit_method is fit_method
    assert spec.has_closed_form_head is has_closed_form_head


def test_subclass_of_builtin_is_not_builtin():
    assert get_model_spec(CnnTe).is_builtin
    assert not get_model_spec(CustomCnnTe).is_builtin


def test_display_name_is_not_inherited():
    assert get_display_name(CnnTe) == "CNN-TE"
    assert get_display_name(CustomCnnTe) == "CustomCnnTe"


def test_resolve_builtin_architecture_returns_class():
    assert resolve_builtin_architecture("mgc_jax.models.cnn_te.CnnTe") is CnnTe


@pytest.mark.parametrize(
    "name",
    [
        f"{__name__}.CustomCnnTe",
        "mgc_jax.models.missing.Missing",
        "mgc_jax.models.registry.ModelSpec",
    ],
)
def test_resolve_builtin_architecture_rejects_other_names(name):
    with pytest.raises(UserError, match=name):
        resolve_builtin_architecture(name)
