"""Loading mgc_jax's arrays, with names such as `blocks/0/conv/kernel`, into a PyTorch model."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

_JAX_NAMES = {  # By component of a PyTorch state key.
    "self_attn": "attention",
    "out_proj": "output",
    "norm1": "attention_norm",
    "norm2": "feed_forward_norm",
    "linear1": "expand",
    "linear2": "contract",
    "running_mean": "mean",
    "running_var": "var",
    "weight_ih_l0": "project/kernel",
    "bias_ih_l0": "project/bias",
    "weight_hh_l0": "kernel",
}
_KERNEL_PERMUTATIONS = {2: (1, 0), 4: (3, 2, 0, 1)}  # From Flax's axis order, by rank.


def load_jax_weights(model: nn.Module, jax_arrays: Mapping[str, Tensor]) -> None:
    state = model.state_dict()
    model.load_state_dict(
        {key: _convert_array(model, key, initial, jax_arrays) for key, initial in state.items()}
    )


def _convert_array(
    model: nn.Module, key: str, initial: Tensor, jax_arrays: Mapping[str, Tensor]
) -> Tensor:
    """Return the value for the state entry `key`, which is now `initial`."""
    if key.endswith("num_batches_tracked"):
        return initial
    if key.endswith("bias_hh_l0"):  # mgc_jax's LSTM adds 1 to the forget gate, the second of four.
        gate_indices = torch.arange(len(initial)) * 4 // len(initial)
        is_lstm = isinstance(model.get_submodule(key.rpartition(".")[0]), nn.LSTM)
        return (gate_indices == 1) * float(is_lstm)
    name = "/".join(_JAX_NAMES.get(component, component) for component in key.split("."))
    name = name.replace("weight", "scale" if initial.ndim == 1 else "kernel")
    if "in_proj" in name:
        prefix, suffix = name.split("in_proj")
        projections = "query", "key", "value"
        arrays = [jax_arrays[f"{prefix}{projection}/{suffix[1:]}"] for projection in projections]
        return torch.cat(arrays, -1).t()
    array = jax_arrays[name]
    axes = _KERNEL_PERMUTATIONS.get(array.ndim)
    return array.permute(axes) if name.endswith("kernel") and axes else array
