"""Whether an input is like the training inputs at all, by the encoder's vectors of them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from datamodules.example import Example
from datamodules.marks import says_no_call
from datamodules.notations import Notation
from zoo.models.pointer.encoder import Encoded, PretrainedEncoder
from zoo.models.pointer.words import Sentence

_NEIGHBOURS = 3
_MOST_INPUTS = 2000
_HIGHEST_BARS = {True: 0.55, False: 0.45}
"""Templates make training inputs more alike than real ones will be, so the bar is never higher.
An encoder that has learned whole draws all sentences together, and has the first."""
_LEEWAY = 0.15
_CLEAR = 0.08
"""An input is clearly in scope if the trained encoder alone puts it above this share of the
training inputs, besides the share that is refused. That spares most inputs the second encoder."""


@dataclass(frozen=True)
class Scope:
    vectors: Tensor
    """(inputs, channels), each of length 1."""
    likenesses: Tensor
    """Of each of them to the others."""
    foreign: float
    """The likeness that an input seldom has to those of other functions. 1 if there are none."""

    @classmethod
    def of(cls, units: Tensor, functions: Sequence[str]) -> "Scope":
        """`functions` are those of the first inputs."""
        cosines, count = (units @ units.T).fill_diagonal_(0), len(functions)
        foreign = 1.0
        if len(set(functions)) > 1:
            kinds = torch.tensor([functions.index(name) for name in functions])
            to_others = cosines[:count, :count].masked_fill(kinds[:, None] == kinds, 0)
            foreign = float(_nearest(to_others).quantile(0.95))
        return cls(units.half(), _nearest(cosines), foreign)

    def strangeness(
        self,
        sentences: Sequence[Sentence],
        encoded: Encoded,
        encoders: Sequence[PretrainedEncoder],
        refusal_rate: float,
    ) -> list[str]:
        """For each sentence why it is out of scope, or nothing. `encoders` are as for `vectors`."""
        doubtful = list(sentences)
        if len(encoders) > 1:
            trained, likenesses = self._by_first_encoder
            own = _nearest(vectors(sentences, encoders[:1], encoded) @ trained.T)
            is_clear = own > likenesses.quantile(min(1, refusal_rate + _CLEAR))
            doubtful = [
                words for words, clear in zip(sentences, is_clear, strict=True) if not clear
            ]
        if not doubtful:
            return [""] * len(sentences)
        bar = self.bar(refusal_rate, encoders[0].rank is None)
        own = _nearest(vectors(doubtful, encoders, encoded) @ self.vectors.float().T)
        why = "It is out of scope: its likeness to the training inputs is {:.2f}, below {:.2f}."
        strange = {w: why.format(x, bar) for w, x in zip(doubtful, own, strict=True) if x < bar}
        return [strange.get(words, "") for words in sentences]

    @cached_property
    def _by_first_encoder(self) -> tuple[Tensor, Tensor]:
        """`vectors` and `likenesses` as the first of two encoders has them."""
        own = self.vectors.float().chunk(2, 1)[0] * 2**0.5
        return own, _nearest((own @ own.T).fill_diagonal_(0))

    def bar(self, refusal_rate: float, is_whole: bool) -> float:
        """Where the functions lie far apart so will other requests, and new phrasings get room."""
        highest = min(_HIGHEST_BARS[is_whole], float(self.likenesses.quantile(refusal_rate)))
        return min(highest, max(self.foreign - _LEEWAY / 3, highest - _LEEWAY))


def vectors(
    sentences: Sequence[Sentence],
    encoders: Sequence[PretrainedEncoder],
    encoded: Encoded | None = None,
) -> Tensor:
    """(sentences, channels) of length 1, on the CPU.

    Args:
        encoders: The trained one, which knows what matters here; and perhaps its original, which
            tells topics apart.
        encoded: What the first has read already.
    """
    trained, *others = encoders
    parts = [trained.sentence_vectors(sentences, encoded)]
    parts += [original.sentence_vectors(sentences) for original in others]
    return torch.cat(parts, 1).cpu() / len(parts) ** 0.5


def _nearest(cosines: Tensor) -> Tensor:
    """Each row's likeness: the mean of its highest cosines."""
    return cosines.topk(min(_NEIGHBOURS, cosines.shape[1])).values.mean(1)


def sample(train: Sequence[Example], notation: Notation) -> dict[str, str]:
    """Some inputs that are in scope, each with the function that it calls first, if any."""
    asked = sorted(
        {own[:2] for own in train if notation.is_literal or not says_no_call(own.target)}
    )
    functions = {}
    for source, target in random.Random(0).sample(asked, min(len(asked), _MOST_INPUTS)):
        calls = notation.calls(tree) if (tree := notation.read(target)) else []
        functions[source] = calls[0].name.label if calls else ""
    return functions
