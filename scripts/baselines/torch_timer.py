"""Times a PyTorch model for `scripts.benchmark`, replying to JSON lines on stdin.

The first request is the setup. Each later one is `[variant, task, duration_seconds]`, or the path
of an .npz file with JAX's weights, input segments and logits.
"""

import json
import math
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch._inductor.config
from torch import nn

from scripts.baselines.torch_models import create_torch_model
from scripts.baselines.weights import load_jax_weights

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SEGMENT_COUNT = 1024
SMALL_BATCH_SIZE = 16  # The size of mgc_jax's inference batches on a CPU.
# Freezing folds batch norm into the convolutions and packs their weights, in inference only.
COMPILER_OPTIONS = {"freezing": True, "max_autotune": DEVICE == "cuda"}


class ConfigVariant:
    """One way of running the model, with fused AdamW and resident data."""

    def __init__(self, setup: dict[str, Any], name: str):
        self.train_config = setup["config"]["train"]
        self.batch_size = (
            SMALL_BATCH_SIZE if "small batches" in name else self.train_config["batch_size"]
        )
        self.use_bfloat16, self.is_compiled = "bfloat16" in name, "compiled" in name
        layout = torch.channels_last if "channels-last" in name else torch.contiguous_format
        self.model = create_model(setup).to(DEVICE, memory_format=layout)
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(),
            self.train_config["learning_rate"],
            weight_decay=self.train_config["weight_decay"],
            fused=True,
            capturable=DEVICE == "cuda",
        )
        self.forward = torch.compile(
            self._compute_output,
            dynamic=False,
            options=COMPILER_OPTIONS,
            disable=not self.is_compiled,
        )
        self.steps: dict[str, Callable[[], None]] = {}
        shape = SEGMENT_COUNT, *setup["segment_shape"]
        self.segments = (15 * torch.randn(shape, device=DEVICE) - 20).half()
        self.labels = torch.randint(setup["num_classes"], (SEGMENT_COUNT,), device=DEVICE)

    def time_step(self, task: str, duration_seconds: float) -> float:
        """Return the mean seconds per training or inference batch, over `duration_seconds`."""
        self.model.train(task == "train")
        # The fused encoder layer of eager inference fails a stride check when compiled.
        torch.backends.mha.set_fastpath_enabled(not self.is_compiled)
        if task not in self.steps:
            self.steps[task] = (
                capture_cuda_graph(self._run_step) if DEVICE == "cuda" else self._run_step
            )
        # The first step compiles the model, or warms the caches again.
        first_step_seconds = measure_mean_seconds(self.steps[task], 1)
        step_count = max(1, round(duration_seconds / first_step_seconds))
        seconds = measure_mean_seconds(self.steps[task], step_count)
        return seconds * self.train_config["batch_size"] / self.batch_size

    def _run_step(self) -> None:
        indices = torch.randint(SEGMENT_COUNT, (self.batch_size,), device=DEVICE)
        with (
            torch.set_grad_enabled(self.model.training),
            torch.autocast(DEVICE, torch.bfloat16, self.use_bfloat16),
        ):
            output = self.forward(indices)
        if self.model.training:
            self.optimizer.zero_grad()
            output.backward()
            self.optimizer.step()

    def _compute_output(self, indices: torch.Tensor) -> torch.Tensor:
        """Return the loss in training mode, and otherwise the logits."""
        logits = self.model(self.segments[indices]).float()
        if not self.model.training:
            return logits
        smoothing = self.train_config["label_smoothing"]
        return nn.functional.cross_entropy(logits, self.labels[indices], label_smoothing=smoothing)


def capture_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Capture `step` as one launch, including the optimizer, which `torch.compile` omits."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def measure_mean_seconds(step: Callable[[], None], step_count: int) -> float:
    start_time = time.perf_counter()
    for _ in range(step_count):
        step()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start_time) / step_count


def create_model(setup: dict[str, Any]) -> nn.Module:
    return create_torch_model(
        setup["config"]["model"], setup["num_classes"], setup["segment_shape"]
    )


def compare_logits(setup: dict[str, Any], arrays_path: str) -> dict[str, Any]:
    """Return the model's details, and how far its logits are from JAX's with equal weights."""
    arrays = {name: torch.tensor(array) for name, array in np.load(arrays_path).items()}
    model = create_model(setup).eval()
    load_jax_weights(model, arrays)
    with torch.no_grad():
        difference = float((model(arrays["segments"]) - arrays["logits"]).abs().max())
    return {
        "version": torch.__version__,
        "device": DEVICE,
        "parameter_count": sum(
            param.numel() for param in model.parameters() if param.requires_grad
        ),
        "max_logit_difference": difference,
    }


def serve_requests(send_reply: Callable[[Any], None]) -> None:
    setup = json.loads(input())
    torch._inductor.config.freezing = True  # The tracer looks here, not at the options.
    warnings.filterwarnings("ignore", "bf16 and fp16 are mixed")
    torch.backends.cudnn.benchmark = True
    if DEVICE == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32, which is JAX's default too.
    send_reply(None)
    variants: dict[str, ConfigVariant | None] = {}
    for message in map(json.loads, sys.stdin):
        if isinstance(message, str):
            send_reply(compare_logits(setup, message))
            continue
        name, task, duration_seconds = message
        try:
            variant = variants[name] = (
                variants[name] if name in variants else ConfigVariant(setup, name)
            )
            send_reply(variant.time_step(task, duration_seconds) if variant else math.inf)
        except RuntimeError:  # The benchmark reports the failure, and times the other variants.
            traceback.print_exc()
            variants[name] = None
            send_reply(math.inf)


if __name__ == "__main__":
    serve_requests(lambda value: print(json.dumps(value), flush=True))
