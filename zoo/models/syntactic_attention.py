"""Syntactic Attention (Russin et al. 2019)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from datamodules.codec import BOS, EOS, PAD, Batch
from zoo.base import Assets
from zoo.layers import steps
from zoo.layers.attention import dot_attention, padding_bias, weighted_sum
from zoo.layers.autoregressive import ATTENTION, Autoregressive
from zoo.layers.decoding import State
from zoo.layers.recurrent import Bidirectional


class SyntacticAttention(Autoregressive):
    """Syntax, read from each word's neighbours, attends; the word's semantics alone is written."""

    @dataclass
    class Config(Autoregressive.Config):
        """Syntactic Attention. Its dropout acts on the two embeddings."""

        semantic_width: int = 120
        """Channels of a word's meaning."""
        syntax_width: int = 100
        """Channels of a syntactic embedding, and of each direction of the first LSTM."""
        width: int = 200
        """Channels of each direction of the second LSTM; the decoder has twice as many."""

    def __init__(self, config: Config, assets: Assets) -> None:
        super().__init__(config, assets)
        syntax, width = config.syntax_width, config.width
        self.dropout = nn.Dropout(config.dropout)
        self.semantics = nn.Embedding(len(self.codec.source), config.semantic_width)
        self.syntax = nn.Embedding(len(self.codec.source), syntax)
        self.neighbour_encoder = Bidirectional(nn.LSTM, syntax, syntax)
        self.boundaries = nn.Embedding(2, 2 * syntax)
        self.encoder = Bidirectional(nn.LSTM, 2 * syntax, width)
        self.bridge = nn.Linear(2 * width, 2 * width)
        self.decoder = nn.LSTMCell(2 * width, 2 * width)
        self.readout = nn.Linear(config.semantic_width, len(self.codec.target))

    def attended_words(self, words: list[str]) -> list[str]:
        return ["(start)", *words]

    def surroundings(self, tokens: Tensor) -> Tensor:
        """(batch, length, 2 * syntax_width): what lies before and after each word, not the word."""
        embedded = self.dropout(self.syntax(tokens))
        forward, backward = self.neighbour_encoder(embedded, (tokens != PAD).sum(1))[0].chunk(2, -1)
        around = torch.cat([forward.roll(1, dims=1), backward.roll(-1, dims=1)], dim=-1)
        for token, vector in zip((BOS, EOS), self.boundaries.weight, strict=True):
            around = torch.where((tokens == token)[..., None], vector, around)
        return around

    def encode(self, batch: Batch) -> State:
        tokens = F.pad(batch.source, (1, 0), value=BOS)
        memory, last = self.encoder(self.surroundings(tokens), (tokens != PAD).sum(1))
        return {
            "meanings": self.dropout(self.semantics(tokens)),
            "memory": memory,  # (batch, source, 2 * width)
            "bias": padding_bias(tokens != PAD),
            "query": self.bridge(last).relu(),
            "hidden": torch.zeros_like(last),
            "cell": torch.zeros_like(last),
        }

    def decode(self, tokens: Tensor, state: State, start: int) -> Tensor:
        query, hidden, cell = state["query"], state["hidden"], state["cell"]
        step = steps.cell(self, "lstm", list(self.decoder.parameters()))
        maps = []
        for _ in range(tokens.shape[1]):  # only their number is used
            maps.append(dot_attention(query, state["memory"], state["bias"]))
            hidden, cell = step(weighted_sum(maps[-1], state["memory"]), (hidden, cell))
            query = hidden
        state.update(query=query, hidden=hidden, cell=cell)
        weights = torch.stack(maps, dim=1)
        if ATTENTION in state:
            state[ATTENTION] = weights
        return self.readout(weights @ state["meanings"])
