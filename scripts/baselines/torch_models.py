"""PyTorch implementations of five models, with mgc_jax's layer names so that they load its weights.

No module in this directory imports mgc_jax, so the baselines can run in another environment.
"""

import math
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class TorchModel(nn.Module):
    """Maps log-mels, `[batch, frames, bands]`, to logits. Subclasses define `embed` and `head`."""

    def forward(self, segments: Tensor) -> Tensor:
        x = segments.float()[:, None]
        power = (x * (math.log(10) / 10)).exp().mean((2, 3), keepdim=True)
        x = torch.maximum(x, 10 * power.log10() - 60)
        return self.head(self.embed((x - x.mean((2, 3), keepdim=True)) / 20))


class ConvBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int):
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        # Pooling before the ReLU gives the same values for less work.
        return functional.max_pool2d(self.norm(self.conv(x)), 2).relu_()


def create_conv_stack(channels: list[int]) -> nn.Sequential:
    return nn.Sequential(*(ConvBlock(*pair) for pair in pairwise([1, *channels])))


def create_temporal_convs(channels: list[int], kernel_size: int) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(*pair, (kernel_size, 1)) for pair in pairwise(channels))


def create_rnn(rnn_class: Any, in_features: int, hidden_size: int) -> nn.RNNBase:
    layer = rnn_class(in_features, hidden_size, batch_first=True)
    layer.bias_hh_l0.requires_grad_(False).zero_()  # mgc_jax's cells have one bias.
    return layer


class CnnTe(TorchModel):
    def __init__(self, config: SimpleNamespace):
        super().__init__()
        width = config.channels[-1]
        self.blocks = create_conv_stack(config.channels)
        layer = nn.TransformerEncoderLayer(
            width,
            config.heads,
            config.feed_forward,
            config.dropout,
            batch_first=True,
            norm_first=True,
        )
        self.encoder = nn.TransformerEncoder(
            layer, config.depth, nn.LayerNorm(width), enable_nested_tensor=False
        )
        self.hidden = nn.Linear(width, config.head_width)
        self.head = nn.Linear(config.head_width, config.num_classes)
        token_count = math.prod(size >> len(config.channels) for size in config.segment_shape)
        columns = torch.arange(width)
        angles = torch.arange(token_count)[:, None] / 10_000 ** (columns // 2 * 2 / width)
        sinusoids = torch.where(columns % 2 == 1, angles.cos(), angles.sin())
        self.register_buffer("sinusoids", sinusoids, persistent=False)

    def embed(self, x: Tensor) -> Tensor:
        tokens = self.blocks(x).flatten(2).transpose(1, 2)
        return self.hidden(self.encoder(tokens + self.sinusoids).mean(1)).relu()


class Cnn(TorchModel):
    def __init__(self, config: SimpleNamespace):
        super().__init__()
        self.blocks, self.dropout = create_conv_stack(config.channels), nn.Dropout(config.dropout)
        self.hidden = nn.Linear(config.channels[-1], config.head_width)
        self.head = nn.Linear(config.head_width, config.num_classes)

    def embed(self, x: Tensor) -> Tensor:
        return self.dropout(self.hidden(self.blocks(x).mean((2, 3))).relu())


class Crnn(TorchModel):
    def __init__(self, config: SimpleNamespace):
        super().__init__()
        self.convs = create_temporal_convs(
            [config.segment_shape[1], *config.channels], config.kernel
        )
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, config.channels))
        self.dropout = nn.Dropout(config.dropout)
        self.recurrent = create_rnn(
            getattr(nn, config.cell.upper()), config.channels[-1], config.width
        )
        self.hidden = nn.Linear(config.width, config.head_width)
        self.head = nn.Linear(config.head_width, config.num_classes)

    def embed(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 3)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = self.dropout(functional.max_pool2d(norm(conv(x).relu_()), (2, 1)))
        return self.hidden(self.recurrent(x[..., 0].mT)[0][:, -1]).relu()


class Pcrnn(TorchModel):
    def __init__(self, config: SimpleNamespace):
        super().__init__()
        self.pools, self.recurrent_pool = config.pools, config.recurrent_pool
        self.convs = create_temporal_convs([1, *config.channels], config.kernel)
        frames, bands = config.segment_shape
        self.forwards = create_rnn(nn.GRU, bands // config.recurrent_pool[1], config.width)
        self.backwards = create_rnn(nn.GRU, bands // config.recurrent_pool[1], config.width)
        for pool in config.pools:
            frames, bands = (frames - config.kernel + 1) // pool, bands // pool
        self.head = nn.Linear(
            frames * bands * config.channels[-1] + 2 * config.width, config.num_classes
        )

    def embed(self, x: Tensor) -> Tensor:
        steps = functional.max_pool2d(x, self.recurrent_pool)[:, 0]
        for conv, pool in zip(self.convs, self.pools, strict=True):
            x = functional.max_pool2d(conv(x), pool).relu_()
        final_states = self.forwards(steps)[0][:, -1], self.backwards(steps.flip(1))[0][:, -1]
        return torch.cat([x.permute(0, 2, 3, 1).flatten(1), *final_states], 1)


class WideEncoderLayer(nn.Module):
    """An encoder layer whose attention is wider than its tokens, which PyTorch's does not allow."""

    def __init__(self, config: SimpleNamespace, drop_path_rate: float):
        super().__init__()
        width, attention_width = config.channels[-1], config.heads * config.head_width
        self.num_heads, self.dropout = config.heads, nn.Dropout(config.dropout)
        self.drop_path = nn.Dropout(drop_path_rate)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn = nn.ModuleDict(
            {
                "in_proj": nn.Linear(width, 3 * attention_width),
                "out_proj": nn.Linear(attention_width, width),
            }
        )
        self.linear1 = nn.Linear(width, config.feed_forward)
        self.linear2 = nn.Linear(config.feed_forward, width)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.self_attn.in_proj(self.norm1(x)).unflatten(2, (3, self.num_heads, -1))
        attended = functional.scaled_dot_product_attention(
            *projected.permute(2, 0, 3, 1, 4), dropout_p=self.dropout.p * self.training
        )
        x = self._add_residual(x, self.self_attn.out_proj(attended.transpose(1, 2).flatten(2)))
        hidden = functional.gelu(self.linear1(self.norm2(x)), approximate="tanh")
        return self._add_residual(x, self.linear2(self.dropout(hidden)))

    def _add_residual(self, x: Tensor, branch: Tensor) -> Tensor:
        if self.training:
            branch = self.dropout(branch) * self.drop_path(torch.ones_like(branch[:, :1, :1]))
        return x + branch


class Aecnn(TorchModel):
    def __init__(self, config: SimpleNamespace):
        super().__init__()
        self.size, self.grid, width = (config.size, config.size), config.grid, config.channels[-1]
        self.blocks = create_conv_stack(config.channels)
        self.positions = nn.ParameterDict({"table": 0.02 * torch.randn(config.grid**2, width)})
        drop_path_rates = (
            config.stochastic_depth * (index + 1) / config.depth for index in range(config.depth)
        )
        layers = (WideEncoderLayer(config, rate) for rate in drop_path_rates)
        self.encoder = nn.ModuleDict(
            {"layers": nn.Sequential(*layers), "norm": nn.LayerNorm(width)}
        )
        self.pool = nn.ModuleDict({"score": nn.Linear(width, 1)})
        self.head = nn.Linear(width, config.num_classes)

    def embed(self, x: Tensor) -> Tensor:
        if x.shape[2:] != self.size:
            x = functional.interpolate(x, self.size, mode="bilinear", antialias=True)
        x = self.blocks(x)
        if x.shape[2] != self.grid:
            x = functional.avg_pool2d(x, x.shape[2] // self.grid)
        x = x.flatten(2).transpose(1, 2) + self.positions.table
        x = self.encoder.norm(self.encoder.layers(x))
        return (self.pool.score(x).softmax(1) * x).sum(1)


def create_torch_model(
    model_config: dict[str, Any], num_classes: int, segment_shape: list[int]
) -> TorchModel:
    """Return the model for `model_config`, a config's serialized `model` section."""
    classes = {cls.__name__: cls for cls in TorchModel.__subclasses__()}
    class_name = model_config["architecture"].rpartition(":")[2].rpartition(".")[2]
    config = SimpleNamespace(**model_config, num_classes=num_classes, segment_shape=segment_shape)
    return classes[class_name](config)
