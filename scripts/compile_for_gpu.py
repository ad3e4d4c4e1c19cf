"""Compile one training step for an H100, with no GPU, and print its estimated cost.

It needs JAX's CUDA plugin, which `make check-gpu` installs in `.venv-gpu`. The counts come from the
optimized module, with autotuning off. They are a proxy for time, not a measurement of it.
"""

import argparse
import re
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh
from ml_collections import ConfigDict

from mgc_jax.benchmark.timing import GENRE_COUNT
from mgc_jax.config import get_config_name, get_feature_config, load_config
from mgc_jax.data.blocks import Block
from mgc_jax.distributed import sharding
from mgc_jax.distributed.platform import get_compiler_options
from mgc_jax.errors import UserError
from mgc_jax.features.segments import pack_windows
from mgc_jax.kernels import KernelBackend
from mgc_jax.models.registry import FitMethod, get_model_spec
from mgc_jax.storage.paths import list_builtin_files
from mgc_jax.training.param_packing import map_params, pack_params
from mgc_jax.training.train_state import (
    create_model,
    freeze_step_config,
    initialize_state,
    resolve_precision,
)
from mgc_jax.training.train_step import MetricSums, StepInputs, run_masked_step
from scripts.hlo_cost import Collective, list_collectives, list_kernels

# For the `gpu` backend on one device, at each config's own sizes: kernels, and MB of traffic.
BUDGETS = {
    "cnn_te": (200, 1500),
    "aecnn": (210, 4400),
    "recommended": (120, 420),
    "pcrnn": (750, 770),
    "crnn": (420, 180),
}
MAX_GRADIENT_ALL_REDUCES = 4
MAX_BATCH_NORM_BYTES = 16_384  # A larger all-reduce is one of gradients.


class StepCost(NamedTuple):
    module_text: str
    kernel_count: int
    traffic_mb: float
    collectives: list[Collective]
    launch_count: int  # By the host. A CUDA graph counts as one.
    host_loop_count: int


def main() -> None:
    args, overrides = parse_arguments()
    mesh = create_h100_mesh(args.devices)
    violations: list[str] = []
    for name in args.config:
        config = load_config(name, overrides | {"train.backend": args.backend})
        start_time = time.perf_counter()
        cost = compile_step(config, mesh)
        print(
            f"{name}: {args.backend} backend, {resolve_precision(config, mesh.devices[0])}, "
            f"batch {config.train.batch_size} on {mesh.size} × H100, "
            f"compiled in {time.perf_counter() - start_time:.0f} s"
        )
        print_cost(cost, args.top)
        if args.hlo:
            args.hlo.write_text(cost.module_text)
        budget = BUDGETS.get(get_config_name(name)) if mesh.size == 1 and not overrides else None
        violations += (f"{name}: {violation}" for violation in find_violations(cost, budget))
    if args.check and violations:
        sys.exit("\n".join(violations))


def parse_arguments() -> tuple[argparse.Namespace, dict[str, str]]:
    """Return the options, and the config overrides by dotted key."""
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Override settings with --config.KEY=VALUE.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--config", nargs="+", required=True, help="config files or names, or `all` networks")
    add("--backend", choices=list(map(str, KernelBackend)), default="gpu")
    add("--devices", type=int, default=1, metavar="N", help="the number of GPUs to shard over")
    add("--hlo", type=Path, metavar="FILE", help="write the optimized module of one config")
    add("--top", type=int, default=0, metavar="N", help="list the N kernels with most traffic")
    add("--check", action="store_true", help="fail on a host loop or a cost over its budget")
    args, extra_args = parser.parse_known_args()
    if unknown := [arg for arg in extra_args if not re.fullmatch(r"--config\.[\w.]+=.*", arg)]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if args.devices < 1:
        parser.error(f"--devices must be at least 1, not {args.devices}")
    if args.config == ["all"]:
        args.config = list_network_configs()
    if args.hlo and len(args.config) > 1:
        parser.error(f"--hlo takes one config, not {len(args.config)}")
    return args, dict(arg.removeprefix("--config.").split("=", 1) for arg in extra_args)


def list_network_configs() -> list[str]:
    """Return the names of the built-in configs that have a training step."""
    return sorted(
        name
        for name in list_builtin_files("configs")
        if get_model_spec(load_config(name).model.architecture).fit_method == FitMethod.GRADIENT
    )


def create_h100_mesh(device_count: int) -> Mesh:
    """Return a mesh of compile-only devices in one host."""
    jax.config.update("jax_platforms", "cpu")
    jax.devices()  # Loads the CUDA plugin, without initializing it.
    target_config = Path(__file__).with_name("h100.txtpb").read_text()
    try:
        topology = topologies.get_topology_desc(
            "h100", "cuda", target_config=target_config, topology=f"1x1x{device_count}"
        )
    except (NotImplementedError, RuntimeError) as error:
        raise UserError(
            f"JAX cannot compile for CUDA here ({error}). Run `make .venv-gpu/ready`, and then "
            "this command with .venv-gpu/bin/python."
        ) from error
    return Mesh(topology.devices, (sharding.BATCH_AXIS,))


def lower_step(config: ConfigDict, mesh: Mesh) -> jax.stages.Lowered:
    """Lower the body of the training loop, with its carry updated in place as the loop's is."""
    struct, batch_size = jax.ShapeDtypeStruct, config.train.batch_size
    model = create_model(config, GENRE_COUNT, resolve_precision(config, mesh.devices[0]))
    if model.spec.fit_method != FitMethod.GRADIENT:
        raise UserError("A classical model has no training step.")
    if batch_size % mesh.size:
        raise UserError(f"A batch of {batch_size} does not divide among {mesh.size} devices.")
    segment_frames, feature_dim = model.segment_shape
    key_data, index = struct((2,), jnp.uint32), struct((), jnp.int32)
    state = jax.eval_shape(partial(initialize_state, model, freeze_step_config(config)), key_data)
    state = jax.eval_shape(partial(map_params, partial(pack_params, model)), state)
    windows = pack_windows(np.zeros((1, batch_size)), segment_frames, 0)
    block = Block(
        # The resident frames are one batch's worth, since the gather reads no more than that.
        struct((batch_size * segment_frames, feature_dim), get_feature_config(config).dtype),
        struct(windows.shape, windows.dtype),
        struct((1, batch_size), jnp.int32),
    )
    inputs = StepInputs(block, struct((1,), jnp.float32), key_data, index, index)
    carry = state, MetricSums(*[struct((), jnp.float32)] * 2)
    replicated = sharding.get_replicated_sharding(mesh)
    step = jax.jit(
        partial(run_masked_step, model, config),
        in_shardings=replicated,
        out_shardings=replicated,
        donate_argnums=2,
        compiler_options=get_compiler_options(mesh),
    )
    with jax.set_mesh(mesh):
        return step.lower(inputs, index, carry)


def compile_step(config: ConfigDict, mesh: Mesh) -> StepCost:
    with TemporaryDirectory() as dump_directory:
        lowered = lower_step(config, mesh)
        compiled = lowered.compile({"xla_gpu_autotune_level": 0, "xla_dump_to": dump_directory})
        [thunk_file] = Path(dump_directory).glob("*thunk_sequence_after_thunk_passes.txt")
        # Unindented thunks are those that the host runs.
        host_thunks = re.findall(r"^\d+: (k\w+)", thunk_file.read_text(), re.MULTILINE)
    module_text = compiled.as_text() or ""
    kernels = list_kernels(module_text)
    return StepCost(
        module_text,
        len(kernels),
        sum(kernel.traffic_bytes for kernel in kernels) / 1e6,
        list_collectives(module_text),
        len(host_thunks),
        host_thunks.count("kWhile"),
    )


def print_cost(cost: StepCost, top_count: int) -> None:
    print(f"  {cost.kernel_count} kernels, {cost.traffic_mb:.0f} MB of memory traffic")
    print(f"  host launches: {cost.launch_count}; host-driven loops: {cost.host_loop_count}")
    collectives = (f"{opcode} of {size / 1e3:,.1f} kB" for opcode, size in cost.collectives)
    print(f"  collectives: {', '.join(collectives) or 'none'}", flush=True)
    for kernel in sorted(list_kernels(cost.module_text), reverse=True)[:top_count]:
        print(f"  {kernel.traffic_bytes / 1e6:7.1f} MB  {kernel.name}")


def find_violations(cost: StepCost, budget: tuple[int, int] | None) -> Iterator[str]:
    if cost.host_loop_count:
        yield f"the host drives {cost.host_loop_count} loops"
    for opcode, size in cost.collectives:
        if opcode != "all-reduce":
            yield f"{opcode} moves {size} bytes between devices"
    large_count = sum(size > MAX_BATCH_NORM_BYTES for _, size in cost.collectives)
    if large_count > MAX_GRADIENT_ALL_REDUCES:
        yield f"the gradients take {large_count} all-reduces"
    if budget and cost.kernel_count > budget[0]:
        yield f"{cost.kernel_count} kernels exceed the budget of {budget[0]}"
    if budget and cost.traffic_mb > budget[1]:
        yield f"{cost.traffic_mb:.0f} MB exceed the budget of {budget[1]} MB"


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
