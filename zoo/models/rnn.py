"""Recurrent encoder-decoders: Lake & Baroni 2018, Bastings et al. 2018, Keysers et al. 2020."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from datamodules.codec import BOS, Batch
from datamodules.errors import require
from zoo.base import Assets
from zoo.kernels import sequences
from zoo.layers import steps
from zoo.layers.attention import padding_bias
from zoo.layers.autoregressive import ATTENTION, Autoregressive
from zoo.layers.decoding import State
from zoo.layers.dropout import Dropout
from zoo.layers.recurrent import Bidirectional, reverse_words, run_packed

_STACKS: dict[str, Any] = {"srn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


class RNN(Autoregressive):
    """With e the previous word's embedding, s the decoder's state and c the context:

    attention "before"   c_i = attend(s_{i-1});  s_i = cell([e; c_i]);   logits from [e; s_i; c_i]
    attention "after"    s_i = cell([e; c_{i-1}]);  c_i = W s_i + attend(s_i);  logits from [e; c_i]

    `es` and `et` say whether e is really there in the cell's input and in the readout's.
    """

    @dataclass
    class Config(Autoregressive.Config):
        """A recurrent encoder-decoder."""

        cell: Literal["srn", "lstm", "gru"] = "lstm"
        """The recurrent unit."""
        layers: int = 1
        """Layers on each side."""
        width: int = 64
        """Channels of a state."""
        embedding: int = 64
        """Channels of a word's embedding."""
        bidirectional: bool = False
        """Read the input both ways."""
        reverse_source: bool = False
        """Read the input from its last word to its first."""
        attention: Literal["none", "before", "after"] = "none"
        """Whether additive attention comes before or after each step of the decoder."""
        heads: int = 1
        """Attention heads. They share their query and key projections."""
        es: bool = True
        """Feed the previous word to the decoder's state."""
        et: bool = False
        """Feed the previous word to the readout."""
        bottleneck: bool = False
        """Put a linear layer of `width` channels before the readout."""
        tensor2tensor: bool = False
        """Train as tensor2tensor's LSTM does: embeddings are stored small and scaled up, forget
        gates start open, and dropout falls on the context fed back and not before the readout."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.es or self.attention != "none", "Without attention, model.es must be on.")
            require(self.width % self.heads == 0, "model.heads must divide model.width.")

    def __init__(self, config: Config, assets: Assets) -> None:
        super().__init__(config, assets)
        width, embedding, stack = config.width, config.embedding, _STACKS[config.cell]
        between_layers = config.dropout if config.layers > 1 else 0.0
        shape = {"num_layers": config.layers, "dropout": between_layers, "batch_first": True}
        self.state_names = ("hidden", "cell") if config.cell == "lstm" else ("hidden",)
        self.dropout = Dropout(config.dropout)
        self.source_embedding = nn.Embedding(len(self.codec.source), embedding)
        if config.es or config.et:
            self.target_embedding = nn.Embedding(len(self.codec.target), embedding)

        memory = 2 * width if config.bidirectional else width
        if config.bidirectional:
            self.encoder = Bidirectional(stack, embedding, width, config.layers, config.dropout)
            self.bridge = nn.Linear(memory, len(self.state_names) * config.layers * width)
        else:
            self.encoder = stack(embedding, width, **shape)

        context = {"none": 0, "before": memory, "after": width}[config.attention]
        if context:
            self.key = nn.Linear(memory, width, bias=False)
            self.score = nn.Linear(width, config.heads, bias=False)
            # After a step, one product gives both the query and the state's part of the context.
            self.query = nn.Linear(width, width * (1 + (config.attention == "after")), bias=False)
        if config.attention == "after":
            self.value = nn.Linear(memory, width, bias=False)
        self.decoder = stack(config.es * embedding + context, width, **shape)

        features = config.et * embedding + (config.attention != "after") * width + context
        self.bottleneck = nn.Linear(features, width, False) if config.bottleneck else nn.Identity()
        self.readout = nn.Linear(width if config.bottleneck else features, len(self.codec.target))
        if config.tensor2tensor:
            self._start_as_tensor2tensor()

    @torch.no_grad()
    def _start_as_tensor2tensor(self) -> None:
        for name, weight in self.named_parameters():
            if "embedding" in name:
                weight.mul_(self.config.embedding**-0.5)
            elif "bias_ih" in name and self.config.cell == "lstm":
                weight.chunk(4)[1].add_(1)

    def _embed(self, table: nn.Embedding, tokens: Tensor) -> Tensor:
        vectors = table(tokens)
        if self.config.tensor2tensor:  # so that Adam moves them this much faster
            vectors = vectors * self.config.embedding**0.5
        return self.dropout(vectors)

    @property
    def has_attention(self) -> bool:
        return self.config.attention != "none"

    def attended_words(self, words: list[str]) -> list[str]:
        return [*words[-2::-1], words[-1]] if self.config.reverse_source else words

    def encode(self, batch: Batch) -> State:
        config, lengths = self.config, batch.source_mask.sum(1)
        source = reverse_words(batch.source, lengths - 1) if config.reverse_source else batch.source
        embedded = self._embed(self.source_embedding, source)
        if config.bidirectional:
            memory, last = self.encoder(embedded, lengths)
            first = self.bridge(last).tanh().unflatten(1, (-1, config.layers, config.width))
            starts = list(first.unbind(1))
        else:
            memory, finals = run_packed(self.encoder, embedded, lengths)  # type: ignore[arg-type]
            starts = [final.transpose(0, 1) for final in finals]
        state = dict(zip(self.state_names, starts, strict=True))  # each (batch, layers, width)
        if self.has_attention:
            values = steps.at_once(self.value, memory) if config.attention == "after" else memory
            state["keys"] = steps.at_once(self.key, memory)
            state["values"] = values.unflatten(2, (config.heads, -1))  # (batch, source, heads, -1)
            state["bias"] = padding_bias(batch.source_mask)[..., None]
        if config.attention == "after":
            state["context"] = memory.new_zeros(len(memory), config.width)
        return state

    def decode(self, tokens: Tensor, state: State, start: int) -> Tensor:
        config = self.config
        words = self._embed(self.target_embedding, tokens) if config.es or config.et else tokens
        features = (
            self._attending(words, state) if self.has_attention else self._plain(words, state)
        )
        return self._logits(words, features)

    def free_running(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if self.has_attention:
            return super().free_running(batch)
        # Called on one word at a time, torch's LSTM would repack its weights for each.
        _, advance = self._stepping(self.encode(batch))
        tokens, logits = torch.full_like(batch.labels[:, 0], BOS), []
        for _ in range(batch.labels.shape[1]):
            word = self._embed(self.target_embedding, tokens)
            logits.append(self._logits(word, advance(word)))
            tokens = logits[-1].argmax(-1)
        return torch.stack(logits, dim=1), batch.labels

    def _logits(self, words: Tensor, features: Tensor) -> Tensor:
        if self.config.et:
            features = torch.cat([words, features], dim=-1)
        if not self.config.tensor2tensor:
            features = self.dropout(features)
        return self.readout(self.bottleneck(features))

    def _stepping(self, state: State) -> tuple[list[tuple[Tensor, ...]], Callable[..., Tensor]]:
        """Each layer's state, and a function that moves them on by one input and gives the top."""
        layers = list(zip(*(state[name].unbind(1) for name in self.state_names), strict=True))
        cells = [steps.cell(self, self.config.cell, own) for own in self.decoder.all_weights]

        def advance(x: Tensor) -> Tensor:
            for depth, cell in enumerate(cells):
                layers[depth] = cell(self.dropout(x) if depth else x, layers[depth])
                x = layers[depth][0]
            return x

        return layers, advance

    def _plain(self, words: Tensor, state: State) -> Tensor:
        first = tuple(state[name].transpose(0, 1).contiguous() for name in self.state_names)
        outputs, last = self.decoder(words, first if len(first) == 2 else first[0])
        for name, final in zip(self.state_names, last if len(first) == 2 else [last], strict=True):
            state[name] = final.transpose(0, 1)
        return outputs

    def _attending(self, words: Tensor, state: State) -> Tensor:
        before = self.config.attention == "before"
        layers, advance = self._stepping(state)
        make_query = steps.stepwise(self, self.query.weight)
        context = state.get("context", words)
        features: list[Tensor] = []
        maps: list[Tensor] = []
        attend = self._attention(state, maps)
        for word in words.unbind(1):
            if before:
                context = attend(make_query(layers[-1][0]))
            x = self.dropout(context) if self.config.tensor2tensor else context
            if self.config.es:
                x = torch.cat([word, x], dim=1)
            x = advance(x)
            if not before:
                query, own = make_query(x).chunk(2, dim=1)
                state["context"] = context = own + attend(query)
            features.append(torch.cat([x, context], dim=1) if before else context)
        for name, parts in zip(self.state_names, zip(*layers, strict=True), strict=True):
            state[name] = torch.stack(parts, dim=1)
        if ATTENTION in state:
            state[ATTENTION] = torch.stack(maps, dim=1).mean(-1)
        return torch.stack(features, dim=1)

    def _attention(self, state: State, maps: list[Tensor]) -> Callable[[Tensor], Tensor]:
        """From a query to its context. The (batch, source, heads) weights join `maps`."""
        keys, values, bias = state["keys"], state["values"], state["bias"]
        if sequences.serves(self, self.score.weight) and ATTENTION not in state:
            lengths = (bias[..., 0] == 0).sum(1)
            return sequences.AdditiveAttention(keys, values, self.score.weight, lengths)

        def attend(query: Tensor) -> Tensor:
            # tanh(x) = 2 sigmoid(2x) - 1, and the softmax ignores the constant; sigmoid is faster.
            hidden = (keys + query[:, None]).mul_(2).sigmoid_()
            maps.append(torch.add(bias, self.score(hidden), alpha=2).softmax(1))
            return (maps[-1][..., None] * values).sum(1).flatten(1)

        return attend
