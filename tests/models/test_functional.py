import jax
import numpy as np
import pytest
from flax import nnx

from mgc_jax import UserError
from mgc_jax.inference.forward import ForwardPass
from mgc_jax.models.functional import FunctionalModel, Variables
from mgc_jax.models.svc import Svc
from mgc_jax.models.trees import RandomForest
from tests.support.kernel_parity import sample_normal


class Identity(nnx.Module):
    """Returns its input, to expose the normalization."""

    def __init__(self, num_classes, input_shape, *, dtype, rngs):
        pass

    def __call__(self, segments, key):
        return segments


class NormalizedMean(nnx.Module):
    def __init__(self, num_classes, input_shape, *, dtype, rngs):
        self.norm = nnx.BatchNorm(input_shape[1], rngs=rngs)
        self.head = nnx.Linear(input_shape[1], num_classes, rngs=rngs)

    def __call__(self, segments, key):
        return self.head(self.norm(segments.mean(axis=1), use_running_average=key is None))


class StatefulDropout(Identity):
    def __init__(self, num_classes, input_shape, *, dtype, rngs):
        self.dropout = nnx.Dropout(0.1, rngs=rngs)


def create_model(architecture, segment_shape=(32, 16), **options):
    return FunctionalModel({"architecture": architecture, **options}, 3, segment_shape, "float32")


def create_variables(model):
    return jax.tree.map(lambda x: np.exp(sample_normal(*x.shape)), model.abstract_variables)


def normalize_segments(segments):
    return jax.jit(create_model(Identity).apply)(Variables({}, {}), segments)[0]


def test_apply_is_invariant_to_gain_at_floor():
    loud = 10 * sample_normal(2, 32, 16)
    loud[..., -3:] = -95
    quiet = np.maximum(loud - 30, -100)
    np.testing.assert_allclose(normalize_segments(quiet), normalize_segments(loud), atol=1e-5)


def test_apply_normalizes_silence_to_zero():
    np.testing.assert_array_equal(normalize_segments(np.full((2, 32, 16), -100, np.float32)), 0)


def test_compute_batch_stats_ignores_running_average():
    model, segments = create_model(NormalizedMean), 5 * sample_normal(8, 32, 16)
    stats = jax.jit(model.compute_batch_stats)(create_variables(model), segments, np.uint32(0))
    features = (segments - segments.mean(axis=(1, 2), keepdims=True)).mean(axis=1) / 20
    np.testing.assert_allclose(stats["norm/mean"], features.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(stats["norm/var"], features.var(axis=0), atol=1e-6)


@pytest.mark.parametrize("batch_size", [4, 16])
def test_inference_logits_are_independent_of_batch(batch_size):
    model, segments = create_model(NormalizedMean), np.float16(10 * sample_normal(7, 32, 16))
    variables = create_variables(model)
    with jax.default_matmul_precision("highest"):
        expected, _ = jax.jit(model.apply)(variables, segments)
        outputs = ForwardPass(model, batch_size * jax.device_count())(variables, segments)
    np.testing.assert_allclose(outputs.logits, expected, atol=1e-5)


def test_model_rejects_rng_state():
    with pytest.raises(UserError, match=r"StatefulDropout.*rngs="):
        create_model(StatefulDropout)


def test_model_rejects_unknown_option():
    with pytest.raises(UserError, match="depth"):
        create_model(Identity, depth=2)


def test_validate_rejects_wrong_logits_shape():
    with pytest.raises(UserError, match=r"\(5, 3\).*\(5, 32, 16\)"):
        create_model(Identity).validate(batch_size=5)


def test_embeddings_require_embed_and_classify():
    with pytest.raises(UserError, match=r"NormalizedMean.*embed\(.*classify\("):
        create_model(NormalizedMean).compute_embedding_size()


def test_accepts_variables_requires_equal_shapes():
    model = create_model(NormalizedMean)
    assert model.accepts_variables(create_variables(model))
    assert not model.accepts_variables(create_variables(create_model(NormalizedMean, (32, 8))))


@pytest.mark.parametrize(("weight_count", "expected"), [(9, True), (8, False)])
def test_accepts_variables_of_classical_model_requires_consistent_lengths(weight_count, expected):
    model = create_model(Svc, (32, 37), cost=1.0)
    params, batch_stats = create_variables(model)
    params |= {"vectors": sample_normal(9, 50), "weights": sample_normal(weight_count, 3)}
    batch_stats |= {"owners": np.zeros(9, np.int32)}
    assert model.accepts_variables(Variables(params, batch_stats)) is expected


def test_builtin_models_with_equal_arguments_are_equal():
    first, second, deeper = (
        create_model(RandomForest, (32, 37), trees=2, depth=depth) for depth in (3, 3, 4)
    )
    assert len({first, second}) == 1
    assert first != deeper
    assert first.with_backend("gpu") != first.with_backend("reference")


def test_custom_models_are_never_equal():
    assert create_model(Identity) != create_model(Identity)
