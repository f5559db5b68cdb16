"""The Transformer (Vaswani et al. 2017), Universal Transformer and relative Transformer."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from datamodules.codec import PAD, Batch
from datamodules.errors import require
from zoo.base import Assets
from zoo.kernels import sequences
from zoo.layers.attention import (
    CrossAttention,
    RelativeSelfAttention,
    SelfAttention,
    causal_bias,
    padding_bias,
    sinusoids,
)
from zoo.layers.autoregressive import Autoregressive, shift_right
from zoo.layers.cache import Cache
from zoo.layers.decoding import State
from zoo.layers.dropout import Dropout
from zoo.layers.packing import Packing
from zoo.precision import LARGE, bf16_allowed


class Transformer(Autoregressive):
    """tensor2tensor's form: pre-norm layers, sinusoids, and a readout tied to the embedding."""

    @dataclass
    class Config(Autoregressive.Config):
        """A Transformer."""

        width: int = 64
        """Channels at each position."""
        heads: int = 4
        """Attention heads."""
        feed_forward: int = 128
        """Channels inside a feed-forward block."""
        encoder_layers: int = 2
        """Layers of the encoder, or repeats of its shared layer."""
        decoder_layers: int = 2
        """Layers of the decoder, or repeats of its shared layer."""
        as_published: bool = False
        """Train as the authors' code does: feed-forward blocks get Xavier's start, and dropout
        falls on the sum of words and positions. With relative positions, words get none."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.width % 2 == 0, f"model.width must be even, not {self.width}.")
            require(self.width % self.heads == 0, "model.heads must divide model.width.")

    def __init__(self, config: Config, assets: Assets) -> None:
        super().__init__(config, assets)
        self.source_embedding = self.make_embedding(len(self.codec.source))
        self.target_embedding = self.make_embedding(len(self.codec.target))
        self.dropout = Dropout(config.dropout)
        self.encoder = self.make_stack(config.encoder_layers, decoder=False)
        self.decoder = self.make_stack(config.decoder_layers, decoder=True)
        if config.as_published:
            for name, weight in self.named_parameters():
                if "feed_forward" in name and weight.dim() == 2:
                    nn.init.xavier_uniform_(weight)

    def make_embedding(self, words: int) -> nn.Embedding:
        embedding = nn.Embedding(words, self.config.width)
        nn.init.normal_(embedding.weight, std=self.config.width**-0.5)
        return embedding

    def make_stack(self, depth: int, decoder: bool) -> nn.Module:
        return Stack([Layer(self.config, decoder) for _ in range(depth)], self.config.width)

    def embed(self, table: nn.Embedding, tokens: Tensor, positions: Tensor) -> Tensor:
        words, waves = (
            table(tokens) * self.config.width**0.5,
            sinusoids(positions, self.config.width),
        )
        return (
            self.dropout(words + waves) if self.config.as_published else self.dropout(words) + waves
        )

    def logits(self, x: Tensor) -> Tensor:
        return F.linear(x, self.target_embedding.weight)

    def encode(self, batch: Batch) -> State:
        bias = padding_bias(batch.source_mask)[:, None, None]
        positions = torch.arange(batch.source.shape[1], device=bias.device)
        x = self.embed(self.source_embedding, batch.source, positions)
        return {"memory": self.encoder(x, positions, bias, Cache({})), "bias": bias}

    def decode(self, tokens: Tensor, state: State, start: int) -> Tensor:
        bias = causal_bias(start, tokens.shape[1], tokens.device)
        positions = torch.arange(start, start + tokens.shape[1], device=tokens.device)
        x = self.embed(self.target_embedding, tokens, positions)
        return self.logits(self.decoder(x, positions, bias, Cache(state)))

    def teacher_forced(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """In training on a CPU: the same function, with no work on padding."""
        if not sequences.serves(self, self.target_embedding.weight):
            return super().teacher_forced(batch)
        source, target = Packing(batch.source_mask), Packing(batch.labels != PAD)
        is_large = self.config.width * self.config.feed_forward >= 4 * LARGE
        with torch.autocast("cpu", enabled=is_large and bf16_allowed()):
            x = self.embed(self.source_embedding, source.pack(batch.source), source.positions)
            cache = Cache({}, sequences.Spans(source.spans, source.spans))
            memory = self.encoder(x, source.positions, None, cache)
            x = self.embed(
                self.target_embedding, target.pack(shift_right(batch.labels)), target.positions
            )
            own = sequences.Spans(target.spans, target.spans, causal=True)
            cache = Cache({"memory": memory}, own, sequences.Spans(target.spans, source.spans))
            x = self.decoder(x, target.positions, None, cache)
        return self.logits(x.float()), target.pack(batch.labels)


class UniversalTransformer(Transformer):
    """One layer a side, repeated without halting (Dehghani et al. 2019)."""

    def make_stack(self, depth: int, decoder: bool) -> nn.Module:
        return UniversalStack(Layer(self.config, decoder), depth, self.config.width)

    def embed(self, table: nn.Embedding, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(table(tokens) * self.config.width**0.5)  # each repeat adds positions


class RelativeTransformer(Transformer):
    """Post-norm layers with relative positions only (Csordás et al. 2021)."""

    @dataclass
    class Config(Transformer.Config):
        """A Transformer with relative positions."""

        shared: bool = True
        """Repeat one layer a side."""

    def __init__(self, config: Config, assets: Assets) -> None:
        super().__init__(config, assets)
        words = self.target_embedding.weight
        self.readout_bias = nn.Parameter(words.new_zeros(len(words)))

    def make_embedding(self, words: int) -> nn.Embedding:
        embedding = nn.Embedding(words, self.config.width)
        nn.init.xavier_uniform_(embedding.weight)
        return embedding

    def make_stack(self, depth: int, decoder: bool) -> nn.Module:
        if self.config.shared:
            return RelativeStack(Layer(self.config, decoder, relative=True), depth)
        return Stack([Layer(self.config, decoder, relative=True) for _ in range(depth)], None)

    def embed(self, table: nn.Embedding, tokens: Tensor, positions: Tensor) -> Tensor:
        return table(tokens) if self.config.as_published else self.dropout(table(tokens))

    def logits(self, x: Tensor) -> Tensor:
        return super().logits(x) + self.readout_bias


class Layer(nn.Module):
    """Self-attention, cross-attention in a decoder, then a feed-forward block."""

    def __init__(self, config: Transformer.Config, decoder: bool, relative: bool = False) -> None:
        super().__init__()
        shape = (config.width, config.heads, config.dropout)
        self.post_norm = relative
        self.attention = (RelativeSelfAttention if relative else SelfAttention)(*shape)
        self.cross_attention = CrossAttention(*shape) if decoder else None
        self.feed_forward = nn.Sequential(
            nn.Linear(config.width, config.feed_forward),
            nn.ReLU(),
            Dropout(config.dropout),
            nn.Linear(config.feed_forward, config.width),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(config.width) for _ in range(2 + decoder))
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        x = self._residual(x, self.norms[0], self.attention, bias, cache)
        if self.cross_attention is not None:
            x = self._residual(x, self.norms[2], self.cross_attention, cache)
        return self._residual(x, self.norms[1], self.feed_forward)

    def _residual(self, x: Tensor, norm: nn.Module, block: nn.Module, *inputs: object) -> Tensor:
        if self.post_norm:
            return norm(x + self.dropout(block(x, *inputs)))
        return x + self.dropout(block(norm(x), *inputs))


class Stack(nn.Module):
    def __init__(self, layers: list[nn.Module], width: int | None) -> None:
        """`width` is that of the final norm, which post-norm layers do without."""
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(width) if width else nn.Identity()

    def forward(self, x: Tensor, positions: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        for layer in self.layers:
            x = layer(x, bias, cache)
        return self.norm(x)


class UniversalStack(nn.Module):
    def __init__(self, layer: Layer, depth: int, width: int) -> None:
        super().__init__()
        self.layer, self.steps, self.norm = layer, nn.Embedding(depth, width), nn.LayerNorm(width)

    def forward(self, x: Tensor, positions: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        waves = sinusoids(positions, x.shape[-1])
        for step in self.steps.weight:
            x = self.layer(x + (waves + step), bias, cache)
        return self.norm(x)


class RelativeStack(nn.Module):
    def __init__(self, layer: Layer, depth: int) -> None:
        super().__init__()
        self.layer, self.depth = layer, depth

    def forward(self, x: Tensor, positions: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        for _ in range(self.depth):
            x = self.layer(x, bias, cache)
        return x
