"""The base of models that write their output one word at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from datamodules.codec import BOS, EOS, PAD, Batch
from datamodules.errors import require, require_positive, require_rate
from datamodules.example import Example
from datamodules.notations.sparql.automaton import learn_automaton
from datamodules.text import words_of
from datamodules.transforms.representations import restore
from zoo.base import Assets, Model, Scored
from zoo.layers.constraint import Constraint
from zoo.layers.decoding import Decode, State, beam_search, greedy_search, log_probabilities, n_best

ATTENTION = "attention"
"""When the state has this key, `decode` puts its (batch, T, source) weights there."""


class AttentionMap(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    weights: Tensor
    """(outputs, inputs)"""


class Autoregressive(Model):
    """A subclass supplies `encode` and `decode`; the loss and the search are shared."""

    @dataclass
    class Config:
        """Settings of every model that writes one word at a time."""

        max_output_words: int = 128
        """Decoding stops here, and an output that has not ended counts as wrong."""
        beam_size: int = 1
        """1 decodes greedily."""
        length_penalty: float = 0.6
        """The exponent of beam search's length normalization."""
        constrained: bool = False
        """Write only well-formed queries, of the shapes that the training targets have."""
        label_smoothing: float = 0.0
        """The share of each label spread over the vocabulary."""
        loss_per: Literal["token", "sequence"] = "token"
        """Average the cross-entropy over tokens, or sum it within each sequence."""
        teacher_forcing: float = 1.0
        """The share of batches whose decoder reads the gold words rather than its own."""
        dropout: float = 0.0
        """The dropout rate."""

        def __post_init__(self) -> None:
            require_positive(self, "model", *(f.name for f in fields(self) if f.type is int))
            require_rate(self, "model", "label_smoothing", "dropout")
            require(0 <= self.teacher_forcing <= 1, "model.teacher_forcing must be from 0 to 1.")
            require(self.length_penalty >= 0, "model.length_penalty must not be negative.")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not issubclass(cls.Config, Autoregressive.Config):
            cls.Config = _with_shared_settings(cls.Config)  # type: ignore[misc]

    @classmethod
    def prepare(cls, config: Any, train: Sequence[Example]) -> Assets:
        longest = max(len(words_of(example.target)) for example in train)
        require(
            longest <= config.max_output_words,
            f"A training target has {longest} words. Raise --model.max_output_words from "
            f"{config.max_output_words}.",
        )
        return {**super().prepare(config, train), **cls.prepare_search(config, train)}

    @staticmethod
    def prepare_search(config: Any, train: Sequence[Example]) -> Assets:
        return {"automaton": learn_automaton(e.target for e in train)} if config.constrained else {}

    def encode(self, batch: Batch) -> State:
        """Tensors with the batch first: all that `decode` needs to know of the input."""
        raise NotImplementedError

    def decode(self, tokens: Tensor, state: State, start: int) -> Tensor:
        """(batch, T) tokens from position `start` on, to (batch, T, vocabulary) logits.

        Training passes a whole target, and search one token at a time. The first token is BOS.
        Put new tensors into `state` for the next call.
        """
        raise NotImplementedError

    @property
    def has_attention(self) -> bool:
        """Whether `decode` fills in ATTENTION. The zoo's own models do, unless they say no."""
        return type(self).__module__.startswith("zoo.")

    def forward(self, batch: Batch) -> Tensor:
        """(batch, target length, vocabulary) logits, each given the gold words before it."""
        return self.decode(shift_right(batch.labels), self.encode(batch), 0)

    def teacher_forced(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """`forward`'s logits, (..., vocabulary), and their labels. Padding may be left out."""
        return self(batch), batch.labels

    def loss(self, batch: Batch) -> Tensor:
        config = self.config
        forced = config.teacher_forcing == 1 or torch.rand(()) < config.teacher_forcing
        logits, labels = (self.teacher_forced if forced else self.free_running)(batch)
        per_token = config.loss_per == "token"
        loss = F.cross_entropy(
            logits.flatten(0, -2),
            labels.flatten(),
            ignore_index=PAD,
            label_smoothing=config.label_smoothing,
            reduction="mean" if per_token else "sum",
        )
        return loss if per_token else loss / len(batch.labels)

    def free_running(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Logits given the model's own words before each, and their labels."""
        state, tokens = self.encode(batch), torch.full_like(batch.labels[:, :1], BOS)
        logits = []
        for position in range(batch.labels.shape[1]):
            logits.append(self.decode(tokens, state, position))
            tokens = logits[-1].argmax(-1)
        return torch.cat(logits, dim=1), batch.labels

    def generate(self, batch: Batch) -> list[str]:
        return self.codec.target.decode(self.search(self.decode, self.encode(batch)))

    def candidates(self, batch: Batch, count: int) -> list[list[Scored]]:
        """`generate`'s output, then the others of a beam of `count`."""
        # A subclass may rewrite its outputs, and sharded processes must keep in step.
        if type(self).generate is not Autoregressive.generate or self.is_sharded:
            return super().candidates(batch, count)
        config, state = self.config, self.encode(batch)
        ids = self.search(self.decode, dict(state))[:, None]  # (batch, candidates, length)
        if count > 1:
            decode = self._constraint(self.decode) if config.constrained else self.decode
            ids = torch.cat([ids, n_best(decode, dict(state), config.max_output_words, count)], 1)
        ranked = [
            zip(
                self.codec.target.decode(own),
                log_probabilities(self.decode, state, own),
                strict=True,
            )
            for own in ids.unbind(1)
        ]
        return [list(row) for row in zip(*ranked, strict=True)]

    @classmethod
    def unused_settings(cls, config: Any) -> dict[str, str]:
        return {"model.length_penalty": "model.beam_size is 1"} if config.beam_size == 1 else {}

    def search(self, decode: Decode, state: State) -> Tensor:
        config, limit = self.config, self.config.max_output_words
        if config.constrained:
            decode = self._constraint(decode)
        if config.beam_size == 1:
            return greedy_search(decode, state, limit)
        return beam_search(decode, state, limit, config.beam_size, config.length_penalty)

    @cached_property
    def _constraint(self) -> Constraint:
        return Constraint(
            self.assets["automaton"], self.codec.target.spell, self.config.max_output_words
        )

    def generate_with_lengths(self, batch: Batch, lengths: Tensor) -> list[str]:
        """Greedy outputs of the given numbers of tokens: a diagnostic, never the score."""
        ids = greedy_search(self.decode, self.encode(batch), self.config.max_output_words, lengths)
        return [restore(text, self.representation) for text in self.codec.target.decode(ids)]

    def attention_map(self, text: str) -> AttentionMap:
        """Where in the input the model looks as it writes each word of its own output."""
        self.check_input(text, "the input")
        batch = self.codec.encode_inputs([text]).to(self.device)
        with self.prediction_mode():
            ids = self.search(self.decode, self.encode(batch))
            ids = ids[ids != PAD][None]
            state = {**self.encode(batch), ATTENTION: torch.empty(0)}
            self.decode(shift_right(ids), state, 0)
        inputs = self.attended_words(self.codec.source.labels(text))
        outputs = ["(end)" if i == EOS else self.codec.target.label(i) for i in ids[0].tolist()]
        return AttentionMap(inputs, outputs, state[ATTENTION][0].float().cpu())

    def attended_words(self, words: list[str]) -> list[str]:
        """Labels for the encoder's positions, given the input's words and end mark."""
        return words


def _with_shared_settings(own: Any) -> Any:
    """A model's plain `Config`, with those of the loss and the search that it lacks."""
    require(is_dataclass(own), f"{own.__qualname__} must be a dataclass: put @dataclass above it.")
    shared, taken = fields(Autoregressive.Config), {setting.name for setting in fields(own)}
    added = [
        (setting.name, setting.type, field(default=setting.default, kw_only=True))
        for setting in shared
        if setting.name not in taken
    ]
    if not added:
        return own

    def check(self: Any) -> None:
        Autoregressive.Config(**{setting.name: getattr(self, setting.name) for setting in shared})
        if hasattr(own, "__post_init__"):
            own.__post_init__(self)

    names = {"__post_init__": check, "__doc__": own.__doc__}
    frozen = own.__dataclass_params__.frozen
    joined = make_dataclass("Config", added, bases=(own,), namespace=names, frozen=frozen)
    joined.__module__, joined.__qualname__ = own.__module__, own.__qualname__
    return joined


def shift_right(target: Tensor) -> Tensor:
    return F.pad(target[:, :-1], (1, 0), value=BOS)
