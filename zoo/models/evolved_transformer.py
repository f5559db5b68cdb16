"""The Evolved Transformer (So, Liang & Le 2019): the cells that its search found."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from datamodules.errors import require
from zoo.layers.attention import CrossAttention, SelfAttention
from zoo.layers.cache import Cache
from zoo.layers.dropout import Dropout
from zoo.layers.packing import convolve_packed
from zoo.models.transformer import Stack, Transformer


class EvolvedTransformer(Transformer):
    @dataclass
    class Config(Transformer.Config):
        """The Evolved Transformer. Its feed_forward is 4 * width as published."""

        @property
        def wide_heads(self) -> int:
            """Heads of a decoder cell's first self-attention."""
            return max(self.heads, min(2 * self.heads, 16))

        def __post_init__(self) -> None:
            super().__post_init__()
            require(
                self.width % self.wide_heads == 0, f"{self.wide_heads} must divide model.width."
            )

    def make_stack(self, depth: int, decoder: bool) -> nn.Module:
        cell = DecoderCell if decoder else EncoderCell
        return Stack([cell(self.config) for _ in range(depth)], self.config.width)


class EncoderCell(nn.Module):
    def __init__(self, config: EvolvedTransformer.Config) -> None:
        super().__init__()
        width = config.width
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4))
        self.dropout = Dropout(config.dropout)
        self.gated = nn.Linear(width, 2 * width)
        self.left = nn.Linear(width, 4 * width)
        self.right = nn.Conv1d(width, width // 2, 3)
        self.inner_norm = nn.LayerNorm(4 * width)
        self.merge = SeparableConvolution(4 * width, width // 2, 9)
        self.attention = SelfAttention(width, config.heads, config.dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, config.feed_forward),
            nn.ReLU(),
            self.dropout,
            nn.Linear(config.feed_forward, width),
        )

    def forward(self, x: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        drop = self.dropout
        x = x + drop(F.glu(self.gated(self.norms[0](x))))
        x = x + drop(self.convolve(self.norms[1](x), bias, cache))
        x = x + drop(self.attention(self.norms[2](x), bias, cache))
        return x + drop(self.feed_forward(self.norms[3](x)))

    def convolve(self, y: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        """The second block."""
        left = self.dropout(self.left(y).relu())
        right = self.dropout(_centred(lambda z: self.right(z.mT).mT, 3, y, bias, cache).relu())
        hidden = self.inner_norm(left + _widen(right, left))
        hidden = _centred(self.merge.filter, self.merge.width, hidden, bias, cache)
        return _widen(self.merge.pointwise(hidden), y)


class DecoderCell(nn.Module):
    def __init__(self, config: EvolvedTransformer.Config) -> None:
        super().__init__()
        width, shape = config.width, (config.width, config.heads, config.dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(5))
        self.dropout = Dropout(config.dropout)
        self.first_attention = SelfAttention(width, config.wide_heads, config.dropout)
        self.first_cross_attention = CrossAttention(*shape)
        self.left = SeparableConvolution(width, 2 * width, 11)
        self.right = SeparableConvolution(width, width // 2, 7)
        self.inner_norm = nn.LayerNorm(2 * width)
        self.merge = SeparableConvolution(2 * width, width, 7)
        self.attention = SelfAttention(*shape)
        self.cross_attention = CrossAttention(*shape)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, config.feed_forward),
            nn.SiLU(),
            self.dropout,
            nn.LayerNorm(config.feed_forward),
            nn.Linear(config.feed_forward, width),
        )

    def forward(self, x: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        drop = self.dropout
        y = self.norms[0](x)
        x = (
            x
            + drop(self.first_attention(y, bias, cache))
            + drop(self.first_cross_attention(y, cache))
        )
        y = self.norms[1](x)
        left, right = drop(self.left(y, cache).relu()), drop(self.right(y, cache))
        x = x + drop(self.merge(self.inner_norm(left + _widen(right, left)), cache))
        x = x + drop(self.attention(self.norms[2](x), bias, cache))
        x = x + drop(self.cross_attention(self.norms[3](x), cache))
        return x + drop(self.feed_forward(self.norms[4](x)))


class SeparableConvolution(nn.Module):
    """A filter along the positions for each channel, and then a linear layer."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.depthwise = nn.Conv2d(inputs, inputs, (1, width), groups=inputs, bias=False)
        self.pointwise = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, cache: Cache) -> Tensor:
        """A decoder's: each window ends at its own position."""
        if cache.own:
            filtered = convolve_packed(self.filter, x, cache.own.keys, self.width - 1, 0)
        else:
            filtered = self.filter(cache.window(x, self.width))
        return self.pointwise(filtered)

    def filter(self, x: Tensor) -> Tensor:
        """(batch, T + width - 1, inputs), already padded, to (batch, T, inputs)."""
        # As a channels-last image of height 1, the input needs no transposing copy.
        return self.depthwise(x[:, None].permute(0, 3, 1, 2)).squeeze(2).mT


def _centred(
    convolve: Callable[[Tensor], Tensor], width: int, x: Tensor, bias: Any, cache: Cache
) -> Tensor:
    """An encoder's windows: centred on each word, with zeros beyond the input's two ends."""
    reach = width // 2
    if cache.own:
        return convolve_packed(convolve, x, cache.own.keys, reach, reach)
    is_word = bias[:, 0].mT == 0  # (batch, length, 1)
    return convolve(F.pad(x * is_word, (0, 0, reach, reach)))


def _widen(x: Tensor, like: Tensor) -> Tensor:
    return F.pad(x, (0, like.shape[-1] - x.shape[-1]))
