"""Building Flax modules without compiling each initializer."""

import jax
import numpy as np
from flax import nnx


def create_random_layer(create_layer, *args, **options):
    """Return a layer with normally distributed variables. No initializer is compiled."""
    layer = nnx.eval_shape(lambda: create_layer(*args, **options, rngs=nnx.Rngs(0)))
    rng = np.random.default_rng(0)
    state = jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape).astype(x.dtype), nnx.state(layer))
    layer = nnx.merge(nnx.graphdef(layer), jax.device_put(state))
    for _, module in nnx.iter_modules(layer):
        if isinstance(module, nnx.BatchNorm):
            module.var.set_value(jax.device_put(np.exp(np.asarray(module.var.get_value()))))
    return layer
